"""Corrections for many tests. A missing p-value stays missing, and does not count as a test."""

from typing import Literal

import numpy as np
from statsmodels.stats.multitest import multipletests

from spanflow.arrays import Array


def adjust(p_values: Array, method: Literal["fdr_bh", "holm"] = "fdr_bh") -> Array:
    adjusted = np.array(p_values, float)
    tested = ~np.isnan(adjusted)
    if tested.any():
        adjusted[tested] = multipletests(adjusted[tested], method=method)[1]
    return adjusted
