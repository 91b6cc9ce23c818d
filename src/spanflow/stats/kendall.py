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
# A table of two markers' values is the quicker way while it has fewer entries than this for each cell.
_LEVELS_A_CELL = 6
_NOT_RAISED = np.iinfo(np.uint32).max


def _define_popcount(context: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


_popcount = intrinsic(_define_popcount)


def _lean(function: Function) -> Function:
    """As `jit.inner`, for what makes no array. Counting references would cost more than a pair of markers does."""
    return cast(Function, register_jitable(_nrt=False, error_model="numpy")(function))


class _Ranks(NamedTuple):
    """A row a marker, and then two spare rows, for a pair of markers among some of the cells.

    The first `raised` of `cells` are in rising order. Those that tie with a place in it run from that place's `first`
    up to the `end` of that. `rank` is `first` by cell, and `tied` counts the tied pairs of raised cells.
    They have so many different values as `levels` says, and `level` numbers each cell's.
    """

    raised: Array
    tied: Array
    levels: Array
    cells: Array
    first: Array
    end: Array
    rank: Array
    level: Array


@kernel
def _find_raised(values: Array, lowest: Array, cells: Array, raised: Array) -> None:
    """Unless most cells tie at the lowest value, it is quicker to count them all as raised."""
    for marker in range(len(values)):
        at_lowest = 0
        for cell in range(values.shape[1]):
            at_lowest += values[marker, cell] == lowest[marker]
        floor = lowest[marker] if 2 * at_lowest > values.shape[1] else -np.inf
        count = _U(0)
        for cell in range(values.shape[1]):
            cells[marker, count] = cell
            count += _U(values[marker, cell] > floor)
        raised[marker] = count


@kernel
def _line_up(values: Array, cells: Array, raised: Array, keys: Array) -> None:
    for marker in range(len(values)):
        for k in range(raised[marker]):
            keys[marker, k] = values[marker, cells[marker, k]]


@_lean
def _keep(ranks: _Ranks, source: int, flags: Array, unwanted: int, row: int) -> None:
    """Give a row those of the source's raised cells whose flag is not the unwanted one."""
    count = _U(0)
    for cell in ranks.cells[source, : ranks.raised[source]]:
        ranks.cells[_U(row), count] = cell
        count += _U(flags[cell] != unwanted)
    ranks.raised[row] = count


@_lean
def _rank(values: Array, ranks: _Ranks, row: int) -> None:
    """Fill in the rest of a row, whose cells are in order of `values`."""
    cells, first, end, rank = ranks.cells[row], ranks.first[row], ranks.end[row], ranks.rank[row]
    count = ranks.raised[row]
    for cell in range(len(rank)):
        rank[cell] = _NOT_RAISED
    tied = start = levels = 0
    last = np.nan
    for k in range(count):
        start = start if values[cells[k]] == last else k
        last = values[cells[k]]
        first[k] = rank[cells[k]] = start
        end[_U(start)] = k + 1
        levels += start == k
        ranks.level[row, cells[k]] = levels - 1
        tied += k - start
    ranks.tied[row] = tied
    ranks.levels[row] = levels


@_lean
def _rising_pairs(places: Array, first: Array, tree: Array) -> int:
    """How many pairs rise strictly, where `first[place]` is the lowest of the places that tie with it.

    A bit set holds the places seen. Over each block of 64 words stands a tree with four children a node. A node
    is one word of four 16-bit counts, each of the places in the children below, so one addition updates it.
    """
    blocks = len(first) // 4096 + 1
    for word in range(86 * blocks):
        tree[word] = 0
    bits, low, middle = tree, tree[64 * blocks :], tree[80 * blocks :]
    high, below = tree[84 * blocks :], tree[85 * blocks :]
    total = _U(0)
    low_counts, middle_counts, high_counts = low.view(np.uint16), middle.view(np.uint16), high.view(np.uint16)
    for k in range(len(places)):
        at = _U(places[k])
        bar = _U(first[places[k]])
        total += _popcount(bits[bar >> _U(6)] & ~(~_U(0) << (bar & _U(63))))
        total += _U(low_counts[bar >> _U(6)]) + middle_counts[bar >> _U(8)] + high_counts[bar >> _U(10)]
        bits[at >> _U(6)] |= _U(1) << (at & _U(63))
        low[at >> _U(8)] += _ONES_ABOVE[at >> _U(6) & _U(3)]
        middle[at >> _U(10)] += _ONES_ABOVE[at >> _U(8) & _U(3)]
        high[at >> _U(12)] += _ONES_ABOVE[at >> _U(10) & _U(3)]
    for k in range(len(places) if blocks > 1 else 0):
        total += below[first[places[k]] >> 12]
        for block in range(_U((places[k] >> 12) + 1), _U(blocks)):
            below[block] += _U(1)
    return np.int64(total)  # type: ignore[return-value]


@_lean
def _score_by_levels(ranks: _Ranks, a: int, b: int, own: Array, balance: Array) -> int:
    """As `_score`, for markers with few values, such as counts. It takes the cells a value of `a` at a time.

    At each level of `b`, `balance` is how many of the earlier cells are below it, less how many are above.
    """
    cells, level, levels = ranks.cells[a], ranks.level[b], ranks.levels[b]
    for k in range(levels):
        own[k] = balance[k] = 0
    score = start = 0
    while start < ranks.raised[a]:
        size = ranks.end[a, start] - start
        for cell in cells[start : start + size]:
            own[level[cell]] += 1
            score += balance[level[cell]]
        below = -size
        for k in range(levels):
            count = own[k]
            balance[k] += below + count
            below += 2 * count
            own[k] = 0
        start += size
    return score


@_lean
def _score(ranks: _Ranks, a: int, b: int, places: Array, free: Array, tree: Array) -> int:
    """Concordant less discordant pairs, by Knight's method, for two rows with the same cells.

    Cells are put in order of one marker and then the other, and the pairs that rise in the second are counted.
    """
    count = ranks.raised[a]
    if ranks.levels[a] * ranks.levels[b] < _LEVELS_A_CELL * count:
        return _score_by_levels(ranks, a, b, places, free.view(np.int32))
    rank_a, first_a, cells_b, first_b = ranks.rank[a], ranks.first[a], ranks.cells[b], ranks.first[b]
    if ranks.tied[a] == 0:
        for k in range(count):
            places[rank_a[cells_b[k]]] = k
    else:
        for k in range(count):
            free[k] = k
        for k in range(count):
            group = rank_a[cells_b[k]]
            place = free[group]
            places[place] = k
            free[group] = place + 1
    tied_both = run = 0
    last = -1
    for k in range(count if min(ranks.tied[a], ranks.tied[b]) else 0):
        group = first_b[places[k]]
        run = (run + 1) * ((group == last) & (first_a[k] != k))
        tied_both += run
        last = group
    concordant = _rising_pairs(places[:count], first_b[:count], tree) - (ranks.tied[a] - tied_both)
    return int(2 * concordant - (count * (count - 1) // 2 - ranks.tied[a] - ranks.tied[b] + tied_both))


@_lean
def _score_beyond(ranks: _Ranks, a: int, b: int, cells: int, in_a: Array, in_b: Array) -> tuple[int, int]:
    """The number of cells that are raised in both markers, and the score of the pairs that are not two of those.

    It leaves those cells' ranks in the second marker in `in_b`, in order of the first.
    """
    raised_a, raised_b = ranks.raised[a], ranks.raised[b]
    found = _U(0)
    for k in range(_U(raised_a)):
        rank = ranks.rank[_U(b), ranks.cells[_U(a), k]]
        in_a[found] = k
        in_b[found] = rank
        found += _U(rank != _NOT_RAISED)
    both: Any = np.int64(found)
    # Cells raised in both, against those raised in neither; and those raised in one, against those in the other.
    score = both * (cells - raised_a - raised_b + both) - (raised_a - both) * (raised_b - both)
    # Against cells raised in one, a cell raised in both scores how many lie below it, less how many lie above.
    # Those raised in both may be counted too, for among themselves they cancel.
    for k in range(found):
        first = ranks.first[_U(a), in_a[k]]
        score += np.int64(first) + np.int64(ranks.end[_U(a), first]) - raised_a
        score += np.int64(in_b[k]) + np.int64(ranks.end[_U(b), in_b[k]]) - raised_b
    return both, score


@_lean
def _untied(ranks: _Ranks, row: int, cells: int) -> float:
    lowest = cells - ranks.raised[row]
    return float((cells * (cells - 1) - lowest * (lowest - 1)) // 2 - ranks.tied[row])


@_lean
def _in_common(known: Array, a: int, b: int) -> int:
    count = 0
    for cell in range(known.shape[1]):
        count += known[a, cell] & known[b, cell]
    return count


@_lean
def _tau(values: Array, known: Array, gaps: bool, pair: tuple[int, int], ranks: _Ranks, work: Any) -> float:
    a, b = pair
    one, other, tree = work
    spare_a, cells = values.shape
    spare_b = spare_a + 1
    if gaps:
        cells = _in_common(known, a, b)
        _keep(ranks, a, known[b], 0, spare_a)
        _keep(ranks, b, known[a], 0, spare_b)
        a, b = spare_a, spare_b
        _rank(values[pair[0]], ranks, a)
        _rank(values[pair[1]], ranks, b)
    scale = np.sqrt(_untied(ranks, a, cells) * _untied(ranks, b, cells))
    if scale == 0:
        return np.nan
    if pair[0] == pair[1]:
        return 1.0
    score = 0
    if min(ranks.raised[a], ranks.raised[b]) < cells:
        both, score = _score_beyond(ranks, a, b, cells, one, other)
        if ranks.tied[a] == ranks.tied[b] == 0:
            rising = _rising_pairs(other[:both], ranks.first[b, : ranks.raised[b]], tree)
            return float((score + 2 * rising - both * (both - 1) // 2) / scale)
        _keep(ranks, a, ranks.rank[b], _NOT_RAISED, spare_a)
        _keep(ranks, b, ranks.rank[a], _NOT_RAISED, spare_b)
        a, b = spare_a, spare_b
        _rank(values[pair[0]], ranks, a)
        _rank(values[pair[1]], ranks, b)
    return float((score + _score(ranks, a, b, one, other, tree)) / scale)


@kernel
def _fill(
    values: Array, known: Array, complete: Array, order: Array, ranks: _Ranks, work: Any, tau: Array
) -> None:
    """`order` sorts the first columns of `ranks.cells`, of which only some are raised cells."""
    ordered = work[0]
    for m in range(len(values)):
        count = 0
        for k in order[m]:
            ordered[count] = ranks.cells[m, k]
            count += k < ranks.raised[m]
        for k in range(count):
            ranks.cells[m, k] = ordered[k]
        _rank(values[m], ranks, m)
    for a in range(len(values)):
        for b in range(a, len(values)):
            tau[a, b] = tau[b, a] = _tau(
                values, known, not (complete[a] and complete[b]), (a, b), ranks, work
            )


def kendall_matrix(values: Array) -> Array:
    """Tau-b, markers x markers, from cells x markers.

    NaN is missing: each pair uses the cells that have both. A pair is NaN if either marker is constant there.
    """
    by_marker = np.ascontiguousarray(np.asarray(values, float).T)
    if by_marker.ndim != 2:
        raise ValueError("values must be cells x markers")
    markers, cells = by_marker.shape
    raised, tied, levels = np.zeros((3, markers + 2), int)
    ranks = _Ranks(raised, tied, levels, *np.empty((5, markers + 2, cells), np.uint32))
    _find_raised(by_marker, np.fmin.reduce(by_marker, axis=1, initial=np.inf), ranks.cells, raised)
    keys = np.full((markers, raised.max()), np.inf)
    _line_up(by_marker, ranks.cells, raised, keys)
    known = ~np.isnan(by_marker)
    work = (*np.empty((2, cells + 1), np.uint32), np.empty(86 * (cells // 4096 + 1), _U))
    tau = np.empty((markers, markers))
    _fill(by_marker, known, known.all(axis=1), np.argsort(keys, axis=1), ranks, work, tau)
    return tau
