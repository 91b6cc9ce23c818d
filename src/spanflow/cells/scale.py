"""A cohort's units, as far as its cells show them. A model must not be applied across a change of units."""

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.cells.intensities import marker_means
from spanflow.errors import InputError

# From so many patients on, what most of them share is a fault of their file.
COHORT = 10
Scale = dict[str, list[float]]
# In doublings: how far from the training median a cohort may lie, and one patient.
_LIMITS = {"spacing_um": (0.5, 0.7), "brightness": (2.0, 2.0)}
# How far outside the training range one patient may lie. Real patients' brightness can span five doublings.
_MARGINS = {"spacing_um": 0.2, "brightness": 2.0}
_REMEDIES = {
    "spacing_um": "Give x and y in µm, or correct `pixel_size_um`.",
    "brightness": "Give intensities as the training cohort gave them.",
}


def neighbour_distance(xy: Array) -> float:
    """The median distance from a cell to its nearest neighbour, over a sample of a large core."""
    from spanflow.stats.nearest import Nearest

    return float(np.median(Nearest(xy).distances(xy[:: 1 + len(xy) // 2000], 2)[:, 1]))


def core_scale(xy: Array, values: Array, log: bool) -> dict[str, float]:
    """The median distance between neighbours, and the typical brightness of normalized values in doublings."""
    if log:
        linear = np.exp2(values, dtype=float)
        linear -= 1
    else:
        linear = np.abs(values)
    levels = marker_means(linear)
    lit = levels[levels > 0]
    return {
        "spacing_um": neighbour_distance(xy) if len(xy) > 1 else np.nan,
        "brightness": float(np.median(np.log2(lit))) if len(lit) else np.nan,
    }


def scale_range(patients: pd.DataFrame) -> Scale:
    """The least, median and greatest of each measure."""
    return {name: column.quantile([0, 0.5, 1]).dropna().tolist() for name, column in patients.items()}


def _change(name: str, trained: list[float], value: float, limit: float, margin: float) -> str:
    """What is wrong with a value that is outside the training range and far from its middle, if it is."""
    values = np.array([*trained, value])
    *before, now = np.log2(np.maximum(values, 1e-9)) if name == "spacing_um" else values
    if not before or min(before) - margin <= now <= max(before) + margin:
        return ""
    change = now - np.median(before)
    if not abs(change) > limit:
        return ""
    if name == "spacing_um":
        return f"cells lie {2**change:.2g} times as far apart as in training, so positions must be in other units"
    return f"intensities are about {2**change:.2g} times those in training, so they must be in other units"


def off_scale(trained: Scale, patients: pd.DataFrame) -> dict[str, str]:
    """Why each patient whose cells are in other units cannot be scored. A cohort that is so is refused."""
    reasons = {}
    for name, (of_cohort, of_patient) in _LIMITS.items():
        values = patients[name].dropna()
        if len(values) >= COHORT and (cause := _change(name, trained[name], values.median(), of_cohort, 0)):
            raise InputError("the cells", f"{cause}.", _REMEDIES[name])
        for patient, value in values.items():
            if cause := _change(name, trained[name], value, of_patient, _MARGINS[name]):
                reasons[patient] = f"{cause}. {_REMEDIES[name]}"
    return reasons
