"""Each vector kernel against a plain version, at sizes that do not fill whole vectors."""

import numpy as np
import pytest
from scipy.special import xlogy

from spanflow.learners.normal_scores import _interpolate
from spanflow.stats.cutpoint import exposures, first_splits
from spanflow.stats.elementary import exp, log_ratio
from spanflow.stats.forest import forest_scores, grow_forest
from spanflow.stats.likelihood import in_time_order, log_likelihood
from spanflow.stats.outcome import Outcome
from spanflow.stats.ridge import newton
from spanflow.stats.vectors import aligned


def tied_outcome(rng, patients):
    return Outcome(rng.integers(0, 20, patients), rng.random(patients) < 0.4)


def test_the_elementary_functions_equal_numpys():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(-700, 700, 200), rng.normal(size=200), 0]
    np.testing.assert_allclose([exp(value) for value in x], np.exp(x), rtol=2e-13)
    assert [exp(value) for value in (-np.inf, -710, 0, 710, np.inf)] == [0, 0, 1, np.inf, np.inf]
    a, b = np.exp(rng.uniform(-1, 1, (2, 600)) * np.repeat([690, 2, 1e-3], 200))
    expected = np.log(a) - np.log(b)
    np.testing.assert_allclose(list(map(log_ratio, a, b)), expected, rtol=1e-13, atol=1e-15)
    assert log_ratio(3.0, 3.0) == 0


def test_aligned_arrays_start_with_a_line_of_the_cache():
    for number in (np.int16, np.float32, np.float64):
        arrays = [aligned(count, number) for count in range(1, 30)]
        assert [(len(array), array.ctypes.data % 64) for array in arrays] == [(n, 0) for n in range(1, 30)]


@pytest.mark.parametrize("features", [1, 8, 19])
@pytest.mark.parametrize("binary", [False, True])
def test_newtons_evidence_is_that_of_the_numerical_hessian(features, binary):
    rng = np.random.default_rng(features)
    outcome = tied_outcome(rng, 45)
    outcome = Outcome(np.ones(45), outcome.event, 1, binary=True) if binary else outcome
    _, sample = in_time_order(outcome, rng.normal(size=45))
    x = rng.normal(size=(45, features))
    penalty = rng.uniform(1, 4, features)
    beta = np.zeros(features)
    evidence = newton(x, sample, penalty, beta, 1e-12)

    def at(beta):
        residual = np.empty(45)
        fit = log_likelihood(sample.offset + x @ beta, sample, residual, np.empty(45))
        return fit - penalty @ beta**2 / 2, residual @ x - penalty * beta

    hessian = np.array([at(beta - step)[1] - at(beta + step)[1] for step in 1e-4 * np.eye(features)]) / 2e-4
    assert at(beta)[1] == pytest.approx(0, abs=1e-8)
    assert evidence == pytest.approx(at(beta)[0] - np.linalg.slogdet(hessian / penalty)[1] / 2, abs=1e-6)


def best_cut(values, event, exposure, least):
    levels = np.unique(values)
    cuts = (levels[1:] + levels[:-1]) / 2
    high = values >= cuts[:, None]
    fall = -xlogy(event.sum(), event.sum() / exposure.sum())
    for side in (high, ~high):
        fall = fall + xlogy(side @ event, side @ event / (side @ exposure))
    fall = np.where(np.minimum(high.sum(axis=1), (~high).sum(axis=1)) >= least, fall, 0).round(9)
    return cuts[fall.argmax()] if fall.max(initial=0) > 0 else np.nan


def test_cuts_and_gains_equal_those_of_trying_every_cut():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(53, 131)).round(1).clip(rng.normal(size=131))
    outcome = tied_outcome(rng, 53)
    folds = np.arange(53) % 3
    event = outcome.event.astype(float)
    exposure = exposures(outcome)
    splits = first_splits(values, outcome, folds, 8)
    np.testing.assert_allclose(splits.cut, [best_cut(own, event, exposure, 8) for own in values.T])
    gain = np.zeros(131)
    for fold, cuts in enumerate(splits.fold_cuts):
        seen = folds != fold
        expected = [best_cut(own, event[seen], exposure[seen], 8) for own in values[seen].T]
        np.testing.assert_allclose(cuts, expected)
        overall = event @ seen / (exposure @ seen)
        for side in (values >= cuts, ~(values >= cuts)):
            rate = (event * seen @ side + 1) / (exposure * seen @ side + 1 / overall)
            gain += event * ~seen @ side * np.log(rate / overall) - exposure * ~seen @ side * (rate - overall)
    np.testing.assert_allclose(splits.gain, np.where(np.isnan(splits.cut), 0, 2 * gain), atol=1e-8)


def test_a_forests_score_is_the_mean_of_the_leaves_that_a_walk_reaches():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(60, 5)).clip(-3, 3)
    forest, _ = grow_forest(x, x[:, 0] * x[:, 1], np.ones(60), np.full(5, 0.2), rng)

    def leaf(node, row):
        while forest.feature[node] >= 0:
            node = forest.child[node] + (row[forest.feature[node]] > forest.value[node])
        return forest.value[node]

    expected = [np.mean([leaf(root, row) for root in forest.roots]) for row in x[:5]]
    np.testing.assert_allclose(forest_scores(forest, x[:5]), expected)


def test_normal_scores_lie_on_straight_lines_between_the_knots():
    rng = np.random.default_rng(3)
    knots, scores = np.sort(rng.uniform(-3, 3, (2, 7, 21)), axis=1)
    counts = 2 + np.arange(21) % 6
    values = rng.uniform(knots[0], knots[counts - 1, np.arange(21)], (9, 21))
    expected = [
        np.interp(values[:, c], knots[:count, c], scores[:count, c]) for c, count in enumerate(counts)
    ]
    knots[np.arange(7)[:, None] >= counts] = scores[np.arange(7)[:, None] >= counts] = np.nan
    values = np.r_[values, np.full((3, 21), [[np.nan], [-1e9], [1e9]])]
    _interpolate(values, knots, scores)
    np.testing.assert_allclose(values, np.r_[np.transpose(expected), np.full((3, 21), [[0], [-3.5], [3.5]])])
