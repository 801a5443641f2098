"""Measures of quality."""

import numpy as np

from firmware_protocol.signals import Floats, Ints

_CALIBRATION_BINS = 15
_RESAMPLES = 1000
_SCORE_LEVELS = 512


def auc(target: Ints, score: Floats) -> float | None:
    """The area under the ROC curve, or None if a class is missing."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(target, score)) if 0 < np.count_nonzero(target) < len(target) else None


def calibration_error(target: Ints, probability: Floats) -> float:
    """The mean gap between probability and frequency, over bins of about equal size."""
    edges = np.quantile(probability, np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1])
    return float(
        np.abs(np.bincount(edges.searchsorted(probability), probability - target)).sum() / len(target)
    )


def resampled_aucs(target: Ints, score: Floats, wearer: np.ndarray, seed: int = 0) -> Floats:
    """AUCs with the people drawn again, with replacement. One seed gives the same draws for any score."""
    people, person = np.unique(wearer, return_inverse=True)
    edges = np.unique(np.quantile(score, np.linspace(0, 1, _SCORE_LEVELS), method="lower"))
    cell = (person * 2 + target) * len(edges) + edges.searchsorted(score)
    counts = np.bincount(cell, minlength=len(people) * 2 * len(edges)).reshape(len(people), -1)
    draws = np.random.default_rng(seed).multinomial(
        len(people), np.ones(len(people)) / len(people), _RESAMPLES
    )
    negatives, positives = np.moveaxis((draws @ counts.astype(float)).reshape(_RESAMPLES, 2, -1), 1, 0)
    wins = (positives * (negatives.cumsum(axis=1) - negatives / 2)).sum(axis=1)
    pairs = positives.sum(axis=1) * negatives.sum(axis=1)
    return np.divide(wins, pairs, out=np.full(_RESAMPLES, np.nan), where=pairs > 0)


def interval(resampled: Floats) -> list[float] | None:
    """The middle 95%, or None if too few people were there to tell."""
    values = resampled[np.isfinite(resampled)]
    return np.quantile(values, (0.025, 0.975)).round(4).tolist() if len(values) and np.ptp(values) else None
