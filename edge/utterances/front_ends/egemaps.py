"""The 88 eGeMAPS functionals, of the same speech that Whisper hears."""

from collections.abc import Mapping
from typing import Any

from firmware_protocol.signals import Floats

from ..clip import Clip
from .compare import functionals
from .speech import prepared_speech

FEATURE_SET = "eGeMAPSv02"


def egemaps(clip: Clip, settings: Mapping[str, Any]) -> Floats | None:
    speech = prepared_speech(clip, settings)
    return None if speech is None else functionals(FEATURE_SET, speech)
