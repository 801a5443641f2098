"""The drivers, by the name that a configuration gives."""

from .driver import Driver
from .lines import LinesDriver
from .native import NativeDriver

DRIVERS: dict[str, type[Driver]] = {
    "native": NativeDriver,
    "lines": LinesDriver,
}
