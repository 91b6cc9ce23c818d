"""Which of a core's cells are kept."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.formats.cell_order import count_coinciding, order_by
from spanflow.formats.exclusions import Exclusion
from spanflow.settings.cells import Filters


def filter_cells(
    core: str,
    cells: pd.DataFrame,
    markers: list[str],
    filters: Filters,
    outlined: Mapping[str, Array] | None = None,
) -> tuple[pd.DataFrame, list[Exclusion]]:
    """The kept cells, in an order that does not depend on the file's, and a count for each reason to drop.

    `outlined` flags the cells in the user's excluded regions, by reason.
    """
    x, y = (cells[axis].to_numpy() for axis in "xy")
    rules = {"no position": ~(np.isfinite(x) & np.isfinite(y)), **(outlined or {})}
    if "area_um2" in cells:
        small = cells["area_um2"].to_numpy() <= filters.min_area_um2
        rules[f"not larger than {filters.min_area_um2:g} µm²"] = small
    if filters.failed_round == "drop":
        rules["failed a round"] = cells.filter(markers).isna().any(axis=1).to_numpy()
    keep = np.ones(len(cells), bool)
    exclusions = []
    for reason, failed in rules.items():
        if count := int((keep & failed).sum()):
            exclusions.append(Exclusion("cell", core, count, reason))
        keep &= ~failed
    rows = np.flatnonzero(keep)
    rows = rows[order_by(y[rows], x[rows])]
    kept = cells.take(rows)
    if count_coinciding(x, y, rows):
        kept = kept.sort_values(["y", "x", *sorted(set(kept.columns) - {"x", "y"})])
    kept.index = pd.RangeIndex(len(kept))
    return kept, exclusions
