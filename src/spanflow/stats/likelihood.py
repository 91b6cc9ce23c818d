"""The two likelihoods that penalized fits share: Cox's, with Breslow's ties, and the logistic.

The logistic intercept is profiled out, so that neither likelihood changes when a constant is added to the
scores, and no fitter needs an intercept. The kernels take patients in order of time.
"""

from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import inner, kernel, lean
from spanflow.stats.elementary import exp, log_ratio
from spanflow.stats.outcome import Outcome


class Sample(NamedTuple):
    """Patients in order of time, as the kernels take them. `offset` is a fixed part of the score."""

    time: Array
    event: Array
    weight: Array
    offset: Array
    binary: bool


def in_time_order(outcome: Outcome, offset: Array | None = None) -> tuple[Array, Sample]:
    """The order to put other arrays in, and the sample."""
    order = np.argsort(outcome.time, kind="stable")
    fixed = np.zeros(len(order)) if offset is None else np.asarray(offset, float)[order]
    event = outcome.event[order].astype(float)
    return order, Sample(outcome.time[order], event, np.ones(len(order)), fixed, bool(outcome.binary))


@lean
def dot(first: Array, second: Array) -> float:
    """Over the length of the first."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@lean
def largest(values: Array) -> float:
    even = odd = values[-1]  # each comparison waits for the one before, so there are two chains of them
    for pair in range(len(values) // 2):
        even = max(even, values[2 * pair])
        odd = max(odd, values[2 * pair + 1])
    return float(max(even, odd))


@inner
def subsample(sample: Sample, counts: Array) -> tuple[Array, Sample]:
    """The rows of the patients whose count is not 0, and those patients with their counts as weights."""
    rows = np.empty(len(counts), np.uint64)  # unsigned indices spare numba's check for negative ones
    drawn = 0
    for i in range(len(counts)):
        rows[drawn] = i
        drawn += counts[i] > 0
    time, event, weight, offset = np.empty(drawn), np.empty(drawn), np.empty(drawn), np.empty(drawn)
    for i in range(drawn):
        time[i] = sample.time[rows[i]]
        event[i] = sample.event[rows[i]]
        weight[i] = counts[rows[i]]
        offset[i] = sample.offset[rows[i]]
    return rows[:drawn], Sample(time, event, weight, offset, sample.binary)


@kernel
def logistic_intercept(score: Array, event: Array, weight: Array) -> float:
    total = 0.0
    lowest = score[0]
    for i in range(len(score)):
        total += weight[i]
        lowest = min(lowest, score[i])
    share = min(max(dot(weight, event) / total, 1e-9), 1 - 1e-9)
    intercept = np.log(share / (1 - share)) - dot(weight, score) / total
    # The root is bracketed, as Newton's steps alone can cycle where scores are extreme.
    low, high = -largest(score) - 25.0, -lowest + 25.0
    for _ in range(100):
        slope, curvature = 0.0, 1e-12
        for i in range(len(score)):
            p = 1 / (1 + exp(-score[i] - intercept))
            slope += weight[i] * (event[i] - p)
            curvature += weight[i] * p * (1 - p)
        step = slope / curvature
        if abs(step) < 1e-7:
            return float(intercept + step)
        low, high = (intercept, high) if slope > 0 else (low, intercept)
        intercept = intercept + step if low < intercept + step < high else (low + high) / 2
    return float(intercept)


@kernel
def log_likelihood(score: Array, sample: Sample, residual: Array, curvature: Array) -> float:
    """Also fills in each patient's first derivative, and a diagonal that bounds the second."""
    time = sample.time
    event = sample.event
    weight = sample.weight
    n = len(score)
    total = 0.0
    if sample.binary:
        intercept = logistic_intercept(score, event, weight)
        for i in range(n):
            logit = score[i] + intercept
            p = 1 / (1 + exp(-logit))
            total += weight[i] * (event[i] * logit - max(logit, 0.0) - log_ratio(1 + exp(-abs(logit)), 1.0))
            residual[i], curvature[i] = weight[i] * (event[i] - p), weight[i] * p * (1 - p)
        return total
    top = largest(score)
    for i in range(n):
        curvature[i] = weight[i] * exp(score[i] - top)
        total += weight[i] * event[i] * (score[i] - top)
    at_risk = 1e-300
    events = 0.0
    for i in range(n - 1, -1, -1):
        at_risk += curvature[i]
        events += weight[i] * event[i]
        residual[i] = 0.0  # for now, the hazard's jump at the first patient of each time
        if events > 0 and (i == 0 or time[i - 1] != time[i]):
            total -= events * np.log(at_risk)
            residual[i] = events / at_risk
            events = 0.0
    hazard = 0.0
    for i in range(n):
        hazard += residual[i]
        curvature[i] *= hazard
        residual[i] = weight[i] * event[i] - curvature[i]
    return total
