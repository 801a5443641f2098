"""The front ends, by the name that a card gives."""

from .base import FrontEnd
from .motion import Motion
from .timing import Timing
from .waveform import Activity, Standardised

FRONT_ENDS: dict[str, type[FrontEnd]] = {
    "activity": Activity,
    "motion": Motion,
    "standardised": Standardised,
    "timing": Timing,
}
