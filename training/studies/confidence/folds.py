"""One fold of the confidence experiments: detectors, labeller, and then each arm."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from firmware_protocol.signals import Bools, Floats

from ...utterances.folds import Split
from ...whisper.confidence import LIGHT, confidence_lesson, fit_alone, for_labeller, labeller_probabilities
from ...whisper.detectors import Material, lessons_of, logits_for, output_for, train_detectors, with_scores
from ...whisper.examples import Examples
from ...whisper.fitting import Learner
from ...whisper.frozen import Frozen
from ...whisper.network import FUSION_WEIGHT, Network, Output, stream_logits, under
from ...whisper.reading import Task
from .bench import Bench
from .plan import Fold
from .shapley import shap_values

_EXPLAINED_CLIPS = 60


class Arm(NamedTuple):
    factor: str
    name: str
    output: Output
    frozen: Frozen
    # Above which a pseudo-label is kept.
    threshold: float
    embeddings: dict[str, Floats] | None = None


class Outcome(NamedTuple):
    tested: Bools
    # (tested clips, labels), by the arm's name.
    logits: dict[str, Floats]
    # Of the pool: the labeller's (clips, labels) probabilities, and the labels that were hidden, or NaN.
    likely: Floats
    hidden: Floats
    # The reference arm's, of the tested clips.
    embeddings: Floats
    scores: list[str]
    # (clips, features) and (clips, features, labels), or None with no feature stream.
    explained: tuple[Floats, Floats] | None


def arms_of(bench: Bench, task: Task, has_pool: bool) -> Iterator[Arm]:
    """The first is the reference. Each of the others differs from it in one thing."""
    plan, hybrid = bench.plan, bench.plan.method.hybrid
    output = replace(output_for(task, plan.method), tower=task.name)
    reference = Arm(
        "reference", "hybrid" if hybrid else "Whisper only", output, bench.frozen, plan.method.threshold
    )
    yield reference
    if hybrid:
        yield reference._replace(
            factor="streams",
            name="features only",
            output=replace(output, tower=None, embedded=False, probed=False),
        )
        yield reference._replace(factor="streams", name="Whisper only", output=replace(output, fused=False))
    if has_pool:
        yield reference._replace(factor="pseudo-labels", name="labels only", threshold=np.inf)
        yield reference._replace(factor="pseudo-labels", name="unfiltered", threshold=0.0)
    yield reference._replace(factor="freezing", name="no layer frozen", frozen=bench.unfrozen)
    fixed = reference._replace(output=replace(output, tower=None))
    yield fixed._replace(factor="freezing", name="every layer frozen")
    # Another encoder's file has just one vector a clip, so it is set against Whisper's last layer alone.
    fixed = fixed._replace(factor="encoder", output=replace(fixed.output, probed=False))
    if plan.embeddings and output.probed:
        yield fixed._replace(name=f"{plan.encoder.name} (frozen)")
    yield reference._replace(factor="encoder", name=plan.small_encoder.name, frozen=bench.small)
    for name, embeddings in plan.embeddings.items():
        yield fixed._replace(name=f"{name} (frozen)", embeddings=embeddings)


def run_fold(
    bench: Bench,
    arms: list[Arm],
    shown: Examples,
    truth: Floats,
    fold: Fold,
    detector_sides: dict[str, Split],
    title: str,
) -> Outcome:
    """`shown` has the labels that training may see, and `truth` has them all."""
    plan, method, scores = bench.plan, bench.plan.method, []
    task, tested = (
        Task.of("confidence", plan.corpus),
        np.isin(shown.person, list(fold.tested)) & np.isfinite(truth[:, 0]),
    )
    for name, sides in detector_sides.items():
        corpus = plan.detectors[name]
        lessons = lessons_of(Material.of(Task.of(name, corpus), bench.examples(name, corpus), sides), method)
        shown = with_scores(shown, train_detectors(lessons, method, bench.frozen, title), bench.frozen)
        outputs = (lesson.output for lesson in lessons)
        scores += [f"{one.task}: {one.labels[column]}" for one in outputs for column in one.score_columns]
    material = Material.of(task, shown, fold.sides)
    pool = ~material.training.labelled
    likely: Floats = np.zeros(material.training.target.shape)
    if pool.any():
        likely = labeller_probabilities(for_labeller(material, method), bench.frozen, plan.seed)
    logits: dict[str, Floats] = {}
    networks: list[Network] = []
    for arm in arms:
        own = bench.heard_by(arm.frozen, shown)
        if arm.embeddings:
            own = own.but(embedding=np.array([arm.embeddings[name] for name in own.recording]))
        lesson = confidence_lesson(arm.output, Material.of(task, own, fold.sides), likely, arm.threshold)
        schedule = method.confidence if arm.output.tower else replace(LIGHT, seed=plan.seed)
        network = fit_alone(lesson, schedule, arm.frozen, title + arm.name)
        logits[arm.name] = logits_for(network, arm.output, own[tested], arm.frozen)
        networks = networks or [network]
    embeddings = Learner(networks[0], bench.frozen).read(arms[0].output, shown[tested])[1]
    explained = (
        _explained(networks[0], shown[tested], material.training, plan.seed) if method.hybrid else None
    )
    hidden = truth[np.isin(shown.person, list(fold.sides.training.wearers))][pool]
    return Outcome(tested, logits, likely[pool], hidden, embeddings, scores, explained)


def _explained(network: Network, test: Examples, training: Examples, seed: int) -> tuple[Floats, Floats]:
    """Fusion is a sum, so the feature stream's SHAP values are the features' share of the whole logit."""
    stream = under(f"head/{network.layout.outputs[0].name}/stream", network.weights)
    rows = np.random.default_rng(seed).permutation(test.values)[:_EXPLAINED_CLIPS]
    return rows, shap_values(
        lambda values: FUSION_WEIGHT * stream_logits(stream, values).numpy(), rows, training.values, seed
    )
