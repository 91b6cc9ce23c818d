"""The table of every cell's type, lineage and neighbourhood."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spanflow.arrays import Array
from spanflow.cells.cell_types import CellTyping
from spanflow.cells.neighbourhoods import Neighbourhoods
from spanflow.cells.phenotyping import Phenotyping
from spanflow.formats.cell_store import CALLED_TYPE, CONFIDENCE, CellStore, Core, positions
from spanflow.formats.output import whole, write_json
from spanflow.layout import Layout
from spanflow.settings import Settings

_READ = ("x", "y", "label", CALLED_TYPE, CONFIDENCE)
_SCHEMA = pa.schema(
    [
        ("core", pa.string()),
        ("patient", pa.string()),
        ("cell_id", pa.int64()),
        ("x", pa.float64()),
        ("y", pa.float64()),
        ("cell_type", pa.string()),
        ("lineage", pa.string()),
        ("confidence", pa.float32()),
        ("neighbourhood", pa.string()),
    ]
)


def write_phenotypes(
    settings: Settings, layout: Layout, frozen: Mapping[str, Mapping[str, Any]] | None = None
) -> None:
    """A row group a core, in the prepared cells' order. `frozen` has the states of a model's families."""
    store = CellStore(layout.prepared_cells)
    phenotyping = Phenotyping.of(store)
    neighbourhoods = None
    if phenotyping.typing and frozen is None:
        neighbourhoods = Neighbourhoods.fit(store, phenotyping.typing, settings)
    elif phenotyping.typing and frozen and (state := frozen.get("architecture", {}).get("neighbourhoods")):
        neighbourhoods = Neighbourhoods(**state)
    text = [column.name for column in _SCHEMA if column.type == pa.string()]
    # Readers find a core by its row group's statistics.
    options = {"use_dictionary": text, "write_statistics": ["core"]}
    with whole(layout.phenotypes) as partial, pq.ParquetWriter(partial, _SCHEMA, **options) as writer:
        for core in store.cores([column for column in _READ if column in store.columns]):
            rows = _rows(core, phenotyping.typing, neighbourhoods)
            writer.write_table(rows, row_group_size=len(rows))
    write_json(neighbourhoods and asdict(neighbourhoods), layout.neighbourhoods)


def _rows(core: Core, typing: CellTyping | None, neighbourhoods: Neighbourhoods | None) -> pa.Table:
    cells = core.cells
    xy = positions(cells)
    none = np.full(len(cells), -1)
    kind = typing.apply(cells).codes if typing else none
    types = typing.types if typing else []
    lineages = [typing.lineages[name] for name in types] if typing else []
    places = neighbourhoods.assign(xy, kind) if neighbourhoods else none
    labelled = "label" in cells and cells["label"].notna().all() and cells["label"].is_unique
    confidence = cells[CONFIDENCE].to_numpy() if CONFIDENCE in cells else np.full(len(cells), np.nan)
    columns = {
        "core": pa.repeat(core.name, len(cells)),
        "patient": pa.repeat(core.patient, len(cells)),
        "cell_id": cells["label"].to_numpy() if labelled else np.arange(1, len(cells) + 1),
        "x": xy[:, 0],
        "y": xy[:, 1],
        "cell_type": _named(kind, types),
        "lineage": _named(kind, lineages),
        "confidence": pa.array(confidence, pa.float32(), from_pandas=True),
        "neighbourhood": _named(places, neighbourhoods.names if neighbourhoods else []),
    }
    return pa.table(columns, schema=_SCHEMA)


def _named(codes: Array, names: list[str]) -> pa.Array:
    """The code -1 has no name."""
    return pa.array([None, *names], pa.string()).take(codes.astype(np.int32) + 1)
