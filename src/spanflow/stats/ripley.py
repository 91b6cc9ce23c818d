"""Ripley's K between kinds of point, as spatstat's `Kcross` and `Kest` define it."""

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.stats.edges import Correction, Raster, edge_weights, overlap_weights
from spanflow.stats.pairs import close_pairs
from spanflow.stats.unordered_pairs import unordered_pairs


def possible_pairs(members: Array, counts: Array) -> Array:
    """Groups x groups: the ordered pairs of two points. `members` flags kinds x groups, which may overlap."""
    sizes = counts @ members
    return np.asarray(np.outer(sizes, sizes) - (members.T * counts) @ members, float)


def cross_k(
    xy: Array,
    kind: Array,
    members: Array,
    r: Array,
    window: Array | Raster,
    correction: Correction | None = None,
) -> Array:
    """r x groups x groups. It is π r² where the two groups lie at random, and NaN where they make no pair.

    `kind` numbers each point's kind, `members` flags kinds x groups, and `r` rises. `window` is a polygon's
    vertices or a `TissueWindow`, with a correction as `edge_weights` describes.
    """
    xy = np.ascontiguousarray(xy, float)
    kinds = len(members)
    sums = np.zeros((len(r), kinds, kinds))
    if isinstance(window, Raster) and correction is None:
        sums += _sums_in_raster(xy, kind, kinds, np.asarray(r, float), window)
    else:
        weigh = edge_weights(xy, window, correction, float(r[-1]))
        for pairs in close_pairs(xy, float(r[-1])):
            ring = np.searchsorted(r[:-1], pairs.distance)
            np.add.at(sums, (ring, kind[pairs.first], kind[pairs.second]), weigh(pairs))
    within = members.T @ sums.cumsum(axis=0) @ members
    with np.errstate(invalid="ignore"):
        return np.asarray(
            _area(window) * within / possible_pairs(members, np.bincount(kind, minlength=kinds))
        )


def _sums_in_raster(xy: Array, kind: Array, kinds: int, r: Array, window: Raster) -> Array:
    """The pairs' weights, by ring and by kinds. Every core takes this way, which finds a pair once for both ends."""
    table = overlap_weights(window.mask, np.full(2, 1 / window.pixel_um), r[-1])
    # The greatest squares whose roots round to no more than the radii.
    limits = r[:-1] ** 2
    limits = np.where(np.sqrt(above := np.nextafter(limits, np.inf)) <= r[:-1], above, limits)
    scaled = xy * (1 / window.pixel_um)
    # A sum for each direction, so that a pair of one kind does not wait for its own first term.
    sums = np.zeros((len(r), kinds, kinds, 2))
    for pairs, squared in unordered_pairs(xy, r[-1]):
        _add_pairs(scaled, kind, table, limits, pairs, squared, sums)
    return np.asarray(sums[..., 0] + sums[..., 1].transpose(0, 2, 1))


@kernel
def _add_pairs(
    xy: Array, kind: Array, table: Array, limits: Array, pairs: Array, squared: Array, sums: Array
) -> None:
    rows, columns = table.shape
    top, right = np.uint64(rows - 1), np.uint64(columns - 1)
    for pair in range(len(pairs)):
        ring = np.uint64(0)
        for limit in range(len(limits)):
            ring += np.uint64(squared[pair] > limits[limit])
        ends = np.uint32(pairs[pair, 0]), np.uint32(pairs[pair, 1])
        ours, theirs = np.uint64(kind[ends[0]]), np.uint64(kind[ends[1]])
        x, y = (xy[ends[0], 0], xy[ends[1], 0]), (xy[ends[0], 1], xy[ends[1], 1])
        for end in range(2):
            # A shift beyond the table, on either side, leaves no overlap, as at the table's edge.
            row = min(np.uint64(int(y[1 - end] - (y[end] - rows / 2))), top)
            column = min(np.uint64(int(x[1 - end] - (x[end] - columns / 2))), right)
            sums[ring, ours, theirs, end] += table[row, column]


def _area(window: Array | Raster) -> float:
    if isinstance(window, Raster):
        return float(window.mask.sum() * window.pixel_um**2)
    import shapely

    return float(shapely.Polygon(window).area)
