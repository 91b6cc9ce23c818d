"""Collecting a cohort's cells, from tables or from the image steps, into one store."""

from collections.abc import Iterator
from itertools import chain

import pandas as pd

from spanflow.cells.filters import filter_cells
from spanflow.errors import InputError
from spanflow.formats.cell_store import TEXT_COLUMNS, CellsDescription, Core, store_schema, write_store
from spanflow.formats.cell_tables import cells_by_core, marker_columns
from spanflow.formats.exclusions import Exclusion, write_exclusions
from spanflow.formats.output import read_json
from spanflow.layout import Layout
from spanflow.study.folder import Study

# Each core's cells, or the reason why it has none.
Found = Iterator[tuple[str, pd.DataFrame | str]]
_MOST_LOST = 0.2


def _from_images(study: Study, layout: Layout) -> tuple[Found, list[str], list[str]]:
    """The cores, the markers and all columns. Serial sections leave the same files as images."""
    records = {core: read_json(layout.core_record(core)) for core in study.cores.index}
    found = ((core, r["error"] or pd.read_parquet(layout.core_cells(core))) for core, r in records.items())
    good = [core for core, record in records.items() if not record["error"]]
    markers = {marker for core in good for marker in records[core]["markers"]}
    return found, sorted(markers), list(pd.read_parquet(layout.core_cells(good[0]))) if good else []


def _from_table(study: Study) -> tuple[Found, list[str], list[str]]:
    assert study.cell_table
    found = cells_by_core(study.cell_table, study.settings.pixel_size_um)
    first = next(found)
    not_markers = {channel.marker for channel in study.panel if not channel.is_marker}
    return chain([first], found), sorted(set(marker_columns(first[1])) - not_markers), list(first[1])


def collect_cells(study: Study, layout: Layout) -> None:
    found, markers, columns = _from_table(study) if study.source == "table" else _from_images(study, layout)
    exclusions: list[Exclusion] = []
    description = CellsDescription(
        markers,
        epithelial_markers=[c.marker for c in study.panel if c.role == "epithelial" and c.marker in markers],
        from_images=study.source == "images",
    )
    others = [column for column in ("label", "area_um2", *TEXT_COLUMNS) if column in columns]
    schema = store_schema(["x", "y", *others, *markers])
    write_store(_usable(found, study, markers, exclusions), description, schema, layout.collected_cells)
    write_exclusions(sorted(exclusions), layout.exclusions("cells"))


def _usable(found: Found, study: Study, markers: list[str], exclusions: list[Exclusion]) -> Iterator[Core]:
    """The filtered cores. What is left out is added to `exclusions`; too many lost cores stop the run."""
    filters, listed = study.settings.filters, study.cores
    lost = dict.fromkeys(listed.index, "has no cells")
    for name, cells in found:
        if name not in listed.index:
            exclusions.append(Exclusion("core", name, 1, "is not in cores.csv"))
        elif isinstance(cells, str):
            lost[name] = cells
        else:
            kept, dropped = filter_cells(name, cells, markers, filters)
            exclusions += dropped
            if len(kept) < filters.min_cells:
                lost[name] = f"has {len(kept)} cells, fewer than {filters.min_cells}"
            else:
                del lost[name]
                yield Core(name, listed.at[name, "patient"], listed.at[name, "slide"], kept)
    exclusions += [Exclusion("core", name, 1, reason) for name, reason in lost.items()]
    patients = listed["patient"][listed["patient"] != ""]
    # One bad core never stops a run, however small the study, unless it was the only one.
    if len(lost) > max(1, _MOST_LOST * len(listed)) or patients.index.isin(list(lost)).all():
        examples = "".join(f"\n  {name}: {reason}" for name, reason in list(lost.items())[:10])
        cause = f"{len(lost)} of {len(listed)} cores are unusable, which is more than a fifth:{examples}"
        raise InputError(study.file("cores"), cause, "Mend their files, or take them out of this sheet.")
    without = sorted(set(patients) - set(patients.drop(list(lost), errors="ignore")))
    exclusions += [Exclusion("patient", patient, 1, "no usable tissue or features") for patient in without]
