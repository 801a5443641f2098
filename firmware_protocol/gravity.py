"""What gravity, which every worn accelerometer feels, shows about its numbers."""

import numpy as np

from .signals import STANDARD_GRAVITY, Bools, Floats

_GRAVITY_IN = {"g": 1.0, "m/s2": STANDARD_GRAVITY, "mg": 1000.0}
# Gravity keeps its direction over this many samples, and movement does not.
_STEADY_SAMPLES = 32
# Brisk turning shortens the mean to half a g. A wrong unit is off tenfold.
_LEAST_G, _MOST_G = 0.35, 3.0


def _means(values: Floats, span: int) -> Floats:
    span = min(span, len(values))
    means: Floats = values[: len(values) // span * span].reshape(-1, span, 3).mean(axis=1, dtype=float)
    return means


def _lengths(vectors: Floats) -> Floats:
    with np.errstate(over="ignore"):
        lengths: Floats = np.linalg.norm(vectors, axis=1)
    return lengths


def unit_from_gravity(values: Floats, span: int = _STEADY_SAMPLES, share: float = 0.5) -> str:
    """The unit of (samples, 3) acceleration whose magnitude stays near gravity's, else nothing."""
    values = values[np.isfinite(values).all(axis=1)]
    if values.shape[1] != 3 or not len(values):
        return ""
    means = _means(values, span)
    # A ten-bit converter rests near 512 on every axis, which would pass for 1000 mg.
    if means.min() > 350:
        return ""
    for unit, gravity in _GRAVITY_IN.items():
        if np.mean(np.abs(_lengths(means) / gravity - 1) < 0.2) > share:
            return unit
    return ""


def lasting_g(values_g: Floats, rate_hz: float) -> Floats:
    """The length of the mean acceleration in each second."""
    return _lengths(_means(values_g, max(round(rate_hz), 1)))


def could_be_gravity(lengths_g: Floats) -> Bools:
    return (lengths_g > _LEAST_G) & (lengths_g < _MOST_G)
