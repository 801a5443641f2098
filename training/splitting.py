"""Who is trained on and who is kept for validation, checked before any training starts."""

import logging
from typing import NamedTuple

import numpy as np

from edge.card import Card
from firmware_protocol.errors import InputError

from .corpus import Corpus

log = logging.getLogger(__name__)

FEWEST_WEARERS = 3
VALIDATION_SHARE = 0.15
_ENOUGH_FOR_VALIDATION = 12  # wearers: more would calibrate little better, and are missed in training
_FEWEST_CIRCLES = 4  # with fewer, holding out a whole conversation costs too much of the data
_CLASSES = {"speaking": ("not speaking", "speaking"), "intention": ("silent", "just before a turn")}


class Split(NamedTuple):
    training: Corpus
    validation: Corpus


def class_counts(corpus: Corpus, card: Card, *, judged_only: bool = False) -> dict[str, np.ndarray]:
    """How many negative and positive windows each wearer has."""
    counts = {wearer: np.zeros(2, int) for wearer in corpus.wearers}
    for wearer, truth, time_s in corpus.moments(card):
        target = truth.target(card, time_s)
        counts[wearer] += np.bincount(
            target[truth.judged(card, time_s) if judged_only else target >= 0], minlength=2
        )
    return counts


def check_labels(corpus: Corpus, card: Card) -> dict[str, np.ndarray]:
    """The class counts of the wearers who have any, or a message that says what is missing."""
    place = corpus.manifest
    for recording, truths in corpus.takes:
        for wearer, truth in truths.items():
            ends_s = [
                s.read().time_s[[0, -1]] for s in recording.streams if s.wearer == wearer and truth.attempts
            ]
            for attempt in truth.attempts:
                if not any(
                    first_s <= attempt.end_s and attempt.start_s <= last_s for first_s, last_s in ends_s
                ):
                    raise InputError(
                        f"{place}: {recording.name}, wearer {wearer!r}: "
                        f"the label at {attempt.end_s:g} s lies "
                        "outside the recording. Correct `offset_s`, "
                        "or limit the row with `start_s` and `end_s`."
                    )
    for wearer, truth, time_s in corpus.moments(card):
        if len(time_s) and len(truth.heard.start_s) and not truth.heard.overlap(time_s[:1], time_s[-1:]):
            raise InputError(
                f"{place}: wearer {wearer!r}: the labels ({truth.heard.start_s[0]:g} to "
                f"{truth.heard.end_s[-1]:g} s) "
                f"lie outside the recording ({time_s[0]:g} to {time_s[-1]:g} s). Correct `offset_s`."
            )
    counts = {wearer: n for wearer, n in class_counts(corpus, card, judged_only=True).items() if n.any()}
    if not counts:
        remedy = "Add a `label` column, or" if card.task == "speaking" else "Add"
        raise InputError(
            f"{place}: no window has a label. {remedy} voice activity (RTTM, "
            "or a column of 0 and 1) with the "
            "same `recording` and `wearer` as each signal. Activity inferred from motion does not count."
        )
    for total, name, sign in zip(
        np.sum(list(counts.values()), axis=0), _CLASSES[card.task], ("negative", "positive"), strict=True
    ):
        if not total:
            raise InputError(
                f"{place}: there are no {sign}s: no window is {name}. Add recordings that have some."
            )
    return counts


def split(corpus: Corpus, card: Card, seed: int) -> Split:
    chosen, for_test = corpus.marked("validation"), corpus.marked("test")
    corpus = corpus.only(set(corpus.wearers) - for_test)
    counts = check_labels(corpus, card) if corpus.takes else {}
    if len(counts) < (2 if chosen else FEWEST_WEARERS):
        raise InputError(
            f"{corpus.manifest}: too few people: {len(counts)} with labels, "
            f"and training needs {FEWEST_WEARERS} so "
            "that one can be held out. Record more wearers, and name each in the `wearer` column."
        )
    if unlabelled := sorted(set(corpus.wearers) - set(counts)):
        log.warning(
            "%s: left out, for having no labelled window: %s.", corpus.manifest, ", ".join(unlabelled)
        )
    corpus = corpus.only(counts)

    def has_both_classes(wearers: set[str]) -> bool:
        return bool(np.all(sum(counts[wearer] for wearer in wearers)))

    everyone, rng = set(counts), np.random.default_rng(seed)
    circles = corpus.circles()
    if len(circles) < _FEWEST_CIRCLES:
        circles = [{wearer} for wearer in corpus.wearers]
    held_out = chosen & everyone
    most_held_out = min(round(VALIDATION_SHARE * len(everyone)) + 1, _ENOUGH_FOR_VALIDATION)
    for number in rng.permutation(len(circles)) if not held_out else ():
        grown = held_out | circles[number]
        wanted = not has_both_classes(held_out) or len(grown) <= most_held_out
        if wanted and len(grown) <= len(everyone) / 2 and has_both_classes(everyone - grown):
            held_out = grown
    if not has_both_classes(held_out) or not has_both_classes(everyone - held_out):
        raise InputError(
            f"{corpus.manifest}: too few people have both positives and negatives to keep training and "
            "validation apart. Record more wearers."
        )
    return Split(corpus.only(everyone - held_out), corpus.only(held_out))
