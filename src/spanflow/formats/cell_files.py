"""One file of cells, brought to our terms: micrometres, a column a marker, and plain names."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanflow.arrays import Array
from spanflow.errors import InputError, some
from spanflow.formats.cell_store import TEXT_COLUMNS, call_column
from spanflow.formats.dialects.base import (
    REGIONS,
    STATISTICS,
    Dialect,
    Formula,
    Measure,
    named,
    number,
    unchanged,
)
from spanflow.formats.dialects.calls import call_value, find_calls
from spanflow.formats.dialects.registry import column_for, describe, open_table
from spanflow.formats.dialects.trained import Trained, as_format_1
from spanflow.formats.grids import tidy
from spanflow.formats.raw_tables import Batch, RawTable
from spanflow.formats.sheets import find_column, mangled_into
from spanflow.settings.inputs import CellTable

NOT_MARKERS = ("core", "patient", "slide", "x", "y", "label", "area_um2", *TEXT_COLUMNS)
MOST_MARKERS = 1000
_COST_OF_A_COMBINATION = 500
_PLACE_KEYS = ("core", "slide", "batch", "field")


class Place(NamedTuple):
    """What a row says about where its cell is from. Any part may be ""."""

    core: str
    slide: str
    field: str

    @classmethod
    def of(cls, names: Mapping[str, str]) -> "Place":
        return cls(names["core"], names["slide"] or names["batch"], names["field"])


class CellFile:
    """Opening one reads only its header and first rows."""

    def __init__(self, path: Path, settings: CellTable, trained: Trained | None = None) -> None:
        self.path = path
        self.settings = settings
        self.table = open_table(path, settings)
        self.dialect = describe(self.table, settings)
        if trained and trained.format_1:
            self.dialect = as_format_1(self.dialect, self.table)
        self.unit = settings.unit or self.dialect.unit
        names = self.dialect.names
        for key in ("patient", "slide", "batch", "field"):
            if (formula := names.get(key)) and set(formula.columns) & set(settings.ignore):
                names[key] = None
        if settings.core:
            names["core"] = named(*(column_for(column, "core", self.table) for column in settings.core))
        for key in TEXT_COLUMNS:
            if column := getattr(settings, key):
                names[key] = named(column_for(column, key, self.table))
        self.names = {key: formula for key, formula in names.items() if formula}
        used = {
            c for formula in (self.dialect.x, self.dialect.y, *self.names.values()) for c in formula.columns
        }
        self.markers = _choose_markers(self.table, self.dialect, settings, used, trained or Trained())
        calls = find_calls(self.table, (measure.marker for measure in self.dialect.measures))
        taken = {column for measure in self.markers.values() for column in measure.formula.columns}
        self.calls = {
            settings.rename.get(marker, marker): column
            for marker, column in calls.items()
            if column not in taken and not {marker, column} & set(settings.ignore)
        }
        label = self.dialect.label
        self._label = label if label and label not in used and label in self.table.numeric else None

    @property
    def columns(self) -> list[str]:
        """What each cell has besides its position and markers."""
        present = {"label": self._label, "area_um2": self.dialect.area} | self.names
        return [column for column in ("label", "area_um2", *TEXT_COLUMNS) if present.get(column)]

    def columns_of(self, *keys: str) -> list[str]:
        """The columns that those names come from."""
        return list(dict.fromkeys(c for key in keys if key in self.names for c in self.names[key].columns))

    @property
    def unused(self) -> list[str]:
        dialect = self.dialect
        formulas = (dialect.x, dialect.y, *self.names.values(), *(m.formula for m in self.markers.values()))
        used = {self._label, dialect.area, *self.calls.values(), *chain(*(f.columns for f in formulas))}
        return [column for column in self.table.columns if column not in used]

    def scale(self, pixel_size_um: float | None) -> float:
        """Micrometres to a unit of position."""
        if self.unit == "um":
            return 1.0
        if pixel_size_um is None:
            cause = (
                f"{self.dialect.kind} gives positions in pixels"
                if self.unit
                else "it does not say whether positions are pixels or µm"
            )
            remedy = (
                "Set `pixel_size_um` in config.yaml; if positions are in µm, set `cell_table: {unit: um}`."
            )
            raise InputError(self.path, f"{cause}, and there is no default pixel size.", remedy)
        return pixel_size_um

    def _batches(self, formulas: Sequence[Formula]) -> Iterator[Batch]:
        columns = chain(self.dialect.x.columns, *(formula.columns for formula in formulas))
        return self.table.batches(list(dict.fromkeys(columns)))

    def _named(self, batch: Batch, keys: Sequence[str]) -> tuple[list[dict[str, str]], Array]:
        """Each combination of those names that occurs, with "" for missing, and which of them each row has."""
        formulas = {key: self.names[key] for key in keys if key in self.names}
        columns = {
            column: pc.dictionary_encode(self.table.texts(batch, column).fill_null("").combine_chunks())
            for column in {column for formula in formulas.values() for column in formula.columns}
        }
        codes = np.zeros(len(batch.table), np.int64)
        for column in columns.values():
            codes = pd.factorize(codes * len(column.dictionary) + column.indices.to_numpy())[0]
        # Codes are numbered in order of appearance, so each first occurs where their running maximum rises.
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        texts = {name: list(map(tidy, column.take(firsts).to_pylist())) for name, column in columns.items()}
        combinations = [dict.fromkeys(keys, "") for _ in firsts]
        for key, formula in formulas.items():
            combine = cache(formula.combine)
            for names, *row in zip(combinations, *(texts[column] for column in formula.columns), strict=True):
                names[key] = combine(*row)
        return combinations, codes

    def labels(self) -> Iterator[tuple[list[tuple[dict[str, str], int]], int]]:
        """For each batch, its combinations of names with their counts, and the cost. No numbers are read."""
        for batch in self._batches(list(self.names.values())):
            combinations, codes = self._named(batch, (*_PLACE_KEYS, "patient", "skip", *TEXT_COLUMNS))
            cost = batch.cost + _COST_OF_A_COMBINATION * len(combinations)
            yield list(zip(combinations, np.bincount(codes).tolist(), strict=True)), cost

    def cells(
        self, pixel_size_um: float | None, cores: Mapping[Place, str] | None = None, also: Sequence[str] = ()
    ) -> Iterator[pa.Table]:
        """Batches of cells. `core` is as in `cores` or the file, and may be "". `also` adds columns of the file, as text."""
        scale = self.scale(pixel_size_um)
        dialect = self.dialect
        # In the store's order, so that the markers can later be taken out without a copy.
        markers = {name: self.markers[name].formula for name in sorted(self.markers)}
        measured = {"x": dialect.x, "y": dialect.y} | markers
        scales = {"x": scale, "y": scale, "area_um2": 1.0 if dialect.area_unit == "um" else scale**2}
        if dialect.area:
            measured["area_um2"] = number(dialect.area)
        if self._label:
            measured["label"] = number(self._label)
        keys = [key for key in (*TEXT_COLUMNS, "skip") if key in self.names]
        texts = [*self.columns_of(*_PLACE_KEYS, *keys), *self.calls.values(), *also]
        for batch in self._batches([*measured.values(), *map(number, texts)]):
            combinations, codes = self._named(batch, [*_PLACE_KEYS, *keys])
            places = [(cores or {}).get(Place.of(names), names["core"]) for names in combinations]
            arrays = {"core": pa.array(places, pa.string()).take(codes)}
            for key in keys:
                arrays[key] = pa.array([names[key] or None for names in combinations], pa.string()).take(
                    codes
                )
            for name, formula in measured.items():
                widen = name not in markers or formula.combine is not unchanged
                values = formula.combine(*(self.table.floats(batch, c, widen) for c in formula.columns))
                arrays[name] = values * scales[name] if name in scales else values
            arrays |= {
                call_column(marker): self._calls(batch, column) for marker, column in self.calls.items()
            }
            arrays |= {own_column(column): self.table.texts(batch, column) for column in also}
            skipped = arrays.pop("skip", None)
            yield pa.table(arrays) if skipped is None else pa.table(arrays).filter(pc.is_null(skipped))

    def _calls(self, batch: Batch, column: str) -> Array:
        texts = pc.dictionary_encode(self.table.texts(batch, column).fill_null("").combine_chunks())
        values = np.array([call_value(tidy(text)) for text in texts.dictionary.to_pylist()])
        return np.asarray(values[texts.indices.to_numpy()])


def own_column(column: str) -> str:
    """What `CellFile.cells` calls a column that is added as it stands."""
    return f"\0{column}"


def _choose_markers(
    table: RawTable, dialect: Dialect, settings: CellTable, used: set[str], trained: Trained
) -> dict[str, Measure]:
    """Each marker's preferred measurement, under its final name."""
    options: dict[str, list[Measure]] = {}
    spellings: dict[str, str] = {}
    for measure in dialect.measures:
        if measure.statistic in STATISTICS and not used.intersection(measure.formula.columns):
            # 'cd8' in the nucleus is 'CD8' in the whole cell. Two such names for one region are two markers.
            marker = spellings.setdefault(measure.marker.casefold(), measure.marker)
            rivals = (
                m
                for m in options.get(marker, ())
                if (m.region, m.statistic) == (measure.region, measure.statistic)
            )
            options.setdefault(measure.marker if any(rivals) else marker, []).append(measure)
    if settings.markers is not None:
        # A name that is not a marker's may be any column's. One that is neither may be in another file.
        columns = {name: find_column(name, table.columns) for name in settings.markers}
        options = {
            name: options.get(name) or [Measure(name, number(columns[name]))]
            for name in settings.markers
            if name in options or columns[name]
        }
    # Settings and models may name a marker by its column.
    wanted = {*settings.rename, *trained.markers} - set(options) - used
    for column in filter(wanted.__contains__, table.columns if settings.markers is None else ()):
        options = {
            m: ways
            for m, ways in options.items()
            if m in trained.markers or ways[0].formula.columns != (column,)
        }
        options[column] = [Measure(column, number(column))]
    markers: dict[str, Measure] = {}
    for marker, measures in options.items():
        if marker in settings.ignore or any(m.formula.columns[0] in settings.ignore for m in measures):
            continue
        allowed = [
            m
            for m in measures
            if settings.region in (None, m.region) and settings.statistic in (None, m.statistic)
        ]
        if not allowed:
            found = some(dict.fromkeys(f"{m.region} {m.statistic}" for m in measures))
            remedy = "Change `region` or `statistic` under `cell_table`, or list the marker in its `ignore`."
            raise InputError(
                table.path, f"'{marker}' is not measured as config.yaml asks, only as {found}.", remedy
            )
        repeated = marker.rpartition(" (column ")[0]
        if repeated and repeated not in options and settings.markers is None:
            continue  # a second column of something that is no marker
        name = settings.rename.get(marker, marker)
        _check_name(name, markers, table.path)
        markers[name] = min(
            allowed, key=lambda m: (list(REGIONS).index(m.region), STATISTICS.index(m.statistic))
        )
    if len(markers) > MOST_MARKERS:
        cause = f"has {len(markers):,} markers, and the limit is {MOST_MARKERS:,}."
        raise InputError(table.path, cause, "List those that you want in `cell_table.markers`.")
    return markers


def _check_name(name: str, taken: dict[str, Measure], path: Path) -> None:
    remedy = "Correct the header, or use `rename` or `ignore` under `cell_table` in config.yaml."
    repeated = name.rpartition(" (column ")[0]
    if name in taken or repeated in taken:
        raise InputError(
            path,
            f"the marker '{repeated or name}' is given twice{f', also as {name!r}' * bool(repeated)}.",
            remedy,
        )
    if name in NOT_MARKERS or not name:
        raise InputError(path, f"a marker cannot be called '{name}'.", remedy)
    if kind := mangled_into(name):
        cause = f"'{name}' is probably a marker's name that a spreadsheet turned into {kind}."
        raise InputError(path, cause, remedy, "header")
