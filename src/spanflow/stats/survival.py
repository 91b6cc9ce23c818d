"""Survival curves, censoring weights and the pairs that concordance compares.

Every fit in every fold calls these. The same from lifelines, scikit-survival or scikit-learn is over ten times
slower, and importing any of them adds about 0.4 s to a job (`benchmarks/survival.py`).
"""

from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.stats.outcome import Outcome


class Curve(NamedTuple):
    """A step function that starts at 1, given at its jumps."""

    time: Array
    survival: Array
    at_risk: Array
    events: Array

    def at(self, times: Array | float, just_before: bool = False) -> Array:
        steps = np.searchsorted(self.time, times, side="left" if just_before else "right")
        return np.asarray(np.r_[1.0, self.survival][steps])


def _product_limit(time: Array, counted: Array, leaves_first: Array) -> Curve:
    times, events = np.unique(time[counted], return_counts=True)
    early = np.sort(time[leaves_first])
    gone = np.searchsorted(early, times, side="right") - np.searchsorted(early, times)
    at_risk = len(time) - np.searchsorted(np.sort(time), times) - gone
    return Curve(times, np.cumprod(1 - events / at_risk), at_risk, events)


def kaplan_meier(outcome: Outcome) -> Curve:
    """It takes a competing event for censoring. For a patient's chance, use `incidence`."""
    return _product_limit(outcome.time, outcome.event, np.zeros(len(outcome), bool))


def incidence(outcome: Outcome) -> float:
    """The chance of the event by the horizon, by Aalen and Johansen. Without competing events, by Kaplan and Meier."""
    return float(weighted_incidence(outcome, np.ones((1, len(outcome))))[0])


def weighted_incidence(outcome: Outcome, weights: Array) -> Array:
    """`incidence`, for each row of `weights` over the patients. NaN for nobody."""
    order = np.argsort(outcome.time, kind="stable")
    times, starts = np.unique(outcome.time[order], return_index=True)
    leaving, events, ended = (
        np.add.reduceat((weights * flag)[:, order], starts, axis=1)
        for flag in (1.0, outcome.event, ~outcome.censored)
    )
    at_risk = np.maximum(np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1], 1e-300)
    in_study = np.c_[np.ones(len(weights)), np.cumprod(1 - ended / at_risk, axis=1)[:, :-1]]
    chance = (in_study * events / at_risk)[:, times <= outcome.horizon].sum(axis=1)
    return np.where(weights.any(axis=1), np.clip(chance, 0, 1), np.nan)


def censoring_curve(outcome: Outcome) -> Curve:
    """The chance of still being followed. At a tied time, events come before censoring."""
    return _product_limit(outcome.time, outcome.censored, ~outcome.censored)


def median_follow_up(outcome: Outcome) -> float | None:
    """By reverse Kaplan-Meier. None if the curve never falls to a half."""
    followed = censoring_curve(outcome)
    return next(iter(followed.time[followed.survival <= 0.5]), None)


def cumulative_hazard(
    outcome: Outcome, at: Array | None = None, risk: Array | None = None, split_ties: bool = False
) -> Array:
    """Nelson and Aalen's, by default at each patient's time. Given their relative `risk`, it is Breslow's baseline.

    With `split_ties`, tied events leave the risk set one by one, as in R's `mice`.
    """
    order = np.lexsort((~outcome.event, outcome.time))
    time = outcome.time[order]
    weight = np.ones(len(time)) if risk is None else risk[order]
    at_risk = np.cumsum(weight[::-1])[::-1]
    if not split_ties:
        at_risk = at_risk[np.searchsorted(time, time)]
    hazard = np.r_[0, np.cumsum(outcome.event[order] / at_risk)]
    return np.asarray(hazard[np.searchsorted(time, outcome.time if at is None else at, side="right")])


def status_weights(outcome: Outcome, at: float | None = None) -> tuple[Array, Array]:
    """Weights as a case and as a control at that time: the inverse chance of being followed for long enough.

    Patients who were censored earlier have no weight as either.
    """
    until = np.minimum(outcome.time, outcome.horizon if at is None else at)
    weight = 1 / censoring_curve(outcome).at(until, just_before=True)
    return weight * outcome.cases(at), weight * outcome.controls(at)


def comparable_pairs(outcome: Outcome) -> Array:
    """Events x patients: true where the second is known to have outlasted the first."""
    first = outcome.time[outcome.event, None]
    return np.asarray((outcome.time > first) | ((outcome.time == first) & ~outcome.event))


def concordant_pairs(outcome: Outcome, risk: Array) -> Array:
    """Events x patients: 1 where the first has the higher risk, and a half for a tie."""
    return np.asarray(0.5 + 0.5 * np.sign(risk[outcome.event, None] - risk))


def harrell_c(outcome: Outcome, risk: Array, pairs: Array | None = None) -> float:
    """NaN without a comparable pair. `pairs` are the `comparable_pairs`, if they are at hand."""
    pairs = comparable_pairs(outcome) if pairs is None else pairs
    first = risk[outcome.event, None]
    lead = np.count_nonzero(pairs & (first > risk)) - np.count_nonzero(pairs & (first < risk))
    compared = np.count_nonzero(pairs)
    return float((compared + lead) / (2 * compared)) if compared else np.nan


def roc_curve(risk: Array, case_weight: Array, control_weight: Array) -> tuple[Array, Array, Array]:
    """The distinct risks in falling order, with the false and true positive rates of calling each high."""
    levels, index = np.unique(-risk, return_inverse=True)
    false, true = (np.cumsum(np.bincount(index, w)) / w.sum() for w in (control_weight, case_weight))
    return -levels, false, true


def youden_cutoff(outcome: Outcome, risk: Array) -> float:
    """The risk above which sensitivity plus specificity at the horizon is largest.

    Without both cases and controls it is the median. For a constant risk, nobody is above it.
    """
    cases, controls = status_weights(outcome)
    if not (cases.any() and controls.any() and np.ptp(risk) > 0):
        return float(np.median(risk))
    levels, false, true = roc_curve(risk, cases, controls)
    best = np.argmax((true - false)[:-1])
    return float(levels[best] + levels[best + 1]) / 2
