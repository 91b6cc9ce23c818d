"""Whether a marker's intensities hold two populations, and where the cut between them lies."""

import numpy as np

from spanflow.arrays import Array

_BINS = 256
# With this share of cells at the lowest value, those are the negative population.
_AT_FLOOR = 0.1
# A tail holds a second population if it is this many times as long as the other tail.
_LONG_TAIL = 1.5
_LEAST_IN_TAIL = 8
# The cells of one population do not differ by this factor.
_WIDE = 30
# So many cells, dimmer than the rest by so many SDs beyond chance, are a population.
_LEAST_EXCLUDED, _EXCLUDING = 50, 0.35


def unlogged(values: Array, logged: bool) -> Array:
    """`logged` says that the values are our log2(1 + x)."""
    return np.asarray(np.exp2(values) - 1) if logged else values


def find_threshold(values: Array, logged: bool = False) -> float | None:
    """The cut between negative and positive cells, or None if there is one population.

    A valley between two peaks comes first. Most real markers have none, but a negative peak or a heap of zeros
    with a long bright tail. A single peak that is even or leans left is one population.
    """
    values = np.sort(values[np.isfinite(values)].astype(float))
    if not len(values) or values[0] == values[-1]:
        return None
    raised = values[values > values[0]]
    if raised[0] == raised[-1]:
        return float(values[0] + raised[0]) / 2
    sparse = len(raised) <= (1 - _AT_FLOOR) * len(values)
    valley, strong = _valley(values, raised, logged)
    if strong:
        return valley
    if sparse or (logged and _is_wide(values)):
        cut = bright_cut(values, logged)
    elif _leans_right(np.log2(unlogged(raised, logged)) if logged else values):
        low, middle = np.percentile(values, [15.87, 50])
        cut = max(bright_cut(values, logged), min(middle + 3 * (middle - low), np.percentile(values, 99.9)))
    else:
        return _otsu(values) if valley is None and _is_flat(values) else valley
    # Rare positives, well apart from the rest.
    if valley is not None and valley > cut and 2 * (values > valley).sum() > (values > cut).sum():
        return valley
    return cut


def cut_by_exclusion(values: Array, positive: Array) -> float | None:
    """For a single even peak, which may hide two populations. `positive` is cells x the markers that have a cut.

    Some cells are brighter in every marker, but only a second population makes cells dim in this one where they
    are positive in another, as CD45+ cells are in keratin.
    """
    known = np.isfinite(values)
    values = values[known]
    positive = np.asarray(positive if known.all() else positive[known], float)
    counts = positive.sum(axis=0)
    telling = np.flatnonzero((counts >= _LEAST_EXCLUDED) & (counts <= len(values) - _LEAST_EXCLUDED))
    if not len(telling):
        return None
    inside = counts[telling]
    outside = len(values) - inside
    sums = (values @ positive)[telling]
    gaps = (values.sum() - sums) / outside - sums / inside
    spread = values.std()
    gaps -= 3 * spread * np.sqrt(1 / inside + 1 / outside)
    if gaps.max() <= _EXCLUDING * spread:
        return None
    dim = positive[:, telling[gaps.argmax()]] > 0
    return float(np.median(values[dim]) + np.median(values[~dim])) / 2


def _between(counts: Array, centres: Array) -> Array:
    """The variance between the two sides of a cut after each bin but the last."""
    weights = counts / counts.sum()
    below = np.cumsum(weights)[:-1]
    moment = np.cumsum(weights * (centres - weights @ centres))[:-1]
    return np.asarray(moment**2 / np.maximum(below * (1 - below), 1e-12))


def _otsu(values: Array) -> float:
    counts, edges = np.histogram(values, _BINS)
    between = _between(counts, edges[1:])
    # Every cut within a gap scores the same: take the middle one.
    return float(np.median(edges[1:-1][between >= between.max() * (1 - 1e-9)]))


def bright_cut(values: Array, logged: bool) -> float:
    """Otsu's cut on square roots. A log would split the background, and plain values the brightest cells."""
    linear = unlogged(values, logged)
    floor = np.percentile(linear, 1)
    above = np.maximum(linear - floor, 0)
    # Among whole counts, the step from none to one must not pass for the largest.
    least, most = np.percentile(above[above > 0], [0, 98]) if above.any() else (0, 0)
    cut = _otsu(np.sqrt(np.minimum(above, most) + least)) ** 2 - least + floor
    return float(np.log2(1 + cut) if logged else cut)


def _valley(values: Array, raised: Array, logged: bool) -> tuple[float | None, bool]:
    """The dip that parts the cells best, if any is beyond chance, and whether it is the main division."""
    from scipy.ndimage import gaussian_filter1d

    low, high = np.percentile(raised, [0.1, 99.9])
    if high <= low:
        return None, False
    edges = np.linspace(low, high, _BINS + 1)
    # Tied values are spread to their neighbours, so that the gaps between whole counts are no valleys.
    distinct, ties = np.unique(raised, return_counts=True)
    counts = np.diff(np.interp(edges, distinct, np.cumsum(ties) - ties / 2))
    width = max(0.6 * raised.std() * len(raised) ** -0.2 / (edges[1] - edges[0]), 1.5)
    density = gaussian_filter1d(counts, width)
    lower_peak = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    depth = lower_peak - density
    noise = np.sqrt((lower_peak + density) / (2 * np.sqrt(np.pi) * width))
    dips = np.flatnonzero((depth > 0.2 * lower_peak) & (depth > 3.5 * noise))
    if not len(dips):
        return None, False
    runs = np.split(dips, np.flatnonzero(np.diff(dips) > 1) + 1)
    bottoms = [int(np.median(run[density[run] <= density[run].min() + 1e-9])) for run in runs]
    counts[0] += len(values) - len(raised)
    levels = np.minimum(edges[1:], max(np.percentile(raised, 98), edges[bottoms[0] + 1]))
    between = _between(counts, np.sqrt(unlogged(levels, logged)) if logged else levels)
    best = max(bottoms, key=between.__getitem__)
    return float(edges[best + 1]), bool(between[best] > 0.75 * between.max())


def _is_wide(logs: Array) -> bool:
    dim, bright = unlogged(np.percentile(logs, [10, 99]), logged=True)
    return bool(bright > _WIDE * dim)


def _leans_right(values: Array) -> bool:
    tails = np.maximum([0.1, 0.01, 0.002], min(_LEAST_IN_TAIL / len(values), 0.25))
    middle = np.median(values)
    return bool(
        (np.quantile(values, 1 - tails) - middle > _LONG_TAIL * (middle - np.quantile(values, tails))).any()
    )


def _is_flat(values: Array) -> bool:
    """Two overlapping peaks of like size are flatter than a normal one, whose kurtosis is 3."""
    squares = (values - values.mean()) ** 2
    return bool(np.mean(squares**2) / np.mean(squares) ** 2 < 2.6 - 2 * np.sqrt(24 / len(values)))
