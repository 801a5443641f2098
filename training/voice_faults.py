"""Voice activity as hubs really get it: late, noisy, or inferred from motion."""

from dataclasses import replace

import numpy as np

from edge.card import TurnRules
from firmware_protocol.signals import Bools
from recordings.recording import Stream

from .corpus import with_block
from .truth import stretches_of

# How a `speaking` model on motion errs. docs/figures.md has the measured lag.
_NOTICED_AFTER_S = (1.0, 2.0)
_SHORTEST_NOTICED_S = (0.5, 2.5)
_MISTAKE_LASTS_S = (1.0, 5.0)
_MISS_EVERY_S, _FALSE_ALARM_EVERY_S = 40.0, 90.0
_UNNOTICED_PAUSE = TurnRules(shortest_pause_s=0.8, shortest_turn_s=0)


def late_and_noisy(voice: Stream, delay_s: float, wrong_share: float, rng: np.random.Generator) -> Stream:
    active = _activity(voice)
    delayed = np.append(np.zeros(round(delay_s * voice.signal.rate_hz), bool), active)[: len(active)]
    return _with_activity(voice, delayed ^ (rng.random(len(active)) < wrong_share))


def as_if_inferred(voice: Stream, rng: np.random.Generator) -> Stream:
    """Edges noticed late, short sounds missed, and mistakes that last for seconds."""
    active, rate_hz = _activity(voice), voice.signal.rate_hz

    def frames(bounds_s: tuple[float, float], *shape: int) -> np.ndarray:
        return (rng.uniform(*bounds_s, shape) * rate_hz).astype(int)

    stretches = np.stack(stretches_of(active, _UNNOTICED_PAUSE, rate_hz), axis=1)
    noticed = stretches[stretches[:, 1] - stretches[:, 0] >= frames(_SHORTEST_NOTICED_S, len(stretches))]
    inferred = np.zeros_like(active)
    for start, end in noticed + frames(_NOTICED_AFTER_S, *noticed.shape):
        inferred[start:end] = True
    for value, every_s in ((False, _MISS_EVERY_S), (True, _FALSE_ALARM_EVERY_S)):
        starts = rng.integers(len(active) + 1, size=rng.poisson(len(active) / rate_hz / every_s))
        for start, length in zip(starts, frames(_MISTAKE_LASTS_S, len(starts)), strict=True):
            inferred[start : start + length] = value
    return replace(_with_activity(voice, inferred), inferred=True)


def _activity(voice: Stream) -> Bools:
    return voice.read().values[:, 0] >= 0.5


def _with_activity(voice: Stream, active: Bools) -> Stream:
    return with_block(voice, voice.read()._replace(values=active[:, None].astype(np.float32)))
