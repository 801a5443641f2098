"""The whole study, from a plan to its findings."""

import logging
import math
import time
from typing import Any

import numpy as np

from edge.utterances.front_ends.compare import smile
from edge.utterances.front_ends.egemaps import FEATURE_SET
from firmware_protocol.errors import InputError
from firmware_protocol.signals import Floats

from ...utterances import measures
from ...utterances.recipes.whisper import detector_split
from ...whisper.examples import Examples
from ...whisper.reading import Task
from .ablations import ablations
from .bench import Bench, compared
from .folds import Arm, Outcome, arms_of, run_fold
from .plan import FOLDS, Plan, estimated_s, folds_of, held_out

log = logging.getLogger(__name__)

_TOP_FEATURES = 10
_MOST_PROJECTED = 1000


def study(plan: Plan) -> dict[str, Any]:
    task, folds, began = (
        Task.of("confidence", plan.corpus),
        folds_of(plan.corpus, plan.seed),
        time.monotonic(),
    )
    if plan.small_encoder.shape.bands != plan.encoder.shape.bands:
        raise InputError(
            f"{plan.small_encoder.name} reads other mel bands than {plan.encoder.name}. Choose another."
        )
    ablated = {name: held_out(corpus, plan.seed) for name, corpus in plan.detectors.items()}
    detector_sides = [
        {name: detector_split(corpus, *fold, plan.seed) for name, corpus in plan.detectors.items()}
        for fold in folds
    ]
    minutes, epochs = math.ceil(estimated_s(plan) / 60), plan.method.confidence.epochs
    log.info(
        "Estimated time: about %d minutes, at up to %d epochs. If interrupted, it resumes.", minutes, epochs
    )
    bench = Bench(plan)
    examples = bench.examples("confidence", plan.corpus)
    shown = _with_labels_hidden(examples, plan.label_share, plan.seed)
    arms = list(arms_of(bench, task, not shown.labelled.all()))
    outcomes = [
        run_fold(bench, arms, shown, examples.target, fold, sides, f"Fold {number} of {FOLDS}, ")
        for number, (fold, sides) in enumerate(zip(folds, detector_sides, strict=True), 1)
    ]
    return {
        "manifest": plan.corpus.manifest,
        "simulated": plan.corpus.simulated,
        "recipe": plan.method.name,
        "encoder": plan.encoder.name,
        "epochs": epochs,
        "labels": task.labels,
        "people": len(plan.corpus.label_counts),
        "clips": len(examples),
        "labelled": int(examples.labelled.sum()),
        "labels_shown": int(shown.labelled.sum()),
        "features": examples.values.shape[1] + len(outcomes[0].scores),
        "folds": [
            {"test": sorted(tested), "validation": sorted(sides.validation.wearers)}
            | _pseudo_labels(outcome, plan.method.threshold)
            for (sides, tested), outcome in zip(folds, outcomes, strict=True)
        ],
        **_arms(task, arms, outcomes, examples),
        "tsne": _projected(outcomes[0].embeddings, examples[outcomes[0].tested], plan.seed),
        "shap": _explained(task, outcomes),
        "detectors": {name: ablations(bench, name, fold) for name, fold in ablated.items()},
        "estimated_minutes": minutes,
        "minutes": round((time.monotonic() - began) / 60, 1),
    }


def _with_labels_hidden(examples: Examples, share: float, seed: int) -> Examples:
    """That share of each person's clips of each label keeps its label, and at least one does."""
    rng, target = np.random.default_rng(seed), examples.target.copy()
    groups: dict[tuple[str, int], list[int]] = {}
    classes = examples.classes
    for row in rng.permutation(np.flatnonzero(examples.labelled)):
        groups.setdefault((str(examples.person[row]), int(classes[row])), []).append(row)
    for rows in groups.values():
        target[rows[max(round(share * len(rows)), 1) :]] = np.nan
    return examples.but(target=target)


def _arms(task: Task, arms: list[Arm], outcomes: list[Outcome], examples: Examples) -> dict[str, Any]:
    classes = len(task.labels)
    test = examples[np.concatenate([np.flatnonzero(outcome.tested) for outcome in outcomes])]
    fold = np.repeat(np.arange(FOLDS), [outcome.tested.sum() for outcome in outcomes])
    verdicts = [np.vstack([outcome.logits[arm.name] for outcome in outcomes]).argmax(axis=1) for arm in arms]
    truth, reference = test.target == 1, measures.one_hot(verdicts[0], classes)
    rows: list[dict[str, Any]] = []
    for arm, verdict in zip(arms, verdicts, strict=True):
        named = measures.one_hot(verdict, classes)
        by_fold = [
            round(measures.macro_f1(truth[fold == one], named[fold == one]), 4) for one in range(FOLDS)
        ]
        figures = compared(task.labels, truth, named, reference if rows else None, test.person)
        rows.append({"factor": arm.factor, "arm": arm.name, "by_fold": by_fold} | figures)
    return {
        "arms": rows,
        "confusion": measures.confusion(test.classes, verdicts[0], classes)[:, :-1].tolist(),
    }


def _pseudo_labels(outcome: Outcome, threshold: float) -> dict[str, Any]:
    """Hidden labels are used here, after the fact, and nowhere in training."""
    kept, known = outcome.likely.max(axis=1) > threshold, np.isfinite(outcome.hidden[:, 0])
    right = outcome.likely.argmax(axis=1) == outcome.hidden.argmax(axis=1)
    shares = {"right_of_all": right[known], "right_of_kept": right[known & kept]}
    counts: dict[str, Any] = {"pool": len(kept), "kept": int(kept.sum())}
    return counts | {name: round(float(own.mean()), 4) if len(own) else None for name, own in shares.items()}


def _projected(embeddings: Floats, test: Examples, seed: int) -> dict[str, Any] | None:
    """Each fold's model has a space of its own, so one fold is drawn."""
    from sklearn.manifold import TSNE

    rows = np.random.default_rng(seed).permutation(len(test))[:_MOST_PROJECTED]
    if len(rows) < 4:
        return None
    points = TSNE(perplexity=min(30, (len(rows) - 1) / 3), random_state=seed).fit_transform(embeddings[rows])
    return {"points": points.astype(float).round(2).tolist(), "label": test.classes[rows].tolist()}


def _explained(task: Task, outcomes: list[Outcome]) -> dict[str, list[dict[str, Any]]] | None:
    """For each label, the features that move its logit most, with each explained clip's value and effect."""
    alike = [one.explained for one in outcomes if one.explained and one.scores == outcomes[0].scores]
    if not alike:
        return None
    values, effects = (np.concatenate(column).astype(float) for column in zip(*alike, strict=True))
    # The softmax ignores whatever is added to every label.
    effects -= effects.mean(axis=2, keepdims=True)
    names, rank = (
        [*smile(FEATURE_SET).feature_names, *outcomes[0].scores],
        values.argsort(0).argsort(0) / len(values),
    )
    importance = np.abs(effects).mean(axis=0)
    return {
        label: [
            {
                "feature": names[feature],
                "importance": round(importance[feature, place], 5),
                "effects": effects[:, feature, place].round(4).tolist(),
                "ranks": rank[:, feature].round(2).tolist(),
            }
            for feature in np.argsort(-importance[:, place])[:_TOP_FEATURES]
        ]
        for place, label in enumerate(task.labels)
    }
