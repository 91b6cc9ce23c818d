"""For each of many features, the threshold that best divides patients by outcome.

The statistics here ignore that the threshold was searched for. They rank features, and prove nothing.
"""

from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel, lean
from spanflow.stats.outcome import Outcome
from spanflow.stats.survival import cumulative_hazard, kaplan_meier, status_weights
from spanflow.stats.vectors import WIDTH, aligned, load, padded, repeated, store, total

_COUNT_MASK = 2**32 - 1


class Thresholds(NamedTuple):
    """An entry a feature. `direction` is 1 if values above the threshold are the worse, and -1 if those below.

    It is 0, with a NaN threshold, where none divides better than chance. `accuracy` is the mean of sensitivity
    and specificity at the horizon, and `z` is the log-rank statistic.
    """

    threshold: Array
    direction: Array
    accuracy: Array
    z: Array

    @property
    def merit(self) -> Array:
        """What the search maximizes. A threshold that is best in both test and accuracy is best in this."""
        return np.asarray(self.z * (2 * self.accuracy - 1))

    def calls(self, values: Array) -> Array:
        """Patients x features: who is on the worse side."""
        return np.asarray(self.direction * (values - self.threshold) > 0)


class _RiskSets(NamedTuple):
    """A patient is at risk at the first `reach` event times. A group's `residual`s sum to its excess of events."""

    reach: Array
    residual: Array
    at_risk: Array
    spread: Array


def _risk_sets(outcome: Outcome) -> _RiskSets:
    times, _, at_risk, events = kaplan_meier(outcome)
    at_risk = at_risk.astype(float)
    reach = np.searchsorted(times, outcome.time, side="right")
    residual = outcome.event - cumulative_hazard(outcome)
    spread = events * (at_risk - events) / (at_risk**2 * np.maximum(at_risk - 1, 1))
    return _RiskSets(reach, residual, at_risk, spread)


def class_shares(outcome: Outcome) -> tuple[Array, Array]:
    """Each patient's share of the cases and of the controls at the horizon, allowing for censoring."""
    case, control = status_weights(outcome)
    return case / max(case.sum(), 1e-12), control / max(control.sum(), 1e-12)


def score_calls(calls: Array, outcome: Outcome) -> tuple[Array, Array]:
    """The accuracy and the log-rank z of each column of patients x features, where true calls the worse outcome."""
    sets = _risk_sets(outcome)
    case, control = class_shares(outcome)
    calls = calls.astype(float)
    called = (sets.reach > np.arange(len(sets.at_risk))[:, None]) @ calls
    variance = sets.spread @ (called * (sets.at_risk[:, None] - called))
    z = sets.residual @ calls / np.sqrt(np.where(variance > 0, variance, np.inf))
    return 0.5 + (case - control) @ calls / 2, z


@lean
def _median(values: Array, counts: Array, shift: int, count: int) -> float:
    """Of one class. The 32 bits of `counts` from `shift` on say how many of it there are up to each rank."""
    middles = 0.0
    for wanted in ((count + 1) // 2, count // 2 + 1):
        at = 0
        left = len(counts)
        while left > 1:  # a binary search, without branches to mispredict
            half = left // 2
            at += half * ((counts[np.uint64(at + half - 1)] >> shift) & _COUNT_MASK < wanted)
            left -= half
        middles += values[at]
    return middles / 2


@kernel
def _search(ranked: Array, order: Array, present: Array, share: Array, sets: _RiskSets, found: Array) -> None:
    """Walks up each feature's values, moving patients below the threshold one at a time.

    `share` is a patient's share of the cases, or minus their share of the controls. Summed over those below
    the threshold, it is Youden's index, negative if they are the better side. Absent patients have 0 throughout.
    """
    n = len(share)
    reach, residual, at_risk, spread = sets
    classes = np.empty(n, np.int64)  # a case counts in the lower 32 bits, and a control in the upper
    counts = np.empty(n, np.int64)
    everyone = 0
    for patient in range(n):
        classes[patient] = (share[patient] > 0) + ((share[patient] < 0) << 32)
        everyone += classes[patient]
    below_by_reach = np.empty(len(at_risk) + 1, np.int64)
    below = aligned(len(at_risk), np.float64)  # at risk at each event time
    ones = np.zeros(2 * len(below))  # a stretch of it is 1 at as many times as a patient is at risk
    ones[: len(below)] = 1
    for feature in range(len(ranked)):
        values = ranked[feature]
        patients = order[feature]
        seen = 0
        for at in range(n):
            seen += classes[patients[at]]
            counts[at] = seen
        of_cases = _median(values, counts, 0, everyone & _COUNT_MASK)
        of_controls = _median(values, counts, 32, everyone >> 32)
        if not abs(of_cases - of_controls) > 0:
            continue
        low = min(of_cases, of_controls)
        high = max(of_cases, of_controls)
        direction = 1.0 if of_cases > of_controls else -1.0
        below_by_reach[:] = 0
        excess = 0.0
        youden = 0.0
        last = np.inf
        start = 0
        for start in range(n):  # no threshold lies among these, so they move together
            patient = patients[start]
            if values[start] > low:
                break
            below_by_reach[reach[patient]] += 1
            excess += residual[patient]
            youden += share[patient]
            last = values[start] if present[patient] else last
        seen = 0
        for time in range(len(below), 0, -1):
            seen += below_by_reach[time]
            below[time - 1] = seen
        best = 0.0
        for at in range(start, n):
            patient = patients[at]
            value = values[at]
            if not present[patient]:
                continue
            variances = repeated(0.0, below)
            for time in range(0, len(below), WIDTH):
                group = load(below, time)
                variances += load(spread, time) * group * (load(at_risk, time) - group)
                store(below, time, group + load(ones, len(below) - reach[patient] + time))
            variance = total(variances)
            z = abs(excess) / np.sqrt(variance) if variance > 0 else 0.0
            allowed = (value > last) & (direction * excess < 0) & (direction * youden < 0)
            if allowed & (z * abs(youden) > best + 1e-12):
                best = z * abs(youden)
                found[0, feature] = (last + value) / 2
                found[1, feature] = direction
                found[2, feature] = 0.5 + abs(youden) / 2
                found[3, feature] = z
            if value >= high:
                break
            excess += residual[patient]
            youden += share[patient]
            last = value


class ThresholdSearch:
    """Sorts patients x features once, for any number of outcomes. No value may be missing."""

    def __init__(self, values: Array) -> None:
        by_feature = np.ascontiguousarray(values.T, float)
        self._order = np.argsort(by_feature, axis=1).astype(np.uint32)
        self._ranked = np.sort(by_feature, axis=1)

    def run(self, outcome: Outcome, present: Array | None = None) -> Thresholds:
        """Tries every threshold between the medians of cases and controls, on the patients who are `present`."""
        present = np.ones(len(outcome), bool) if present is None else present
        outcome = outcome.take(present)
        sets = _risk_sets(outcome)
        case, control = class_shares(outcome)

        def for_all(values: Array) -> Array:
            spread_out = np.zeros(len(present), values.dtype)
            spread_out[present] = values
            return spread_out

        found = np.tile(np.array([[np.nan], [0], [0.5], [0]]), len(self._ranked))
        if case.any() and control.any():
            by_time = aligned(2 * padded(len(sets.spread), WIDTH), float).reshape(2, -1)
            by_time[:, : len(sets.spread)] = sets.at_risk, sets.spread
            sets = _RiskSets(for_all(sets.reach), for_all(sets.residual), *by_time)
            _search(self._ranked, self._order, present, for_all(case - control), sets, found)
        return Thresholds(*found)
