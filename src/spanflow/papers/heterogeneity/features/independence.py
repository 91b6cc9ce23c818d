"""A permutation test of whether marks are independent of their points' positions."""

from itertools import pairwise

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.stats import vectors
from spanflow.stats.pairs import close_pairs

_BANDS = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])
# Any pairs that are chosen without looking at the marks give an exact test, and these many give a keen one.
_PAIRS_A_BAND = 5000
_DRAWN_FROM = 20 * _PAIRS_A_BAND
_DRAWS_A_PASS = 20_000


def independence_test(
    xy: Array, marks: Array, reach: float, permutations: int, rng: np.random.Generator
) -> Array:
    """A p-value for each column of `marks`, or NaN if it is constant. Missing marks stay where they are.

    The mark correlation has two parts: the mean of a pair's marks, and the product of their deviations. Each is
    summed in four bands of distance, and the statistic is the largest of the eight, standardized.
    """
    bands = [_some_pairs(xy, reach * low, reach * high, rng) for low, high in pairwise(_BANDS)]
    bounds = np.cumsum([0, *map(len, bands)])
    used = np.zeros(len(xy), bool)
    used[np.concatenate(bands)] = True
    pairs = (np.cumsum(used, dtype=np.uint32) - 1)[np.concatenate(bands)]
    orders = _shuffles(int(used.sum()), permutations, rng)
    marks = marks.T.compress(used, axis=1)
    varied = np.fmax.reduce(marks, 1, initial=-np.inf) > np.fmin.reduce(marks, 1, initial=np.inf)
    alike: dict[bytes, list[int]] = {}
    for marker in np.flatnonzero(varied).tolist():
        alike.setdefault(np.isnan(marks[marker]).tobytes(), []).append(marker)
    p_values = np.full(len(marks), np.nan)
    for markers in alike.values():
        known = ~np.isnan(marks[markers[0]])
        sources = orders
        if not known.all():
            sources = np.tile(orders[0], (len(orders), 1))
            sources[:, known] = orders[known[orders]].reshape(len(orders), -1)
        for start in range(0, len(markers), vectors.LANES):
            some = markers[start : start + vectors.LANES]
            p_values[some] = _p_values(marks[some], known, sources, pairs, bounds)
    return p_values


def _p_values(marks: Array, known: Array, sources: Array, pairs: Array, bounds: Array) -> Array:
    """For up to `LANES` markers x points. `sources` is permutations x points: whose mark each point is dealt."""
    deviations = marks.compress(known, axis=1)
    deviations -= deviations.mean(axis=1, keepdims=True)
    deviations /= np.sqrt(np.einsum("mp,mp->m", deviations, deviations) / deviations.shape[1])[:, None]
    by_point = vectors.aligned(len(known) * vectors.LANES, np.float32).reshape(len(known), -1)
    by_point[known, : len(marks)] = deviations.T
    found = np.empty((len(sources), 2 * (len(bounds) - 1), vectors.LANES), np.float32)
    _band_sums(vectors.address(by_point), sources, pairs, bounds, vectors.address(found))
    sums = found[:, :, : len(marks)].astype(float)
    # The floor keeps rounding from counting, in a band whose sum no permutation can change.
    largest = (np.abs(sums - sums.mean(axis=0)) / np.maximum(sums.std(axis=0), 0.1)).max(axis=1)
    return np.asarray(np.mean(largest >= largest[0] - 1e-3, axis=0))


@kernel
def _band_sums(by_point: int, sources: Array, pairs: Array, bounds: Array, found: int) -> None:
    """For each permutation and band, the sum of the pairs' marks and that of their products. A lane is a marker."""
    place = 0
    for draw in range(len(sources)):
        for band in range(len(bounds) - 1):
            sums = products = vectors.full(0)
            # Two pairs a pass, or each addition would wait for the last.
            for k in range(np.uint64(bounds[band]), np.uint64(bounds[band + 1]), np.uint64(2)):
                after = k + np.uint64(1)
                a = vectors.load(by_point, sources[draw, pairs[k, 0]] * vectors.LANES)
                b = vectors.load(by_point, sources[draw, pairs[k, 1]] * vectors.LANES)
                c = d = vectors.full(0)
                if after < np.uint64(bounds[band + 1]):
                    c = vectors.load(by_point, sources[draw, pairs[after, 0]] * vectors.LANES)
                    d = vectors.load(by_point, sources[draw, pairs[after, 1]] * vectors.LANES)
                sums = sums + ((a + b) + (c + d))
                products = vectors.multiply_add(a, b, vectors.multiply_add(c, d, vectors.full(0))) + products
            vectors.store(found, place, sums)
            vectors.store(found, place + vectors.LANES, products)
            place += 2 * vectors.LANES


def _some_pairs(xy: Array, low: float, high: float, rng: np.random.Generator) -> Array:
    """In order of their first point, so that the marks of one pair after another are in the processor's cache."""
    found = [np.zeros(0, int)]
    count = 0
    for pairs in close_pairs(xy, high, rng.permutation(len(xy)), most=4096):
        codes = np.empty(len(pairs.second), int)
        kept = _code_pairs(*pairs, low or -1.0, codes)
        found.append(codes[:kept])
        count += kept
        if count >= _DRAWN_FROM:
            break
    drawn = np.sort(np.concatenate(found)[rng.choice(count, min(count, _PAIRS_A_BAND), replace=False)])
    return np.column_stack([drawn >> 32, drawn & 0xFFFFFFFF])


@kernel
def _code_pairs(
    points: Array, starts: Array, second: Array, distance: Array, low: float, codes: Array
) -> int:
    """One number for each pair that is further apart than `low`, from its lower point. Gives their count."""
    kept = np.uint64(0)
    for k in range(len(points)):
        first = points[k]
        for pair in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            wanted = (first < second[pair]) & (distance[pair] > low)
            codes[kept] = first << 32 | second[pair]
            kept += np.uint64(wanted)
    return int(kept)


def _shuffles(points: int, permutations: int, rng: np.random.Generator) -> Array:
    """The points in order, and then each permutation. They are those of `rng.permuted`, in a third of its time."""
    orders = np.tile(np.arange(points, dtype=np.uint32), (1 + permutations, 1))
    row, last = 1, points - 1
    while row < len(orders) and points > 1:
        row, last = _shuffle(orders, row, last, rng.integers(2**32, size=_DRAWS_A_PASS, dtype=np.uint32))
    return orders


@kernel
def _shuffle(orders: Array, row: int, last: int, draws: Array) -> tuple[int, int]:
    """Fisher and Yates's, from the place `last` of that row on, until the random bits or the rows run out."""
    used = 0
    while used < len(draws) and row < len(orders):
        mask = 1
        while mask < last:
            mask = 2 * mask + 1
        while used < len(draws) and last > mask // 2:
            drawn = draws[np.uint64(used)] & mask
            used += 1
            # A draw beyond the last place swaps that with itself, which spares a branch.
            at, other = np.uint64(last), np.uint64(min(drawn, last))
            orders[row, at], orders[row, other] = orders[row, other], orders[row, at]
            last -= drawn <= last
        if last == 0:
            row += 1
            last = orders.shape[1] - 1
    return row, last
