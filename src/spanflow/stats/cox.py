"""The unpenalized Cox model, with Efron's ties, and the test of proportional hazards. Both follow R's survival.

A study makes thousands of these fits, and lifelines and scikit-survival are over ten times slower at one
(`benchmarks/survival.py`). Neither has the exact score test of R's `cox.zph`, which needs each event's terms.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from spanflow.arrays import Array
from spanflow.errors import FitFailed
from spanflow.jit import inner, kernel
from spanflow.stats.outcome import Outcome
from spanflow.stats.survival import kaplan_meier


class _EventTerms(NamedTuple):
    """Each event's part of the log likelihood, of its gradient and of the information."""

    time: Array
    log_likelihood: Array
    gradient: Array
    information: Array


@dataclass(frozen=True)
class CoxFit:
    coefficients: Array
    covariance: Array
    outcome: Outcome
    terms: _EventTerms

    @property
    def standard_errors(self) -> Array:
        return np.asarray(np.sqrt(np.diag(self.covariance)))

    @property
    def p_values(self) -> Array:
        """Wald's. Not valid for an out-of-fold score: see `validation.intervals`."""
        return np.asarray(2 * special.ndtr(-np.abs(self.coefficients / self.standard_errors)))

    def hazard_ratio(self) -> dict[str, float]:
        """The first covariate's, with its 95% interval."""
        estimate = self.coefficients[0]
        half = special.ndtri(0.975) * self.standard_errors[0]
        return {
            "hazard_ratio": np.exp(estimate),
            "low": np.exp(estimate - half),
            "high": np.exp(estimate + half),
        }


@inner
def _add_moments(moments: Array, x: Array, patient: int, risk: float) -> None:
    """The last row gathers the weighted sums of the covariates, and then the total weight."""
    size = x.shape[1]
    for j in range(size):
        weighted = risk * x[patient, j]
        moments[size, j] += weighted
        for k in range(j + 1):
            moments[j, k] += weighted * x[patient, k]
    moments[size, size] += risk


@kernel
def _fill_terms(x: Array, time: Array, event: Array, bounds: Array, score: Array, terms: _EventTerms) -> None:
    """Patients come by stratum, and then in order of time. `bounds` has each stratum's first row, and the end."""
    _, log_likelihood, gradient, information = terms
    size = x.shape[1]
    at_risk, tied = np.zeros((size + 1, size + 1)), np.zeros((size + 1, size + 1))
    mean = np.zeros(size)
    row = len(log_likelihood)
    for stratum in range(len(bounds) - 2, -1, -1):
        start, stop = bounds[stratum], bounds[stratum + 1]
        top = -np.inf
        for i in range(start, stop):
            top = max(top, score[i])
        at_risk.fill(0.0)
        events = 0
        for i in range(stop - 1, start - 1, -1):
            risk = np.exp(score[i] - top)
            _add_moments(at_risk, x, i, risk)
            if event[i]:
                _add_moments(tied, x, i, risk)
                events += 1
                row -= 1
                log_likelihood[row] = score[i] - top
                for j in range(size):
                    gradient[row, j] = x[i, j]
            if events and (i == start or time[i - 1] != time[i]):
                for gone in range(events):
                    # Efron takes a growing share of the tied events out of the risk set.
                    share = gone / events
                    total = at_risk[size, size] - share * tied[size, size]
                    log_likelihood[row + gone] -= np.log(total)
                    for j in range(size):
                        mean[j] = (at_risk[size, j] - share * tied[size, j]) / total
                        gradient[row + gone, j] -= mean[j]
                        for k in range(j + 1):
                            variance = (at_risk[j, k] - share * tied[j, k]) / total - mean[j] * mean[k]
                            information[row + gone, j, k] = information[row + gone, k, j] = variance
                tied.fill(0.0)
                events = 0


def fit_cox(x: Array, outcome: Outcome, strata: Array | None = None) -> CoxFit:
    """`x` is patients x covariates, with nothing missing. Raises FitFailed if there is no finite estimate."""
    x = np.asarray(x, float).reshape(len(outcome), -1)
    x = x - x.mean(axis=0)
    labels = np.zeros(len(x)) if strata is None else np.asarray(strata)
    if not outcome.event.any():
        raise FitFailed("there are no events")
    order = np.lexsort((outcome.time, labels))
    labels = labels[order]
    bounds = np.flatnonzero(np.concatenate([[True], labels[1:] != labels[:-1], [True]]))
    ordered = np.ascontiguousarray(x[order])
    time = outcome.time[order].astype(float)
    event = outcome.event[order]
    times = time[event]

    def evaluate(beta: Array) -> _EventTerms:
        shape = (len(times), len(beta), len(beta))
        terms = _EventTerms(times, np.empty(shape[:1]), np.empty(shape[:2]), np.empty(shape))
        with np.errstate(all="ignore"):
            _fill_terms(ordered, time, event, bounds, ordered @ beta, terms)
        return terms

    beta = np.zeros(x.shape[1])
    scale = x.std(axis=0)
    terms = evaluate(beta)
    for iteration in range(30):
        information = terms.information.sum(axis=0)
        if not (scale > 0).all() or (np.linalg.eigvalsh(information / np.outer(scale, scale)) < 1e-9).any():
            if iteration == 0:
                raise FitFailed("a covariate is constant, or is a combination of the others")
            break
        step = np.linalg.solve(information, terms.gradient.sum(axis=0))
        current = terms.log_likelihood.sum()
        if (np.abs(step * scale) < 1e-10).all():
            return CoxFit(beta, np.linalg.inv(information), outcome, terms)
        for _ in range(40):
            terms = evaluate(beta + step)
            if current - 1e-9 <= terms.log_likelihood.sum() < np.inf:
                break
            step /= 2
        beta = beta + step
    raise FitFailed("a covariate separates the events from the rest, so its hazard ratio is not finite")


def proportional_hazards_test(fit: CoxFit, terms: list[list[int]] | None = None) -> tuple[Array, Array]:
    """Chi-squared and p for each term and then for all together, as `cox.zph` gives them with "km" time.

    A term is a list of columns, such as a factor's levels. By default each column is a term.
    """
    p = len(fit.coefficients)
    time = 1 - kaplan_meier(fit.outcome).at(fit.terms.time, just_before=True)
    time -= time.mean()
    gradient = time @ fit.terms.gradient
    cross, own = (np.tensordot(weight, fit.terms.information, 1) for weight in (time, time**2))
    variance = own - cross @ fit.covariance @ cross
    tested = [*(terms or [[column] for column in range(p)]), list(range(p))]
    chi2 = np.array([gradient[t] @ _pseudo_inverse(variance[t][:, t]) @ gradient[t] for t in tested])
    return chi2, special.chdtrc([len(t) for t in tested], chi2)


def _pseudo_inverse(matrix: Array) -> Array:
    """Most terms have one column, for which NumPy's would take longer than the rest of the test."""
    return np.asarray(1 / matrix if matrix.shape == (1, 1) and matrix[0, 0] else np.linalg.pinv(matrix))
