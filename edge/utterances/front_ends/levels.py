"""The plainest front end."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from firmware_protocol.signals import Floats

from ..clip import Clip


def levels(clip: Clip, _settings: Mapping[str, Any]) -> Floats:
    """(2,) the mean and the standard deviation, over all channels."""
    return np.array([clip.values.mean(), clip.values.std()])
