"""Ridge regression by Newton's method.

The objective is -log likelihood + sum(penalty * coefficients**2) / 2. So a penalty is the precision of a normal
prior, and is n times glmnet's lambda.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.errors import FitFailed
from spanflow.jit import inner, kernel, lean
from spanflow.stats.elementary import exp
from spanflow.stats.likelihood import Sample, dot, in_time_order, largest, log_likelihood, subsample
from spanflow.stats.outcome import Outcome
from spanflow.stats.vectors import WIDTH, aligned, load, padded, repeated, store, total


class _Room(NamedTuple):
    """What a fit works in. Whatever runs over the features is padded with zeros to whole vectors."""

    terms: Array  # each row's product with itself, times its entry of `weights`, is a term of the information
    weights: Array
    hessian: Array
    step: Array
    trial: Array
    score: Array
    residual: Array
    curvature: Array


@inner
def _room(patients: int, features: int) -> _Room:
    width = padded(features, WIDTH)
    rows = 2 * patients + 1  # the patients, and then the means of the risk sets
    return _Room(
        terms=aligned(rows * width, np.float64).reshape(rows, width),
        weights=aligned(rows, np.float64),
        hessian=aligned(width * width, np.float64).reshape(width, width),
        step=aligned(width, np.float64),
        trial=aligned(width, np.float64),
        score=aligned(patients, np.float64),
        residual=aligned(patients, np.float64),
        curvature=aligned(patients, np.float64),
    )


@lean
def _fit(room: _Room, sample: Sample, penalty: Array) -> float:
    """Minus the objective at the trial coefficients. Also fills in each patient's score and derivatives."""
    score = room.score[: len(sample.time)]
    trial = room.trial
    for i in range(len(score)):
        products = repeated(0.0, trial)
        for j in range(0, len(trial), WIDTH):
            products += load(trial, j) * load(room.terms, (i, j))
        score[i] = sample.offset[i] + total(products)
    fit = log_likelihood(score, sample, room.residual, room.curvature)
    for j in range(len(penalty)):
        fit -= penalty[j] * trial[j] * trial[j] / 2
    return fit


@lean
def _add_risk_sets(room: _Room, sample: Sample) -> int:
    """Completes the terms of the information, and counts them. A binary outcome has one set, of everyone."""
    terms = room.terms
    weights = room.weights
    count = n = len(sample.time)
    top = largest(room.score[:n])
    for i in range(n):
        weights[i] = room.curvature[i] if sample.binary else sample.weight[i] * exp(room.score[i] - top)
    for j in range(0, terms.shape[1], WIDTH):
        sums = repeated(0.0, terms)
        at_risk = 1e-300
        events = 0.0
        count = n
        for i in range(n - 1, -1, -1):
            sums += weights[i] * load(terms, (i, j))
            at_risk += weights[i]
            events += weights[i] if sample.binary else sample.weight[i] * sample.event[i]
            if events > 0 and (i == 0 or not (sample.binary or sample.time[i - 1] == sample.time[i])):
                store(terms, (count, j), (1 / at_risk) * sums)
                weights[count] = -events
                count += 1
                events = 0.0
    for i in range(n):
        weights[i] = room.curvature[i]
    return count


@lean
def _derivatives(room: _Room, sample: Sample) -> None:
    """The likelihood's gradient goes in `step`, and the upper half of its information in `hessian`."""
    terms = room.terms
    hessian = room.hessian
    count = _add_risk_sets(room, sample)
    for j in range(0, len(hessian), WIDTH):
        gradient = repeated(0.0, terms)
        for i in range(len(sample.time)):
            gradient += room.residual[i] * load(terms, (i, j))
        store(room.step, j, gradient)
        for k in range(0, j + 1, WIDTH):  # a square of eight rows, which stays in registers
            a = b = c = d = e = f = g = h = repeated(0.0, terms)
            for i in range(count):
                weighted = room.weights[i] * load(terms, (i, j))
                row = terms[i, k:]
                a += row[0] * weighted
                b += row[1] * weighted
                c += row[2] * weighted
                d += row[3] * weighted
                e += row[4] * weighted
                f += row[5] * weighted
                g += row[6] * weighted
                h += row[7] * weighted
            for place, sums in enumerate((a, b, c, d, e, f, g, h)):
                store(hessian, (k + place, j), sums)


@lean
def _solve(matrix: Array, step: Array) -> float:
    """By Cholesky's method, in place. `step` goes from gradient to Newton's step, and the diagonal to the pivots.

    Returns the gain that the step promises, which is NaN unless the matrix is positive definite.
    """
    gain = 0.0
    for k in range(len(step)):
        inverse = 1 / matrix[k, k] if matrix[k, k] > 0 else np.nan
        gain += step[k] * step[k] * inverse / 2
        for j in range(k + 1, len(step)):
            share = matrix[k, j] * inverse
            step[j] -= share * step[k]
            for place in range(j - j % WIDTH, len(matrix), WIDTH):
                store(matrix, (j, place), load(matrix, (j, place)) - share * load(matrix, (k, place)))
    for k in range(len(step) - 1, -1, -1):
        step[k] = (step[k] - dot(step[k + 1 :], matrix[k, k + 1 :])) / matrix[k, k]
    return gain


@lean
def _start(room: _Room, x: Array, rows: Array, beta: Array) -> None:
    for i in range(len(rows)):
        values = x[rows[i]]
        for j in range(len(beta)):
            room.terms[i, j] = values[j]
    for j in range(len(beta)):
        room.trial[j] = beta[j]


@kernel
def _newtons(
    x: Array, everyone: Sample, counts: Array, penalty: Array, betas: Array, tolerance: float
) -> Array:
    """A fit for each row of `counts`, which weigh the patients, and of `betas`. Gives the evidence of each, or NaN."""
    p = betas.shape[1]
    room = _room(len(x), p)
    hessian = room.hessian
    step = room.step[:p]
    evidence = np.empty(len(counts))
    for draw in range(len(counts)):
        rows, sample = subsample(everyone, counts[draw])
        beta = betas[draw]
        _start(room, x, rows, beta)
        evidence[draw] = np.nan
        fit = _fit(room, sample, penalty)
        for _ in range(200):
            _derivatives(room, sample)
            for j in range(p):
                hessian[j, j] += penalty[j]
                step[j] -= penalty[j] * beta[j]
            gain = _solve(hessian, step)
            if not np.isfinite(gain):
                break
            if gain < tolerance:
                for j in range(p):
                    beta[j] += step[j]
                    fit += np.log(penalty[j] / hessian[j, j]) / 2
                evidence[draw] = fit + gain
                break
            for halvings in range(40):
                for j in range(p):
                    room.trial[j] = beta[j] + step[j] / (1 << halvings)
                reached = _fit(room, sample, penalty)
                if reached >= fit:
                    break
            for j in range(p):
                beta[j] = room.trial[j]
            fit = reached
    return evidence


def newton(x: Array, sample: Sample, penalty: Array, beta: Array, tolerance: float) -> float:
    """Move `beta` to the optimum. Returns Laplace's approximation to the log evidence, or NaN on failure.

    Columns of `x` beyond the length of `beta` are left out.
    """
    assert len(penalty) == len(beta) <= x.shape[1]
    return float(_newtons(x, sample, sample.weight[None], penalty, beta[None], tolerance)[0])


def _prepared(x: Array, outcome: Outcome, offset: Array | None = None) -> tuple[Array, Sample]:
    order, sample = in_time_order(outcome, offset)
    return np.ascontiguousarray((x - x.mean(axis=0))[order], float), sample


def _converge(x: Array, sample: Sample, penalty: Array | float, beta: Array) -> Array:
    if len(beta) and np.isnan(newton(x, sample, np.ones(len(beta)) * penalty, beta, 1e-9)):
        raise FitFailed("the ridge fit did not converge")
    return beta


def ridge(x: Array, outcome: Outcome, penalty: Array | float, offset: Array | None = None) -> Array:
    """Cox or logistic coefficients. Every penalty must be positive."""
    return _converge(*_prepared(x, outcome, offset), penalty, np.zeros(x.shape[1]))


def growing_ridge(x: Array, outcome: Outcome, penalty: float) -> Iterator[Array]:
    """The coefficients of the first column alone, of the first two, and so on."""
    centred, sample = _prepared(x, outcome)
    beta = np.zeros(0)
    for _ in range(x.shape[1]):
        beta = _converge(centred, sample, penalty, np.append(beta, 0))
        yield beta


def bootstrap_ridge(x: Array, outcome: Outcome, penalty: float, counts: Array) -> Array:
    """Bootstraps x features: the coefficients under each row of `counts`."""
    order, sample = in_time_order(outcome)
    coefficients = np.tile(ridge(x, outcome, penalty), (len(counts), 1))
    x = np.ascontiguousarray(x[order], float)
    weights = np.ascontiguousarray(counts[:, order], float)
    if np.isnan(_newtons(x, sample, weights, np.full(x.shape[1], penalty), coefficients, 0.02)).any():
        raise FitFailed("a bootstrap's ridge fit did not converge")
    return coefficients
