import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.util import Surv

from spanflow import cox_lasso_path
from spanflow.stats import likelihood
from spanflow.stats.averaging import diffuse_posterior, sparse_posterior
from spanflow.stats.lasso import bootstrap_lasso, lasso_path
from spanflow.stats.likelihood import in_time_order
from spanflow.stats.outcome import Outcome
from spanflow.stats.ridge import bootstrap_ridge, ridge
from spanflow.stats.ridge_path import ridge_design, ridge_path


def cohort(seed, patients=90, features=12):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(patients, features))
    time = np.ceil(10 * rng.exponential(np.exp(-x[:, 0] + 0.7 * x[:, 1])))
    return x, Outcome(np.minimum(time, 15), time < 15)


def log_likelihood(score, outcome):
    """Breslow's, written out."""
    at_risk = outcome.time >= outcome.time[outcome.event, None]
    return (score[outcome.event] - np.log(at_risk @ np.exp(score))).sum()


@pytest.fixture
def glmnet(shared):
    folder = shared / "reference" / "cox_path"
    data = pd.read_csv(folder / "data.csv")
    return data, Outcome(data["time"], data["status"]), json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("case", ["lasso", "lasso_unstandardized"])
def test_lasso_equals_glmnet(glmnet, case):
    data, outcome, expected = glmnet[0], glmnet[1], glmnet[2][case]
    x = data[expected["columns"]].to_numpy()
    scale = x.std(axis=0) if expected["standardize"] else 1
    path = cox_lasso_path(x / scale, data["time"], data["status"], expected["lambda"]).T
    np.testing.assert_allclose(path / scale, expected["coef"], atol=1e-4)
    fit = np.array([log_likelihood(x / scale @ beta, outcome) for beta in path])
    objective = -fit / len(x) + np.array(expected["lambda"]) * np.abs(path).sum(axis=1)
    assert (objective - expected["objective"]).max() < 1e-8


@pytest.mark.parametrize("case", ["ridge", "ridge_selected"])
def test_ridge_equals_glmnet(glmnet, case):
    data, outcome, expected = glmnet[0], glmnet[1], glmnet[2][case]
    x = data[expected["columns"]].to_numpy()
    for penalty, beta in zip(expected["lambda"], expected["coef"], strict=True):
        found = ridge(x / x.std(axis=0), outcome, penalty * len(x)) / x.std(axis=0)
        np.testing.assert_allclose(found, beta, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_cox_fits_equal_scikit_survival(seed):
    x, outcome = cohort(seed)
    y, lambdas = Surv.from_arrays(outcome.event, outcome.time), [0.2, 0.1, 0.05, 0.02]
    peer = CoxnetSurvivalAnalysis(l1_ratio=1, alphas=lambdas, tol=1e-13).fit(x, y).coef_
    np.testing.assert_allclose(cox_lasso_path(x, outcome.time, outcome.event, lambdas), peer, atol=1e-4)
    np.testing.assert_allclose(
        ridge(x, outcome, 3.0), CoxPHSurvivalAnalysis(alpha=3).fit(x, y).coef_, atol=1e-5
    )


def test_logistic_fits_equal_scikit_learn():
    x, timed = cohort(0)
    outcome = Outcome(np.ones(len(x)), timed.event, 1, binary=True)
    peer = LogisticRegression(C=1 / 3, tol=1e-10).fit(x, outcome.event)
    np.testing.assert_allclose(ridge(x, outcome, 3.0), peer.coef_[0], atol=1e-5)
    peer = LogisticRegression(C=1 / (0.03 * len(x)), l1_ratio=1, solver="saga", tol=1e-10, max_iter=9999)
    np.testing.assert_allclose(
        lasso_path(x, outcome, [0.03])[:, 0], peer.fit(x, outcome.event).coef_[0], atol=1e-4
    )


def test_the_path_ignores_order_offsets_and_constant_columns():
    x, outcome = cohort(1)
    plain = lasso_path(x, outcome, [0.3, 0.1, 0.03])
    rows = np.random.default_rng(0).permutation(len(x))
    other = lasso_path(np.c_[x + 1e4, np.full(len(x), 7)][rows], outcome.take(rows), [0.03, 0.3, 0.1])
    np.testing.assert_allclose(other[:-1, [1, 2, 0]], plain, atol=1e-4)
    assert not other[-1].any()


def test_without_events_nothing_is_selected():
    x, outcome = cohort(2)
    assert not cox_lasso_path(x, outcome.time, np.zeros(len(x)), [0.1, 0.01]).any()


@pytest.mark.parametrize("fault", ["gap", "coding"])
def test_the_path_refuses_what_it_would_misread(fault):
    x, outcome = cohort(2)
    x[0, 0] = np.nan if fault == "gap" else 0
    with pytest.raises(ValueError, match=r"finite|event must"):
        cox_lasso_path(x, outcome.time, outcome.event + int(fault == "coding"), [0.1])


def test_a_bootstraps_counts_act_as_copies_of_patients():
    x, outcome = cohort(3)
    counts = outcome.bootstrap_counts(1, np.random.default_rng(0))
    assert counts[0, outcome.event].sum() == outcome.event.sum()
    rows, left = np.repeat(np.arange(len(x)), counts[0].astype(int)), counts[0] == 0
    np.testing.assert_allclose(
        bootstrap_ridge(x, outcome, 4.0, counts)[0], ridge(x[rows], outcome.take(rows), 4.0), atol=5e-3
    )
    path = lasso_path(x[rows], outcome.take(rows), np.geomspace(1, 0.005, 400)).T
    best = max(log_likelihood(x[left] @ beta, outcome.take(left)) for beta in path)
    chosen = bootstrap_lasso(x, outcome, counts)[0]
    assert np.abs(path - chosen).max(axis=1).min() < 0.02
    assert log_likelihood(x[left] @ chosen, outcome.take(left)) == pytest.approx(best, abs=0.1)


@pytest.mark.parametrize("kind", ["collinear", "duplicate", "separable", "heavy-tailed", "rare", "unscaled"])
def test_a_bootstraps_lasso_is_optimal_on_awkward_data(kind):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(70, 40))
    time = np.argsort(
        np.argsort(np.log(rng.exponential(size=70)) - x[:, 0] * (200 if kind == "separable" else 1))
    )
    outcome = Outcome(time + 1, rng.random(70) < 0.7)
    x = {
        "collinear": x[:, :4].repeat(10, axis=1) + 1e-4 * x,
        "duplicate": x[:, :20].repeat(2, axis=1),
        "separable": x,
        "heavy-tailed": x**5,
        "rare": (x >= np.sort(x, axis=0)[-3]) * 1.0,
        "unscaled": x,
    }[kind]
    x = x * np.geomspace(1e6, 1e-6, 40) + 1e8 if kind == "unscaled" else x / x.std(axis=0)
    counts = outcome.bootstrap_counts(10, rng)
    found = bootstrap_lasso(x, outcome, counts)
    assert found.any()
    x = x - x.mean(axis=0)
    for beta, weight in zip(found, counts, strict=True):
        drawn = outcome.event & (weight > 0)
        with np.errstate(divide="ignore"):
            shares = softmax(x @ beta + np.log((outcome.time >= outcome.time[drawn, None]) * weight), axis=1)
        gradient = weight[drawn] @ (x[drawn] - shares @ x)
        # At some lambda, each selected feature pulls its own way by just that, and no other pulls harder.
        pull = (gradient * np.sign(beta))[beta != 0]
        np.testing.assert_allclose(pull, np.abs(gradient).max(), rtol=5e-3, equal_nan=False)


def test_a_sparse_models_evidence_equals_the_integral():
    x, outcome = cohort(4, features=2)
    order, sample = in_time_order(outcome)
    grid = np.linspace(-3, 3, 601)
    ratio = np.exp(
        [log_likelihood(x[:, 0] * b, outcome) - log_likelihood(0 * x[:, 0], outcome) for b in grid]
    )
    weight = ratio * np.exp(-2 * grid**2) / np.sqrt(np.pi / 2) * 0.01
    posterior = sparse_posterior(x[order, :1], sample, np.ones(1))
    assert posterior.evidence == pytest.approx(np.log(0.2 * weight.sum()), abs=0.05)
    assert posterior.coefficients[0] == pytest.approx(np.average(grid, weights=weight), abs=0.02)


@pytest.mark.parametrize("single_precision", [False, True])
@pytest.mark.parametrize("features", [10, 150])
def test_a_ridge_path_has_newtons_fits_and_the_eigenvalues_evidence(features, single_precision, monkeypatch):
    if single_precision:
        monkeypatch.setattr("spanflow.stats.ridge_path._MOST_IN_DOUBLE", 0)
    x, outcome = cohort(5, features=features)
    order, sample = in_time_order(outcome)
    curvature = np.empty(len(x))
    likelihood.log_likelihood(sample.offset, sample, np.empty(len(x)), curvature)
    spectrum = np.linalg.eigvalsh(np.cov(x[order].T, aweights=curvature, ddof=0) * curvature.sum())
    design, precisions = ridge_design(x[order]), [1000.0, 100.0, 10.0]
    for precision, (evidence, weights) in zip(
        precisions, ridge_path(design, sample, precisions), strict=True
    ):
        beta = ridge(x, outcome, precision)
        assert design.coefficients(weights) == pytest.approx(beta, abs=2e-3)
        gain = log_likelihood(x @ beta, outcome) - log_likelihood(0 * x[:, 0], outcome)
        expected = gain - precision * beta @ beta / 2 - np.log1p(spectrum / precision).sum() / 2
        assert evidence == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("features", [10, 150])
def test_a_diffuse_model_lies_on_the_ridge_path(features):
    x, outcome = cohort(5, features=features)
    order, sample = in_time_order(outcome)
    found = diffuse_posterior(ridge_design(x[order]), sample).coefficients
    nearest = minimize(
        lambda p: np.abs(ridge(x, outcome, np.exp(p[0])) - found).sum(), [4], method="Nelder-Mead", tol=0.05
    )
    assert nearest.fun < 0.1 * np.abs(found).sum()
