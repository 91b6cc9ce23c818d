"""Which cells are epithelial."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.errors import InputError, choices
from spanflow.formats.cell_store import CellsDescription, positions
from spanflow.settings.cells import Epithelium

_EPITHELIAL_NAMES = ("tumour", "tumor", "epithelium", "epithelial")
# The mask of an image is the stain averaged over about this distance, so that it holds whole glands with the
# lymphocytes in them.
_MASK_SIGMA_UM = 5.0
_MASK_CELLS = 12


@dataclass
class EpitheliumRule:
    """A rule by markers has `shared` thresholds, those of the cell types, or its own `threshold` for their mean."""

    by: Literal["cell_type", "compartment", "markers"]
    names: list[str]
    as_mask: bool = False
    threshold: float | None = None
    shared: bool = False

    def _smoothed(self, values: Array, cells: pd.DataFrame) -> Array:
        known = ~np.isnan(values)
        if not (self.as_mask and known.any()):
            return values
        from spanflow.stats.nearest import Nearest

        xy = positions(cells)
        search = Nearest(xy[known], balanced_tree=True)
        distance, near = search.neighbours(xy, min(_MASK_CELLS, int(known.sum())))
        weight = np.exp(-0.5 * (distance / _MASK_SIGMA_UM) ** 2) * (distance < 3 * _MASK_SIGMA_UM)
        with np.errstate(invalid="ignore"):
            return np.asarray((weight * values[known][near]).sum(axis=1) / weight.sum(axis=1))

    def classify(self, cells: pd.DataFrame, member: Array | None = None) -> tuple[Array, Array]:
        """Which cells are epithelial and which stromal. A cell that lacks the measurement is neither.

        A `shared` rule takes each cell's own call, as 1, 0 or NaN.
        """
        if member is not None:
            share = np.fmax(member, self._smoothed(member, cells))
            return share > 0.5, share <= 0.5
        if self.by == "markers":
            stain = self._smoothed(cells[self.names].to_numpy(float).mean(axis=1), cells)
            threshold = np.nan if self.threshold is None else self.threshold
            return stain > threshold, stain <= threshold
        epithelial = cells[self.by].isin(self.names).to_numpy()
        return epithelial, cells[self.by].notna().to_numpy() & ~epithelial


def choose_rule(description: CellsDescription, settings: Epithelium) -> EpitheliumRule | None:
    """None if nothing says which cells are epithelial."""
    for key, known in (
        ("cell_types", description.cell_types),
        ("compartments", description.compartments),
        ("markers", description.markers),
    ):
        for name in getattr(settings, key):
            if name not in known:
                place = f"setting `epithelium.{key}`"
                raise InputError("config.yaml", f"the cells have no '{name}'.", choices(name, known), place)
    if settings.cell_types:
        return EpitheliumRule("cell_type", settings.cell_types)
    if settings.compartments:
        return EpitheliumRule("compartment", settings.compartments)
    if markers := settings.markers or description.epithelial_markers:
        return EpitheliumRule(
            "markers", markers, description.from_images, settings.threshold, settings.threshold is None
        )
    named = [name for name in description.compartments if name.casefold() in _EPITHELIAL_NAMES]
    return EpitheliumRule("compartment", named) if named else None
