"""The unit of a stream: the file's, else the user's, else the one that gravity shows."""

import numpy as np

from firmware_protocol.errors import InputError
from firmware_protocol.signals import KINDS, STANDARD_GRAVITY, Floats, standard_unit

_GRAVITY_IN = {"g": 1.0, "m/s2": STANDARD_GRAVITY, "mg": 1000.0}
# Gravity keeps its direction over this many samples, and movement does not.
_STEADY_SAMPLES = 32


def unit_from_gravity(values: Floats) -> str:
    """The unit of (samples, 3) acceleration whose magnitude stays near gravity's, else nothing."""
    values = values[np.isfinite(values).all(axis=1)]
    if values.shape[1] != 3 or not len(values):
        return ""
    span = min(_STEADY_SAMPLES, len(values))
    means = values[: len(values) // span * span].reshape(-1, span, 3).mean(axis=1)
    with np.errstate(over="ignore"):
        lasting = np.linalg.norm(means, axis=1)
    # A ten-bit converter rests near 512 on every axis, which would pass for 1000 mg.
    if means.min() > 350:
        return ""
    for unit, gravity in _GRAVITY_IN.items():
        if np.mean(np.abs(lasting / gravity - 1) < 0.2) > 0.5:
            return unit
    return ""


def kind_measured_in(unit: str) -> str:
    """The first kind whose units include this one, or nothing."""
    return next((kind for kind in KINDS if standard_unit(kind, unit + " ") != (unit + " ", 1.0)), "")


def settle_unit(
    name: object, kind: str, unit: str, opening: Floats, hinted: str | None = None
) -> tuple[str, float]:
    """The standard unit and the factor to it. Acceleration is in g or counts, and never in doubt."""
    if kind == "voice":
        return "", 1.0
    if kind == "accel" and unit != "counts" and kind_measured_in(unit) != "accel":
        unit = hinted or unit
    if unit.lower() in ("counts", "count", "raw", "lsb", "adc"):
        return "counts", 1.0
    if kind != "accel":
        return standard_unit(kind, unit)
    unit = unit or unit_from_gravity(opening)
    if kind_measured_in(unit) != "accel":
        cause = (
            f"{unit!r} is no unit of acceleration" if unit else "names no unit, and gravity does not show it"
        )
        raise InputError(f"{name}: {cause}. Give --unit (`unit` in a manifest): g, mg, m/s2 or counts.")
    return standard_unit(kind, unit)
