"""Quantiles of many markers at once."""

import numpy as np

from spanflow.arrays import Array


def row_quantiles(values: Array, share: float | Array) -> Array:
    """As `np.nanquantile` along each row, and NaN for a row with no value. Sorting is several times as fast.

    With several shares, the result is shares x rows.
    """
    if not values.shape[1]:
        return np.full((*np.shape(share), len(values)), np.nan)
    ordered = np.array(values, order="C")
    ordered.sort(axis=1)  # NaN sorts last
    last = np.full(len(values), values.shape[1] - 1)
    gaps = np.isnan(ordered[:, -1])
    last[gaps] = np.maximum(last[gaps] - np.isnan(ordered[gaps]).sum(axis=1), 0)
    below, part = np.divmod(np.multiply.outer(share, last), 1)
    rows = np.arange(len(values))
    low = ordered[rows, below.astype(int)].astype(float)
    high = ordered[rows, np.minimum(below.astype(int) + 1, last)].astype(float)
    return np.asarray(np.where(part < 0.5, low + (high - low) * part, high - (high - low) * (1 - part)))
