"""What the study runs on, its folds, and how long it will take. All is checked before any training."""

import timeit
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.utterances.front_ends.speech import prepared_speech
from edge.utterances.marked import utterances_of
from firmware_protocol.errors import InputError
from firmware_protocol.signals import Floats

from ...utterances.corpus import UtteranceCorpus
from ...utterances.folds import Split, folds_by_person, split
from ...whisper.methods import Method
from ...whisper.pretrained import Pretrained

FOLDS = 5
_SAMPLED_CLIPS = 12
_STEPS_A_SAMPLE = 50 / 16_000
# Measured: a training step takes this many times as long as its matrix products alone.
_OVERHEAD = 1.9
_SETTING_UP_S = 3.0


class Fold(NamedTuple):
    sides: Split
    tested: frozenset[str]


@dataclass(frozen=True)
class Plan:
    corpus: UtteranceCorpus
    method: Method
    encoder: Pretrained
    small_encoder: Pretrained
    work: Path
    # By task. `unanimous` is the disfluency corpus as all three raters agree on it, if it has votes.
    detectors: dict[str, UtteranceCorpus]
    unanimous: UtteranceCorpus | None
    # By name, and then by recording.
    embeddings: dict[str, dict[str, Floats]]
    label_share: float

    @property
    def seed(self) -> int:
        return self.method.confidence.seed


def folds_of(corpus: UtteranceCorpus, seed: int) -> list[Fold]:
    """Each labelled person is tested in one fold. There, no stage meets even their unlabelled clips."""
    corpus.check_labelled()
    people = np.array(list(corpus.label_counts))
    if len(people) < FOLDS:
        raise InputError(
            f"{corpus.manifest}: too few people: {len(people)} with labels, and {FOLDS} folds need {FOLDS}. "
            "Name each person in the `wearer` column."
        )
    number = folds_by_person(people, seed, FOLDS)
    tested = [frozenset(people[number == fold].tolist()) for fold in range(FOLDS)]
    return [Fold(split(corpus.only(corpus.wearers - own), seed), own) for own in tested]


def held_out(corpus: UtteranceCorpus, seed: int) -> Fold:
    """For a detector's ablations: the corpus's own test people, or else a fifth of them."""
    tested = corpus.marked("test")
    return Fold(split(corpus, seed), frozenset(tested)) if tested else folds_of(corpus, seed)[0]


def estimated_s(plan: Plan) -> float:
    """From a few clips' length, and this machine's speed at matrix products when it is otherwise idle."""
    method, layers = plan.method, plan.encoder.shape.layers
    upper = max(layers - 3, 1)
    small = (
        max(plan.small_encoder.shape.layers - 3, 1)
        * (plan.small_encoder.shape.width / plan.encoder.shape.width) ** 2
    )

    def cost(corpus: UtteranceCorpus, trained_layers: float, epochs: int) -> float:
        """In passes of one step through one layer. Learning takes three, and about 0.7 of the clips train."""
        return _steps(corpus) * (0.7 * 3 * trained_layers * epochs + 2 * layers)

    labelled = sum(sum(own.values()) for own in plan.corpus.label_counts.values())
    known = min(plan.label_share * labelled / len(plan.corpus.recordings), 1)
    filtered = known + (1 - known) / 2
    arms = filtered * (2 * upper + layers + small) + (known < 1) * (known + 1) * upper
    passes = cost(plan.corpus, FOLDS * arms * method.confidence.kept_share, method.confidence.epochs)
    fits = 10 * FOLDS
    for task, corpus in plan.detectors.items():
        again = FOLDS - 1 if corpus.wearers & plan.corpus.wearers else 0
        ablations = (3 + again + (task == "stress")) * upper + layers + small
        towers = 1 if method.shared or task == "stress" else 2  # five, each on its balanced share
        passes += cost(corpus, ablations * towers, method.detector.epochs)
        fits += 6 + again
    return passes * _seconds_a_pass(plan.encoder.shape.width) + fits * _SETTING_UP_S


def _steps(corpus: UtteranceCorpus) -> float:
    spread = corpus.recordings[:: max(len(corpus.recordings) // _SAMPLED_CLIPS, 1)]
    lengths = []
    for recording in islice(spread, _SAMPLED_CLIPS):
        clips = (one.clips.get("audio") for _, one in utterances_of(recording, ["audio"]))
        speech = (prepared_speech(clip, {}) for clip in clips if clip)
        lengths.append(sum(len(samples) for samples in speech if samples is not None))
    return float(np.mean(lengths)) * len(corpus.recordings) * _STEPS_A_SAMPLE


def _seconds_a_pass(width: int) -> float:
    from ...framework import tf
    from ...whisper.encoder import training_precision

    steps, repeats = 256, 30
    # A layer has twelve square matrices' worth of weights.
    states, kernel = (tf.ones(shape, training_precision()) for shape in ((steps, width), (width, 12 * width)))
    quickest_s = min(timeit.repeat(lambda: tf.matmul(states, kernel).numpy(), number=1, repeat=repeats))
    return _OVERHEAD * quickest_s / steps
