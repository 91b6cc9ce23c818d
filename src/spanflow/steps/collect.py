"""Collecting a cohort's cells, from tables or from the image steps, into one store."""

import logging
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from spanflow.ahead import one_ahead
from spanflow.cells.filters import filter_cells
from spanflow.errors import InputError
from spanflow.formats.cell_store import (
    TEXT_COLUMNS,
    CellsDescription,
    CellStore,
    Core,
    call_column,
    store_schema,
    write_store,
)
from spanflow.formats.exclusions import Exclusion, write_exclusions
from spanflow.formats.output import read_json, whole
from spanflow.layout import Layout
from spanflow.study.excluded_regions import ExcludedRegions
from spanflow.study.folder import Study
from spanflow.study.tables import TableCells, describe_cells

log = logging.getLogger(__name__)

# Each core's cells, or the reason why it has none.
Found = Iterator[tuple[str, pd.DataFrame | str]]
_MOST_LOST = 0.2


def collect_cells(study: Study, layout: Layout, threads: int = 1) -> None:
    exclusions: list[Exclusion] = []
    (_collect_tables if study.source == "table" else _collect_images)(study, layout, exclusions, threads)
    write_exclusions(sorted(exclusions), layout.exclusions("cells"))


def _schema(description: CellsDescription, columns: set[str]) -> pa.Schema:
    others = [column for column in ("label", "area_um2", *TEXT_COLUMNS) if column in columns]
    return store_schema(["x", "y", *others, *description.markers, *map(call_column, description.calls)])


def _measured(core: str, layout: Layout) -> pd.DataFrame:
    with pq.ParquetFile(layout.core_cells(core), pre_buffer=False) as file:
        cells: pd.DataFrame = file.read(use_threads=False).to_pandas(use_threads=False)
    return cells


def _collect_images(study: Study, layout: Layout, exclusions: list[Exclusion], threads: int) -> None:
    """Serial sections leave the same files as images."""
    records = {core: read_json(layout.core_record(core)) for core in study.cores.index}
    found = ((core, r["error"] or _measured(core, layout)) for core, r in records.items())
    good = [core for core, record in records.items() if not record["error"]]
    description = describe_cells(study, {marker for core in good for marker in records[core]["markers"]})
    columns = {column for core in good for column in pq.read_schema(layout.core_cells(core)).names}
    cores = usable_cores(one_ahead(found, threads), study, description.markers, exclusions, layout)
    write_store(cores, description, _schema(description, columns), layout.collected_cells)


def _collect_tables(study: Study, layout: Layout, exclusions: list[Exclusion], threads: int) -> None:
    survey = study.whole_survey
    tables = TableCells(study, survey)
    expected = tables.description
    columns = survey.columns - {column for column, values in survey.values.items() if not values}
    cores = usable_cores(tables.cores(threads), study, tables.markers_to_filter_by(), exclusions)
    with whole(layout.collected_cells) as partial:
        write_store(cores, expected, _schema(expected, columns), partial)
        # Only all the values together tell what is a marker and whether it is transformed, so the rarer case is written twice.
        if (found := tables.description) != expected:
            write_store(CellStore(partial).cores(controls=True), found, _schema(found, columns), partial)
    if reason := tables.why_transformed():
        log.info("Intensities are taken as already transformed: %s.", reason)
    for note in (*tables.no_markers(), *tables.missing_markers()):
        log.warning("%s", note)
    exclusions += tables.left_out()


def check_lost(lost: dict[str, str], study: Study) -> None:
    """One bad core never stops a run, however small the study, unless it was the only one."""
    listed = study.cores
    none_left = listed.index[listed["patient"] != ""].isin(list(lost)).all()
    if none_left or len(lost) > max(1, _MOST_LOST * len(listed)):
        examples = "".join(f"\n  {name}: {reason}" for name, reason in list(lost.items())[:10])
        cause = f"{len(lost)} of {len(listed)} cores are unusable, which is more than a fifth:{examples}"
        raise InputError(study.file("cores"), cause, "Mend their files, or take them out of this sheet.")


def usable_cores(
    found: Found, study: Study, markers: list[str], exclusions: list[Exclusion], layout: Layout | None = None
) -> Iterator[Core]:
    """The filtered cores. What is left out is added to `exclusions`; too many lost cores stop the run."""
    filters = study.settings.filters
    listed = study.cores
    lost = dict.fromkeys(listed.index, "has no cells")
    patient_of = listed["patient"].to_dict()
    slide_of = listed["slide"].to_dict()
    regions = ExcludedRegions(study, layout)
    by_user = study.excluded_cores
    exclusions += [Exclusion("core", str(name), 1, reason) for name, reason in by_user["exclude"].items()]
    for name, cells in found:
        if name in by_user.index:
            continue
        if name not in listed.index:
            exclusions.append(
                Exclusion("core", name, 1, cells if isinstance(cells, str) else "is not in cores.csv")
            )
        elif isinstance(cells, str):
            lost[name] = cells
        else:
            kept, dropped = filter_cells(name, cells, markers, filters, regions.inside(name, cells))
            exclusions += dropped
            if len(kept) < filters.min_cells:
                lost[name] = f"has {len(kept)} cells, fewer than {filters.min_cells}"
            else:
                del lost[name]
                yield Core(name, patient_of[name], slide_of[name], kept)
    exclusions += [Exclusion("core", name, 1, reason) for name, reason in lost.items()]
    check_lost(lost, study)
    patients = listed["patient"][listed["patient"] != ""]
    without = sorted(set(patients) - set(patients.drop(list(lost), errors="ignore")))
    exclusions += [Exclusion("patient", patient, 1, "no usable tissue or features") for patient in without]
    without = sorted(set(by_user["patient"]) - {"", *patients})
    exclusions += [Exclusion("patient", patient, 1, "every core is excluded") for patient in without]
