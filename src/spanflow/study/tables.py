"""A study's cell tables, under the names of its cores and with the markers that its panel allows."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from spanflow.ahead import one_ahead
from spanflow.cells.transformed import IntensitySums
from spanflow.errors import InputError, counted, some
from spanflow.formats.cell_geometry import Geometry
from spanflow.formats.cell_store import CellsDescription, marker_values
from spanflow.formats.cell_tables import Survey
from spanflow.formats.exclusions import Exclusion
from spanflow.study.folder import Study
from spanflow.study.panel import RESERVED
from spanflow.study.table_owners import check_owners

_IGNORE = "List it in `cell_table.ignore` in config.yaml, or give it another name with `cell_table.rename`."


def describe_cells(study: Study, found: Iterable[str]) -> CellsDescription:
    """From the names of the channels that were measured. Cell types and compartments are left to the caller."""
    others = {channel.marker for channel in study.panel if not channel.is_marker}
    markers = sorted(set(found) - (others - {channel.marker for channel in study.panel if channel.is_marker}))
    if clashing := [marker for marker in markers if marker in RESERVED]:
        cause = f"a marker cannot be called {some(clashing)}: spanflow has a column of that name."
        raise InputError(study.cell_table or study.file("sections"), cause, _IGNORE)
    return CellsDescription(
        markers,
        epithelial_markers=[c.marker for c in study.panel if c.role == "epithelial" and c.marker in markers],
        from_images=study.source == "images",
        from_sections=study.source == "sections",
        panel=[asdict(channel) for channel in study.panel if study.source == "images"],
    )


def position_columns(survey: Survey) -> list[str]:
    """They tell one kind of table from another."""
    return sorted(
        {column for dialect in survey.dialects for column in (*dialect.x.columns, *dialect.y.columns)}
    )


class TableCells:
    def __init__(self, study: Study, survey: Survey) -> None:
        self.study = study
        self.survey = survey
        self.names = survey.core_names(list(study.listed_cores.index))
        self._named = describe_cells(study, survey.markers)
        self.geometry = Geometry(set(study.cores.index), keep_copies=survey.format_1)
        self.evidence = survey.evidence(self._named.markers)
        self.scale = IntensitySums(self._named.markers)
        for example in survey.examples.values():
            example.scale(study.settings.pixel_size_um)
        if study.file("cores").exists() and not survey.format_1:
            check_owners(study.listed_cores, survey, study.file("cores"))

    @property
    def description(self) -> CellsDescription:
        """Without the columns that the cells so far show to be no markers."""
        rejected = self.evidence.rejected()
        return replace(
            self._named,
            markers=[marker for marker in self._named.markers if marker not in rejected],
            epithelial_markers=[
                marker for marker in self._named.epithelial_markers if marker not in rejected
            ],
            position_columns=position_columns(self.survey),
            measured_as={
                marker: how for marker, how in self.survey.markers.items() if marker not in rejected
            },
            calls=sorted(self.survey.calls),
            transformed=bool(self.why_transformed()),
        )

    def markers_to_filter_by(self) -> list[str]:
        """A gap in a column that is no marker must not drop a cell, so then the values are judged beforehand."""
        if self.study.settings.filters.failed_round != "drop":
            return self._named.markers
        judged = TableCells(self.study, self.survey)
        for _ in judged.cores():
            pass
        return judged.description.markers

    def observe(self, cells: pd.DataFrame) -> None:
        values = marker_values(cells, self._named.markers)
        self.evidence.add(cells, values)
        self.scale.add(values)

    def cores(self, threads: int = 1) -> Iterator[tuple[str, pd.DataFrame | str]]:
        """Each core's cells, or what is wrong with its file."""
        listed = set(self.study.cores.index)
        read = self.survey.cores(self.names, self.study.settings.pixel_size_um, self.geometry)
        for name, cells in one_ahead(read, threads):
            if isinstance(cells, InputError):
                yield name, fault_in_brief(cells, self.study)
                continue
            if name in listed:
                self.observe(cells)
            yield name, cells
        self.geometry.check_areas(self.study.cell_table or Path())

    def left_out(self) -> list[Exclusion]:
        """The rows that were no cells."""
        rows = [
            Exclusion("cell", "", n, f"the row's object type is {kind}")
            for kind, n in self.survey.skipped.items()
        ]
        copies = self.geometry.copies.items()
        return rows + [Exclusion("cell", core, n, "its row repeats another") for core, n in copies]

    def why_transformed(self) -> str | None:
        """From the cells that have been read so far."""
        declared, dialects = self.study.settings.cell_table.transformed, self.survey.dialects
        if declared is not None:
            return "config.yaml says so" if declared else None
        if all(dialect.transformed is not None for dialect in dialects):
            return "the file says so" if any(dialect.transformed for dialect in dialects) else None
        as_measured = all(dialect.as_measured for dialect in dialects)
        return self.scale.why_transformed(as_measured, self.evidence.rejected(), self.survey.format_1)

    def no_markers(self) -> list[str]:
        """A sentence for each column that its values rule out."""
        return [
            f"'{column}' {reason}, so it is no marker." for column, reason in self.evidence.rejected().items()
        ]

    def missing_markers(self) -> list[str]:
        """A sentence for each set of markers that some files lack."""
        lacking: dict[tuple[str, ...], list[str]] = {}
        markers = set(self.description.markers)
        for file in (file for file in self.survey.files if not file.fault):
            if absent := markers - set(file.markers):
                lacking.setdefault(tuple(sorted(absent)), []).append(file.path.name)
        return [
            f"{some(markers)} will be missing for the cells of {counted(len(files), 'file')}: {some(files)}."
            for markers, files in lacking.items()
        ]


def fault_in_brief(fault: InputError, study: Study) -> str:
    file = fault.file.removeprefix(f"{study.folder}/")
    return f"{', '.join(filter(None, (file, fault.place)))}: {fault.cause}"
