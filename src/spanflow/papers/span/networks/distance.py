"""The Jensen-Shannon distance between two groups of patients, for every marker pair."""

import numpy as np

from spanflow.arrays import Array
from spanflow.stats.quantiles import row_quantiles

_GRID = 24
_LEAST_A_GROUP = 5
_COLUMNS_A_BLOCK = 12_000
# Single precision leaves a squared distance off by up to about 2e-6, so two that are this close may be equal.
_TIE = 5e-6


def _kernels(values: Array, smaller_group: Array) -> Array:
    """Pairs x grid x patients: each value smoothed into a distribution. The grid and width are blind to the groups."""
    low, high = (row_quantiles(values, share)[:, None] for share in (0.01, 0.99))
    values = np.clip(values, low, high)
    silverman = 1.06 * np.nanstd(values, axis=1) * smaller_group**-0.2
    width = np.maximum(np.maximum(silverman[:, None], (high - low) / _GRID), 1e-9)
    grid = np.linspace(-2, (high - low) / width + 2, _GRID, axis=1)
    kernels = np.nan_to_num((values - low) / width)[:, None] - grid
    kernels *= kernels
    kernels *= -0.5
    # The floor keeps subnormal numbers, which are very slow, out of the products.
    np.exp(np.maximum(kernels, -30, out=kernels), out=kernels)
    kernels *= (~np.isnan(values) / kernels.sum(axis=1))[:, None]
    return np.asarray(kernels, np.float32)


def _entropy(distributions: Array) -> Array:
    """In bits, a column each. Single precision makes the logs, which are the main cost, several times faster."""
    logs = distributions + np.float32(1e-30)
    return np.asarray(-np.einsum("pgl,pgl->pl", distributions, np.log2(logs, out=logs)))


def js_distances(values: Array, labels: Array) -> Array:
    """Labellings x pairs, from patients x pairs and labellings x patients. Distances run from 0 to 1.

    A pair has none if either group of the first labelling has too few patients with a value.
    """
    distances = np.full((values.shape[1], len(labels)), np.nan)
    groups = np.ascontiguousarray(labels.T, np.float32)
    known = ~np.isnan(values)
    in_group = known[groups[:, 0] > 0].sum(axis=0)
    smaller = np.minimum(in_group, known.sum(axis=0) - in_group)
    tested = np.flatnonzero(smaller >= _LEAST_A_GROUP)
    step = 1 + _COLUMNS_A_BLOCK // max(groups.shape)
    for start in range(0, len(tested), step):
        pairs = tested[start : start + step]
        kernels = _kernels(values.T[pairs], smaller[pairs])
        inside = (kernels.reshape(-1, len(groups)) @ groups).reshape(len(pairs), _GRID, -1)
        outside = np.maximum(kernels.sum(axis=2, keepdims=True) - inside, 0)
        for group in (inside, outside):
            group /= np.maximum(group.sum(axis=1, keepdims=True), 1e-9)
        divergence = _entropy((inside + outside) / 2) - (_entropy(inside) + _entropy(outside)) / 2
        distances[pairs] = np.sqrt(np.maximum(divergence, 0))
    return distances.T


def pooled_p_values(distances: Array) -> Array:
    """For the first labelling against the others, which are its permutations.

    Each pair's distances are standardized and the nulls pooled, since one pair's own permutations could never
    give a p-value small enough to survive the correction for a thousand pairs.
    """
    p_values = np.full(distances.shape[1], np.nan)
    spread = distances.std(axis=0)
    tested = spread > 1e-3  # below that is rounding: the pair is constant
    distances = distances[:, tested]
    centre = distances.mean(axis=0)
    null = np.sort((distances[1:] - centre) / spread[tested], axis=None)
    # Among few patients, many a permutation repeats the groups or swaps them. Rounding must not rank those lower.
    observed = (np.sqrt(np.maximum(distances[0] ** 2 - _TIE, 0)) - centre) / spread[tested]
    p_values[tested] = (1 + len(null) - np.searchsorted(null, observed)) / (1 + len(null))
    return p_values
