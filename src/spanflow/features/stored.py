"""A family's files: its table, its record and its exclusions."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from spanflow.arrays import Array
from spanflow.features.base import Features
from spanflow.formats.exclusions import write_exclusions
from spanflow.formats.output import read_json, whole, write_json, write_numbers
from spanflow.layout import Layout


@dataclass(frozen=True)
class FamilyRecord:
    """`skipped` is the reason why the family has no features, if it has none."""

    skipped: str | None = None
    state: dict[str, Any] = field(default_factory=dict)
    offered: list[str] | None = None
    notes: list[str] = field(default_factory=list)


def save_family(name: str, result: Features | str, layout: Layout) -> None:
    """`result` is the features, or the reason why there are none."""
    skipped = result if isinstance(result, str) else None
    features = (
        result if isinstance(result, Features) else Features(pd.DataFrame(index=pd.Index([], dtype=str)))
    )
    table = features.table.sort_index().rename_axis("patient")
    save_table(name, table, layout)
    write_numbers(table, layout.features(name).with_suffix(".csv"))
    write_exclusions(features.exclusions, layout.exclusions(f"features/{name}"))
    record = FamilyRecord(skipped, features.state, features.offered, features.notes)
    write_json(vars(record), layout.family_record(name))


def _block_file(name: str, layout: Layout) -> Path:
    return layout.family_record(name).with_suffix(".block")


def save_table(name: str, table: pd.DataFrame, layout: Layout) -> None:
    """As Parquet for the user, and as one block for later jobs, which load that in a tenth of the time."""
    write_table(table, layout.features(name))
    with whole(_block_file(name, layout)) as partial, partial.open("wb") as file:
        np.save(file, np.ascontiguousarray(table.to_numpy(float).T))
        np.save(file, table.index.to_numpy(str))
        np.save(file, table.columns.to_numpy(str))


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Over thousands of columns, pandas' notes and dictionaries would triple the time."""
    columns = [pa.array(column.to_numpy(), from_pandas=True) for _, column in table.items()]
    content = pa.table([pa.array(list(table.index), pa.string()), *columns], ["patient", *table.columns])
    with whole(path) as partial:
        pq.write_table(content, partial, use_dictionary=False, write_statistics=False, store_schema=False)


def load_record(name: str, layout: Layout) -> FamilyRecord:
    return FamilyRecord(**read_json(layout.family_record(name)))


def frozen_state(name: str, layout: Layout) -> dict[str, Any]:
    """All that the family learned from the cohort."""
    arrays = layout.family_folder(name) / "state.npz"
    return load_record(name, layout).state | ({"arrays": dict(np.load(arrays))} if arrays.exists() else {})


def load_table(name: str, layout: Layout) -> pd.DataFrame:
    with _block_file(name, layout).open("rb") as file:
        values, patients, columns = (np.load(file) for _ in range(3))
    return _as_table(values, patients.tolist(), columns.tolist())


def read_table(path: Path) -> pd.DataFrame:
    table = pq.ParquetFile(path, pre_buffer=False).read(use_threads=False)
    values = np.empty((table.num_columns - 1, table.num_rows))
    for row, column in zip(values, table.columns[1:], strict=True):
        row[:] = column.to_numpy()
    return _as_table(values, table.column(0).to_pylist(), table.column_names[1:])


def _as_table(values: Array, patients: list[str], columns: list[str]) -> pd.DataFrame:
    """`values` has a row a feature. It stays one block, from which selecting thousands of columns is one copy."""
    rows = pd.Index(patients, object, name="patient")
    return pd.DataFrame(values.T, rows, pd.Index(columns, object), copy=False)
