"""Spatial Shannon entropy: the types' diversity, less for a type that keeps to itself."""

import numpy as np
from scipy.spatial.distance import cdist

from spanflow.arrays import Array

_STRIPS = 45
_BLOCK = 128


def _condensed(xy: Array) -> tuple[Array, Array]:
    """Positions and weights. Past 2,025 cells, neighbouring cells are pooled into that many equal groups."""
    if len(xy) <= _STRIPS**2:
        return xy, np.ones(len(xy))
    group = np.empty(len(xy), int)
    for number, strip in enumerate(np.array_split(np.argsort(xy[:, 0], kind="stable"), _STRIPS)):
        ordered = strip[np.argsort(xy[strip, 1], kind="stable")]
        group[ordered] = number * _STRIPS + np.arange(len(strip)) * _STRIPS // len(strip)
    weights = np.bincount(group).astype(float)
    return np.c_[np.bincount(group, xy[:, 0]), np.bincount(group, xy[:, 1])] / weights[:, None], weights


def distance_sums(xy: Array, kind: Array, kinds: int) -> Array:
    """Kinds x kinds: the distances between all ordered pairs of cells, summed."""
    parts = [_condensed(xy[kind == number]) for number in range(kinds)]
    points, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    owner = np.repeat(np.arange(kinds), [len(part[1]) for part in parts])
    sums = np.zeros((kinds, kinds))
    for number, (ours, our_weights) in enumerate(parts):
        later = owner >= number
        others, reached = points[later], np.zeros(later.sum())
        for start in range(0, len(ours), _BLOCK):
            reached += our_weights[start : start + _BLOCK] @ cdist(ours[start : start + _BLOCK], others)
        sums[number] = np.bincount(owner[later], reached * weights[later], kinds)
    return np.asarray(sums + np.triu(sums, 1).T)


def spatial_entropy(sums: Array, counts: Array, classes: Array) -> float:
    """Over the classes that `classes` (kinds x classes) flags. 0 with one class, and missing with none.

    Each class adds -p log2(p), times its mean distance to itself over the mean of its mean distances to the others.
    """
    classes = classes[:, counts @ classes > 0].astype(float)
    sums, counts = classes.T @ sums @ classes, counts @ classes
    if len(counts) < 2:
        return 0.0 if len(counts) else np.nan
    within = np.diag(sums) / np.maximum(counts * (counts - 1), 1)
    means = sums / np.outer(counts, counts)
    between = (means.sum(axis=1) - np.diag(means)) / (len(counts) - 1)
    shares = counts / counts.sum()
    return float(-np.sum(within / between * shares * np.log2(shares))) if between.all() else np.nan
