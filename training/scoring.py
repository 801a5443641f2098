"""A model's scores over a corpus, by the hub's own pipeline, each beside the truth."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edge.model import Model
from edge.replay import check_fit, replay
from firmware_protocol.signals import Bools, Floats

from .corpus import Corpus
from .progress import progress
from .truth import Truth


class Track(NamedTuple):
    """One wearer's hops in one recording."""

    wearer: str
    truth: Truth
    time_s: Floats
    probability: Floats
    fresh: Bools
    muted: Bools


def tracks(corpus: Corpus, model: Model, beside: Sequence[Model] = ()) -> Iterator[Track]:
    """`beside` may hold a speaking model, to feed an intention model."""
    models = [model, *beside]
    check_fit([take.recording for take in corpus.takes], models)
    for recording, truths in progress(corpus.takes, "Scoring"):
        parts = [
            (scores.row, scores.time_s, scores.probability, scores.fresh, scores.muted)
            for _, results in replay(recording, models)
            for scores in results.scores
            if scores.model is model
        ]
        if not parts:
            continue
        row, *columns = map(np.concatenate, zip(*parts, strict=True))
        for number, wearer in enumerate(recording.wearers):
            if wearer in truths and (own := row == number).any():
                yield Track(wearer, truths[wearer], *(column[own] for column in columns))
