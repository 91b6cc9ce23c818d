"""A cohort's units, as far as its cells show them. A model must not be applied across a change of units."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from spanflow.cells.normalization import Normalizer
from spanflow.errors import InputError
from spanflow.formats.cell_store import CellStore

_MOST_CORES = 40


def measure_scale(store: CellStore, normalizer: Normalizer) -> dict[str, Any]:
    """Each of some cores' median distance between neighbouring cells, and typical brightness in doublings."""
    names = store.index.index[store.index["patient"] != ""]
    spacing, brightness = [], []
    for name in names[:: 1 + len(names) // _MOST_CORES]:
        core = store.read(name)
        xy = core.cells[["x", "y"]].to_numpy()
        if len(xy) > 1:
            spacing.append(float(np.median(KDTree(xy).query(xy[:: 1 + len(xy) // 2000], k=2)[0][:, 1])))
        values = pd.DataFrame(normalizer.apply(core))
        levels = (2**values - 1).mean() if normalizer.log else values.abs().mean()
        if (levels > 0).any():
            brightness.append(float(np.log2(levels[levels > 0]).median()))
    return {"spacing_um": spacing, "brightness": brightness}


def check_scale(trained: dict[str, Any], found: dict[str, Any]) -> None:
    """Refuse a cohort whose middle core is far from the training cohort's, and outside its range."""

    def doublings(before: list[float], now: list[float], most: float) -> float:
        if not (before and now) or min(before) <= np.median(now) <= max(before):
            return 0.0
        change = float(np.median(now) - np.median(before))
        return change if abs(change) > most else 0.0

    spacings = (np.log2(np.maximum(scale["spacing_um"], 1e-9)).tolist() for scale in (trained, found))
    if change := doublings(next(spacings), next(spacings), 0.5 if len(found["spacing_um"]) >= 10 else 0.7):
        cause = f"cells lie {2**change:.2g} times as far apart as in training, so positions must be in other units."
        raise InputError("the cells", cause, "Give x and y in µm, or correct `pixel_size_um`.")
    if change := doublings(trained["brightness"], found["brightness"], 2.0):
        cause = (
            f"intensities are about {2**change:.2g} times those in training, so they must be in other units."
        )
        raise InputError("the cells", cause, "Give intensities as the training cohort gave them.")
