"""The lasso path by coordinate descent (Simon et al. 2011), and selection over bootstraps.

The objective is glmnet's: -log likelihood / n + lambda * sum(|coefficients|).
"""

from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.errors import FitFailed
from spanflow.jit import kernel
from spanflow.stats.likelihood import Sample, in_time_order, log_likelihood, subsample
from spanflow.stats.outcome import Outcome

# A bootstrap's path has up to this many lambdas, evenly spaced in log down to a twentieth of the largest.
_STEPS, _STEP = 40, 0.05 ** (1 / 39)


class _Path(NamedTuple):
    """A fit on its way down the path. The first `size[0]` entries of `features` are the working set."""

    features: Array
    size: Array
    member: Array
    columns: Array  # the working set's columns, a row each, for the patients in the fit
    beta: Array  # in the order of `features`
    score: Array
    residual: Array
    curvature: Array
    gradient: Array  # of every feature


@kernel
def _update_gradient(x: Array, rows: Array, path: _Path) -> None:
    gradient, residual = path.gradient, path.residual.astype(x.dtype)
    gradient[:] = 0
    blocked = len(rows) - len(rows) % 4
    for i in range(0, blocked, 4):  # four rows a pass: the loop is bound by its stores
        a, b, c, d = x[rows[i]], x[rows[i + 1]], x[rows[i + 2]], x[rows[i + 3]]
        ra, rb, rc, rd = residual[i], residual[i + 1], residual[i + 2], residual[i + 3]
        for j in range(len(gradient)):
            gradient[j] += ra * a[j] + rb * b[j] + rc * c[j] + rd * d[j]
    for i in range(blocked, len(rows)):
        a, ra = x[rows[i]], residual[i]
        for j in range(len(gradient)):
            gradient[j] += ra * a[j]


@kernel
def _start(x: Array, rows: Array, sample: Sample) -> _Path:
    n, p = len(rows), x.shape[1]
    features, size, member = np.empty(p, np.int64), np.zeros(1, np.int64), np.zeros(p, np.bool_)
    score, gradient = sample.offset.copy(), np.empty(p, x.dtype)
    path = _Path(
        features, size, member, np.empty((p, n)), np.zeros(p), score, np.empty(n), np.empty(n), gradient
    )
    log_likelihood(path.score, sample, path.residual, path.curvature)
    _update_gradient(x, rows, path)
    return path


@kernel
def _admit(x: Array, rows: Array, path: _Path, bar: float) -> int:
    """Add to the working set the features whose gradient passes the bar, and count them."""
    size, before = path.size[0], path.size[0]
    gradient, member, columns = path.gradient, path.member, path.columns
    for j in range(len(gradient)):
        if abs(gradient[j]) > bar and not member[j]:
            member[j], path.features[size] = True, j
            for i in range(len(rows)):
                columns[size, i] = x[rows[i], j]
            size += 1
    path.size[0] = size
    return int(size - before)


@kernel
def _descend(path: _Path, penalty: float, tolerance: float) -> float:
    """Sweep the local quadratic model. Returns how far from optimal the first sweep found it."""
    size, n = path.size[0], len(path.score)
    columns, beta, curvature, residual = path.columns, path.beta, path.curvature, path.residual
    # Centring each column by the curvature gives the model the likelihood's indifference to a constant.
    means, squares, total, first = np.zeros(size), np.zeros(size), curvature.sum() + 1e-300, 0.0
    for sweep in range(50):
        worst = 0.0
        for k in range(size):
            if sweep > 0 and beta[k] == 0:
                continue
            column, slope = columns[k], 0.0
            for i in range(n):
                slope += column[i] * residual[i]
            if beta[k] == 0 and abs(slope) <= penalty:
                continue
            if squares[k] == 0:
                linear, square = 0.0, 0.0
                for i in range(n):
                    linear += curvature[i] * column[i]
                    square += curvature[i] * column[i] * column[i]
                means[k], squares[k] = linear / total, max(square - linear * linear / total, 1e-300)
            free = beta[k] * squares[k] + slope
            change = np.sign(free) * max(abs(free) - penalty, 0.0) / squares[k] - beta[k]
            beta[k] += change
            mean = means[k]
            for i in range(n):
                residual[i] -= change * curvature[i] * (column[i] - mean)
            worst = max(worst, abs(change) * squares[k])
        first = worst if sweep == 0 else first
        if worst < max(tolerance, 0.2 * first):
            break
    return first


@kernel
def _objective(path: _Path, sample: Sample, penalty: float) -> float:
    """Bring the scores and derivatives up to date with the coefficients."""
    score, norm = path.score, 0.0
    score[:] = sample.offset
    for k in range(path.size[0]):
        beta, column = path.beta[k], path.columns[k]
        if beta != 0:
            norm += abs(beta)
            for i in range(len(score)):
                score[i] += beta * column[i]
    return penalty * norm - log_likelihood(score, sample, path.residual, path.curvature)


@kernel
def _solve(
    x: Array, rows: Array, sample: Sample, path: _Path, penalty: float, last: float, slack: float
) -> bool:
    """Move the path to this penalty, until no optimality condition is off by more than `slack`."""
    _admit(x, rows, path, max(2 * penalty - last, 0.8 * penalty))  # the sequential strong rule
    objective = _objective(path, sample, penalty)
    for _ in range(5000):
        beta = path.beta[: path.size[0]]
        before = beta.copy()
        violation = _descend(path, penalty, slack)
        reached = _objective(path, sample, penalty)
        for _ in range(30):
            if reached <= objective + 1e-11 * abs(objective):
                break
            beta[:] = (beta + before) / 2
            reached = _objective(path, sample, penalty)
        objective = reached
        if violation < slack:
            _update_gradient(x, rows, path)
            if _admit(x, rows, path, penalty) == 0:
                return bool(np.isfinite(objective))
    return False


@kernel
def _whole_path(x: Array, sample: Sample, penalties: Array, slack: float) -> Array:
    rows = np.arange(len(x))
    path = _start(x, rows, sample)
    coefficients = np.zeros((len(penalties), x.shape[1]))
    last = largest = float(np.abs(path.gradient).max())
    for step, penalty in enumerate(penalties):
        if penalty < largest:
            if not _solve(x, rows, sample, path, penalty, last, slack * largest):
                coefficients[step:] = np.nan
                break
            last = penalty
        for k in range(path.size[0]):
            coefficients[step, path.features[k]] = path.beta[k]
    return coefficients


def lasso_path(x: Array, outcome: Outcome, lambdas: Array) -> Array:
    """Coefficients, features x lambdas. From a lambda at which the fit diverges, they are NaN."""
    x, lambdas = np.asarray(x, float), np.atleast_1d(np.asarray(lambdas, float))
    if x.ndim != 2 or not len(x) == len(outcome.time) == len(outcome.event) or x.size == 0:
        raise ValueError("x must be patients x features, with a time and an event for each patient")
    order, sample = in_time_order(outcome)
    means = x.mean(axis=0)
    if not (np.isfinite(means).all() and np.isfinite(outcome.time).all() and (lambdas >= 0).all()):
        raise ValueError("x and time must be finite, and lambdas must not be negative")
    centred = np.take(x, order, axis=0, out=np.empty(x.shape), mode="clip")
    centred -= means
    descending = np.argsort(-lambdas, kind="stable")
    coefficients = _whole_path(centred, sample, lambdas[descending] * len(x), 1e-6)
    return coefficients[np.argsort(descending)].T


def cox_lasso_path(x: Array, time: Array, event: Array, lambdas: Array) -> Array:
    """Lasso Cox coefficients, features x lambdas: on glmnet's scale, with Breslow's ties and `x` as given."""
    if not np.isin(event, (0, 1)).all():
        raise ValueError("event must be 1 or true for an event, and 0 or false for censoring")
    return lasso_path(x, Outcome(time, event), lambdas)


@kernel
def _best_out_of_bag(x: Array, everyone: Sample, counts: Array, best_beta: Array) -> bool:
    rows, left = np.flatnonzero(counts), np.flatnonzero(counts == 0)
    if len(left) < 2:
        return True
    sample, judge = subsample(everyone, rows, counts[rows]), subsample(everyone, left, np.ones(len(left)))
    path, scratch = _start(x, rows, sample), np.empty((2, len(left)))
    best, best_step = log_likelihood(judge.offset, judge, scratch[0], scratch[1]), 0
    last = float(np.abs(path.gradient).max())
    for step in range(1, _STEPS if last > 0 else 0):
        if not _solve(x, rows, sample, path, last * _STEP, last, 2e-3 * last):
            return step > 1
        last *= _STEP
        score = judge.offset.copy()
        for k in range(path.size[0]):
            beta, feature = path.beta[k], path.features[k]
            for i in range(len(left) if beta != 0 else 0):
                score[i] += beta * x[left[i], feature]
        held_out = log_likelihood(score, judge, scratch[0], scratch[1])
        if held_out > best:
            best, best_step = held_out, step
            for k in range(path.size[0]):
                best_beta[path.features[k]] = path.beta[k]
        # The deviance has clearly turned, and the rest of the path is its costly part.
        elif step - best_step >= 6 or (step - best_step >= 3 and held_out < best - 2):
            break
    return True


def bootstrap_lasso(x: Array, outcome: Outcome, counts: Array) -> Array:
    """Bootstraps x features: each path's coefficients at the least deviance on the patients it left out.

    `x` should be standardized. `counts` is bootstraps x patients.
    """
    order, sample = in_time_order(outcome)
    single = np.ascontiguousarray(x[order], np.float32)  # half the memory traffic, and ample for selection
    coefficients = np.zeros((len(counts), x.shape[1]))
    converged = [
        _best_out_of_bag(single, sample, weights, beta)
        for weights, beta in zip(np.ascontiguousarray(counts[:, order], float), coefficients, strict=True)
    ]
    if not all(converged):
        raise FitFailed("the lasso did not converge")
    return coefficients
