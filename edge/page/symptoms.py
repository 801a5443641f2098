"""Whether a stream's last seconds look flat, saturated or unworn. All streams are judged together."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from firmware_protocol.signals import Floats, Signal
from recordings.arrivals import Stamped
from recordings.segments.batch import joined

from .glimpse import SIGNAL_SPAN_S as SPAN_S

_LEAST_SECONDS_HEARD = 8
# Other kinds, such as voice activity or temperature, may rightly stand still.
_ALWAYS_MOVING = ("accel", "audio", "bvp", "eeg", "ecg", "emg", "gyro", "breathing")
# Badges do not state their range. A sensor is at its limit if it keeps giving the very same extreme
# value, and that is no less than the narrowest range in use.
_NARROWEST_RANGE = {("accel", "g"): 1.9, ("audio", ""): 0.99, ("ecg", "mV"): 1.4, ("eeg", "uV"): 35.0}
_SHARE_AT_LIMIT, _LEAST_AT_LIMIT = 0.02, 4
# Breathing tilts a badge by more than this from one second's mean to another's.
_STILL_G = 0.0035
_OFF_SKIN_US = 0.02


def symptoms(arrivals: Iterable[Stamped], signals: Mapping[int, Signal], now_s: float) -> dict[int, str]:
    """By stream, for those that have one."""
    alike = defaultdict(list)
    for stamped in arrivals:
        alike[stamped.packets.values.shape[1]].append(stamped)
    return {
        stream: symptom
        for together in alike.values()
        for stream, symptom in _of_alike(joined(together), signals, now_s).items()
    }


def _of_alike(stamped: Stamped, signals: Mapping[int, Signal], now_s: float) -> dict[int, str]:
    length, values = stamped.packets.length, stamped.packets.values
    streams, row = np.unique(stamped.packets.stream, return_inverse=True)
    starts, shape = length.cumsum() - length, (len(streams), values.shape[1])
    lowest, highest, at_extreme = np.full(shape, np.inf), np.full(shape, -np.inf), np.zeros(shape)
    np.minimum.at(lowest, row, np.minimum.reduceat(values, starts))
    np.maximum.at(highest, row, np.maximum.reduceat(values, starts))
    extreme = np.where(highest >= -lowest, highest, lowest).astype(values.dtype)
    np.add.at(
        at_extreme, row, np.add.reduceat(values == extreme[row].repeat(length, 0), starts, dtype=np.intp)
    )

    second = (now_s - stamped.arrival_s).astype(np.intp).clip(0, SPAN_S - 1)
    sums, counts = np.zeros((len(streams), SPAN_S, shape[1])), np.zeros((len(streams), SPAN_S))
    np.add.at(sums, (row, second), np.add.reduceat(values, starts, dtype=float))
    np.add.at(counts, (row, second), length)
    means = sums / np.where(counts, counts, np.nan)[..., None]
    sway = (np.fmax.reduce(means, 1) - np.fmin.reduce(means, 1)).max(1)
    stuck = at_extreme >= np.maximum(counts.sum(1) * _SHARE_AT_LIMIT, _LEAST_AT_LIMIT)[:, None]
    limit: Floats = np.where(stuck, np.abs(extreme), 0).max(1)
    span = (highest - lowest).max(1)

    found = {}
    for at in (np.count_nonzero(counts, axis=1) >= _LEAST_SECONDS_HEARD).nonzero()[0].tolist():
        if (signal := signals.get(stream := int(streams[at]))) is None:
            continue
        measure = signal.kind, signal.unit
        if limit[at] >= _NARROWEST_RANGE.get(measure, np.inf):
            found[stream] = "saturated"
        elif not span[at] and signal.kind in _ALWAYS_MOVING:
            found[stream] = "flat"
        elif (measure == ("accel", "g") and sway[at] < _STILL_G) or (
            measure == ("eda", "uS") and highest[at].max() < _OFF_SKIN_US
        ):
            found[stream] = "unworn"
    return found
