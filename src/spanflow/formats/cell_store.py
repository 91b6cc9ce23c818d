"""A cohort's cells in one Parquet file, with a row group a core, so that steps read one core at a time."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from spanflow.arrays import Array
from spanflow.formats.output import whole

TEXT_COLUMNS = ("cell_type", "compartment")


def call_column(marker: str) -> str:
    """The column with the user's own call of a marker: 1 for positive, 0 for negative and NaN for none."""
    return f"{marker}:positive"


# In the prepared store: the type that the analyses use, whatever its source, and how sure it is.
CALLED_TYPE, CONFIDENCE = "called_type", "type_confidence"


@dataclass(frozen=True)
class Core:
    """One image's cells. `patient` is "" for a control core, and `slide` is "" where it is not known.

    `cells` has `x` and `y` in µm and a column a marker, with NaN for missing, and may have `label`,
    `area_um2`, `cell_type` and `compartment`. In the prepared store, markers are logged and normalized, and
    if the epithelium is known there is a true/false column for each of `cells.domains.DOMAINS`.
    """

    name: str
    patient: str
    slide: str
    cells: pd.DataFrame


@dataclass(frozen=True)
class CellsDescription:
    """What a cohort's cells hold: enough to say which analyses can run."""

    markers: list[str] = field(default_factory=list)
    cell_types: list[str] = field(default_factory=list)
    compartments: list[str] = field(default_factory=list)
    # The panel's markers with the epithelial role.
    epithelial_markers: list[str] = field(default_factory=list)
    from_images: bool = False
    from_sections: bool = False
    # Intensities were logged or otherwise transformed before they reached us.
    transformed: bool = False
    # Of cell tables: the columns with the positions, and each marker's region and statistic.
    position_columns: list[str] = field(default_factory=list)
    measured_as: dict[str, str] = field(default_factory=dict)
    # Of cell tables: the markers that have a `call_column`. They need not have intensities.
    calls: list[str] = field(default_factory=list)
    # Of images: the panel's channels.
    panel: list[dict[str, Any]] = field(default_factory=list)
    # Of prepared cells: the state of a `Phenotyping`.
    phenotyping: dict[str, Any] | None = None


class CellStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = pq.ParquetFile(path, pre_buffer=False)
        metadata = json.loads(self._file.metadata.metadata[b"spanflow"])
        self.description = CellsDescription(**metadata["description"])
        self.markers = self.description.markers
        self.columns: list[str] = self._file.schema_arrow.names
        # The index is the core's name; `group` is its row group.
        self.index = (
            pd.DataFrame(metadata["cores"], columns=["core", "patient", "slide", "cells"])
            .reset_index(names="group")
            .set_index("core")
            .sort_index()
        )

    def _table(self, name: str, columns: Sequence[str] | None) -> pa.Table:
        return self._file.read_row_group(self.index.at[name, "group"], columns=columns, use_threads=False)

    def read(self, name: str, columns: Sequence[str] | None = None, rows: Array | None = None) -> Core:
        patient, slide = (self.index.at[name, column] for column in ("patient", "slide"))
        table = self._table(name, columns)
        table = table if rows is None else table.take(rows)
        return Core(name, patient, slide, table.to_pandas(use_threads=False))

    def values(self, name: str, markers: Sequence[str]) -> Array:
        """A core's cells x markers as float32, each marker's together in memory. It is quicker than `read`."""
        table = self._table(name, markers)
        values = np.empty((len(markers), len(table)), np.float32)
        for row, column in zip(values, table.columns, strict=True):
            row[:] = column.to_numpy()
        return values.T

    @property
    def patients_cores(self) -> list[str]:
        """Their names, in order. Control cores are left out."""
        return list(self.index.index[self.index["patient"] != ""])

    def cores(self, columns: Sequence[str] | None = None, controls: bool = False) -> Iterator[Core]:
        """The patients' cores in order of name, and the control cores too if asked."""
        for name in self.index.index if controls else self.patients_cores:
            yield self.read(name, columns)


def positions(cells: pd.DataFrame) -> Array:
    """Cells x (x, y)."""
    return np.stack([cells["x"].to_numpy(float), cells["y"].to_numpy(float)], axis=1)


def marker_values(cells: pd.DataFrame, markers: Sequence[str], kind: type = float) -> Array:
    """Cells x markers, perhaps as a view. One that this core lacks is missing."""
    # It is called for each core, so it goes by position.
    places = {column: at for at, column in enumerate(cells.columns.tolist())}
    if not (len(markers) and all(map(places.__contains__, markers))):
        return np.asarray(cells.reindex(columns=markers), kind)
    wanted = [places[marker] for marker in markers]
    run = range(wanted[0], wanted[0] + len(wanted))
    chosen = cells.iloc[:, run.start : run.stop] if wanted == list(run) else cells.take(wanted, axis=1)
    return np.asarray(chosen.to_numpy(kind))


def write_store(cores: Iterable[Core], description: CellsDescription, columns: pa.Schema, path: Path) -> None:
    """Columns that a core lacks are stored as missing. Cell types and compartments are listed as found."""
    listing = []
    seen: dict[str, set[str]] = {column: set() for column in TEXT_COLUMNS}
    text = [column for column in TEXT_COLUMNS if column in columns.names]
    names = columns.names
    markers = [marker for marker in description.markers if marker in names]
    others = [column for column in columns if column.name not in markers]
    options = {"use_dictionary": [*text, CALLED_TYPE], "write_statistics": False, "compression": "lz4"}
    with (
        whole(path) as partial,
        pa.output_stream(partial, compression=None, buffer_size=2**20) as file,
        pq.ParquetWriter(file, columns, **options) as writer,
    ):
        for core in cores:
            cells = core.cells
            values = marker_values(cells, markers, np.float32)
            arrays = dict(zip(markers, map(pa.array, values.T), strict=True))
            arrays |= {column.name: _stored(cells, column) for column in others}
            table = pa.Table.from_arrays([arrays[name] for name in names], schema=columns)
            writer.write_table(table, row_group_size=len(cells))
            listing.append([core.name, core.patient, core.slide, len(cells)])
            for column in text:
                seen[column].update(arrays[column].unique().to_pylist())
        found = {f"{column}s": sorted(filter(None, labels)) for column, labels in seen.items()}
        metadata = {"description": asdict(description) | found, "cores": listing}
        writer.add_key_value_metadata({"spanflow": json.dumps(metadata)})


def _stored(cells: pd.DataFrame, column: pa.Field) -> pa.Array:
    given = cells[column.name].to_numpy() if column.name in cells else np.full(len(cells), None)
    if pa.types.is_floating(column.type):
        return pa.array(np.asarray(given, column.type.to_pandas_dtype()))
    array = pa.array(given, from_pandas=True)
    return array if array.type == column.type else array.cast(column.type, safe=False)


def store_schema(columns: Iterable[str], flags: Sequence[str] = ()) -> pa.Schema:
    """Positions are float64, `flags` are true/false, and other numbers are float32.

    A missing float is stored as NaN, which is quicker to write and to read than a null.
    """
    special = {"x": pa.float64(), "y": pa.float64(), "label": pa.int64()}
    special |= dict.fromkeys((*TEXT_COLUMNS, CALLED_TYPE), pa.string())
    kinds = [(column, special.get(column, pa.float32())) for column in columns]
    fields = [pa.field(column, kind, nullable=not pa.types.is_floating(kind)) for column, kind in kinds]
    return pa.schema(fields + [pa.field(flag, pa.bool_()) for flag in flags])
