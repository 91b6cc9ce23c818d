"""Exact nearest neighbours in the plane, as SciPy's KDTree finds them but several times as fast.

Points are put in order along a Hilbert curve, so that any run of them lies close together. Short runs are the leaves of
a binary tree of boxes. A run of places goes down the tree together, and each leaf that could matter to one of them is
merged into the sorted distances of all. That takes no branch, so the processor does several places at once.
"""

from functools import cached_property
from typing import Any

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import inner, kernel

_LEAF = 8
_RUN = 32
_STRETCH = 512
# Squared distances that differ by less than this share may be in either order, for rounding.
_ROUNDING = 1e-12


def curve_order(xy: Array) -> Array:
    """The rows in order along a Hilbert curve."""
    xy = _checked(xy)
    row_bits = len(xy).bit_length()
    keys = np.zeros(len(xy), np.int64)
    _curve_keys(xy, min((63 - row_bits) // 2, 24), row_bits, keys)
    keys.sort()
    return keys & ((1 << row_bits) - 1)


class Nearest:
    """A search among `points`, which are n x 2. A place that is one of the points is its own nearest.

    Where several points tie for the last place, the choice is that of a KDTree with this `balanced_tree`, since frozen
    models rest on it.
    """

    def __init__(self, points: Array, balanced_tree: bool = False) -> None:
        self._points = _checked(points)
        self._balanced_tree = balanced_tree
        self._order = curve_order(self._points)
        leaves = 1 << (max(len(points) - 1, 0) // _LEAF).bit_length()
        self._leaves = np.full((2, leaves * _LEAF), np.inf)
        self._boxes = np.full((2 * leaves, 4), np.inf)
        _build(self._points, self._order, self._leaves, self._boxes)

    def distances(self, places: Array, count: int) -> Array:
        """Places x `count`, rising, and infinite where there are too few points."""
        distances = np.empty((len(places), count))
        self._search(places, count, distances, np.empty((0, 0), np.int64))
        return distances

    def neighbours(self, places: Array, count: int) -> tuple[Array, Array]:
        """The distances and rows of the nearest points, both places x `count`, in no particular order."""
        if count > len(self._points):
            raise ValueError(f"{len(self._points)} points have no {count} nearest")
        distances = np.empty((len(places), count))
        rows = np.empty((len(places), count), np.int64)
        self._search(places, count + 1, distances, rows)
        if (tied := rows[:, 0] < 0).any():
            distances[tied], rows[tied] = self._tie_breaker.query(places[tied], range(1, count + 1))
        return distances, rows

    def _search(self, places: Array, depth: int, distances: Array, rows: Array) -> None:
        if not distances.shape[1]:
            raise ValueError("at least one neighbour must be asked for")
        places = _checked(places)
        # It is twice as quick to work in if it starts where one of the processor's cache lines does.
        size = (2 + _LEAF + depth) * _RUN
        work = np.empty(size + 8)
        work = work[-work.ctypes.data // 8 % 8 :][:size]
        nodes = np.empty((2, len(self._boxes) + depth), np.int64)
        tree = self._leaves, self._boxes, self._order
        _search(*tree, places, curve_order(places), work, nodes, distances, rows)

    @cached_property
    def _tie_breaker(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._points, balanced_tree=self._balanced_tree)


def _checked(xy: Array) -> Array:
    xy = np.require(xy, float, ["C", "W"])
    if xy.ndim != 2 or xy.shape[1] != 2 or not np.isfinite(xy).all():
        raise ValueError("positions must be rows of two finite numbers")
    return xy


@inner
def _less(a: float, b: float) -> float:
    """Unlike `min`, this is one instruction."""
    return a if a < b else b


@inner
def _more(a: float, b: float) -> float:
    return a if a > b else b


@kernel
def _curve_keys(xy: Array, bits: int, row_bits: int, keys: Array) -> None:
    """Each point's step along the curve through a square of 2**bits steps a side, followed by its row."""
    left = bottom = np.inf
    side = 1e-100
    for row in range(len(xy)):
        left = _less(left, xy[row, 0])
        bottom = _less(bottom, xy[row, 1])
    for row in range(len(xy)):
        side = _more(side, _more(xy[row, 0] - left, xy[row, 1] - bottom))
    scale = ((1 << bits) - 1) / side
    x = np.empty(_STRETCH, np.int64)
    y = np.empty(_STRETCH, np.int64)
    for start in range(0, len(xy), _STRETCH):
        steps = keys[start : start + _STRETCH]
        for at in range(len(steps)):
            x[at] = (xy[start + at, 0] - left) * scale
            y[at] = (xy[start + at, 1] - bottom) * scale
        for level in range(bits - 1, -1, -1):
            for at in range(len(steps)):
                right = (x[at] >> level) & 1
                up = (y[at] >> level) & 1
                # The lower quarters are turned over a diagonal: the left over one, and the right over the other.
                turn = (x[at] ^ y[at] ^ -right) & (up - 1)
                x[at] ^= turn
                y[at] ^= turn
                steps[at] = 4 * steps[at] + ((3 * right) ^ up)
        for at in range(len(steps)):
            steps[at] = (steps[at] << row_bits) | (start + at)


@kernel
def _build(points: Array, order: Array, leaves: Array, boxes: Array) -> None:
    """Node n has the children 2n and 2n + 1. Its box is the least x, y, -x and -y of its points."""
    first_leaf = len(boxes) // 2
    for at in range(len(order)):
        node = first_leaf + at // _LEAF
        for axis in range(2):
            value = points[order[at], axis]
            leaves[axis, at] = value
            boxes[node, axis] = _less(boxes[node, axis], value)
            boxes[node, axis + 2] = _less(boxes[node, axis + 2], -value)
    for node in range(first_leaf - 1, 0, -1):
        for side in range(4):
            boxes[node, side] = _less(boxes[2 * node, side], boxes[2 * node + 1, side])


@inner
def _to_box(x: float, y: float, left: float, bottom: float, right: float, top: float) -> float:
    across = _more(_more(left - x, x - right), 0.0)
    down = _more(_more(bottom - y, y - top), 0.0)
    return across * across + down * down


@kernel
def _search(
    leaves: Array,
    boxes: Array,
    order: Array,
    places: Array,
    place_order: Array,
    work: Array,
    nodes: Array,
    distances: Array,
    rows: Array,
) -> None:
    """If `rows` are wanted, `work` has room for one more distance, and a place with a tie gets -1 as its first."""
    # Each of these has a row of _RUN numbers for each point of a leaf, or for each rank. Distances are squared.
    x = work[:_RUN]
    y = work[_RUN : 2 * _RUN]
    new = work[2 * _RUN : (2 + _LEAF) * _RUN]
    best = work[(2 + _LEAF) * _RUN :]
    worst = best[-_RUN:]
    # The nodes that wait are in order of their `gaps` from the middle of the run, with the nearest last.
    waiting, visited = nodes[0], nodes[1]
    gaps = np.empty(len(waiting))
    first_leaf = len(boxes) // 2
    count = distances.shape[1]
    # A loop of known length would be unrolled, and then be done one number at a time.
    run = np.uint64(len(x))
    for start in range(0, len(places), _RUN):
        size = min(_RUN, len(places) - start)
        for lane in range(_RUN):
            place = place_order[start + min(lane, size - 1)]
            x[lane] = places[place, 0]
            y[lane] = places[place, 1]
        for slot in range(len(best)):
            best[slot] = np.inf
        waiting[0] = 1
        depth = 1
        visits = 0
        while depth:
            depth -= 1
            node = waiting[depth]
            left, bottom, right, top = boxes[node, 0], boxes[node, 1], -boxes[node, 2], -boxes[node, 3]
            interested = 0
            for lane in range(run):
                interested += _to_box(x[lane], y[lane], left, bottom, right, top) < worst[lane]
            if not interested:
                continue
            if node < first_leaf:
                for child in range(2 * node, 2 * node + 2):
                    box = boxes[child, 0], boxes[child, 1], -boxes[child, 2], -boxes[child, 3]
                    gap = _to_box(x[_RUN // 2], y[_RUN // 2], *box)
                    slot = depth
                    while slot and gaps[slot - 1] < gap:
                        waiting[slot] = waiting[slot - 1]
                        gaps[slot] = gaps[slot - 1]
                        slot -= 1
                    waiting[slot] = child
                    gaps[slot] = gap
                    depth += 1
                continue
            first = (node - first_leaf) * _LEAF
            visited[visits] = first
            visits += 1
            for point in range(_LEAF):
                px, py = leaves[0, first + point], leaves[1, first + point]
                for lane in range(run):
                    new[np.uint64(point * _RUN) + lane] = (x[lane] - px) ** 2 + (y[lane] - py) ** 2
            for rank in range(0, len(best), _RUN):
                for lane in range(run):
                    least = best[np.uint64(rank) + lane]
                    for point in range(_LEAF):
                        other = new[np.uint64(point * _RUN) + lane]
                        new[np.uint64(point * _RUN) + lane] = _more(least, other)
                        least = _less(least, other)
                    best[np.uint64(rank) + lane] = least

        if not len(rows):
            for slot in range(len(best)):
                best[slot] = np.sqrt(best[slot])
            for lane in range(size):
                place = np.uint64(place_order[start + lane])
                for rank in range(count):
                    distances[place, rank] = best[rank * _RUN + lane]
            continue
        for lane in range(size):
            place = np.uint64(place_order[start + lane])
            last = best[(count - 1) * _RUN + lane]
            rows[place, 0] = -1
            if worst[lane] <= last * (1 + 2 * _ROUNDING):
                continue
            limit = last * (1 + _ROUNDING)
            px, py = x[lane], y[lane]
            found = np.uint64(0)
            for visit in range(visits):
                for point in range(_LEAF):
                    at = np.uint64(visited[visit] + point)
                    # Writing first spares a branch.
                    waiting[found] = at
                    found += np.uint64((leaves[0, at] - px) ** 2 + (leaves[1, at] - py) ** 2 <= limit)
            for rank in range(count):
                at = np.uint64(waiting[rank])
                rows[place, rank] = order[at]
                distances[place, rank] = np.sqrt((leaves[0, at] - px) ** 2 + (leaves[1, at] - py) ** 2)
