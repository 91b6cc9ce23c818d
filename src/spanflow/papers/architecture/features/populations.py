"""The three populations of the RiskScore: cell types, which markers may narrow."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.cells.cell_types import CellTyping, require_names
from spanflow.cells.lineages import IMMUNE, LINEAGES, is_cytotoxic_t, is_helper_t, is_macrophage
from spanflow.errors import InputError
from spanflow.settings import architecture
from spanflow.stats.nearest import Nearest

ROLES = ("target", "helper", "suppressor")
GROUPS = ("low", "medium", "high")
ARGINASE = r"arg(inase)?1|arginase"
GRANZYME_B = r"(granzyme|gran|gzm|grz|gz|gr)b"
_BY_NAME: dict[str, tuple[Callable[[str], bool], str]] = {
    "target": (is_cytotoxic_t, "lymphoid"),
    "helper": (is_helper_t, "lymphoid"),
    "suppressor": (is_macrophage, "myeloid"),
}


def find_marker(pattern: str, markers: list[str]) -> str | None:
    """The first whose name matches, whatever its case and punctuation."""
    return next((m for m in markers if re.fullmatch(pattern, re.sub(r"[\W_]", "", m.casefold()))), None)


def _types(role: str, wanted: list[str], typing: CellTyping) -> list[str]:
    if not wanted:
        matches, lineage = _BY_NAME[role]
        found = [name for name in typing.types_of(lineage) if matches(name)]
        return found or (typing.types_of("myeloid") if role == "suppressor" else [])
    members = {lineage: typing.types_of(lineage) for lineage in LINEAGES}
    members["immune"] = typing.types_of(*IMMUNE)
    members = {name: found for name, found in members.items() if found} | {t: [t] for t in typing.types}
    require_names(wanted, members, f"risk_score.{role}.cell_types")
    return [name for name in typing.types if any(name in members[each] for each in wanted)]


@dataclass(frozen=True)
class Population:
    """Cells of these types that, if there are `cuts`, are above the cut in any of those markers."""

    types: list[str]
    cuts: dict[str, float]

    @classmethod
    def fit(
        cls,
        role: str,
        settings: architecture.Population,
        typing: CellTyping,
        sample: pd.DataFrame,
        markers: list[str],
    ) -> Self:
        """`sample` has the types of `typing` in `cell_type`."""
        types = _types(role, settings.cell_types, typing)
        narrowing = settings.markers or []
        cells = sample[sample["cell_type"].isin(types)]
        if role == "suppressor" and settings.markers is None and not settings.cell_types:
            arginase = find_marker(ARGINASE, markers)
            narrowing = [arginase] if arginase and cells[arginase].nunique() > 1 else []
        cuts = {marker: float(cells[marker].quantile(settings.percentile / 100)) for marker in narrowing}
        for marker, cut in cuts.items():
            if np.isnan(cut):
                place = f"setting `architecture.risk_score.{role}`"
                raise InputError("config.yaml", f"none of its cells has '{marker}'.", "Choose others.", place)
        return cls(types, cuts)

    def split(self, typed: Array, values: Array) -> tuple[Array, Array]:
        """The members, and the other cells of their types. A cell whose markers do not tell is neither.

        `typed` flags the cells of those types, and `values` is cells x the markers of `cuts`.
        """
        if not self.cuts:
            return typed, np.zeros(len(typed), bool)
        cuts = list(self.cuts.values())
        return typed & (values > cuts).any(axis=1), typed & (values <= cuts).all(axis=1)


def nearest_distances(xy: Array, sources: Array, targets: Array) -> Array:
    """From each source to the nearest target other than itself, or NaN."""
    if not (sources.any() and targets.any()):
        return np.full(sources.sum(), np.nan)
    itself = targets[sources]
    search = Nearest(xy.compress(targets, axis=0))
    found = search.distances(xy.compress(sources, axis=0), 2 if itself.any() else 1)
    distance = np.where(itself, found[:, -1], found[:, 0])
    return np.where(np.isinf(distance), np.nan, distance)


def risk_scores(xy: Array, target: Array, helper: Array, suppressor: Array) -> Array:
    """For each target cell: 0 beside a helper, and 1 beside a suppressor."""
    to_helper, to_suppressor = (nearest_distances(xy, target, kind) for kind in (helper, suppressor))
    with np.errstate(invalid="ignore"):
        return np.asarray(to_helper / (to_helper + to_suppressor))
