"""Phenes: counts, densities, ratios and distances of cell types in the regions around a tumour."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from spanflow.cells.cell_types import typing_files, typing_obstacle
from spanflow.errors import InputError, some
from spanflow.features.base import ByCore, FamilyJob, Features
from spanflow.formats.cell_store import CellsDescription, CellStore, Core, positions
from spanflow.formats.exclusions import Exclusion
from spanflow.settings import Settings

if TYPE_CHECKING:
    from spanflow.papers.phenes.features.measures import Catalogue, Sums
    from spanflow.papers.phenes.features.sources import Drawings, Source


def obstacle(description: CellsDescription, settings: Settings) -> str | None:
    return None if description.from_sections else typing_obstacle(description, settings)


def input_files(settings: Settings) -> list[Path]:
    folder = settings.phenes.regions
    return [*typing_files(settings), *(sorted(Path(folder).glob("*.*[jJ][sS][oO][nN]")) if folder else [])]


def _catalogue(job: FamilyJob, source: "Source", regions: list[str]) -> "Catalogue":
    from spanflow.papers.phenes.features.measures import Catalogue
    from spanflow.papers.phenes.features.regions import TUMOUR
    from spanflow.papers.phenes.features.sources import commonest, require_types

    settings = job.settings.phenes
    if job.frozen:
        catalogue = Catalogue(**job.frozen["catalogue"])
        lacking = [name for name in catalogue.types if name not in source.populations]
        lacking += [] if settings.regions else [name for name in catalogue.regions if name not in regions]
        if lacking:
            cause = f"the model's phenes need {some(lacking)}, which these stains do not show."
            raise InputError("the cells", cause, "Stain and name markers as the training cohort did.")
        return catalogue
    require_types(settings.paired_types, source.populations, "paired_types")
    types = list(dict.fromkeys([*settings.paired_types, *commonest(job, source)]))
    paired = types[: max(settings.max_paired_types, len(set(settings.paired_types)))]
    # Ratios read the same way up in every cohort, whichever type is the commoner there.
    ordered = sorted(paired, reverse=True) + sorted(types[len(paired) : settings.max_types])
    return Catalogue(ordered, len(paired), regions, TUMOUR in source.regions)


def _notes(catalogue: "Catalogue", source: "Source") -> list[str]:
    notes = []
    if len(source.populations) > catalogue.paired:
        notes.append(
            f"{len(catalogue.types)} of {len(source.populations)} cell types are counted. Ratios and distances are "
            f"between {some(catalogue.types[: catalogue.paired], 15)}; `phenes.paired_types` chooses others."
        )
    if len(catalogue.regions) == 1:
        notes.append("Nothing says where the tumour is, so phenes are of the whole tissue only.")
    elif source.state is None and catalogue.glands and "healthy" not in source.regions:
        notes.append("No basal marker was stained, so every gland counts as cancerous.")
    if catalogue.absent:
        notes.append(f"No core has {some(catalogue.absent)}, so those regions' phenes are missing.")
    return notes


class _Measured(NamedTuple):
    """Of one core. If it is one of the report's examples, `example` is its number and what is kept of its regions."""

    patient: str
    sums: "Sums"
    example: tuple[int, dict[str, Any]] | None


def _source(job: FamilyJob) -> "Source":
    from spanflow.papers.phenes.features.sources import SectionSource, TableSource

    from_sections = job.store.description.from_sections
    if job.frozen and (job.frozen["typing"] is None) != from_sections:
        cause = "the model's phenes and these come from different inputs: only one is from serial sections."
        raise InputError("the cells", cause, "Give the same kind of input as the training cohort did.")
    return SectionSource(job) if from_sections else TableSource(job)


def _drawings(job: FamilyJob, source: "Source") -> "Drawings | None":
    from spanflow.papers.phenes.features.sources import Drawings

    return Drawings(job, source) if job.settings.phenes.regions else None


class _Learned(NamedTuple):
    """`cores` are those that get phenes."""

    catalogue: "Catalogue"
    cores: list[str]


def _learn(job: FamilyJob) -> _Learned:
    source = _source(job)
    drawings = _drawings(job, source)
    cores = drawings.cores if drawings else job.store.patients_cores
    return _Learned(_catalogue(job, source, (drawings or source).regions), cores)


def _measure(job: FamilyJob, learned: _Learned, cores: Iterable[Core]) -> Iterator[_Measured]:
    from spanflow.papers.phenes.features.examples import example_cores, example_of
    from spanflow.papers.phenes.features.measures import core_sums

    source = _source(job)
    drawings = _drawings(job, source)
    catalogue = learned.catalogue
    examples = example_cores(job.store, learned.cores)
    wanted = set(learned.cores)
    for core in (core for core in cores if core.name in wanted):
        regions = source.regions_of(core)
        regions = drawings.redraw(core, regions) if drawings else regions
        xy = positions(core.cells)
        sums = core_sums(xy, source.members(core, catalogue.types), regions, catalogue, job.settings.phenes)
        example = None
        if core.name in examples:
            example = (examples.index(core.name), example_of(core.name, regions, catalogue.regions))
        yield _Measured(core.patient, sums, example)


def _gather(job: FamilyJob, learned: _Learned, cores: Iterable[_Measured]) -> Features:
    from spanflow.papers.phenes.features.examples import save_example
    from spanflow.papers.phenes.features.measures import Sums, phene_columns

    source = _source(job)
    catalogue = learned.catalogue
    reason = f"has no phenes: it has no file in {job.settings.phenes.regions}"
    undrawn = sorted(set(job.store.patients_cores) - set(learned.cores))
    exclusions = [Exclusion("core", core, 1, reason) for core in undrawn]
    by_patient = dict[str, Sums]()
    for patient, sums, example in cores:
        by_patient[patient] = Sums(*map(np.add, sums, by_patient[patient])) if patient in by_patient else sums
        if example:
            save_example(job.folder, *example)
    totals = Sums(*map(np.array, zip(*by_patient.values(), strict=True)))
    if not job.frozen:
        absent = [
            region for region, areas in zip(catalogue.regions, totals.area.T, strict=True) if not areas.any()
        ]
        catalogue = replace(catalogue, absent=absent)
    columns, offered = phene_columns(totals, catalogue)
    table = pd.DataFrame(columns, pd.Index(by_patient, name="patient")).sort_index()
    state = {"catalogue": asdict(catalogue), "typing": source.state}
    return Features(table, state, offered, _notes(catalogue, source), exclusions)


def _columns(store: CellStore) -> list[str]:
    from spanflow.cells.neighbourhoods import typing_columns

    return typing_columns(store)


extract = ByCore(_learn, _measure, _gather, _columns)
