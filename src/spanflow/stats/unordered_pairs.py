"""Each pair of points within some distance, just once, a block at a time.

`pairs.py` finds any point's neighbours on request. A single sweep through all points need not look any up, and so takes
less than half as long.
"""

from collections.abc import Iterator

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import inner, kernel

_PAIRS_A_BLOCK = 30_000
_ROWS_A_REACH = 16


def unordered_pairs(xy: Array, reach: float) -> Iterator[tuple[Array, Array]]:
    """Blocks of pairs x 2 points, and their squared distances. Each block overwrites the last.

    Coincident points are a pair.
    """
    if not len(xy):
        return
    x, y = (axis - axis.min() for axis in xy.T)
    row_bits = len(xy).bit_length()
    # Points are put in columns as wide as the reach, or wider if their keys would otherwise overflow.
    width = max(reach * (1 + 1e-6), max(x.max(), y.max()) / 2 ** ((56 - row_bits) // 2))
    rows = (y * (_ROWS_A_REACH / width)).astype(np.int64)
    height = int(rows.max()) + 2 * _ROWS_A_REACH + 1
    keys = np.sort(((x / width).astype(np.int64) * height + rows) << row_bits | np.arange(len(xy)))
    order = keys & ((1 << row_bits) - 1)
    keys >>= row_bits
    points = keys, order.astype(np.int32), xy[order, 0].astype(float), xy[order, 1].astype(float)
    pairs = np.empty((_PAIRS_A_BLOCK + len(xy), 2), np.int32)
    squared = np.empty(len(pairs))
    done = 0
    while done < len(xy):
        done, found = _search(*points, height, float(reach) ** 2, done, pairs, squared)
        yield pairs[:found], squared[:found]


@inner
def squared_length(across: float, down: float) -> float:
    """Rounded as NumPy rounds it on any processor, so that a length that is just at a limit falls on the same side."""
    first = across * across
    second = down * down
    # The tests keep a product and the sum from being fused into one instruction.
    return (first if first > 0 else 0.0) + (second if second > 0 else 0.0)


@kernel
def _search(
    keys: Array,
    order: Array,
    x: Array,
    y: Array,
    height: int,
    limit: float,
    start: int,
    pairs: Array,
    squared: Array,
) -> tuple[int, int]:
    """A point is paired with a run above it in its own column, and a run beside it in the next."""
    found = np.uint64(0)
    above = low = high = start
    for point in range(start, len(keys)):
        key = keys[point]
        while above < len(keys) and keys[above] <= key + _ROWS_A_REACH:
            above += 1
        while low < len(keys) and keys[low] < key + height - _ROWS_A_REACH:
            low += 1
        while high < len(keys) and keys[high] <= key + height + _ROWS_A_REACH:
            high += 1
        name, px, py = order[point], x[point], y[point]
        for begin, end in ((point + 1, above), (low, high)):
            # Unsigned indices spare numba's check for negative ones, and writing first spares a branch.
            for other in range(np.uint64(begin), np.uint64(end)):
                square = squared_length(x[other] - px, y[other] - py)
                pairs[found, 0] = name
                pairs[found, 1] = order[other]
                squared[found] = square
                found += np.uint64(square <= limit)
        if found >= _PAIRS_A_BLOCK:
            return point + 1, int(found)
    return len(keys), int(found)
