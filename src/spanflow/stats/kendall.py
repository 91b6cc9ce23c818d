"""Kendall's tau-b between all pairs of markers.

Each marker is ranked once. For a pair, cells are visited in the first marker's order, and a bit set over the
second marker's ranks counts the discordant cells seen so far.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from spanflow.arrays import Array
from spanflow.jit import kernel


def _define_popcount(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


_popcount = intrinsic(_define_popcount)


@kernel
def _rank(values: Array, order: Array) -> tuple[Array, Array, Array]:
    """Per marker and cell, its place in `order` and the place of the last cell tied with it; -1 if missing."""
    place, last = np.full(values.shape, -1, np.int32), np.full(values.shape, -1, np.int32)
    measured = np.zeros(len(values), np.int64)
    for marker in range(len(values)):
        row, cells = values[marker], order[marker]
        measured[marker] = end = (row == row).sum()
        for k in range(measured[marker] - 1, -1, -1):
            if k == measured[marker] - 1 or row[cells[k]] != row[cells[k + 1]]:
                end = k
            place[marker, cells[k]], last[marker, cells[k]] = k, end
    return place, last, measured


@kernel
def _tau(cells: Array, first_last: Array, place: Array, last: Array, scratch: Array) -> float:
    """`cells` are those with the first marker, in its order. `place` and `last` are the second marker's."""
    words = len(place) // 64 + 1
    shift = 6  # 64 words a block, so that each step of counting is one short vector loop
    bits, above = np.zeros(words, np.uint64), np.zeros(((words >> shift) + 1) << shift, np.int16)
    blocks_above = np.zeros((words >> shift) + 1, np.int32)
    seen, in_group = scratch[0], scratch[1]
    seen[:] = 0
    count = discordant = tied_first = tied_second = tied_both = start = 0
    lanes = np.arange(1 << shift).astype(np.int16)
    while start < len(cells):
        stop = first_last[cells[start]] + 1
        size = 0
        for k in range(start, stop):
            end = last[cells[k]]
            if end >= 0:
                word = end >> 6
                discordant += _popcount(bits[word] >> np.uint64(end & 63) >> np.uint64(1))
                discordant += above[word] + blocks_above[word >> shift]
                tied_second += seen[end]
                tied_both += in_group[end]
                seen[end] += 1
                in_group[end] += 1
                size += 1
        for k in range(start, stop):
            at = place[cells[k]]
            if at >= 0:
                in_group[last[cells[k]]] = 0
                word = at >> 6
                bits[word] |= np.uint64(1) << np.uint64(at & 63)
                base, lane = np.uint64(word >> shift << shift), np.int16(word & 63)
                for j in range(len(lanes)):
                    above[base + np.uint64(j)] += lanes[j] < lane
                for j in range(word >> shift):
                    blocks_above[j] += 1
        count += size
        tied_first += size * (size - 1) // 2
        start = stop
    pairs = count * (count - 1) // 2
    if max(tied_first, tied_second) == pairs:
        return np.nan
    difference = pairs - tied_first - tied_second + tied_both - 2 * discordant
    return float(difference / np.sqrt(float(pairs - tied_first) * float(pairs - tied_second)))


@kernel
def _matrix(values: Array, order: Array) -> Array:
    place, last, measured = _rank(values, order)
    tau, scratch = np.empty((len(values), len(values))), np.zeros((2, values.shape[1]), np.int32)
    for a in range(len(values)):
        cells = order[a, : measured[a]]
        for b in range(a, len(values)):
            tau[a, b] = tau[b, a] = _tau(cells, last[a], place[b], last[b], scratch)
    return tau


def kendall_matrix(values: Array) -> Array:
    """Tau-b, markers x markers, from cells x markers.

    NaN is missing: each pair uses the cells that have both. A pair is NaN if either marker is constant there.
    """
    by_marker = np.ascontiguousarray(np.asarray(values, float).T)
    if by_marker.ndim != 2:
        raise ValueError("values must be cells x markers")
    return _matrix(by_marker, np.argsort(by_marker, axis=1).astype(np.uint32))
