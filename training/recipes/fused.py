"""`fused`: every stream that the corpus has, with any one of them enough to score."""

from collections.abc import Mapping
from typing import Any

from edge.card import HOP_S, Card, Input
from firmware_protocol.signals import Signal

from . import motion, timing
from .recipe import Recipe

# For each biosignal: the rate that keeps its shape, the window, and the span that it is z-scored over.
_BIOSIGNALS = {
    "breathing": (10, 3.0, 20.0),
    "bvp": (20, 8.0, 8.0),
    "ecg": (50, 8.0, 8.0),
    "eda": (4, 8.0, 60.0),
}


def inputs(task: str, signals: Mapping[str, Signal], window_s: float | None) -> tuple[Input, ...]:
    biosignals = []
    for kind, (rate_hz, default_s, span_s) in _BIOSIGNALS.items():
        if signal := signals.get(kind):
            frames = max(round((window_s or default_s) / HOP_S), motion.FEWEST_FRAMES)
            shape = (len(signal.channels), min(rate_hz, signal.rate_hz))
            biosignals.append(
                Input(kind, signal.unit, *shape, "standardised", span_s, frames, round(frames * HOP_S, 3))
            )
    return (*timing.inputs(task, signals, window_s), *motion.inputs(task, signals, window_s), *biosignals)


def network(card: Card) -> Any:
    from ..networks import branched

    return branched(card, head_width=48)


RECIPE = Recipe(
    ("speaking", "intention"),
    inputs,
    f"acceleration, voice activity or a biosignal ({', '.join(_BIOSIGNALS)})",
    network,
    passes=4,
    most_examples=300_000,
    epochs=4,
    batch_size=256,
    learning_rate=4e-3,
    weight_decay=0.1,
)
