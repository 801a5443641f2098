"""What the simulator can play, by the name of the driver that reads it."""

from .devices.bitalino import Bitalino
from .devices.cyton import Cyton
from .devices.heart_rate import HeartRate
from .devices.microbit import Microbit
from .devices.polar import Polar
from .firmware import Firmware, LinesFirmware, NativeFirmware

FIRMWARES: dict[str, type[Firmware]] = {
    "native": NativeFirmware,
    "lines": LinesFirmware,
    "polar": Polar,
    "heart-rate": HeartRate,
    "microbit": Microbit,
    "bitalino": Bitalino,
    "cyton": Cyton,
}
