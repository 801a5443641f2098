"""The front ends, by the name that a card gives."""

from .bands import Bands
from .base import FrontEnd
from .motion import Motion
from .timing import Timing
from .waveform import Activity, Standardised

FRONT_ENDS: dict[str, type[FrontEnd]] = {
    "activity": Activity,
    "bands": Bands,
    "motion": Motion,
    "standardised": Standardised,
    "timing": Timing,
}
