import numpy as np
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from training.utterances import discriminant


def classes(examples, features, seed=0):
    rng = np.random.default_rng(seed)
    target = rng.choice(3, examples, p=(0.6, 0.3, 0.1))
    mixed = rng.normal(size=(examples, features)) @ rng.normal(size=(features, features))
    return (mixed + rng.normal(size=(3, features))[target]) * rng.lognormal(0, 3, features), target


def test_it_agrees_with_scikit_learn_where_the_covariance_has_full_rank():
    features, target = classes(400, 12)
    ours = discriminant.fit(features, target, 3).logits(features)
    theirs = LinearDiscriminantAnalysis().fit(features, target)
    # One divides the scatter by the examples, and the other may take the classes off that.
    assert softmax(ours, axis=1) == pytest.approx(theirs.predict_proba(features), abs=0.005)
    assert (ours.argmax(axis=1) == theirs.predict(features)).mean() > 0.99


def test_with_more_features_than_examples_it_takes_the_pseudo_inverse():
    features, target = classes(30, 80)
    means = np.array([features[target == number].mean(axis=0) for number in range(3)])
    covariance = (features - means[target]).T @ (features - means[target]) / 27
    spreads = np.outer(*[np.sqrt(np.diag(covariance))] * 2)
    precision = np.linalg.pinv(covariance / spreads, rcond=1e-10) / spreads
    gaps = features[:, None] - means
    expected = np.log(np.bincount(target) / 30) - np.einsum("ncf,fg,ncg->nc", gaps, precision, gaps) / 2
    logits = discriminant.fit(features, target, 3).logits(features)
    assert logits - logits[:, :1] == pytest.approx(expected - expected[:, :1], abs=1e-6)


def test_constant_and_repeated_features_change_nothing_and_an_unseen_class_is_never_named():
    features, target = classes(200, 5)
    padded = np.column_stack([features, features[:, 0], np.full(200, 0.1)])
    logits = discriminant.fit(padded, target, 4).logits(padded)
    assert logits[:, :3] == pytest.approx(discriminant.fit(features, target, 3).logits(features))
    assert 3 not in logits.argmax(axis=1)


def test_selection_keeps_the_largest_cluster_of_features():
    features = np.random.default_rng(0).normal(size=(50, 108))
    features[:, :8] *= 1e4
    assert discriminant.largest_cluster(features).tolist() == [False] * 8 + [True] * 100
