"""The first split of a survival tree, with cross-validated pruning, as R's `rpart` makes it.

Times are rescaled so that the cohort's hazard is 1, and the split is the one that most lowers the Poisson deviance.
"""

from typing import Any, NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import inner, kernel, lean
from spanflow.stats.elementary import log_ratio
from spanflow.stats.outcome import Outcome

LEAST_GROUP = 7
LEAST_TO_SPLIT = 20
# So many fit in the cache.
_COLUMNS_AT_ONCE = 128


class Splits(NamedTuple):
    """An entry a column. `cut` is NaN where there is no split, and `fold_cuts` is folds x columns.

    `gain` is how much the split lowers the held-out patients' deviance. Pruning keeps it only if that is positive.
    `amounts` has a row of the patients' events, and a row of their `exposures`.
    """

    cut: Array
    improvement: Array
    fold_cuts: Array
    gain: Array
    amounts: Array


def exposures(outcome: Outcome) -> Array:
    """Each patient's cumulative hazard, with a constant rate between one event time and the next."""
    # rpart refuses a time of 0; here it is an instant.
    time = np.maximum(outcome.time, 1e-9 * max(outcome.time.max(), 1))
    times, events = np.unique(time[outcome.event], return_counts=True)
    knots = np.r_[0, times[:-1], time.max()]
    ordered = np.sort(time)
    gone = np.searchsorted(ordered, knots)
    lived = np.r_[0, np.cumsum(ordered)][gone] + knots * (len(time) - gone)
    return np.asarray(np.interp(time, knots, np.r_[0, np.cumsum(events * np.diff(knots) / np.diff(lived))]))


def first_splits(values: Array, outcome: Outcome, folds: Array, least_group: int = LEAST_GROUP) -> Splits:
    """`values` is patients x columns, with nothing missing. `folds` counts from 0. There must be an event."""
    amounts = np.array([outcome.event, exposures(outcome)])
    found = []
    for first in range(0, values.shape[1], _COLUMNS_AT_ONCE):
        part = values[:, first : first + _COLUMNS_AT_ONCE]
        order = np.argsort(part.T, axis=1)
        part = np.ascontiguousarray(part, float)
        cuts, falls = _best_cuts(part, order, amounts, folds, folds.max() + 1, least_group)
        gain = held_out_gain(part >= cuts[:-1, None], amounts, folds)
        found.append((cuts[-1], falls[-1], cuts[:-1], np.where(np.isnan(cuts[-1]), 0.0, gain)))
    cut, fall, fold_cuts, gain = (np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True))
    return Splits(cut, fall, fold_cuts, gain, amounts)


def held_out_gain(high: Array, amounts: Array, folds: Array) -> Array:
    """`high` is folds x patients x columns: the groups as they were learned without each fold."""
    return np.asarray(_held_out_gain(np.ascontiguousarray(high), amounts, folds).round(9))


@inner
def shrunk_rate(events: Any, exposure: Any, overall: float = 1.0) -> Any:
    """A group's rate under rpart's prior, which is worth one event at the overall rate."""
    return (events + 1) / (exposure + 1 / overall)


@inner
def _gain(events: float, exposure: float, new_events: float, new_exposure: float, overall: float) -> float:
    rate = shrunk_rate(events, exposure, overall)
    return float(2 * (new_events * log_ratio(rate, overall) - new_exposure * (rate - overall)))


@kernel
def _held_out_gain(high: Array, amounts: Array, folds: Array) -> Array:
    columns = high.shape[2]
    gain = np.zeros(columns)
    for fold in range(len(high)):
        # The events and the exposure in training, and then those held out: of everyone, and of each high group.
        everyone = np.zeros(4)
        above = np.zeros((4, columns))
        for patient in range(len(folds)):
            for kind in range(2):
                row = 2 * (folds[patient] == fold) + kind
                amount = amounts[kind, patient]
                everyone[row] += amount
                for column in range(columns if amount else 0):
                    above[row, column] += amount if high[fold, patient, column] else 0.0
        events, exposure, new_events, new_exposure = everyone[0], everyone[1], everyone[2], everyone[3]
        overall = events / exposure
        for column in range(columns if events else 0):
            a, b, c, d = above[0, column], above[1, column], above[2, column], above[3, column]
            low = _gain(events - a, exposure - b, new_events - c, new_exposure - d, overall)
            gain[column] += _gain(a, b, c, d, overall) + low
    return gain


@lean
def _fit(events: float, exposure: float) -> float:
    """A group's Poisson log likelihood at its own rate, but for what no split changes."""
    return events * log_ratio(max(events, 1.0), max(exposure, 1e-300))


@kernel
def _best_cuts(
    values: Array, order: Array, amounts: Array, folds: Array, fold_count: int, least: int
) -> tuple[Array, Array]:
    """Each column's cut and its fall in deviance: a row without each fold, and a last row with all patients.

    The walks up the columns' values keep step, so that the processor takes several columns at once.
    """
    n, columns = values.shape
    counts = np.zeros(fold_count + 1)
    all_events = np.zeros(fold_count + 1)
    all_exposure = np.zeros(fold_count + 1)
    for fold in range(fold_count + 1):
        for patient in range(n):
            if folds[patient] != fold:
                counts[fold] += 1
                all_events[fold] += amounts[0, patient]
                all_exposure[fold] += amounts[1, patient]
    shape = (fold_count + 1, columns)
    cuts = np.full(shape, np.nan)
    falls = np.zeros(shape)
    # Of the patients of lower rank: their count, events and exposure, and the last one's value.
    below = np.zeros(shape)
    left_events = np.zeros(shape)
    left = np.zeros(shape)
    previous = np.zeros(shape)
    # Of the patient who has this rank in each column.
    value = np.zeros(columns)
    event = np.zeros(columns)
    exposure = np.zeros(columns)
    own_fold = np.zeros(columns)
    for rank in range(n - least + 1):
        for c in range(columns):
            row = np.uint64(order[c, rank])
            value[c] = values[row, c]
            event[c] = amounts[0, row]
            exposure[c] = amounts[1, row]
            own_fold[c] = folds[row]
        for fold in range(fold_count + 1):
            count, events, total = counts[fold], all_events[fold], all_exposure[fold]
            root = _fit(events, total)
            for c in range(columns if rank >= least and count >= LEAST_TO_SPLIT else 0):
                fit = _fit(left_events[fold, c], left[fold, c])
                fall = 2 * (fit + _fit(events - left_events[fold, c], total - left[fold, c]) - root)
                allowed = (
                    (own_fold[c] != fold) & (below[fold, c] >= least) & (below[fold, c] <= count - least)
                )
                better = allowed & (value[c] > previous[fold, c]) & (fall > falls[fold, c] + 1e-10)
                cuts[fold, c] = (previous[fold, c] + value[c]) / 2 if better else cuts[fold, c]
                falls[fold, c] = fall if better else falls[fold, c]
            # In one loop, so many arrays would be too many for the compiler to tell apart.
            for c in range(columns):
                below[fold, c] += own_fold[c] != fold
            for c in range(columns):
                left_events[fold, c] += (own_fold[c] != fold) * event[c]
            for c in range(columns):
                left[fold, c] += (own_fold[c] != fold) * exposure[c]
            for c in range(columns):
                if own_fold[c] != fold:
                    previous[fold, c] = value[c]
    return cuts, falls
