"""MiniRocket and ridge, the peer of speaking.py, which runs this in a Python that has aeon."""

import sys
import time

import numpy as np
from aeon.transformations.collection.convolution_based import MiniRocket
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import StandardScaler

# aeon's own classifier stops at 1,000 and leaves out one window at a time, which suits new people badly.
PENALTIES = (1e3, 1e4, 3e4, 1e5, 1e6)
TIMED_WINDOWS = 700


def fitted(windows, target, person):
    """A function from (windows, axes, samples) to scores. The penalty is chosen on people left out."""
    rocket, scaler, centred = MiniRocket(random_state=0), StandardScaler(), target - target.mean()
    features = scaler.fit_transform(rocket.fit_transform(windows))
    # On the products of the features, ridge is the same and each penalty costs far less.
    ridge = GridSearchCV(
        KernelRidge(kernel="precomputed"),
        {"alpha": PENALTIES},
        scoring=make_scorer(lambda truth, score: roc_auc_score(truth > 0, score)),
        cv=GroupKFold(3),
    ).fit(features @ features.T, centred.astype(np.float32), groups=person)
    weights = (ridge.best_estimator_.dual_coef_ @ features / scaler.scale_).astype(np.float32)
    offset = target.mean() - scaler.mean_ @ weights
    print(f"  MiniRocket's penalty: {ridge.best_params_['alpha']:g}", flush=True)
    return lambda windows: rocket.transform(windows) @ weights + offset


def main(file):
    """Replaces the file's windows with their scores out of fold, and the best processor time for one."""
    given = dict(np.load(file))
    windows, scores, taken_s = given["windows"].transpose(0, 2, 1).copy(), np.zeros(len(given["fold"])), []
    for fold in np.unique(given["fold"]):
        tested = given["fold"] == fold
        score = fitted(windows[~tested], given["target"][~tested], given["person"][~tested])
        scores[tested] = score(windows[tested])
        began_s = time.process_time()
        count = len(score(windows[:TIMED_WINDOWS]))
        taken_s.append((time.process_time() - began_s) / count)
    np.savez(file, scores=scores, window_s=min(taken_s))


if __name__ == "__main__":
    main(sys.argv[1])
