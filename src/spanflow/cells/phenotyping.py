"""The cohort's thresholds and cell types: learned once as the cells are prepared, and frozen with a model."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.cells.cell_types import CellTyping, tumour_markers, typing_obstacle, typing_source
from spanflow.cells.epithelium import choose_rule
from spanflow.cells.examples import labelled_cores
from spanflow.cells.gates import gate_markers
from spanflow.cells.intensities import sample_cells
from spanflow.cells.thresholds import Thresholds
from spanflow.errors import Skipped, some
from spanflow.formats.cell_store import CALLED_TYPE, CONFIDENCE, CellsDescription, CellStore, Core
from spanflow.formats.sheets import find_sheet
from spanflow.settings import Settings

MYOEPITHELIUM = "Myoepithelium"


@dataclass(frozen=True)
class Phenotyping:
    """Without a `typing`, `untyped` says why. `cautions` are sentences for the reader."""

    thresholds: Thresholds = field(default_factory=Thresholds)
    typing: CellTyping | None = None
    untyped: str = "the cells have no types"
    cautions: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, store: CellStore) -> Self:
        """What the prepared cells were called by."""
        return cls.from_state(store.description.phenotyping)

    @classmethod
    def fit(
        cls, store: CellStore, settings: Settings, logged: bool, normalized: Callable[[Core], pd.DataFrame]
    ) -> Self:
        """`logged` says that `normalized` gives log2(1 + x)."""
        description = store.description
        wanted = settings.architecture.cell_types
        sample = sample_cells(store, settings.seed, normalized)
        thresholds = Thresholds.fit(sample, description, wanted, logged)
        labelled = None
        if typing_source(description, settings) == "taught" and not typing_obstacle(description, settings):
            cores = (replace(core, cells=normalized(core)) for core in store.cores())
            path = find_sheet(Path(wanted.examples)) if wanted.examples else None
            labelled = labelled_cores(cores, store.index.index[store.index["patient"] != ""], path)
        cautions = _one_population(thresholds, description, settings)
        try:
            typing = CellTyping.fit(sample, description, thresholds, settings, labelled)
        except Skipped as skipped:
            return cls(thresholds, None, str(skipped), cautions)
        return cls(thresholds, typing, "", cautions + (typing.named.cautions if typing.named else []))

    def type_columns(self, core: Core) -> dict[str, Array]:
        """Of a core's normalized cells: the columns in which the prepared store keeps their types."""
        if not self.typing:
            return {}
        types, confidence = self.typing.assign(core.cells, self.thresholds, core.slide)
        names = np.array([*self.typing.types, None], object)
        return {CALLED_TYPE: names[types.codes], CONFIDENCE: confidence}

    def calls(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The `cell_type`, `lineage` and `confidence` of prepared cells.

        All are missing for a cell that has no type. Only named and taught types have a confidence, from 0 to 1.
        """
        typing = self.typing
        types = pd.Series(typing.apply(cells) if typing else None, cells.index, dtype=object)
        lineages = types.map(typing.lineages if typing else {}).astype(object)
        confidence = cells.get(CONFIDENCE, np.nan)
        return pd.DataFrame({"cell_type": types, "lineage": lineages, "confidence": confidence})

    def epithelial(self, core: Core, types: dict[str, Array], markers: list[str]) -> Array:
        """Given its `type_columns`: 1 for a cell that these markers show to be epithelial, 0 for another, or NaN.

        Named types rest on the same markers and on the others, so they decide where there are any.
        """
        cells = core.cells
        parting = [marker for marker in markers if self.thresholds.tells(marker, core.slide)]
        if not parting:
            return np.where(cells[markers].notna().any(axis=1), 1.0, np.nan)
        positive = np.array([self.thresholds.positive(cells, marker, core.slide) for marker in parting])
        member = np.where((positive == 1).any(axis=0), 1, positive.max(axis=0))
        typing = self.typing
        if typing and typing.source == "named" and (tumour := typing.types_of("tumour")):
            called = pd.Series(types[CALLED_TYPE])
            member = np.where(
                called.notna() & ~np.isnan(member), called.isin([*tumour, MYOEPITHELIUM]), member
            )
        return member

    def anonymous(self) -> Self:
        """Without the slides' own thresholds, since a slide's name may hold a patient's ID."""
        return replace(self, thresholds=replace(self.thresholds, slides={}), cautions=[])

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any] | None) -> Self:
        if not state:
            return cls()
        typing = CellTyping.from_state(state["typing"]) if state["typing"] else None
        return cls(Thresholds(**state["thresholds"]), typing, state["untyped"], state["cautions"])


def typed_phenotyping(store: CellStore, settings: Settings) -> tuple[CellTyping, Thresholds]:
    """For a feature family. Raises Skipped if the cells have no types. Unprepared cells are learned from now."""
    if store.description.phenotyping:
        found = Phenotyping.of(store)
    else:
        found = Phenotyping.fit(store, settings, False, attrgetter("cells"))
    if not found.typing:
        raise Skipped(found.untyped)
    return found.typing, found.thresholds


def _one_population(thresholds: Thresholds, description: CellsDescription, settings: Settings) -> list[str]:
    rule = choose_rule(description, settings.epithelium)
    epithelial = rule.names if rule and rule.shared else []
    remedy = "If that is wrong, check the stain, or set `architecture.cell_types.thresholds`."
    cautions = []
    if epithelial and not any(thresholds.tells(marker, "") for marker in epithelial):
        cautions.append(
            f"The cells form one population in {some(epithelial)}, so all count as epithelial, and there is no stroma."
        )
    gated = set(gate_markers(settings.architecture.cell_types.gates)) & set(description.markers)
    if lacking := sorted(
        gated - {*thresholds.cuts, *thresholds.called, *tumour_markers(description, settings)}
    ):
        cautions.append(
            f"The cells form one population in {some(lacking)}, so the gates count none as positive."
        )
    return [f"{caution} {remedy}" for caution in cautions]
