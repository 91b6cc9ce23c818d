"""Kendall's tau-b between all pairs of markers.

Thresholding ties most cells at a marker's lowest value, so only the cells above it, the raised ones, are ranked. A
pair of cells needs comparing only if both are raised in both markers. Counts and rank sums give all the others.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from spanflow.arrays import Array
from spanflow.jit import kernel, lean

_U = np.uint64  # unsigned indices spare numba's check for negative ones
_ONES_ABOVE = (1 - np.tri(4, dtype=np.uint16)).view(_U).ravel()
# A table of two markers' values is the quicker way while it has fewer entries than this for each cell.
_LEVELS_A_CELL = 6
_NOT_RAISED = np.iinfo(np.uint32).max
# The places in a block of the tree that counts rising pairs, and the words that it takes.
_BLOCK = 4096
_WORDS_A_BLOCK = 86


def _define_popcount(context: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


_popcount = intrinsic(_define_popcount)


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


class _Work(NamedTuple):
    """Room for one pair of markers. `signed` is `other` as int32, and `counts` is `tree` as uint16."""

    one: Array
    other: Array
    signed: Array
    tree: Array
    counts: Array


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


@lean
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


@lean
def _narrow(values: Array, ranks: _Ranks, pair: tuple[int, int], rows: tuple[int, int], least: Any) -> None:
    """Give each spare row those of its row's raised cells that reach the other marker's `least` value."""
    for side in range(2):
        source = rows[side]
        spare = len(values) + side
        others = values[pair[1 - side]]
        count = _U(0)
        for k in range(_U(ranks.raised[source])):
            cell = ranks.cells[_U(source), k]
            ranks.cells[_U(spare), count] = cell
            count += _U(others[cell] >= least[1 - side])
        ranks.raised[spare] = count
        _rank(values[pair[side]], ranks, spare)


@lean
def _rising_pairs(places: Array, count: int, first: Array, raised: int, work: _Work) -> int:
    """How many pairs of the first `count` places rise strictly. All places are below `raised`.

    `first[place]` is the lowest of the places that tie with it.

    A bit set holds the places seen. Over each block of 64 words stands a tree with four children a node. A node
    is one word of four 16-bit counts, each of the places in the children below, so one addition updates it.
    """
    blocks = raised // _BLOCK + 1
    tree, counts = work.tree, work.counts
    for word in range(_WORDS_A_BLOCK * blocks):
        tree[word] = 0
    # Where each part of the tree starts. The bit set is first, and each block's count of all below it is last.
    low = _U(64 * blocks)
    middle = _U(80 * blocks)
    high = _U(84 * blocks)
    below = _U(85 * blocks)
    total = _U(0)
    for k in range(_U(count)):
        at = _U(places[k])
        bar = _U(first[at])
        total += _popcount(tree[bar >> _U(6)] & ~(~_U(0) << (bar & _U(63))))
        total += counts[_U(4) * low + (bar >> _U(6))]
        total += counts[_U(4) * middle + (bar >> _U(8))]
        total += counts[_U(4) * high + (bar >> _U(10))]
        tree[at >> _U(6)] |= _U(1) << (at & _U(63))
        tree[low + (at >> _U(8))] += _ONES_ABOVE[at >> _U(6) & _U(3)]
        tree[middle + (at >> _U(10))] += _ONES_ABOVE[at >> _U(8) & _U(3)]
        tree[high + (at >> _U(12))] += _ONES_ABOVE[at >> _U(10) & _U(3)]
    for k in range(count if blocks > 1 else 0):
        total += tree[below + _U(first[places[k]] // _BLOCK)]
        for word in range(below + _U(places[k] // _BLOCK + 1), below + _U(blocks)):
            tree[word] += _U(1)
    return np.int64(total)  # type: ignore[return-value]


@lean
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
        for at in range(_U(start), _U(start + size)):
            own[level[cells[at]]] += 1
            score += balance[level[cells[at]]]
        below = -size
        for k in range(levels):
            count = own[k]
            balance[k] += below + count
            below += 2 * count
            own[k] = 0
        start += size
    return score


@lean
def _score(ranks: _Ranks, a: int, b: int, work: _Work) -> int:
    """Concordant less discordant pairs, by Knight's method, for two rows with the same cells.

    Cells are put in order of one marker and then the other, and the pairs that rise in the second are counted.
    """
    count = ranks.raised[a]
    places, free = work.one, work.other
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
    concordant = _rising_pairs(places, count, first_b, count, work) - (ranks.tied[a] - tied_both)
    return int(2 * concordant - (count * (count - 1) // 2 - ranks.tied[a] - ranks.tied[b] + tied_both))


@lean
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


@lean
def _untied(ranks: _Ranks, row: int, cells: int) -> float:
    lowest = cells - ranks.raised[row]
    return float((cells * (cells - 1) - lowest * (lowest - 1)) // 2 - ranks.tied[row])


@lean
def _in_common(known: Array, a: int, b: int) -> int:
    count = 0
    for cell in range(known.shape[1]):
        count += known[a, cell] & known[b, cell]
    return count


@lean
def _tau(values: Array, known: Array, gaps: bool, pair: tuple[int, int], ranks: _Ranks, work: _Work) -> float:
    a, b = pair
    markers, cells = values.shape
    spare = markers, markers + 1
    if gaps:
        cells = _in_common(known, a, b)
        _narrow(values, ranks, pair, pair, (-np.inf, -np.inf))
        a, b = spare
    scale = np.sqrt(_untied(ranks, a, cells) * _untied(ranks, b, cells))
    if scale == 0:
        return np.nan
    if pair[0] == pair[1]:
        return 1.0
    score = 0
    if min(ranks.raised[a], ranks.raised[b]) < cells:
        both, score = _score_beyond(ranks, a, b, cells, work.one, work.other)
        if ranks.tied[a] == ranks.tied[b] == 0:
            rising = _rising_pairs(work.other, both, ranks.first[b], ranks.raised[b], work)
            return float((score + 2 * rising - both * (both - 1) // 2) / scale)
        least_raised = values[pair[0], ranks.cells[a, 0]], values[pair[1], ranks.cells[b, 0]]
        _narrow(values, ranks, pair, (a, b), least_raised)
        a, b = spare
    if ranks.levels[a] * ranks.levels[b] < _LEVELS_A_CELL * ranks.raised[a]:
        return float((score + _score_by_levels(ranks, a, b, work.one, work.signed)) / scale)
    return float((score + _score(ranks, a, b, work)) / scale)


@lean
def _sort_and_rank(values: Array, order: Array, ranks: _Ranks, row: int, ordered: Array) -> None:
    """`order` sorts the row's first `cells`, of which only some are raised."""
    count = 0
    for place in range(len(order)):
        ordered[count] = ranks.cells[row, order[place]]
        count += order[place] < ranks.raised[row]
    for place in range(count):
        ranks.cells[row, place] = ordered[place]
    _rank(values, ranks, row)


@kernel
def _fill(
    values: Array, known: Array, complete: Array, order: Array, ranks: _Ranks, work: _Work, tau: Array
) -> None:
    for marker in range(len(values)):
        _sort_and_rank(values[marker], order[marker], ranks, marker, work.one)
    for a in range(len(values)):
        for b in range(a, len(values)):
            gaps = not (complete[a] and complete[b])
            tau[a, b] = tau[b, a] = _tau(values, known, gaps, (a, b), ranks, work)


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
    one, other = np.empty((2, cells + 1), np.uint32)
    tree = np.empty(_WORDS_A_BLOCK * (cells // _BLOCK + 1), _U)
    work = _Work(one, other, other.view(np.int32), tree, tree.view(np.uint16))
    tau = np.empty((markers, markers))
    _fill(by_marker, known, known.all(axis=1), np.argsort(keys, axis=1), ranks, work, tau)
    return tau
