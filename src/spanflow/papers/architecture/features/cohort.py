"""Measuring a cohort a core at a time, and then its communities."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.cells.intensities import sample_cells
from spanflow.cells.neighbourhoods import Neighbourhoods
from spanflow.cells.phenotyping import typed_phenotyping
from spanflow.cells.thresholds import Thresholds
from spanflow.cells.window import tissue_window
from spanflow.errors import BadCore, InputError, Skipped, some
from spanflow.features.base import FamilyJob, Features, pool_by_patient
from spanflow.formats.cell_store import CellsDescription, Core, positions, store_schema, write_store
from spanflow.formats.exclusions import Exclusion
from spanflow.formats.geojson_regions import region_files
from spanflow.formats.output import write_parquet
from spanflow.papers.architecture.features.boundary import (
    Boundary,
    derive_boundary,
    drawn_boundary,
    read_compartment,
)
from spanflow.papers.architecture.features.classes import COMPARTMENTALIZED
from spanflow.papers.architecture.features.communities import (
    CommunityTypes,
    CoreCommunities,
    communication,
    find_communities,
)
from spanflow.papers.architecture.features.core import TypedCore
from spanflow.papers.architecture.features.definitions import Definitions
from spanflow.papers.architecture.features.graph2vec import DIMENSIONS, embed
from spanflow.papers.architecture.features.graphs import contact_graph, short_edges, triangles_of
from spanflow.papers.architecture.features.pairs import add_contacts, add_l_functions
from spanflow.papers.architecture.features.proximity import TypedGraph
from spanflow.papers.architecture.features.tables import (
    CELLS,
    SAMPLE,
    TABLES,
    Columns,
    joined,
    sample_of_types,
    typing_tables,
    write_table,
)
from spanflow.randomness import stream

_CELL_COLUMNS = ["x", "y", "cell_type", "boundary_distance_um", "risk_score", "community"]
# What `combined` gets, besides the pairs of common types. Marker levels are left to SpAn's family.
# z-scores, entropies and zones change when a core is cut in half, and communities are mostly whole cores.
_OFFERED = (
    *("share:type:", "share:lineage:", "share:suppressor", "density:lineage:"),
    *("mixing:compartmentalization", "contact_lineages:", "risk_score:mean", "neighbourhood:"),
)


@dataclass(frozen=True)
class Learned:
    """What is settled for the whole cohort before a core is measured."""

    definitions: Definitions
    neighbourhoods: Neighbourhoods | None
    tables: dict[str, list[pd.DataFrame]]
    sample: pd.DataFrame


@dataclass(frozen=True)
class Measured:
    """`cells` has the typed cells' values, and their types by number. `values` has the features and their weights.

    `columns` names the features, in the first core that a job measures.
    """

    core: str
    patient: str
    slide: str
    cells: Columns
    summary: dict[str, object]
    columns: list[str]
    values: Array
    counts: Array
    communities: CoreCommunities
    tables: dict[str, Columns]
    untyped: int


def _with_identity(table: Columns, identity: dict[str, str]) -> Columns:
    rows = len(next(iter(table.values())))
    return table | {name: np.array([value], object).repeat(rows) for name, value in identity.items()}


@dataclass(frozen=True)
class _Measurer:
    job: FamilyJob
    definitions: Definitions
    drawn: dict[str, Path]
    neighbourhoods: Neighbourhoods | None

    def _boundary(self, name: str, typed: TypedCore, triangles: Array, apart: bool) -> Boundary | None:
        settings = self.job.settings
        if path := self.drawn.get(name):
            return drawn_boundary(typed.xy, *read_compartment(path, settings.pixel_size_um))
        if not apart:
            return None
        kinds = typed.of_lineage("tumour"), typed.of_lineage("immune")
        return derive_boundary(typed.xy, triangles, *kinds, settings.architecture.boundary.smoothing_um)

    def measure(self, core: Core) -> Measured:
        definitions = self.definitions
        settings = self.job.settings.architecture
        typed = TypedCore.of(core.cells, definitions, settings)
        if len(typed.kind) < self.job.settings.filters.min_cells:
            raise BadCore(f"{len(typed.kind)} of its {len(core.cells)} cells have a type")
        graph = TypedGraph.of(contact_graph(typed.xy, settings.radius_um), typed.kind, len(typed.types))
        triangles = triangles_of(typed.xy)
        window = tissue_window(positions(core.cells))
        typed.composition(window.area_um2 / 1e6)
        typed.entropies()
        apart = typed.core_class(graph) == COMPARTMENTALIZED
        slide_cuts = {"": settings.cell_types.slide_thresholds.get(core.slide, {})}
        thresholds = Thresholds(definitions.positive_above, slides=slide_cuts, called=definitions.called)
        typed.states(thresholds)
        typed.proximities(graph, thresholds)
        add_contacts(typed, graph)
        if self.neighbourhoods:
            typed.neighbourhoods(self.neighbourhoods)
        cells = {"x": typed.xy[:, 0], "y": typed.xy[:, 1], "cell_type": typed.kind}
        tables = {"k_functions": add_l_functions(typed, window)}
        if definitions.has_classes:
            boundary = self._boundary(core.name, typed, triangles, apart)
            distance = boundary.distances(typed.xy) if boundary else np.full(len(typed.kind), np.nan)
            typed.zones(distance)
            tables |= typed.infiltration(boundary, distance)
            cells["boundary_distance_um"] = distance
            typed.summary["boundary"] = boundary and ("drawn" if core.name in self.drawn else "derived")
            typed.summary["boundary_um"] = boundary.length_um if boundary else np.nan
        if definitions.has_risk_score:
            cells["risk_score"] = typed.risk_score(not apart or settings.risk_score.cores == "all")
        if definitions.populations["suppressor"].types:
            typed.nearest()
        edges = short_edges(typed.xy, triangles, settings.communities.edge_um)
        rng = stream(self.job.settings.seed, "words", core.name)
        member, found = find_communities(
            edges, typed.kind, len(typed.types), settings.communities.min_cells, rng
        )
        cells["community"] = np.where(member >= 0, member + 1, np.nan)

        identity = {"core": core.name, "patient": core.patient}
        sizes = found.counts.sum(axis=1)
        largest = {
            "communities": len(sizes),
            "largest_community_share": sizes.max(initial=0) / len(typed.kind),
        }
        tables["cell_values"] = typed.measures.per_cell
        return Measured(
            core.name,
            core.patient,
            core.slide,
            cells,
            identity | typed.summary | largest,
            typed.measures.names,
            typed.measures.values_and_weights,
            typed.counts,
            found,
            {name: _with_identity(table, identity) for name, table in tables.items() if table},
            untyped=len(core.cells) - len(typed.kind),
        )


@dataclass
class _Survey:
    """What has been gathered from the cores so far. The lists run over the cores that could be measured."""

    job: FamilyJob
    definitions: Definitions
    columns: list[str] = field(default_factory=list)
    summaries: list[dict[str, object]] = field(default_factory=list)
    values: list[tuple[str, Array, Array | float]] = field(default_factory=list)
    counts: list[Array] = field(default_factory=list)
    communities: list[CoreCommunities] = field(default_factory=list)
    tables: dict[str, list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    rows: dict[str, list[Columns]] = field(default_factory=lambda: defaultdict(list))
    exclusions: list[Exclusion] = field(default_factory=list)

    def cores(self, measures: Iterable[Measured | Exclusion]) -> Iterator[Core]:
        """Each core with its cells' types and values, as it is gathered."""
        types = np.array(self.definitions.typing.types, object)
        for found in measures:
            if isinstance(found, Exclusion):
                self.exclusions.append(found)
                continue
            if found.untyped:
                reason = "architecture only: no known cell type"
                self.exclusions.append(Exclusion("cell", found.core, found.untyped, reason))
            self.summaries.append(found.summary)
            self.columns = self.columns or found.columns
            values, weights = found.values
            self.values.append((found.patient, values, weights))
            self.counts.append(found.counts)
            self.communities.append(found.communities)
            for name, table in found.tables.items():
                self.rows[name].append(table)
            cells = pd.DataFrame(found.cells | {"cell_type": types[found.cells["cell_type"]]}, copy=False)
            yield Core(found.core, found.patient, found.slide, cells)

    def community_features(self) -> tuple[CommunityTypes, pd.DataFrame]:
        """The types, and each one's share of each patient's cells. Adds the communities' tables."""
        settings = self.job.settings
        types = self.definitions.typing.types
        cores = pd.DataFrame(self.summaries)
        counts = np.concatenate([found.counts for found in self.communities])
        owner = np.repeat(np.arange(len(cores)), cores["communities"])
        table = cores.loc[owner, ["core", "patient"]].reset_index(drop=True)
        if self.job.frozen:
            kinds = CommunityTypes(**self.job.frozen["communities"])
        else:
            most = settings.architecture.communities.types
            kinds = CommunityTypes.fit(counts, table["patient"].to_numpy(), types, most)
        kind = kinds.assign(counts)
        names = kinds.kept
        documents = [words for found in self.communities for words in found.words]
        vectors = embed(documents, stream(settings.seed, "graph2vec"))
        table["community"] = table.groupby("core").cumcount() + 1
        table["type"] = np.array([*names, None], object)[kind]
        table["cells"] = counts.sum(axis=1)
        composition = pd.DataFrame(counts, columns=[f"cells:{name}" for name in types])
        embedding = pd.DataFrame(vectors, columns=[f"embedding_{d + 1}" for d in range(DIMENSIONS)])
        self.tables["communities"].append(pd.concat([table, composition, embedding], axis=1))

        shares = []
        rows = []
        upper = np.triu_indices(len(names))
        for number, core in enumerate(cores.itertuples()):
            own = (owner == number) & (kind >= 0)
            cells = np.bincount(kind[own], counts[own].sum(axis=1), len(names))
            shares.append((core.patient, cells / core.cells, core.cells))
            if own.sum() > 1:
                alike, pairs = (m[upper] for m in communication(vectors[own], kind[own], len(names)))
                for both, a, p in zip(combinations_with_replacement(names, 2), alike, pairs, strict=True):
                    rows += [(core.core, core.patient, *both, int(a), int(p))] if p else []
        self.tables["communication_by_core"].append(
            pd.DataFrame(rows, columns=TABLES["communication_by_core"])
        )
        return kinds, pool_by_patient(shares, [f"community:{name}" for name in names])

    def write_tables(self) -> None:
        cores = pd.DataFrame(self.summaries)
        typing = self.definitions.typing
        counts = pd.DataFrame(self.counts, cores["patient"], typing.types).groupby("patient").sum()
        totals = {
            "lineage": pd.Series(typing.lineages),
            "cells": counts.sum(),
            "patients": (counts > 0).sum(),
        }
        self.tables["cell_types"] = [pd.DataFrame(totals, typing.types).reset_index(names="cell_type")]
        self.tables["cores"] = [cores]
        self.tables |= {name: [pd.DataFrame(joined(parts))] for name, parts in self.rows.items()}
        for name in TABLES:
            write_table(name, self.tables[name], self.job.folder)


def _entropy_quartile(job: FamilyJob, definitions: Definitions) -> float | None:
    entropies = []
    for core in job.store.cores():
        typed = TypedCore.of(core.cells, definitions, job.settings.architecture)
        typed.entropies()
        entropies.append(typed.summary["entropy_tumour_and_immune"])
    return None if np.isnan(entropies).all() else float(np.nanpercentile(entropies, 75))


def _definitions(job: FamilyJob, sample: pd.DataFrame) -> Definitions:
    if job.frozen:
        return Definitions.from_state(job.frozen["definitions"], job.store)
    typing, thresholds = typed_phenotyping(job.store, job.settings)
    definitions = Definitions.fit(typing, thresholds, sample, job.store.markers, job.settings)
    classes = job.settings.architecture.classes
    if classes.by == "entropy" and classes.entropy is None and definitions.has_classes:
        return replace(definitions, entropy_cut=_entropy_quartile(job, definitions))
    return definitions


def _neighbourhoods(job: FamilyJob, definitions: Definitions) -> Neighbourhoods | None:
    """Models of format 1 have none."""
    if job.frozen:
        return Neighbourhoods(**state) if (state := job.frozen.get("neighbourhoods")) else None
    return Neighbourhoods.fit(job.store, definitions.typing, job.settings)


def _drawn_files(job: FamilyJob) -> dict[str, Path]:
    folder = job.settings.architecture.boundary.regions
    files = region_files(Path(folder)) if folder else {}
    if folder and not set(files) & set(job.store.index.index):
        cause = f"no file is named after a core{f'; it has {some(files)}' if files else ''}."
        raise InputError(folder, cause, f"Name them as {job.store.index.index[0]}.geojson.")
    return files


def _notes(survey: _Survey) -> list[str]:
    definitions = survey.definitions
    notes = []
    if not definitions.has_classes:
        notes.append(
            "Cores are not classed and have no boundary, since that takes both a tumour type and an immune one. "
            "Where a type's name does not tell its lineage, set `architecture.cell_types.lineages`."
        )
    if lacking := [role for role, population in definitions.populations.items() if not population.types]:
        notes.append(
            f"There is no RiskScore, since no type's name marks it as the {' or the '.join(lacking)}. "
            "Name the types in `architecture.risk_score`."
        )
    outlined = {summary["core"] for summary in survey.summaries if summary.get("boundary")}
    if unused := sorted(set(_drawn_files(survey.job)) - outlined):
        notes.append(
            f"The regions drawn for {some(unused)} match no measured core, or do not divide its cells."
        )
    return notes


def learn(job: FamilyJob) -> Learned:
    sample = sample_cells(job.store, job.settings.seed)
    definitions = _definitions(job, sample)
    drawn = sample_of_types(definitions, sample, stream(job.settings.seed, "drawn cells"))
    return Learned(definitions, _neighbourhoods(job, definitions), typing_tables(definitions, sample), drawn)


def measure(job: FamilyJob, learned: Learned, cores: Iterable[Core]) -> Iterator[Measured | Exclusion]:
    measurer = _Measurer(job, learned.definitions, _drawn_files(job), learned.neighbourhoods)
    named = False
    for core in cores:
        try:
            found = measurer.measure(core)
        except BadCore as bad:
            yield Exclusion("core", core.name, 1, f"architecture only: {bad}")
        else:
            yield replace(found, columns=[]) if named else found
            named = True


def gather(job: FamilyJob, learned: Learned, measures: Iterable[Measured | Exclusion]) -> Features:
    definitions = learned.definitions
    survey = _Survey(job, definitions)
    survey.tables |= learned.tables
    write_parquet(learned.sample, job.folder / SAMPLE)
    write_store(survey.cores(measures), CellsDescription(), store_schema(_CELL_COLUMNS), job.folder / CELLS)
    if not survey.summaries:
        raise Skipped(f"no core can be measured ({survey.exclusions[0].reason.partition(': ')[2]})")
    community_types, communities = survey.community_features()
    survey.write_tables()
    table = pool_by_patient(survey.values, survey.columns).join(communities)
    common = combinations_with_replacement(definitions.common_types, 2)
    pairs = {f"contact_types:{rarer}~{commoner}" for commoner, rarer in common}
    offered = [column for column in table if column.startswith(_OFFERED) or column in pairs]
    state = {"definitions": asdict(definitions), "communities": vars(community_types)}
    if learned.neighbourhoods:
        state["neighbourhoods"] = asdict(learned.neighbourhoods)
    return Features(table, state, offered, _notes(survey), survey.exclusions)
