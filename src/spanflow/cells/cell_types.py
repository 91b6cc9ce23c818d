"""Each cell's type and lineage: learned from a cohort, blind to outcome, and frozen with a model."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.cells.clusters import LEAST_MARKERS, Clusters, read_names
from spanflow.cells.gates import Gates, gate_markers
from spanflow.cells.knowledge import TypeRule, read_rules, rules_for
from spanflow.cells.lineages import LINEAGES, lineage_of
from spanflow.cells.named_types import UNKNOWN, NamedTypes
from spanflow.cells.thresholds import Thresholds
from spanflow.errors import InputError, Skipped, choices, some
from spanflow.formats.cell_store import CALLED_TYPE, CellsDescription, CellStore
from spanflow.formats.dialects.calls import called_marker
from spanflow.formats.sheets import find_sheet
from spanflow.randomness import stream
from spanflow.settings import Settings
from spanflow.settings.cell_types import CellTypes

MOST_TYPES = 100


def require_names(names: Iterable[str], known: Collection[str], setting: str) -> None:
    for name in names:
        if name not in known:
            place = f"setting `architecture.{setting}`"
            raise InputError("config.yaml", f"the cells have no '{name}'.", choices(name, known), place)


def check_markers(markers: Collection[str], settings: Settings, calls: Collection[str] = ()) -> None:
    """Every marker that the `architecture` settings name must be among these."""
    wanted, risk = settings.architecture.cell_types, settings.architecture.risk_score
    called = [marker for marker in calls if marker not in wanted.thresholds]
    gated = [name for name in gate_markers(wanted.gates) if not called_marker(name, called)]
    require_names(gated, [*markers, *called], "cell_types.gates")
    require_names(wanted.thresholds, markers, "cell_types.thresholds")
    for cuts in wanted.slide_thresholds.values():
        require_names(cuts, markers, "cell_types.slide_thresholds")
    require_names(wanted.markers, markers, "cell_types.markers")
    require_names(filter(None, [risk.marker]), markers, "risk_score.marker")
    for role in ("target", "helper", "suppressor"):
        require_names(getattr(risk, role).markers or [], markers, f"risk_score.{role}.markers")


def tumour_markers(description: CellsDescription, settings: Settings) -> list[str]:
    return settings.epithelium.markers or description.epithelial_markers


def panel_rules(description: CellsDescription, settings: Settings, folder: Path = Path()) -> list[TypeRule]:
    """The named types that the panel can tell."""
    table = settings.architecture.cell_types.table
    rules = read_rules(find_sheet(folder / table) if table else None, description.markers)
    return rules_for(rules, description.markers, tumour_markers(description, settings))


def typing_source(description: CellsDescription, settings: Settings) -> str:
    """One of own, gates, named, taught and clusters."""
    wanted = settings.architecture.cell_types
    implied = {
        "gates": wanted.gates,
        "taught": wanted.examples,
        "named": wanted.table,
        "own": description.cell_types,
        "clusters": wanted.names or wanted.markers or wanted.clusters != CellTypes().clusters,
    }
    source: str | None = wanted.source or next((name for name, given in implied.items() if given), None)
    return source or ("named" if len(panel_rules(description, settings)) > 1 else "clusters")


def called_types(names: list[str], description: CellsDescription, settings: Settings) -> list[str]:
    """These names, if they must be of types that the run makes, because the table's own do not have them all."""
    own = set(names) <= set(description.cell_types) or typing_source(description, settings) == "own"
    return [] if own else names


def typing_obstacle(description: CellsDescription, settings: Settings) -> str | None:
    """Why such cells cannot be given types, if they cannot. A marker that they lack is an InputError."""
    wanted = settings.architecture.cell_types
    source = typing_source(description, settings)
    if settings.frozen_model:
        return None  # the model's typing decides, and `restore` checks the cells against it
    check_markers(description.markers, settings, description.calls)
    if wanted.names and source != "clusters":
        cause = "it renames clusters, but these cells are not clustered."
        place = "setting `architecture.cell_types.names`"
        raise InputError("config.yaml", cause, "Remove it, or set `source: clusters` beside it.", place)
    if wanted.table and source != "named":
        cause = f"it describes named types, but the source of types is `{source}`."
        place = "setting `architecture.cell_types.table`"
        raise InputError("config.yaml", cause, "Remove it, or set `source: named` beside it.", place)
    if source == "named" and not wanted.table and not panel_rules(description, settings):
        return "no marker is known to tell a cell type; give `architecture.cell_types.gates`"
    if source in ("own", "taught") and not (description.cell_types or wanted.examples):
        return "the cells have no `cell_type` column"
    if source == "own" and len(description.cell_types) > MOST_TYPES:
        return f"the cells have {len(description.cell_types)} types, and the limit is {MOST_TYPES}"
    if source == "clusters" and len(wanted.markers or description.markers) < LEAST_MARKERS:
        return "the cells have no types, and too few markers to cluster; give `architecture.cell_types.gates`"
    return None


def typing_files(settings: Settings) -> list[Path]:
    """What `CellTyping.fit` reads besides the cells."""
    wanted = settings.architecture.cell_types
    names = () if settings.frozen_model else (wanted.names, wanted.table, wanted.examples)
    return [find_sheet(Path(name)) for name in names if name]


@dataclass(frozen=True)
class CellTyping:
    """`lineages` has every type that is kept, with one of LINEAGES. `dropped` types are not identified cells.

    With none of `gates`, `clusters` and `named`, types are the table's own. `names` renames clusters.
    """

    lineages: dict[str, str]
    dropped: list[str] = field(default_factory=list)
    gates: Gates | None = None
    clusters: Clusters | None = None
    names: dict[str, str] = field(default_factory=dict)
    named: NamedTypes | None = None

    @cached_property
    def types(self) -> list[str]:
        """By lineage, then by name."""
        return sorted(self.lineages, key=lambda name: (LINEAGES.index(self.lineages[name]), name))

    @property
    def source(self) -> str:
        if self.named:
            return "named" if self.named.rules else "taught"
        return "gates" if self.gates else "clusters" if self.clusters else "own"

    def types_of(self, *lineages: str) -> list[str]:
        return [name for name in self.types if self.lineages[name] in lineages]

    def apply(self, cells: pd.DataFrame) -> pd.Categorical:
        """Prepared cells' types, with `types` as categories. A cell that is dropped or cannot be typed is missing."""
        if CALLED_TYPE in cells:
            return self._categorical(cells[CALLED_TYPE].to_numpy())
        return self.assign(cells, Thresholds(), "")[0]

    def assign(self, cells: pd.DataFrame, thresholds: Thresholds, slide: str) -> tuple[pd.Categorical, Array]:
        """One core's types and their confidence, from its normalized cells."""
        confidence = np.full(len(cells), np.nan)
        if self.gates:
            labels = self.gates.assign(cells, thresholds.slides.get(slide, {}))
        elif self.named:
            labels, confidence = self.named.assign(cells, thresholds.set_by_user(slide))
        elif self.clusters:
            labels = pd.Series(self.clusters.assign(cells), dtype=object).map(self.names).to_numpy()
        else:
            labels = cells["cell_type"].to_numpy()
        return self._categorical(labels), confidence

    @cached_property
    def _dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self.types)

    def _categorical(self, labels: Array) -> pd.Categorical:
        codes = self._dtype.categories.get_indexer(pd.Index(labels, dtype=object))
        return pd.Categorical.from_codes(codes, dtype=self._dtype, validate=False)

    @classmethod
    def fit(
        cls,
        sample: pd.DataFrame,
        description: CellsDescription,
        thresholds: Thresholds,
        settings: Settings,
        labelled: pd.DataFrame | None = None,
    ) -> Self:
        """From a sample of normalized cells. Raises Skipped if they cannot be given types.

        `labelled` are the cells that teach, if that is the source.
        """
        wanted = settings.architecture.cell_types
        if reason := typing_obstacle(description, settings):
            raise Skipped(reason)
        source = typing_source(description, settings)
        labels = description.cell_types
        gates, clusters, named = None, None, None
        epithelial = tumour_markers(description, settings)
        names: dict[str, str] = {}
        given: dict[str, str] = {}
        if source == "gates":
            gates = Gates.fit(sample, wanted, thresholds, epithelial)
            labels = gates.labels
        elif source == "named":
            rules = panel_rules(description, settings)
            named = NamedTypes.fit(sample, rules, thresholds, stream(settings.seed, "named types"))
            if epithelial and not any(thresholds.tells(marker, "") for marker in epithelial):
                named = named.all_tumour(rules)
            given = {rule.name: rule.lineage for rule in named.rules}
            given[named.rest] = "other" if named.rest == UNKNOWN else "tumour"
            labels = list(given)
        elif source == "taught":
            assert labelled is not None
            markers, rules = wanted.markers or description.markers, panel_rules(description, settings)
            named = NamedTypes.teach(
                sample, labelled, markers, rules, thresholds, stream(settings.seed, "taught")
            )
            labels = named.labels
        elif source == "clusters":
            rng = stream(settings.seed, "flowsom")
            clusters = Clusters.fit(sample, wanted.markers or description.markers, wanted, rng)
            if wanted.names:
                names, given = read_names(Path(wanted.names), clusters.labels)
            names = {label: names.get(label, label) for label in clusters.labels}
            labels = sorted(set(names.values()))
        require_names(wanted.lineages, labels, "cell_types.lineages")
        found = {label: lineage_of(label, epithelial) for label in labels}
        found |= {label: "tumour" for label in settings.epithelium.cell_types if label in found}
        found |= given | dict(wanted.lineages)
        kept = {label: lineage for label, lineage in found.items() if lineage != "drop"}
        if not kept:
            raise Skipped(f"no cell has an identified type: {some(found)}")
        return cls(kept, sorted(set(found) - set(kept)), gates, clusters, names, named)

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        gates = Gates(**state["gates"]) if state["gates"] else None
        clusters = Clusters(**state["clusters"]) if state["clusters"] else None
        named = NamedTypes.from_state(state["named"]) if state.get("named") else None
        return cls(state["lineages"], state["dropped"], gates, clusters, state["names"], named)

    @classmethod
    def restore(cls, state: dict[str, Any], store: CellStore) -> Self:
        """A model's typing for a new cohort. Patients with types that it never saw are left out in predicting."""
        typing = cls.from_state(state)
        if typing.source != "own":
            return typing
        remedy = f"Label cells as the training cohort did: {some(typing.types, 30)}."
        if not store.description.cell_types:
            raise InputError("the cells", "the model needs a `cell_type` column, which they lack.", remedy)
        return typing
