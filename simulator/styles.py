"""Whom each spurt of generated speech is meant for, and how that shows.

The directions follow the On-Talk literature: speech to a machine is louder, slower and more clearly
articulated, and speech to oneself is a mutter. The sizes are invented.
"""

import random
from typing import NamedTuple

from .turns import Interval


class Style(NamedTuple):
    label: str
    share: float
    level_db: float
    pitch_semitones: float
    syllable_s: float
    # How far vowels lie from the neutral one, and how much the pitch moves.
    clarity: float
    melody_semitones: float
    # What drives the heart, the skin and the gamma band.
    arousal: float


STYLES = (
    Style("on_talk", 0.5, 5.0, 1.5, 0.26, 1.1, 1.2, 1.0),
    Style("off_talk_self", 0.25, -7.0, -1.5, 0.19, 0.6, 0.8, 0.25),
    Style("off_talk_other", 0.25, 0.0, 0.0, 0.19, 0.85, 2.0, 0.6),
)


def style_of(spurt: Interval) -> Style:
    """A spurt's start is random enough to seed it, so every sensor finds the same style."""
    return random.Random(spurt[0]).choices(STYLES, [style.share for style in STYLES])[0]
