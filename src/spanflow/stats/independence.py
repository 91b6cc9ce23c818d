"""A permutation test of whether marks are independent of their points' positions."""

from itertools import pairwise

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.stats.pairs import close_pairs

_BANDS = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])
# Any pairs that are chosen without looking at the marks give an exact test, and these many give a keen one.
_PAIRS_A_BAND = 5000
_DRAWN_FROM = 20 * _PAIRS_A_BAND


def independence_test(
    xy: Array, marks: Array, reach: float, permutations: int, rng: np.random.Generator
) -> Array:
    """A p-value for each column of `marks`, or NaN if it is constant. Missing marks stay where they are.

    The mark correlation has two parts: the mean of a pair's marks, and the product of their deviations. Each is
    summed in four bands of distance, and the statistic is the largest of the eight, standardized.
    """
    bands = [_some_pairs(xy, reach * low, reach * high, rng) for low, high in pairwise(_BANDS)]
    used, pairs = np.unique(np.concatenate(bands), return_inverse=True)
    pairs, bounds = pairs.reshape(-1, 2), np.cumsum([0, *map(len, bands)])
    orders = np.tile(np.arange(len(used), dtype=np.int32), (1 + permutations, 1))
    orders[1:] = rng.permuted(orders[1:], axis=1)
    p_values, known = np.full(marks.shape[1], np.nan), np.zeros(0, bool)
    for column, values in enumerate(marks[used].T):
        if len(np.unique(values[~np.isnan(values)])) < 2:
            continue
        if not np.array_equal(known, ~np.isnan(values)):
            known = ~np.isnan(values)
            sources = np.repeat(np.arange(len(used), dtype=np.int32)[:, None], len(orders), axis=1)
            sources[known] = orders[known[orders]].reshape(len(orders), -1).T
        deviations = np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values)).astype(np.float32)
        sums = _band_sums(deviations, sources, pairs, bounds).astype(float)
        # The floor keeps rounding from counting, in a band whose sum no permutation can change.
        largest = (np.abs(sums.T - sums.mean(axis=1)) / np.maximum(sums.std(axis=1), 0.1)).max(axis=1)
        p_values[column] = np.mean(largest >= largest[0] - 1e-3)
    return p_values


def _some_pairs(xy: Array, low: float, high: float, rng: np.random.Generator) -> Array:
    found, count = [np.zeros((0, 2), int)], 0
    for pairs in close_pairs(xy, high, rng.permutation(len(xy)), most=4096):
        first = pairs.first
        kept = np.flatnonzero((first < pairs.second) & ((pairs.distance > low) | (low == 0)))
        found.append(np.column_stack([first[kept], pairs.second[kept]]))
        count += len(kept)
        if count >= _DRAWN_FROM:
            break
    return np.concatenate(found)[np.sort(rng.choice(count, min(count, _PAIRS_A_BAND), replace=False))]


@kernel
def _band_sums(deviations: Array, sources: Array, pairs: Array, bounds: Array) -> Array:
    """Statistics x permutations. `sources` is points x permutations: whose mark each point is dealt."""
    dealt = np.empty(sources.shape, np.float32)
    for point in range(len(sources)):
        for draw in range(sources.shape[1]):
            dealt[point, draw] = deviations[np.uint32(sources[point, draw])]
    sums = np.zeros((2 * len(bounds) - 2, sources.shape[1]), np.float32)
    for band in range(len(bounds) - 1):
        for pair in range(bounds[band], bounds[band + 1]):
            i, j = pairs[pair, 0], pairs[pair, 1]
            for draw in range(sources.shape[1]):
                sums[2 * band, draw] += dealt[i, draw] + dealt[j, draw]
                sums[2 * band + 1, draw] += dealt[i, draw] * dealt[j, draw]
    return sums
