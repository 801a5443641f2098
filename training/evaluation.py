"""How good a model is on a corpus."""

import logging
from typing import Any

import numpy as np

from edge.model import Model
from firmware_protocol.errors import InputError

from . import statistics
from .corpus import Corpus
from .scoring import tracks

log = logging.getLogger(__name__)


def evaluate(model: Model, corpus: Corpus) -> dict[str, Any]:
    card, corpus = model.card, corpus.for_testing()
    parts = []
    for wearer, truth, time_s, probability, *_ in tracks(corpus, model):
        judged = truth.judged(card, time_s)
        parts.append((truth.target(card, time_s[judged]), probability[judged], np.full(judged.sum(), wearer)))
    if not any(len(target) for target, *_ in parts):
        raise InputError(f"{corpus.manifest}: no window has a label. Add a `label` column or voice activity.")
    target, probability, wearers = map(np.concatenate, zip(*parts, strict=True))
    known = card.training
    seen = sorted(set(wearers.tolist()) & {*known.wearers, *known.validation_wearers, *known.tuning_wearers})
    if seen:
        log.warning(
            "The model was trained or tuned on %d of these wearers, so the figures flatter it.", len(seen)
        )
    return {
        "task": card.task,
        "model": model.name,
        "simulated": corpus.simulated,
        "wearers": len(set(wearers.tolist())),
        "seen_wearers": seen,
        "windows": len(target),
        "positive_share": float(target.mean()),
        "auc": statistics.auc(target, probability),
        "auc_interval": statistics.interval(statistics.resampled_aucs(target, probability, wearers)),
        "calibration_error": statistics.calibration_error(target, probability),
    }
