"""Extremely randomized trees (Geurts, Ernst and Wehenkel 2006) on a likelihood's residuals.

scikit-learn's take several times as long, cost each job an import, and freeze only by pickle.
"""

from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import inner, kernel

# Small cohorts' trees are cheap and differ more, so they get more of them.
_TREES = (200, 800)
_TREES_BY_PATIENTS = 60_000
# No leaf, and so no stored number, rests on fewer patients.
LEAST_LEAF = 5
# Each tree sees this share of the patients, and scores the others.
_SHARE_SEEN = 0.7
# Thresholds lie on a grid of this many steps to an SD, so that none is a patient's value and a byte holds each.
_GRID = 32
# A split is the best of as many tries as the root of the number of features, up to this.
_MOST_TRIES = 64


class Forest(NamedTuple):
    """Each array but `roots` runs over the nodes. A leaf has the `feature` -1, and its log hazard as its `value`.

    Any other node's `value` is its threshold: patients at or below it go to `child`, and the rest to `child + 1`.
    """

    roots: Array
    feature: Array
    child: Array
    value: Array


def grow_forest(
    x: Array, residual: Array, curvature: Array, prior: Array, rng: np.random.Generator
) -> tuple[Forest, Array]:
    """The forest, and each patient's score by the trees that did not see them.

    `x` is standardized, and within ±3.9. Each split is the best of a few random ones, whose features are drawn by `prior`.
    """
    n, p = x.shape
    seen = rng.random((np.clip(_TREES_BY_PATIENTS // n, *_TREES), n)) < _SHARE_SEEN
    # Drawing from a table is much quicker than searching the cumulative prior at each try.
    lots = np.repeat(np.arange(p), np.round(8 * p * prior).astype(int))
    tries = np.clip(round(np.sqrt(p)), 2, _MOST_TRIES)
    steps = np.ceil(x * _GRID).astype(np.int8).T.copy()
    residual = residual.astype(np.float32)
    curvature = curvature.astype(np.float32)
    most = len(seen) * (2 * n // LEAST_LEAF + 1)
    room = Forest(
        np.empty(len(seen), np.int32), np.full(most, -1, np.int32), np.zeros(most, np.int32), np.zeros(most)
    )
    count = _grow(steps, residual, curvature, seen, lots, np.empty(tries), rng, room)
    forest = Forest(room.roots, *(nodes[:count].copy() for nodes in room[1:]))
    unseen = ~seen.T
    held_out = (_leaf_values(forest, x) * unseen).sum(axis=1) / np.maximum(unseen.sum(axis=1), 1)
    return forest, held_out


def forest_scores(forest: Forest, x: Array) -> Array:
    return np.asarray(_leaf_values(forest, np.ascontiguousarray(x)).mean(axis=1))


def first_split_shares(forest: Forest, features: int) -> Array:
    """The share of the trees that start with each feature."""
    return np.bincount(forest.feature[forest.roots] + 1, minlength=features + 1)[1:] / len(forest.roots)


@kernel
def _leaf_values(forest: Forest, x: Array) -> Array:
    """Patients x trees. A patient goes down all trees a level at a time, so that no step waits for another."""
    values = np.empty((len(x), len(forest.roots)))
    roots, feature, child, value = forest
    trees, nodes = np.empty(len(roots), np.uint32), np.empty(len(roots), np.uint32)
    for patient in range(len(x)):
        for tree in range(len(roots)):
            trees[tree] = tree
            nodes[tree] = roots[tree]
        going = len(roots)
        while going:
            kept = 0
            for place in range(going):
                tree, node = trees[place], nodes[place]
                values[patient, tree] = value[node]
                trees[np.uint32(kept)] = tree
                nodes[np.uint32(kept)] = child[node] + (x[patient, max(feature[node], 0)] > value[node])
                kept += feature[node] >= 0
            going = kept
    return values


@kernel
def _grow(
    steps: Array,
    residual: Array,
    curvature: Array,
    seen: Array,
    lots: Array,
    draws: Array,
    rng: np.random.Generator,
    forest: Forest,
) -> int:
    """Fills in the forest, and counts its nodes. `draws` has room for one split's tries."""
    roots, feature, child, value = forest
    n = len(residual)
    starts, ends = np.empty(len(value), np.int64), np.empty(len(value), np.int64)
    rows = np.empty(n, np.uint32)
    slopes, weights, gathered = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    count = 0
    for tree in range(len(seen)):
        size = 0
        for row in range(n):
            rows[size] = row
            slopes[size] = residual[row]
            weights[size] = curvature[row]
            size += seen[tree, row]
        # Uncentred, a tree would score those whom it did not see by the opposite of their outcomes.
        level = np.float32(slopes[:size].sum() / (weights[:size].sum() + 1e-12))
        node = roots[tree] = count
        starts[node], ends[node] = 0, size
        count += 1
        while node < count:
            start, end = starts[node], ends[node]
            members = rows[start:end]
            for place in range(len(members)):
                weights[place] = curvature[members[place]]
                slopes[place] = residual[members[place]] - weights[place] * level
            totals = slopes[: len(members)].sum(), weights[: len(members)].sum()
            column, step = -1, 0
            if len(members) >= 2 * LEAST_LEAF:
                for place in range(len(draws)):
                    draws[place] = rng.random()
                column, step = _best_split(steps, slopes, weights, totals, members, lots, draws, gathered)
            if column < 0:
                value[node] = totals[0] / (totals[1] + 1)  # one Newton step, under a prior SD of 1
            else:
                middle = start + _partition(members, steps[column], step)
                value[node] = step / _GRID
                feature[node] = column
                child[node] = count
                starts[count], ends[count] = start, middle
                starts[count + 1], ends[count + 1] = middle, end
                count += 2
            node += 1
    return count


@inner
def _best_split(
    steps: Array,
    residual: Array,
    curvature: Array,
    totals: tuple[float, float],
    members: Array,
    lots: Array,
    draws: Array,
    gathered: Array,
) -> tuple[int, int]:
    """Its feature and the step of its threshold, or -1 if no try leaves enough patients on each side.

    `residual` and `curvature` start with the members', whose sums are the `totals`. Each of `draws` picks a feature,
    and two members to cut between. `gathered` is scratch.
    """
    size = len(members)
    slope, weight = totals
    best = (-1, 0)
    most = -1.0
    for draw in draws:
        lot = draw * len(lots)
        column = lots[int(lot)]
        first = (lot - int(lot)) * size
        second = (first - int(first)) * size
        for place in range(size):
            gathered[place] = steps[column, members[place]]
        threshold = np.floor((gathered[int(first)] + gathered[int(second)]) * np.float32(0.5))
        low_size = np.float32(0)
        low_slope = np.float32(0)
        low_weight = np.float32(0)
        for place in range(size):
            low = np.float32(gathered[place] <= threshold)
            low_size += low
            low_slope += low * residual[place]
            low_weight += low * curvature[place]
        merit = low_slope**2 / (low_weight + 1) + (slope - low_slope) ** 2 / (weight - low_weight + 1)
        if min(low_size, size - low_size) >= LEAST_LEAF and merit > most:
            most = float(merit)
            best = (column, int(threshold))
    return best


@inner
def _partition(members: Array, values: Array, threshold: int) -> int:
    """Moves those at or below the threshold to the front, and counts them."""
    low = 0
    for place, row in enumerate(members):
        if values[row] <= threshold:
            members[place] = members[low]
            members[low] = row
            low += 1
    return low
