"""The lasso path by coordinate descent (Simon et al. 2011), and selection over bootstraps.

The objective is glmnet's: -log likelihood / n + lambda * sum(|coefficients|).
"""

from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.errors import FitFailed
from spanflow.jit import inner, kernel, lean
from spanflow.stats.likelihood import Sample, in_time_order, largest, log_likelihood, subsample
from spanflow.stats.outcome import Outcome
from spanflow.stats.vectors import WIDTH, aligned, any_above, load, padded, repeated, store, total, width_of

# A bootstrap's path has up to this many lambdas, evenly spaced in log down to a twentieth of the largest.
_STEPS, _STEP = 40, 0.05 ** (1 / 39)
_OVERSHOOT = 1.25
_MOST_HALVINGS = 30
# Patients and features are padded with zeros to a multiple of these, which spares each loop its slow scalar tail.
_PATIENT_BLOCK = 4 * WIDTH
_FEATURE_BLOCK = 64


class _Design(NamedTuple):
    """`centred` is features x patients, and `coarse * step` is its transpose to 16 bits.

    That fits in the cache, and screening every feature is a main cost.
    """

    centred: Array
    coarse: Array
    step: Array


class _Path(NamedTuple):
    """A fit on its way down the path. The first `size[0]` entries of `features` are the working set.

    What runs over patients has those in the fit, padded to `span[0]`, and then those left out, padded to `span[1]`.
    """

    features: Array
    size: Array
    rows: Array
    span: Array
    columns: Array  # the working set's exact columns, a row each
    beta: Array  # this and the next three are in the order of `features`
    before: Array
    means: Array
    squares: Array
    score: Array
    derivatives: Array  # as the likelihood gives them, while the next two have the columns' precision
    residual: Array
    curvature: Array
    sums: Array
    step: Array  # the design's, but 0 in the working set
    gradient: Array  # for every feature outside the working set, a bound on its size


def _design(x: Array, precision: type) -> _Design:
    n, p = x.shape
    width = padded(p, _FEATURE_BLOCK)
    coarse = aligned(n * width, np.int16).reshape(n, width)
    step = np.zeros(width)
    with np.errstate(invalid="ignore"):  # the caller refuses what is not finite
        centred = x - x.mean(axis=0)
        step[:p] = np.ptp(x, axis=0) / 32000
        coarse[:, :p] = centred * np.divide(1, step[:p], out=np.zeros(p), where=step[:p] > 0)
    return _Design(np.ascontiguousarray(centred.T, precision), coarse, step)


def _empty_path(design: _Design) -> _Path:
    n, p = design.coarse.shape
    length = padded(n, _PATIENT_BLOCK) + _PATIENT_BLOCK
    by_patient = aligned((p + 2) * length, design.centred.dtype).reshape(p + 2, length)
    by_feature = ("beta", "before", "means", "squares", "step", "gradient")
    return _Path(
        features=np.zeros(p, np.int64),
        size=np.zeros(1, np.int64),
        rows=np.zeros(length, np.uint64),
        span=np.zeros(2, np.int64),
        columns=by_patient[2:],
        score=aligned(length, float),
        derivatives=aligned(2 * length, float).reshape(2, length),
        residual=by_patient[0],
        curvature=by_patient[1],
        sums=aligned(p, np.float32),
        **{name: aligned(p, float) for name in by_feature},
    )


@lean
def _update_gradient(design: _Design, patients: int, path: _Path) -> None:
    x = design.coarse
    rows = path.rows
    residual = path.residual
    sums = path.sums
    single = np.float32
    rounding = 0.0
    for i in range(patients):
        rounding += 1.1 * abs(np.float64(single(residual[i])))
    for j in range(len(sums)):
        sums[j] = 0
    for i in range(0, patients, 4):  # four rows a pass: the loop is bound by its stores
        a, b, c, d = x[rows[i]], x[rows[i + 1]], x[rows[i + 2]], x[rows[i + 3]]
        ra, rb = single(residual[i]), single(residual[i + 1])
        rc, rd = single(residual[i + 2]), single(residual[i + 3])
        for j in range(len(sums)):
            sums[j] += ra * single(a[j]) + rb * single(b[j]) + rc * single(c[j]) + rd * single(d[j])
    for j in range(len(sums)):
        path.gradient[j] = (abs(sums[j]) + rounding) * path.step[j]


@inner
def _start(design: _Design, rows: Array, left_out: Array, sample: Sample, path: _Path) -> float:
    """Empties the path, for a fit to the patients in `rows`. Returns minus the log likelihood."""
    path.size[0] = 0
    path.span[0] = padded(len(rows), _PATIENT_BLOCK)
    path.span[1] = path.span[0] + padded(len(left_out), _PATIENT_BLOCK)
    for i in range(len(rows)):
        path.rows[i] = rows[i]
    for i in range(len(left_out)):
        path.rows[path.span[0] + i] = left_out[i]
    for i in range(len(path.residual)):
        path.score[i] = path.residual[i] = path.curvature[i] = 0
    for j in range(len(path.step)):
        path.step[j] = design.step[j]
    loss = _loss(path, sample)
    _update_gradient(design, len(rows), path)
    return loss


@lean
def _admit(design: _Design, path: _Path, bar: float) -> int:
    """Add to the working set the features whose gradient may pass the bar, and count them."""
    size = before = path.size[0]
    gradient = path.gradient
    for first in range(0, len(gradient), WIDTH):
        if not any_above(load(gradient, first), repeated(bar, gradient)):
            continue
        for j in range(first, first + WIDTH):
            if gradient[j] > bar:
                gradient[j] = path.step[j] = path.beta[size] = 0
                path.features[size] = j
                values = design.centred[j]
                column = path.columns[size]
                for i in range(path.span[1]):
                    column[i] = values[path.rows[i]]
                size += 1
    path.size[0] = size
    return int(size - before)


@lean
def _slope(column: Array, residual: Array, length: int) -> float:
    width = width_of(column)
    slope = other = repeated(0.0, column)  # two sums in turn, so that neither waits for itself
    for start in range(0, length, 2 * width):
        for i in (start, start + width):
            slope, other = other, slope + load(column, i) * load(residual, i)
    return total(slope + other)


@lean
def _slope_after(step: float, moved: Array, mean: float, column: Array, path: _Path) -> float:
    """Takes a step along the column `moved` out of the residuals. In the same pass, finds the slope of the next."""
    residual = path.residual
    width = width_of(column)
    centre = repeated(mean, column)
    slope = other = repeated(0.0, column)
    for start in range(0, path.span[0], 2 * width):
        for i in (start, start + width):
            rest = load(residual, i) - step * (load(path.curvature, i) * (load(moved, i) - centre))
            store(residual, i, rest)
            slope, other = other, slope + load(column, i) * rest
    return total(slope + other)


@lean
def _moments(column: Array, curvature: Array, length: int) -> tuple[float, float]:
    """The sums of the column and of its squares, weighted by the curvature."""
    linear = square = repeated(0.0, column)
    for i in range(0, length, width_of(column)):
        weighted = load(column, i) * load(curvature, i)
        linear += weighted
        square += weighted * load(column, i)
    return total(linear), total(square)


@lean
def _is_optimal(path: _Path, penalty: float, slack: float) -> bool:
    """Whether the working set meets its optimality conditions."""
    beta = path.beta
    for active in (True, False):  # the active, and the latest to enter, are the likeliest to fail
        for k in range(path.size[0] - 1, -1, -1):
            if (beta[k] != 0) == active:
                slope = _slope(path.columns[k], path.residual, path.span[0])
                off = abs(slope - np.copysign(penalty, beta[k])) if active else abs(slope) - penalty
                if not off <= slack:
                    return False
    return True


@lean
def _descend(path: _Path, penalty: float, slack: float) -> None:
    """Sweep the local quadratic model, until its steps are a fraction of those of the first sweep.

    It leaves the residuals out of date.
    """
    n = path.span[0]
    beta = path.beta
    curvature = path.curvature
    residual = path.residual
    means = path.means
    squares = path.squares
    weight = 1e-300
    for i in range(n):
        weight += curvature[i]
    first = 0.0
    moved = 0
    change = 0.0  # the last step, until the residuals have it
    for sweep in range(50):
        worst = 0.0
        for k in range(path.size[0]):
            if sweep > 0 and beta[k] == 0:
                continue
            column = path.columns[k]
            if change:
                slope = _slope_after(change, path.columns[moved], means[moved], column, path)
                change = 0.0
            else:
                slope = _slope(column, residual, n)
            if beta[k] == 0 and abs(slope) <= penalty:
                continue
            if sweep == 0:
                # Centring by the curvature gives the model the likelihood's indifference to a constant.
                linear, square = _moments(column, curvature, n)
                means[k] = linear * (1 / weight)
                squares[k] = max(square - linear * means[k], 1e-300)
            inverse = 1 / squares[k]  # unlike a division of the slope, it need not wait for the last step
            free = beta[k] * squares[k] + slope
            change = (free - min(max(free, -penalty), penalty)) * inverse - beta[k]
            # Longer steps converge sooner, and are safe while they keep the sign.
            if abs(free) > penalty and beta[k] * (beta[k] + _OVERSHOOT * change) > 0:
                change *= _OVERSHOOT
            beta[k] += change
            moved = k
            worst = max(worst, abs(change) * squares[k])
        first = worst if sweep == 0 else first
        if worst <= max(slack, 0.25 * first):
            break


@lean
def _update_score(path: _Path, sample: Sample, start: int, end: int) -> None:
    """At the path's coefficients, for the sample whose patients have these places."""
    score = path.score
    for i in range(len(sample.offset)):
        score[i] = sample.offset[i]
    for k in range(path.size[0]):
        beta = path.beta[k]
        if beta != 0:
            column = path.columns[k, start:end]
            for i in range(len(column)):
                score[i] += beta * column[i]


@lean
def _loss(path: _Path, sample: Sample) -> float:
    """Minus the log likelihood. Brings the residuals and the curvature up to date with the coefficients."""
    n = len(sample.offset)
    _update_score(path, sample, 0, path.span[0])
    fit = log_likelihood(path.score[:n], sample, path.derivatives[0], path.derivatives[1])
    for i in range(n):
        path.residual[i] = path.derivatives[0, i]
        path.curvature[i] = path.derivatives[1, i]
    return -fit


@lean
def _norm(path: _Path) -> float:
    norm = 0.0
    for k in range(path.size[0]):
        norm += abs(path.beta[k])
    return norm


@inner
def _solve(
    design: _Design, sample: Sample, path: _Path, loss: float, penalty: float, last: float, slack: float
) -> float:
    """Move the path to this penalty, until no optimality condition is off by more than `slack`.

    Takes the loss as it stands, and returns the new one, which is not finite if the fit failed.
    """
    _admit(design, path, max(2 * penalty - last, 0.8 * penalty))  # the sequential strong rule
    beta = path.beta
    for _ in range(5000):
        if _is_optimal(path, penalty, slack):
            _update_gradient(design, len(sample.time), path)
            if _admit(design, path, penalty) == 0:
                return loss
            continue
        objective = loss + penalty * _norm(path)
        for k in range(path.size[0]):
            path.before[k] = beta[k]
        _descend(path, penalty, slack)
        for halvings in range(_MOST_HALVINGS + 1):
            loss = _loss(path, sample)
            if (
                loss + penalty * _norm(path) <= objective + 1e-11 * abs(objective)
                or halvings == _MOST_HALVINGS
            ):
                break
            for k in range(path.size[0]):
                beta[k] = (beta[k] + path.before[k]) / 2
    return np.nan


@kernel
def _whole_path(design: _Design, path: _Path, rows: Array, sample: Sample, penalties: Array) -> Array:
    _start(design, rows, rows[:0], sample, path)
    coefficients = np.zeros((len(penalties), len(design.centred)))
    last = top = largest(path.gradient)
    for step, penalty in enumerate(penalties):
        if step > 1 and penalties[step - 2] > last:  # start on the line through the last two solutions
            reach = min(1.0, (last - penalty) / (penalties[step - 2] - last))
            for k in range(path.size[0]):
                guess = path.beta[k] + reach * (path.beta[k] - coefficients[step - 2, path.features[k]])
                path.beta[k] = guess if guess * path.beta[k] > 0 else 0.0
        if penalty < top:
            slack = 5e-5 * penalty + 1e-9 * top
            if not np.isfinite(_solve(design, sample, path, _loss(path, sample), penalty, last, slack)):
                coefficients[step:] = np.nan
                break
            last = penalty
        for k in range(path.size[0]):
            coefficients[step, path.features[k]] = path.beta[k]
    return coefficients


def lasso_path(x: Array, outcome: Outcome, lambdas: Array) -> Array:
    """Coefficients, features x lambdas. From a lambda at which the fit diverges, they are NaN."""
    x = np.ascontiguousarray(x, float)
    lambdas = np.atleast_1d(np.asarray(lambdas, float))
    if x.ndim != 2 or not len(x) == len(outcome.time) == len(outcome.event) or x.size == 0:
        raise ValueError("x must be patients x features, with a time and an event for each patient")
    design = _design(x, np.float64)
    if not (np.isfinite(design.centred).all() and np.isfinite(outcome.time).all() and (lambdas >= 0).all()):
        raise ValueError("x and time must be finite, and lambdas must not be negative")
    descending = np.argsort(-lambdas, kind="stable")
    order, sample = in_time_order(outcome)
    coefficients = _whole_path(design, _empty_path(design), order, sample, lambdas[descending] * len(x))
    return (coefficients if (np.diff(lambdas) <= 0).all() else coefficients[np.argsort(descending)]).T


def cox_lasso_path(x: Array, time: Array, event: Array, lambdas: Array) -> Array:
    """Lasso Cox coefficients, features x lambdas: on glmnet's scale, with Breslow's ties and `x` as given."""
    if not np.isin(event, (0, 1)).all():
        raise ValueError("event must be 1 or true for an event, and 0 or false for censoring")
    return lasso_path(x, Outcome(time, event), lambdas)


@kernel
def _bootstraps(
    design: _Design, path: _Path, everyone: Sample, counts: Array, unseen: Array, coefficients: Array
) -> bool:
    """Whether every path could begin. One that diverges further down keeps its best step so far."""
    residual = path.derivatives[0]
    curvature = path.derivatives[1]
    for draw in range(len(counts)):
        rows, sample = subsample(everyone, counts[draw])
        left_out, out_of_bag = subsample(everyone, unseen[draw])
        if len(left_out) < 2:
            continue
        loss = _start(design, rows, left_out, sample, path)
        best = log_likelihood(out_of_bag.offset, out_of_bag, residual, curvature)
        best_step = 0
        last = largest(path.gradient)
        for step in range(1, _STEPS if last > 0 else 0):
            loss = _solve(design, sample, path, loss, last * _STEP, last, 2e-3 * last)
            if not np.isfinite(loss):
                if step == 1:
                    return False
                break
            last *= _STEP
            _update_score(path, out_of_bag, path.span[0], path.span[1])
            held_out = log_likelihood(path.score[: len(left_out)], out_of_bag, residual, curvature)
            if held_out > best:
                best = held_out
                best_step = step
                for k in range(path.size[0]):
                    coefficients[draw, path.features[k]] = path.beta[k]
            # The deviance has clearly turned, and the rest of the path is its costly part.
            elif step - best_step >= 6 or (step - best_step >= 3 and held_out < best - 2):
                break
    return True


def bootstrap_lasso(x: Array, outcome: Outcome, counts: Array) -> Array:
    """Bootstraps x features: each path's coefficients at the least deviance on the patients it left out.

    `x` should be standardized. `counts` is bootstraps x patients.
    """
    order, sample = in_time_order(outcome)
    # These fits stop within 2e-3 of the optimum, which is far coarser than single precision.
    design = _design(np.ascontiguousarray(x[order], float), np.float32)
    counts = np.ascontiguousarray(counts[:, order], float)
    coefficients = np.zeros((len(counts), x.shape[1]))
    if not _bootstraps(design, _empty_path(design), sample, counts, (counts == 0) * 1.0, coefficients):
        raise FitFailed("the lasso did not converge")
    return coefficients
