"""The front ends, by the name that a card gives."""

from .base import FrontEnd
from .timing import Timing
from .waveform import Activity, Standardised

FRONT_ENDS: dict[str, type[FrontEnd]] = {
    "activity": Activity,
    "standardised": Standardised,
    "timing": Timing,
}
