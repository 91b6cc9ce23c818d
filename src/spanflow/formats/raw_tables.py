"""Large tables, read a batch of rows at a time and only in the columns that are wanted."""

import csv
import gzip
import re
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from spanflow.arrays import Array
from spanflow.errors import InputError
from spanflow.formats import grids
from spanflow.formats.sheet_numbers import MISSING, decimal_mark, is_number, numbers

MOST_COLUMNS = 20_000
BATCH_ROWS = 65_536
BATCH_CHARACTERS = 2**23
_SAMPLE_ROWS = 20
_SAMPLE_BYTES = 2**17
_SPARE_SPACES = re.compile(r'("[^"]*")|^ +|(?<= ) +', re.MULTILINE)


class Batch(NamedTuple):
    """`rows` are the row numbers that the user sees. `cost` is about the bytes that were gone through."""

    table: pa.Table
    rows: Array
    cost: int


@contextmanager
def reading(path: Path, kind: str, *also: type[Exception]) -> Iterator[None]:
    """What a library raises on a damaged file becomes our error."""
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(path, "is not in one encoding throughout.", "Save it as 'CSV UTF-8'.") from error
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException, *also) as error:
        cause = f"cannot be read as {kind} ({getattr(error, 'strerror', None) or error})."
        raise InputError(path, cause, "Check that it was copied whole, or export it again.") from error


class RawTable(ABC):
    path: Path
    columns: list[str]
    decimal: str | None = "."
    variables: Sequence[str] = ()  # the columns that are those of a matrix of measurements
    is_light = False  # it holds no more than its header and first rows

    @abstractmethod
    def batches(self, columns: Sequence[str]) -> Iterator[Batch]: ...

    @cached_property
    def numeric(self) -> list[str]:
        """The columns that hold numbers, going by their first rows if they have no type."""
        return [column for column in self.columns if _holds_numbers(self.examples(column))]

    def examples(self, column: str) -> list[str]:
        """The column's first few values, as text."""
        first = self._first(column)
        return (
            [str(value) for value in first.table[0][:_SAMPLE_ROWS].drop_null().to_pylist()] if first else []
        )

    def _first(self, column: str) -> Batch | None:
        return next(self.batches([column]), None)

    def floats(self, batch: Batch, column: str, widen: bool = True) -> Array:
        """NaN is missing. Anything else that is not a finite number is an error, with its row.

        Without `widen`, what the file has as float32 stays so.
        """
        values = batch.table[column]
        if not _is_numeric(values.type) and not pa.types.is_boolean(values.type):
            values = self._parse(self.texts(batch, column), batch.rows, column)
        if values.type != pa.float64() and (widen or values.type != pa.float32()):
            values = values.cast(pa.float64(), safe=False)
        floats: Array = values.to_numpy(zero_copy_only=False)
        if np.isinf(floats).any():
            place = f"row {batch.rows[np.isinf(floats).argmax()]}, column '{column}'"
            raise InputError(self.path, "a value is infinite.", "Correct it, or leave it empty.", place)
        return floats

    def texts(self, batch: Batch, column: str) -> pa.ChunkedArray:
        values = batch.table[column]
        if values.type == pa.string():
            return values
        with reading(self.path, f"text, in column '{column}'"):
            return values.cast(pa.string())

    def _parse(self, texts: pa.ChunkedArray, rows: Array, column: str) -> Any:
        comma = self.decimal == ","
        if not (comma and pc.any(pc.match_substring(texts, ".")).as_py()):
            pointed = pc.replace_substring(texts, ",", ".") if comma else texts
            for tidied in (False, True):
                if tidied:
                    pointed = pc.utf8_lower(pc.utf8_trim_whitespace(pointed))
                    pointed = pc.if_else(pc.is_in(pointed, pa.array(MISSING)), None, pointed)
                try:
                    return pointed.cast(pa.float64())
                except pa.ArrowInvalid:
                    continue
        # The sheets' reader is slow, but knows every spelling, and names the cell that is wrong.
        cells = pd.Series([grids.tidy(text or "") for text in texts.to_pylist()], rows, object, column)
        cells.attrs["decimal"] = self.decimal
        try:
            return pa.array(numbers(cells, self.path))
        except InputError as error:
            key = "decimal" if "ambiguous" in error.cause else "ignore"
            remedy = f"{error.remedy} Or see `cell_table.{key}` in config.yaml."
            raise InputError(self.path, error.cause, remedy, error.place) from None

    def _name_columns(self, names: Sequence[str]) -> None:
        if len(names) > MOST_COLUMNS:
            cause = f"has {len(names):,} columns, and the limit for a cell table is {MOST_COLUMNS:,}."
            raise InputError(self.path, cause, "Export a row a cell, with fewer measurements.")
        names = [" ".join(grids.narrowed(grids.tidy(name)).split()) for name in names]
        # Some exports repeat a column, so the first keeps its name.
        first = {name: at for at, name in reversed(list(enumerate(names)))}
        self.columns = [
            name if name and first[name] == at else f"{name} (column {at + 1})".lstrip()
            for at, name in enumerate(names)
        ]


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _holds_numbers(cells: Sequence[str]) -> bool:
    """One number is enough, so that text among numbers is an error and not a reason to pass the column over."""
    return any(map(is_number, cells)) or all(cell.casefold() in MISSING for cell in cells)


def _find_header(text: str, path: Path, is_header: Callable[[list[str]], bool]) -> tuple[str, grids.Row]:
    """Spaces part the columns only if nothing else does, as R writes them."""
    separator, row = grids.find_header(text, path, is_header)
    if is_header(row[1]):
        return separator, row
    spaced = islice(grids.text_rows(text, " ", path), grids.MOST_TITLE_ROWS + 1)
    return next(((" ", found) for found in spaced if is_header(found[1])), (separator, row))


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table gives its row names no place in the header."""
    longer = all(len(row) == len(header) + 1 for row in rows) and any(row[-1] for row in rows)
    return longer and len({row[0] for row in rows}) == len(rows)


class TextTable(RawTable):
    """CSV or TSV, perhaps compressed with gzip."""

    is_light = True

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], decimal: str | None) -> None:
        self.path = path
        with reading(path, "a table"), self._open("rb") as file:
            start = file.read(_SAMPLE_BYTES) + file.readline(2**24)
            whole = not file.read(1)
        # Cut after a line feed, UTF-16 is a byte short; other encodings lose only the line feed.
        text, self._encoding = grids.decode(start if whole else start[: len(start) // 2 * 2], path)
        self._separator, (self._header_row, header) = _find_header(text, path, is_header)
        below = (
            cells for row, cells in grids.text_rows(text, self._separator, path) if row > self._header_row
        )
        self._sample = list(islice(below, _SAMPLE_ROWS))
        if self._separator != "," and _has_row_names(header, self._sample):
            header = ["", *header]
        named = max((at for at, name in enumerate(header, 1) if name), default=0)
        # Rows may all end in a spare separator, or lack the header's.
        widths = Counter(len(row) for row in self._sample if len(row) >= named and not any(row[named:]))
        self._width = widths.most_common(1)[0][0] if widths else len(header)
        self._name_columns(header[:named])
        self._declared_decimal = decimal

    def _open(self, mode: str, **options: str) -> IO[Any]:
        opener: Callable[..., IO[Any]] = gzip.open if self.path.suffix.casefold() == ".gz" else open
        return opener(self.path, mode, **options)

    @cached_property
    def decimal(self) -> str | None:  # type: ignore[override]
        proved = self._declared_decimal or decimal_mark(chain.from_iterable(self._sample))
        return proved or (None if any("," in cell for row in self._sample for cell in row) else ".")

    def examples(self, column: str) -> list[str]:
        at = self.columns.index(column)
        return [row[at] for row in self._sample if at < len(row)]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        with reading(self.path, "a table"), self._open("rt", encoding=self._encoding) as file:
            records = csv.reader(iter(file.readline, ""), delimiter=self._separator, skipinitialspace=True)
            done = sum(1 for _ in islice(records, self._header_row))
            while text := file.read(BATCH_CHARACTERS) + file.readline():
                if text.count('"') % 2:  # a quoted line break; or a stray quote, so don't look far
                    for line in islice(iter(file.readline, ""), 100):
                        text += line
                        if line.count('"') % 2:
                            break
                if self._separator == " " and ("  " in text or "\n " in text or text[0] == " "):
                    text = _SPARE_SPACES.sub(r"\1", text)
                table, rows, done = self._split(text.encode(), columns, done)
                filled = np.zeros(len(table), bool)
                for column in table.columns:
                    filled |= pc.binary_length(column).to_numpy() > 0
                    if filled.all():
                        break
                if filled.any():
                    yield Batch(table if filled.all() else table.filter(filled), rows[filled], len(text))

    def _split(self, content: bytes, columns: Sequence[str], done: int) -> tuple[pa.Table, Array, int]:
        """The columns as text, each row's number, and the number of the last row."""
        ragged_rows: list[Any] = []

        def note(row: Any) -> str:
            ragged_rows.append(row)
            return "error" if row.text.strip(f" \t\x1a{self._separator}") else "skip"

        wanted = [str(self.columns.index(column)) for column in columns]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(content),
                arrow_csv.ReadOptions(
                    use_threads=False,
                    block_size=len(content) + 1,
                    column_names=list(map(str, range(self._width))),
                ),
                arrow_csv.ParseOptions(
                    delimiter=self._separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=note,
                ),
                arrow_csv.ConvertOptions(
                    include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            if not ragged_rows:
                raise
            raise grids.ragged(
                self.path, done + ragged_rows[-1].number, ragged_rows[-1].actual_columns, self._width
            ) from None
        count = len(table) + len(ragged_rows)
        rows = done + np.delete(np.arange(1, count + 1), [row.number - 1 for row in ragged_rows])
        return table.rename_columns(list(columns)), rows, done + count


class ParquetTable(RawTable):
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "Parquet"):
            with pq.ParquetFile(path) as file:
                self._schema = file.schema_arrow
                self._metadata = file.metadata
            groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
            # A huge row group is read through buffers, and so not whole. For small ones they would cost much time.
            self._buffer = 2**20 if any(group.num_rows > BATCH_ROWS for group in groups) else 0
        self._name_columns(self._schema.names)

    @cached_property
    def numeric(self) -> list[str]:
        return [
            name for name, kind in zip(self.columns, self._schema.types, strict=True) if _is_numeric(kind)
        ]

    def _first(self, column: str) -> Batch | None:
        return next(self.batches([column], _SAMPLE_ROWS), None)

    def batches(self, columns: Sequence[str], size: int | None = None) -> Iterator[Batch]:
        stored = [self._schema.names[self.columns.index(column)] for column in columns]
        done = 0
        with (
            reading(self.path, "Parquet", KeyError),
            pq.ParquetFile(
                self.path, metadata=self._metadata, buffer_size=self._buffer, pre_buffer=False
            ) as file,
        ):
            for batch in file.iter_batches(size or BATCH_ROWS, columns=stored, use_threads=False):
                table = pa.table([batch[name] for name in stored], names=list(columns))
                yield Batch(table, done + 1 + np.arange(len(table)), 3 * len(table) * len(columns))
                done += len(table)


class HeldTable(RawTable):
    """A table that is already in memory: a worksheet, or two small files joined. The index numbers the rows."""

    def __init__(self, path: Path, table: pd.DataFrame) -> None:
        self.path = path
        self._name_columns(list(table.columns))
        self._table = table.set_axis(self.columns, axis=1)

    def examples(self, column: str) -> list[str]:
        return [str(value) for value in self._table[column].iloc[:_SAMPLE_ROWS]]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        if len(self._table):
            table = pa.Table.from_pandas(self._table[list(columns)], preserve_index=False, nthreads=1)
            yield Batch(table, self._table.index.to_numpy(), table.nbytes)
