"""Which of a corpus's windows a model learns from, and is validated on.

Each pass over a recording is a job with a generator of its own, so the draws are the same wherever it runs.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from edge.inference.card import Card
from edge.windows.front_ends import features_of
from training.data.corpus import Take
from training.runtime.jobs import for_a_job, spread
from training.runtime.progress import progress
from turncue_base.arrays import Bools, Floats, Ints

from .augmentation import interrupted, varied
from .corpus import WindowCorpus
from .examples import Examples, examples
from .imu_augmentation import TABLE_S, on_tables
from .labels import class_counts
from .recipes.recipe import Recipe
from .splicing import MotionClip, pairs, spliced
from .truth import UNKNOWN, Truth

_MOST_POSITIVE_SHARE = 0.35
_MOST_HOPS, _FEWEST_PASSES = 120_000_000, 3
_FEW_TURNS = 400
# The floor is asked about in pauses, and above all as they begin, so more of those windows are kept.
_PAUSE_EDGES_S, _PAUSE_EMPHASIS = (0.2, 0.4, 2.0), np.array([1, 12, 2, 1])
_CHEAP_SENSORS_EVERY = 3  # passes
_INTERRUPTED_PASSES, _INTERRUPTED_BOOST = (1, 2, 3), 2
# Noise hides some of what tells speech from rest. With less speech to learn from there, doubt means silence.
_NOISY_SPEECH_SHARE = 0.8
_TABLE_SHARE, _TABLES_A_JOB, _TABLE_WINDOWS_A_JOB = 0.15, 10, 1000
_SPLICED_SHARE, _SPLICED_WINDOWS_A_JOB, _KEPT_OF_A_SPLICE = 0.13, 80, 0.36
_MOST_VALIDATION_EXAMPLES = 150_000
_MOST_VALIDATION_VALUES = 12_000_000  # they are held in memory, and saved with the run

Pass = Callable[[Take[Truth], np.random.Generator], list[Examples]]


def sized_for(corpus: WindowCorpus, card: Card, recipe: Recipe) -> Recipe:
    """A very large corpus gets fewer passes, and one with many turns gets less noise."""
    negatives, positives = np.sum(list(class_counts(corpus, card).values()), axis=0).tolist()
    passes = min(recipe.passes, max(_MOST_HOPS // max(negatives + positives, 1), _FEWEST_PASSES))
    turns = max(positives * card.hop_s / card.horizon_s, _FEW_TURNS)
    return replace(recipe, passes=passes, history_noise=recipe.history_noise * math.sqrt(_FEW_TURNS / turns))


def training_examples(corpus: WindowCorpus, card: Card, recipe: Recipe, rng: np.random.Generator) -> Examples:
    """Windows count by their class alone, so calibration can undo the sampling."""
    balance = _balance(corpus, recipe)
    counts = (
        balance[_group_size(take)] * sum(class_counts(replace(corpus, takes=[take]), card).values())
        for take in corpus.takes
    )
    negatives, positives = np.maximum(sum(counts) * recipe.passes, 1)
    only_onsets = recipe.as_published and card.task == "intention"
    if only_onsets:
        positives = max(positives * card.hop_s / card.horizon_s, 1)
    kept_positives = min(positives, recipe.most_examples * _MOST_POSITIVE_SHARE)
    kept_negatives = min(recipe.most_examples - kept_positives, kept_positives * (2 if only_onsets else 10))
    shares = np.array([kept_negatives / negatives, kept_positives / positives])
    passes = [partial(_training_pass, card, shares, balance, only_onsets, n) for n in range(recipe.passes)]
    if _bears_noise(card):
        # Few windows fit between the gaps, so more of them are kept.
        more = np.minimum(shares, 1) * min(_INTERRUPTED_BOOST, 1 / min(shares.max(), 1))
        passes += [
            partial(_training_pass, card, more, balance, False, n, gaps=True) for n in _INTERRUPTED_PASSES
        ]
    parts = _gathered(corpus, passes, rng, "Making windows")
    if _bears_noise(card):
        kept = kept_positives + min(kept_negatives, negatives)
        jobs = math.ceil(_TABLE_SHARE * kept / _TABLE_WINDOWS_A_JOB)
        tables = spread(partial(_table_pass, card, own) for own in rng.spawn(jobs))
        parts = chain(parts, chain.from_iterable(tables))
        if len(card.inputs) == 1:
            jobs = math.ceil(_SPLICED_SHARE * kept / _SPLICED_WINDOWS_A_JOB)
            drawn = enumerate(zip(pairs(corpus, jobs, *rng.spawn(1)), rng.spawn(jobs), strict=False))
            splices = spread(partial(_spliced_pass, card, n, *pair, own) for n, (pair, own) in drawn)
            parts = chain(parts, chain.from_iterable(splices))
    return Examples.store(parts)


def _balance(corpus: WindowCorpus, recipe: Recipe) -> dict[int, float]:
    """By the size of a recording's groups, how much of it to keep, where the most is 1."""
    sizes, usual = {_group_size(take) for take in corpus.takes}, recipe.usual_group
    nearness = {size: min(size / usual, usual / size) if usual else 1 for size in sizes}
    return {size: near / max(nearness.values()) for size, near in nearness.items()}


def _group_size(take: Take[Truth]) -> int:
    return len(take.truths) // len({take.recording.group_of(wearer) for wearer in take.truths})


def validation_examples(
    corpus: WindowCorpus, card: Card, recipe: Recipe, rng: np.random.Generator
) -> Examples:
    values = sum(spec.frames * features_of(spec, card.hop_s) for spec in card.inputs)
    most = min(_MOST_VALIDATION_EXAMPLES, 2 * recipe.most_examples, _MOST_VALIDATION_VALUES // values)
    share = most / np.sum(sum(class_counts(corpus, card, evaluated_only=True).values()))
    return Examples.join(_gathered(corpus, [partial(_validation_pass, card, share)], rng, "Validating"))


def _gathered(
    corpus: WindowCorpus, passes: Sequence[Pass], rng: np.random.Generator, doing: str
) -> Iterator[Examples]:
    jobs = (
        partial(one, Take(for_a_job(recording), truths), *rng.spawn(1))
        for one in passes
        for recording, truths in corpus.takes
    )
    return chain.from_iterable(progress(spread(jobs), doing, len(passes) * len(corpus.takes)))


def _training_pass(
    card: Card,
    shares: Floats,
    balance: dict[int, float],
    only_onsets: bool,
    number: int,
    take: Take[Truth],
    rng: np.random.Generator,
    gaps: bool = False,
) -> list[Examples]:
    """`shares` are those to keep of the negatives and of the positives. Pass 0 changes nothing."""
    shares = shares * balance[_group_size(take)]
    cheap_sensors = number % _CHEAP_SENSORS_EVERY == 1
    if cheap_sensors and _bears_noise(card):
        shares = np.minimum(shares, 1) * (1, _NOISY_SPEECH_SHARE)

    def chance(truth: Truth, time_s: Floats, target: Ints | int) -> Floats:
        if not (card.floor and truth.spurts):
            return shares[target]
        emphasis = _PAUSE_EMPHASIS[np.searchsorted(_PAUSE_EDGES_S, truth.spurts.paused_for_s(time_s))]
        return np.minimum(shares[target] * emphasis, 1)

    def weigh(truth: Truth, time_s: Floats, target: Ints) -> Floats:
        """Each task is spared the other's bias: the intention that to pauses, and the floor that to turns."""
        for_floor = chance(truth, time_s, 0) * (truth.floor_target(time_s) != UNKNOWN)
        wanted = np.column_stack([np.minimum(shares[target], 1), np.minimum(for_floor, 1)])
        return (wanted / np.minimum(chance(truth, time_s, target), 1)[:, None]).astype(np.float16)

    def choose(truth: Truth, time_s: Floats, target: Ints) -> Bools:
        chosen = rng.random(len(target)) < chance(truth, time_s, target)
        if only_onsets:
            chosen &= (target == 0) | (truth.until_onset_s(time_s) <= card.hop_s)
        return chosen

    take = varied(take, rng, cheap_sensors) if number else take
    take = interrupted(take, card.inputs[0].window_s, rng) if gaps else take
    return list(examples(take, card, choose, weigh if card.floor else None))


def _bears_noise(card: Card) -> bool:
    """Whether it must learn not to take an accelerometer's noise for speech."""
    return card.task == "speaking" and card.inputs[0].front_end == "acceleration"


def _table_pass(card: Card, rng: np.random.Generator) -> list[Examples]:
    share = _TABLE_WINDOWS_A_JOB / _TABLES_A_JOB / (TABLE_S / card.hop_s)
    take = on_tables(card.inputs[0], _TABLES_A_JOB, rng)
    return list(examples(take, card, lambda _, time_s, __: rng.random(len(time_s)) < share))


def _spliced_pass(
    card: Card, number: int, talk: MotionClip, silence: MotionClip, rng: np.random.Generator
) -> list[Examples]:
    shares = np.full(2, _KEPT_OF_A_SPLICE)
    return _training_pass(card, shares, {1: 1.0}, False, number, spliced(talk, silence, rng), rng)


def _validation_pass(card: Card, share: float, take: Take[Truth], rng: np.random.Generator) -> list[Examples]:
    def choose(truth: Truth, time_s: Floats, target: Ints) -> Bools:
        return truth.evaluated(card, time_s) & (rng.random(len(target)) < share)

    return list(examples(take, card, choose))
