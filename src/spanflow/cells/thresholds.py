"""Each marker's one threshold, which gates, named types, the epithelium and positivity all share."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.cells.populations import cut_by_exclusion, find_threshold
from spanflow.formats.cell_store import CellsDescription, call_column
from spanflow.settings.cell_types import CellTypes


@dataclass(frozen=True)
class Thresholds:
    """A cell is positive above a marker's cut, in normalized units. A marker with one population has none.

    `given` lists the markers whose cut the user set, and `slides` has the user's cuts for single slides. `logged`
    says that the values are our log2(1 + x).
    """

    cuts: dict[str, float] = field(default_factory=dict)
    given: list[str] = field(default_factory=list)
    slides: dict[str, dict[str, float]] = field(default_factory=dict)
    logged: bool = False
    # The markers whose calls in the user's table stand in for a threshold, unless the user set one.
    called: list[str] = field(default_factory=list)

    @classmethod
    def fit(
        cls, sample: pd.DataFrame, description: CellsDescription, settings: CellTypes, logged: bool
    ) -> Self:
        found = {
            marker: find_threshold(sample[marker].to_numpy(float), logged) for marker in description.markers
        }
        cuts = {marker: cut for marker, cut in found.items() if cut is not None}
        hidden = [marker for marker in found if marker not in cuts]
        positive = (sample[list(cuts)].to_numpy(float) > list(cuts.values())).astype(float)
        found = {marker: cut_by_exclusion(sample[marker].to_numpy(float), positive) for marker in hidden}
        cuts |= {marker: cut for marker, cut in found.items() if cut is not None}
        called = [marker for marker in description.calls if marker not in settings.thresholds]
        return cls(
            cuts | settings.thresholds, sorted(settings.thresholds), settings.slide_thresholds, logged, called
        )

    def on(self, slide: str) -> dict[str, float]:
        """The cuts that hold on this slide."""
        return self.cuts | self.slides.get(slide, {})

    def set_by_user(self, slide: str) -> dict[str, float]:
        return {marker: self.cuts[marker] for marker in self.given} | self.slides.get(slide, {})

    def tells(self, marker: str, slide: str) -> bool:
        """Whether anything parts the marker's positive cells from its negative ones."""
        return marker in self.called or marker in self.on(slide)

    def positive(self, cells: pd.DataFrame, marker: str, slide: str) -> Array:
        """1 or 0 for each cell, and NaN where it lacks the marker or the marker has no threshold."""
        if marker in self.called and marker not in self.slides.get(slide, {}):
            return np.asarray(cells[call_column(marker)].to_numpy(float))
        margin = cells[marker].to_numpy(float) - self.on(slide).get(marker, np.nan)
        return np.where(np.isnan(margin), np.nan, margin > 0)
