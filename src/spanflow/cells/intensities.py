"""What a cohort's intensities look like: a sample of its cells, and each marker's range."""

from collections.abc import Callable
from operator import attrgetter

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.formats.cell_order import order_by
from spanflow.formats.cell_store import CellStore, Core
from spanflow.randomness import stream

_SAMPLED_CELLS = 100_000


def sample_cells(
    store: CellStore, seed: int, cells_of: Callable[[Core], pd.DataFrame] = attrgetter("cells")
) -> pd.DataFrame:
    """The same share of every core, whatever the order of its rows. The index is the cell's `core` and `slide`.

    `cells_of` is shown only the sampled cells.
    """
    share = min(1.0, _SAMPLED_CELLS / max(store.index["cells"].sum(), 1))
    parts = {}
    for core in store.cores(["x", "y"]):
        order = order_by(core.cells["x"].to_numpy(), core.cells["y"].to_numpy())
        rows = order[stream(seed, "sample", core.name).random(len(order)) < share]
        parts[core.name, core.slide] = cells_of(store.read(core.name, rows=rows))
    return pd.concat(parts, names=["core", "slide"]).droplevel(-1)


def marker_means(values: Array) -> Array:
    """Of cells x markers, over the cells that have a value. It is NaN for a marker that none has."""
    means: Array = values.mean(axis=0, dtype=float)
    for marker in np.flatnonzero(np.isnan(means)):
        present = values[~np.isnan(values[:, marker]), marker]
        means[marker] = present.mean(dtype=float) if len(present) else np.nan
    return means


def marker_range(values: Array) -> tuple[float, float] | None:
    """The 1st and 99th percentiles, or None if nothing varies.

    A marker of under 1% of the cells has no range by that rule, and takes the median of those cells as its top.
    """
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    low, high = np.percentile(values, [1, 99])
    if high <= low and (values > low).any():
        high = np.median(values[values > low])
    return (float(low), float(high)) if high > low else None
