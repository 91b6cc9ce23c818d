"""Martinussen and Scheike's hazard model with time-varying coefficients, and its test, as in `timereg::timecox`."""

from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.errors import FitFailed
from spanflow.stats.cox import fit_cox
from spanflow.stats.outcome import Outcome

_ITERATIONS = 20
_MOST_TIMES = 400


class Cumulative(NamedTuple):
    """The integrals of the coefficients up to each time, from 0. The intercept is the first term.

    `coefficients` is times x terms, and `influence`, each patient's part of their error, is terms x times x patients.
    """

    time: Array
    coefficients: Array
    influence: Array

    @property
    def variance(self) -> Array:
        return np.asarray((self.influence**2).sum(axis=2).T)


def fit_time_varying(x: Array, outcome: Outcome, max_time: float, bandwidth: float = 0.5) -> Cumulative:
    """Events before `max_time` count. `bandwidth`, a share of that time, smooths the coefficients between steps.

    Tied events make one step, and so do neighbouring ones where there are more than 400 times.
    """
    x = np.asarray(x, float).reshape(len(outcome), -1)
    start = np.r_[np.log(outcome.event.sum() / outcome.time.sum()), fit_cox(x, outcome).coefficients]
    counted = outcome.event & (outcome.time < max_time)
    times = np.unique(outcome.time[counted & (outcome.time > 0)])
    if len(times) < 4:
        raise FitFailed("there are too few event times")
    times = times[np.linspace(0, len(times) - 1, min(len(times), _MOST_TIMES)).round().astype(int)]
    jumps = counted & (np.searchsorted(times, outcome.time) == np.arange(len(times))[:, None])
    at_risk = (outcome.time >= times[:, None]) | jumps
    design = np.column_stack([np.ones(len(x)), x])
    grid = np.r_[0, times]
    products = (design[:, :, None] * design[:, None]).reshape(len(x), -1)
    steps = np.diff(grid)[:, None]
    slopes = _slope_matrix(grid, bandwidth * max_time)[1:]
    beta = np.tile(start, (len(times), 1))
    observed = jumps @ design
    for _ in range(_ITERATIONS):
        with np.errstate(over="ignore", invalid="ignore"):
            hazard = np.exp(beta @ design.T) * at_risk
            information = (hazard @ products).reshape(len(times), len(start), len(start))
        if not np.isfinite(information).all() or np.linalg.cond(information).max() > 1e12:
            raise FitFailed("the time-varying coefficients do not converge")
        inverse = np.linalg.inv(information)
        score = observed - steps * information[:, 0]
        cumulative = np.cumsum(steps * beta + (inverse @ score[:, :, None])[:, :, 0], axis=0)
        beta = slopes[:, 1:] @ cumulative
    influence = np.cumsum((inverse.transpose(1, 0, 2) @ design.T) * (jumps - steps * hazard), axis=1)
    return Cumulative(grid, np.pad(cumulative, ((1, 0), (0, 0))), np.pad(influence, ((0, 0), (1, 0), (0, 0))))


def _slope_matrix(time: Array, bandwidth: float) -> Array:
    """Turns a curve into its slopes, by local linear regression with Tukey's kernel. Under four points give 0."""
    offset = time - time[:, None]
    near = np.abs(offset) < bandwidth
    weight = near * (1 + np.cos(np.pi * offset / bandwidth))
    offset = offset - (weight * offset).sum(axis=1, keepdims=True) / weight.sum(axis=1, keepdims=True)
    spread = (weight * offset**2).sum(axis=1, keepdims=True)
    return np.asarray(weight * offset / np.where(near.sum(axis=1, keepdims=True) >= 4, spread, np.inf))


def supremum_test(fit: Cumulative, term: int, normals: Array) -> tuple[float, float]:
    """The statistic against no effect at any time, and its p-value from curves simulated under that null.

    `normals` has standard normal numbers: a row for each patient or more, and a column for each curve.
    """
    simulated = fit.influence[term] @ normals[: fit.influence.shape[2]]
    curves = np.column_stack([fit.coefficients[:, term], simulated])
    suprema = (np.abs(curves[1:]) / np.sqrt(fit.variance[1:, term, None])).max(axis=0)
    return suprema[0], (suprema >= suprema[0]).mean()
