"""The conditional mean and variance of marks, as spatstat's `Emark` and `Vmark` define them."""

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.stats.edges import Correction, Raster, edge_weights
from spanflow.stats.pairs import close_pairs, search_order
from spanflow.stats.quantiles import row_quantiles

_MOST_NODES = 200_000
_NODES_A_BLOCK = 200_000
_PAIRS_A_PASS = 512


def mark_curves(
    xy: Array,
    marks: Array,
    r: Array,
    bandwidth: float,
    window: Array | Raster | None = None,
    correction: Correction | None = None,
    nodes_a_bandwidth: int = 16,
) -> tuple[Array, Array]:
    """The mean and variance of a point's mark, given another point at each distance in `r`.

    `xy` is points x 2. `marks` has a value a point, or is points x markers, which gives curves of r x markers
    from one search for pairs. A point whose mark is NaN still counts as a neighbour. Pairs up to the largest
    `r` are smoothed by a Gaussian whose SD is `bandwidth`; without any pair the curves are NaN.

    There is no edge correction unless `window` is given: a polygon's vertices, or a `TissueWindow`.
    `correction` is "isotropic" (the default for a polygon) or "translate". The error against the exact sum over
    pairs falls with the fourth power of `nodes_a_bandwidth`.
    """
    xy = np.ascontiguousarray(xy, float)
    marks = np.asarray(marks, float)
    r = np.asarray(r, float)
    _check(xy, marks, r, bandwidth)
    reach = float(r.max())
    spacing = bandwidth / nodes_a_bandwidth
    if reach / spacing > _MOST_NODES:
        raise ValueError(
            f"the bandwidth must be at least {reach * nodes_a_bandwidth / _MOST_NODES:g} for this r"
        )
    if window is None and correction:
        raise ValueError("an edge correction needs a window")
    by_marker = np.ascontiguousarray(np.atleast_2d(marks.T))
    centre = row_quantiles(by_marker, 0.5)
    nodes = (np.arange(int(reach / spacing) + 5) - 1) * spacing
    order = search_order(xy, reach)
    xy = xy.take(order, axis=0)
    weigh = None if window is None else edge_weights(xy, window, correction, reach)
    # Markers that every point has share the last row of counts.
    gappy = np.flatnonzero(np.isnan(by_marker).any(axis=1))
    counts = np.full(len(centre), -1)
    counts[gappy] = 2 * len(centre) + np.arange(len(gappy))
    sums = np.zeros((2 * len(centre) + len(gappy) + 1, len(nodes)))
    for pairs in close_pairs(xy, reach, most=1 + _NODES_A_BLOCK // len(nodes)):
        by_point = np.zeros((len(pairs.points), len(nodes)))
        weights = weigh(pairs) if weigh else np.ones(len(pairs.distance))
        _spread(pairs.starts, pairs.distance, weights, 1 / spacing, by_point)
        powers = np.ones((len(sums), len(pairs.points)))
        _powers(by_marker, centre, counts, order[pairs.points], powers)
        sums += powers @ by_point
    sums = np.vstack([sums[counts], sums[: 2 * len(centre)]])
    # Spreading has already smoothed by a third of the spacing squared.
    mean, variance = _smooth(sums.reshape(3, -1, len(nodes)), nodes, r.ravel(), bandwidth**2 - spacing**2 / 3)
    shape = r.shape + marks.shape[1:]
    return (mean + centre).reshape(shape), variance.reshape(shape)


def area_under(r: Array, curves: Array, d_max: Array) -> Array:
    """Trapezoid areas from 0 to each `d_max`, divided by it. `r` rises from 0, and `curves` is r x markers."""
    widths = np.clip(np.asarray(d_max, float)[:, None] - r[:-1], 0, np.diff(r))
    to_right = widths**2 / (2 * np.diff(r))
    weights = np.pad(widths - to_right, ((0, 0), (0, 1))) + np.pad(to_right, ((0, 0), (1, 0)))
    # Measured from the first value, so that a flat curve gives exactly its level.
    return np.asarray(curves[0] + weights / widths.sum(axis=1, keepdims=True) @ (curves - curves[0]))


def _check(xy: Array, marks: Array, r: Array, bandwidth: float) -> None:
    if xy.ndim != 2 or xy.shape[1] != 2 or not np.isfinite(xy).all():
        raise ValueError("xy must be points x 2, and finite")
    if marks.ndim not in (1, 2) or len(marks) != len(xy) or np.isinf(marks).any():
        raise ValueError("marks must have a row a point, and be finite or NaN")
    if not (r.size and np.isfinite(r).all() and r.min() >= 0 and r.max() > 0):
        raise ValueError("r must be distances of 0 or more, and reach past 0")
    if not 0 < bandwidth < np.inf:
        raise ValueError("the bandwidth must be positive")


@kernel
def _spread(starts: Array, distance: Array, weights: Array, nodes_a_unit: float, by_point: Array) -> None:
    """Share each pair among four nodes by a cubic B-spline, whose mean and variance are the same everywhere."""
    nodes = np.empty(_PAIRS_A_PASS, np.uint32)
    first, second = np.empty(_PAIRS_A_PASS), np.empty(_PAIRS_A_PASS)
    third, fourth = np.empty(_PAIRS_A_PASS), np.empty(_PAIRS_A_PASS)
    for point in range(len(by_point)):
        row = by_point[point]
        for start in range(starts[point], starts[point + 1], _PAIRS_A_PASS):
            count = np.uint64(min(_PAIRS_A_PASS, starts[point + 1] - start))
            # Apart from the additions, this loop can take several pairs at once.
            for k in range(count):
                position = distance[np.uint64(start) + k] * nodes_a_unit
                weight = weights[np.uint64(start) + k]
                nodes[k] = np.int32(position)
                after = position - np.int32(position)
                before = 1 - after
                first[k] = weight * before**3
                second[k] = weight * (4 + after**2 * (3 * after - 6))
                third[k] = weight * (4 + before**2 * (3 * before - 6))
                fourth[k] = weight * after**3
            for k in range(count):
                node = np.uint64(nodes[k])
                row[node] += first[k]
                row[node + np.uint64(1)] += second[k]
                row[node + np.uint64(2)] += third[k]
                row[node + np.uint64(3)] += fourth[k]


@kernel
def _powers(by_marker: Array, centre: Array, counts: Array, points: Array, powers: Array) -> None:
    """Rows of the points' centred marks, of their squares and, where `counts` says, of whether they are known."""
    for marker in range(len(centre)):
        for k in range(len(points)):
            centred = by_marker[marker, np.uint64(points[k])] - centre[marker]
            known = not np.isnan(centred)
            powers[marker, k] = centred if known else 0.0
            powers[len(centre) + marker, k] = centred**2 if known else 0.0
            powers[counts[marker], k] = known


def _smooth(sums: Array, nodes: Array, r: Array, variance: float) -> tuple[Array, Array]:
    """`sums` is powers 0 to 2 x markers x nodes. Far from every pair, the nearest decide and nothing underflows."""
    moments = np.full((2, sums.shape[1], len(r)), np.nan)
    alike: dict[bytes, list[int]] = {}
    for marker in np.flatnonzero(sums[0].any(axis=1)).tolist():
        alike.setdefault((sums[0, marker] > 0).tobytes(), []).append(marker)
    for markers in alike.values():
        occupied = sums[0, markers[0]] > 0
        squared = (nodes[occupied, None] - r) ** 2
        exponent = np.maximum((squared.min(axis=0) - squared) / (2 * variance), -200)  # subnormals are slow
        smoothed = sums[:, markers][:, :, occupied] @ np.exp(exponent)
        moments[:, markers] = smoothed[1:] / smoothed[0]
    return moments[0].T, np.maximum(moments[1] - moments[0] ** 2, 0).T
