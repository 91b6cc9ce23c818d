"""The ordered pairs of points within some distance, a block at a time, so that memory does not grow with them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import inner, kernel, lean

_PAIRS_A_BLOCK = 30_000
_STRIPS_A_REACH = 3


class Pairs(NamedTuple):
    """The pairs that start from `points`. Those of the k-th are at `starts[k]` up to `starts[k + 1]`."""

    points: Array
    starts: Array
    second: Array
    distance: Array

    @property
    def first(self) -> Array:
        return np.repeat(self.points, np.diff(self.starts))


class _Strips(NamedTuple):
    """Points in horizontal strips, sorted by x, so that a point's neighbours are one run in each nearby strip.

    A strip's span of x is cut into as many equal bins as it has points. `bins` has the first point of each, and the end.
    """

    order: Array
    x: Array
    y: Array
    levels: Array
    bounds: Array
    bins_a_unit: Array
    bins: Array


def close_pairs(xy: Array, reach: float, points: Array | None = None, most: int = 512) -> Iterator[Pairs]:
    """Pairs at most `reach` apart, starting from each of `points` in turn, and from at most `most` in a block.

    Coincident points are a pair. By default `points` are all of them. Each block overwrites the last.
    """
    if not len(xy):
        return
    strips = _strips(xy, reach)
    own_strip = np.empty(len(xy), int)
    own_strip[strips.order] = np.repeat(np.arange(len(strips.levels)), np.diff(strips.bounds))
    waiting = strips.order if points is None else points
    second = np.empty(_PAIRS_A_BLOCK + len(xy), int)
    distance = np.empty(len(second))
    while len(waiting):
        starts = np.zeros(most + 1, int)
        done = _search(xy, waiting[:most], own_strip, strips, float(reach), starts, second, distance)
        found = starts[done]
        yield Pairs(waiting[:done], starts[: done + 1], second[:found], distance[:found])
        waiting = waiting[done:]


def _levels(xy: Array, reach: float) -> Array:
    return np.asarray(np.floor(xy[:, 1] / (reach / _STRIPS_A_REACH)))


def search_order(xy: Array, reach: float) -> Array:
    """The order in which `close_pairs` goes through points. In it, a point's neighbours are a few runs of rows."""
    level = _levels(xy, reach)
    level -= level.min(initial=np.inf)
    # Small whole numbers are sorted by their digits, which is several times as fast.
    return np.lexsort((xy[:, 0], level.astype(np.uint16) if level.max(initial=0) < 2**16 else level))


def _strips(xy: Array, reach: float) -> _Strips:
    order = search_order(xy, reach)
    x = xy[:, 0][order]
    level = _levels(xy, reach)[order]
    bounds = np.flatnonzero(np.concatenate([[True], level[1:] != level[:-1], [True]]))
    bins_a_unit = np.diff(bounds) / np.maximum(x[bounds[1:] - 1] - x[bounds[:-1]], 1e-100)
    strips = _Strips(
        order, x, xy[:, 1][order], level[bounds[:-1]], bounds, bins_a_unit, np.zeros(len(x) + 1, int)
    )
    _fill_bins(strips)
    return strips


@inner
def _bin(offset: float, bins_a_unit: float, start: int, stop: int) -> int:
    return start + int(min(max(offset * bins_a_unit, 0.0), stop - start - 1.0))


@kernel
def _fill_bins(strips: _Strips) -> None:
    _, x, _, levels, bounds, bins_a_unit, bins = strips
    for strip in range(len(levels)):
        start, stop = bounds[strip], bounds[strip + 1]
        for j in range(start, stop):
            bins[_bin(x[j] - x[start], bins_a_unit[strip], start, stop) + 1] += 1
    for j in range(len(x)):
        bins[j + 1] += bins[j]


@lean
def _run(strips: _Strips, strip: int, px: float, py: float, reach: float) -> tuple[int, int]:
    """The start and end of a run of the strip's points that holds all within reach of that place."""
    wide = reach * (1 + 1e-6)
    height = reach / _STRIPS_A_REACH
    level = strips.levels[strip]
    gap = max(level * height - py, py - (level + 1) * height, 0.0)
    if gap > wide:
        return 0, 0
    half = np.sqrt(max(wide * wide - gap * gap, 0.0))
    start, stop = strips.bounds[strip], strips.bounds[strip + 1]
    offset = px - strips.x[start]
    low = _bin(offset - half, strips.bins_a_unit[strip], start, stop)
    high = _bin(offset + half, strips.bins_a_unit[strip], start, stop)
    return strips.bins[low], strips.bins[high + 1]


@kernel
def _search(
    xy: Array,
    points: Array,
    own_strip: Array,
    strips: _Strips,
    reach: float,
    starts: Array,
    second: Array,
    distance: Array,
) -> int:
    order, x, y, levels = strips.order, strips.x, strips.y, strips.levels
    found = np.uint64(0)
    for k in range(len(points)):
        point = points[k]
        px, py = xy[point, 0], xy[point, 1]
        lowest = max(own_strip[point] - _STRIPS_A_REACH - 1, 0)
        for strip in range(lowest, min(own_strip[point] + _STRIPS_A_REACH + 2, len(levels))):
            low, high = _run(strips, strip, px, py, reach)
            # Unsigned indices spare numba's check for negative ones, and writing first spares a branch.
            for j in range(np.uint64(low), np.uint64(high)):
                square = (x[j] - px) ** 2 + (y[j] - py) ** 2
                other = order[j]
                second[found], distance[found] = other, square
                found += np.uint64((square <= reach * reach) & (other != point))
        for pair in range(np.uint64(starts[k]), found):
            distance[pair] = np.sqrt(distance[pair])
        starts[k + 1] = found
        if found >= _PAIRS_A_BLOCK:
            return k + 1
    return len(points)
