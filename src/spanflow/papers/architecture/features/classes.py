"""Compartmentalized, hot and cold cores."""

from typing import NamedTuple, Self

import numpy as np

from spanflow.arrays import Array
from spanflow.settings.architecture import CoreClasses

COMPARTMENTALIZED, HOT, COLD = CLASSES = ("compartmentalized", "hot", "cold")
_TUMOUR_CELLS_A_MM2 = 50
# A scrap of tissue has no class if it would hold fewer immune cells than this at the cut between cold and hot.
_LEAST_EXPECTED = 5


class Contacts(NamedTuple):
    """Neighbours, summed over cells: a pair of one kind counts for each of its two cells."""

    immune_cells: int
    tumour_cells: int
    immune_immune: float
    immune_tumour: float
    tumour_tumour: float

    @classmethod
    def of(cls, pairs: Array, counts: Array, members: Array) -> Self:
        """From the `type_pairs` and each type's cells. `members` flags types x (immune, tumour)."""
        between = (members.T @ pairs @ members).astype(float)
        immune, tumour = (counts @ members).tolist()
        return cls(immune, tumour, between[0, 0], between[0, 1], between[1, 1])

    def mixing_score(self, least_cells: int = 1) -> float:
        """The immune cells' tumour neighbours over their immune neighbours (Keren 2018)."""
        if min(self.immune_cells, self.tumour_cells) < least_cells:
            return np.nan
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(np.divide(self.immune_tumour, self.immune_immune))


def classify(
    contacts: Contacts,
    area_mm2: float,
    entropy_above_cut: bool,
    settings: CoreClasses,
    by_density: bool = True,
) -> str | None:
    """Models of format 1 did not class `by_density`: they took any core for at least 1 mm²."""
    if by_density and max(settings.hot_cells * area_mm2, contacts.immune_cells / 2) < _LEAST_EXPECTED:
        return None
    cold = contacts.immune_cells < settings.hot_cells * (area_mm2 if by_density else max(area_mm2, 1))
    if settings.by == "entropy":
        apart = entropy_above_cut
    else:
        # A few tumour cells scattered in a lymphoid follicle also score low, and are no compartment.
        least = _TUMOUR_CELLS_A_MM2 * (area_mm2 if by_density else 1)
        nests = contacts.tumour_cells >= least and contacts.tumour_tumour > contacts.immune_tumour
        apart = not cold and nests and contacts.mixing_score() < settings.mixing_score
    return COMPARTMENTALIZED if apart else COLD if cold else HOT
