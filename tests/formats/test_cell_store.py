import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spanflow.formats.cell_order import count_coinciding, order_by
from spanflow.formats.cell_store import CellsDescription, CellStore, Core, store_schema, write_store


@pytest.mark.parametrize("levels", [1, 5, 300, 10**9])
@pytest.mark.parametrize("cells", [0, 1, 2, 500])
def test_cells_are_ordered_as_a_stable_sort_would(levels, cells):
    rng = np.random.default_rng(cells)
    x, y = rng.integers(0, levels, (2, cells)).astype(float)
    for missing in (0, 0.1):
        x[rng.random(cells) < missing] = y[rng.random(cells) < missing] = np.nan
        order = order_by(y, x)
        assert order.tolist() == np.lexsort((x, y)).tolist()
        assert count_coinciding(x, y, order) == pd.DataFrame({"x": x, "y": y}).dropna().duplicated().sum()


@pytest.mark.parametrize("nulls", [False, True], ids=["as NaN", "as nulls, as earlier stores have them"])
def test_missing_values_are_read_back(tmp_path, nulls):
    path = tmp_path / "cells.parquet"
    cells = pd.DataFrame({"x": [1.0, 2], "y": [3.0, 4], "B": [np.nan, 7], "A": [5.0, 6], "label": [9, None]})
    schema = store_schema(["x", "y", "label", "area_um2", "cell_type", "A", "B", "C"])
    write_store([Core("c", "p", "s", cells)], CellsDescription(["A", "B", "C"]), schema, path)
    if nulls:
        table = pa.Table.from_pandas(pq.read_table(path).to_pandas())
        assert table["B"].null_count == 1
        pq.write_table(
            table.replace_schema_metadata(pq.read_metadata(path).metadata), path, store_schema=True
        )
    store = CellStore(path)
    core = store.read("c")
    assert (core.patient, core.slide) == ("p", "s")
    store.index = store.index.assign(patient="owner")  # as when a patient's cores are measured apart
    assert store.read("c").patient == "owner"
    assert core.cells[["area_um2", "cell_type", "C"]].isna().all(axis=None)
    pd.testing.assert_frame_equal(core.cells[cells.columns], cells, check_dtype=False)
    np.testing.assert_array_equal(store.values("c", ["B", "C", "A"]), [[np.nan, np.nan, 5], [7, np.nan, 6]])
    assert store.values("c", []).shape == (2, 0)
