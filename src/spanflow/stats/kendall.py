"""Kendall's tau-b between all pairs of markers.

Thresholding ties most cells at a marker's lowest value, so only the cells above it, the raised ones, are ranked. A
pair of cells needs comparing only if both are raised in both markers. Counts and rank sums give all the others.
"""

from typing import Any, NamedTuple, cast

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable

from spanflow.arrays import Array
from spanflow.jit import Function, kernel

_U = np.uint64  # unsigned indices spare numba's check for negative ones
_ONES_ABOVE = (1 - np.tri(4, dtype=np.uint16)).view(_U).ravel()
_NOT_RAISED = np.iinfo(np.uint32).max


def _define_popcount(context: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


_popcount = intrinsic(_define_popcount)


def _lean(function: Function) -> Function:
    """As `jit.inner`, for what makes no array. Counting references would cost more than a pair of markers does."""
    return cast(Function, register_jitable(_nrt=False, error_model="numpy")(function))


class _Ranks(NamedTuple):
    """A row a marker, and two spare rows for a pair of markers among the cells that have both.

    The first `raised` of `cells` are in rising order, and `place` finds a cell among them. Those that tie with a
    place run from its `first` up to its `end`. `tied` counts the tied pairs of raised cells.
    """

    raised: Array
    tied: Array
    cells: Array
    first: Array
    end: Array
    place: Array


@kernel
def _find_raised(values: Array, lowest: Array, cells: Array, raised: Array) -> None:
    for marker in range(len(values)):
        count = _U(0)
        for cell in range(values.shape[1]):
            cells[marker, count] = cell
            count += _U(values[marker, cell] > lowest[marker])
        raised[marker] = count


@kernel
def _line_up(values: Array, ranks: _Ranks, keys: Array) -> None:
    for marker in range(len(values)):
        for k in range(ranks.raised[marker]):
            keys[marker, k] = values[marker, ranks.cells[marker, k]]


@_lean
def _rank(values: Array, wanted: Array, cells: Array, ranks: _Ranks, row: int) -> None:
    """Fill a row from those of the `cells`, which rise in `values`, that are `wanted`."""
    own, first, end, place = ranks.cells[row], ranks.first[row], ranks.end[row], ranks.place[row]
    count = 0
    for cell in cells:
        own[count] = cell
        count += wanted[cell]
    place.fill(_NOT_RAISED)
    tied = 0
    for k in range(count):
        place[own[k]] = k
        first[k] = first[k - 1] if k and values[own[k]] == values[own[k - 1]] else k
        tied += k - np.int64(first[k])  # type: ignore[assignment]
    for k in range(count - 1, -1, -1):
        end[k] = end[k + 1] if k + 1 < count and first[k + 1] == first[k] else k + 1
    ranks.raised[row] = count
    ranks.tied[row] = tied


@_lean
def _score(in_a: Array, in_b: Array, count: int, ranks: _Ranks, a: int, b: int, tree: Array) -> int:
    """Concordant less discordant pairs of raised cells that hold one of the `count` that are raised in both markers.

    Those are given by their places, in order of `a`. Against the cells raised in one marker only, such a cell scores
    how many lie below it less how many lie above, which sums to the same as among all that marker's raised cells.

    A bit set holds the places in `b` of the cells that are lower in `a`. Over each block of 64 words stands a tree
    with four children a node. A node is one word of four 16-bit counts, each of the places in the children below,
    so one addition updates it.
    """
    blocks = ranks.raised[b] // 4096 + 1
    for word in range(86 * blocks):
        tree[word] = 0
    low, middle, high, before = (
        tree[64 * blocks :],
        tree[80 * blocks :],
        tree[84 * blocks :],
        tree[85 * blocks :],
    )
    low_counts, middle_counts, high_counts = low.view(np.uint16), middle.view(np.uint16), high.view(np.uint16)

    def lower(bar: Any) -> Any:
        total = _popcount(tree[bar >> _U(6)] & ~(~_U(0) << (bar & _U(63))))
        total += _U(low_counts[bar >> _U(6)]) + middle_counts[bar >> _U(8)] + high_counts[bar >> _U(10)]
        return total + before[bar >> _U(12)] if blocks > 1 else total

    def add(at: Any) -> None:
        tree[at >> _U(6)] |= _U(1) << (at & _U(63))
        low[at >> _U(8)] += _ONES_ABOVE[at >> _U(6) & _U(3)]
        middle[at >> _U(10)] += _ONES_ABOVE[at >> _U(8) & _U(3)]
        high[at >> _U(12)] += _ONES_ABOVE[at >> _U(10) & _U(3)]
        if blocks > 1:
            for block in range((at >> _U(12)) + _U(1), _U(blocks)):
                before[block] += _U(1)

    first_a, end_a, first_b, end_b = ranks.first[a], ranks.end[a], ranks.first[b], ranks.end[b]
    total = _U(0)
    k = _U(0)
    any_ties = ranks.tied[a] + ranks.tied[b] > 0
    while k < _U(count):
        # Cells that tie with none take the quicker loop.
        stop = k if any_ties else _U(count)
        while stop < _U(count) and _alone(first_a, end_a, in_a[stop]) & _alone(first_b, end_b, in_b[stop]):
            stop += _U(1)
        for cell in range(k, stop):
            total += _U(2) * (lower(_U(in_b[cell])) + in_b[cell] + in_a[cell] + _U(1)) - cell
            add(_U(in_b[cell]))
        k = stop
        while k < _U(count) and in_a[k] < end_a[in_a[stop]]:
            first, end = _U(first_b[in_b[k]]), _U(end_b[in_b[k]])
            total += lower(first) + lower(end) - stop + first + end + first_a[in_a[k]] + end_a[in_a[k]]
            k += _U(1)
        for cell in range(stop, k):
            add(_U(in_b[cell]))
    return np.int64(total) - count * (ranks.raised[a] + ranks.raised[b])  # type: ignore[no-any-return]


@_lean
def _alone(first: Array, end: Array, place: int) -> bool:
    return bool(end[place] - first[place] == 1)


@_lean
def _tau(ranks: _Ranks, a: int, b: int, cells: int, in_a: Array, in_b: Array, tree: Array) -> float:
    raised_a, raised_b = ranks.raised[a], ranks.raised[b]
    pairs = cells * (cells - 1) // 2
    untied_a = pairs - ranks.tied[a] - (cells - raised_a) * (cells - raised_a - 1) // 2
    untied_b = pairs - ranks.tied[b] - (cells - raised_b) * (cells - raised_b - 1) // 2
    if untied_a == 0 or untied_b == 0:
        return np.nan
    found = _U(0)
    for k in range(_U(raised_a)):
        place = ranks.place[_U(b), ranks.cells[_U(a), k]]
        in_a[found] = k
        in_b[found] = place
        found += _U(place != _NOT_RAISED)
    both: Any = np.int64(found)
    # Cells raised in both, against those raised in neither; and those raised in one, against those in the other.
    score = both * (cells - raised_a - raised_b + both) - (raised_a - both) * (raised_b - both)
    score += _score(in_a, in_b, both, ranks, a, b, tree)
    return float(score / np.sqrt(float(untied_a) * float(untied_b)))


@kernel
def _fill(values: Array, known: Array, order: Array, ranks: _Ranks, tree: Array, tau: Array) -> None:
    """`order` sorts the first columns of `ranks.cells`, of which only some are raised cells."""
    markers, cells = values.shape
    in_a, in_b = np.empty(cells + 1, np.uint32), np.empty(cells + 1, np.uint32)
    complete = np.ones(markers, np.bool_)
    for m in range(markers):
        count = 0
        for k in order[m]:
            in_a[count] = ranks.cells[m, k]
            count += k < ranks.raised[m]
        _rank(values[m], known[m], in_a[:count], ranks, m)
        complete[m] = _in_common(known, m, m) == cells
    for a in range(markers):
        for b in range(a, markers):
            row_a, row_b, count = a, b, cells
            if not (complete[a] and complete[b]):
                row_a, row_b, count = markers, markers + 1, _in_common(known, a, b)
                _rank(values[a], known[b], ranks.cells[a, : ranks.raised[a]], ranks, row_a)
                _rank(values[b], known[a], ranks.cells[b, : ranks.raised[b]], ranks, row_b)
            tau[a, b] = tau[b, a] = _tau(ranks, row_a, row_b, count, in_a, in_b, tree)


@_lean
def _in_common(known: Array, a: int, b: int) -> int:
    count = 0
    for cell in range(known.shape[1]):
        count += known[a, cell] & known[b, cell]
    return count


def kendall_matrix(values: Array) -> Array:
    """Tau-b, markers x markers, from cells x markers.

    NaN is missing: each pair uses the cells that have both. A pair is NaN if either marker is constant there.
    """
    by_marker = np.ascontiguousarray(np.asarray(values, float).T)
    if by_marker.ndim != 2:
        raise ValueError("values must be cells x markers")
    markers, cells = by_marker.shape
    raised, tied = np.zeros((2, markers + 2), int)
    ranks = _Ranks(raised, tied, *np.empty((4, markers + 2, cells), np.uint32))
    _find_raised(by_marker, np.fmin.reduce(by_marker, axis=1, initial=np.inf), ranks.cells, raised)
    keys = np.full((markers, raised.max()), np.inf)
    _line_up(by_marker, ranks, keys)
    tau = np.empty((markers, markers))
    tree = np.empty(86 * (cells // 4096 + 1), _U)
    _fill(by_marker, ~np.isnan(by_marker), np.argsort(keys, axis=1), ranks, tree, tau)
    return tau
