import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau

from spanflow import kendall_matrix


def scipy_matrix(values):
    def tau(a, b):
        both = ~np.isnan(a) & ~np.isnan(b)
        return kendalltau(a[both], b[both]).statistic if both.sum() > 1 else np.nan

    return np.array([[tau(a, b) for a in values.T] for b in values.T])


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("cells", [0, 1, 2, 7, 64, 65, 1000, 4096, 9000])
def test_equals_scipy_with_every_kind_of_tie(cells, missing):
    rng = np.random.default_rng(cells)
    z = rng.normal(size=(cells, 9)) + rng.normal(size=(cells, 1))
    z[:, 2], z[:, 3], z[:, 4] = z[:, 2].round(), np.maximum(z[:, 3], 1), np.minimum(-z[:, 4], 0)
    z[:, 5], z[:, 6], z[:, 7] = np.maximum(z[:, 5], 0.5).round(1), 3.0, np.where(z[:, 7] > 1, np.inf, z[:, 7])
    z[:, 1:][rng.random((cells, 8)) < missing] = np.nan
    np.testing.assert_allclose(kendall_matrix(z), scipy_matrix(z), atol=1e-12)


def test_counts_do_not_overflow_in_a_large_core():
    z = np.random.default_rng(0).normal(size=(150_000, 3)).cumsum(axis=1)
    z[:, 2] = z[:, 2] > 0
    np.testing.assert_allclose(kendall_matrix(z), scipy_matrix(z), atol=1e-12)


def test_a_marker_that_is_missing_throughout_has_no_correlations():
    tau = kendall_matrix([[1, np.nan, 3], [2, np.nan, 1], [3, np.nan, 2]])
    assert np.isnan(tau[1]).all()
    assert tau[0, 2] == pytest.approx(-1 / 3)


def test_equals_r(shared):
    folder = shared / "reference" / "ranks"
    expected = json.loads((folder / "expected.json").read_text())["kendall"]["tau_b"]
    np.testing.assert_allclose(kendall_matrix(pd.read_csv(folder / "cells.csv")), expected, atol=1e-10)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_equals_scipy_where_thresholds_tie_most_cells(missing):
    rng = np.random.default_rng(1)
    z = rng.normal(size=(600, 8)) + rng.normal(size=(600, 1)) * np.linspace(-2, 2, 8)
    z[:, ::2] = z[:, ::2].round(2)
    z = np.maximum(z, np.quantile(z, 0.85, axis=0))
    z[:, 2:][rng.random((600, 6)) < missing] = np.nan
    np.testing.assert_allclose(kendall_matrix(z), scipy_matrix(z), atol=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_equals_scipy_for_any_mix_of_rounding_floors_and_gaps(seed):
    rng = np.random.default_rng(seed)
    cells = int(rng.integers(3, 500))
    z = rng.normal(size=(cells, 10)) + rng.normal(size=(cells, 1))
    for column in z.T:
        column[:] = column.round(rng.choice([0, 1, 2, 9]))
        column[column < rng.uniform(-3, 3)] = rng.choice([-np.inf, -9])
        column[rng.random(cells) < rng.choice([0, 0, 0.4])] = np.nan
    np.testing.assert_allclose(kendall_matrix(z), scipy_matrix(z), atol=1e-12)
