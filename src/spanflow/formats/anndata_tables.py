"""AnnData, as .h5ad or in Zarr, alone or within SpatialData: reading one as a table, and writing the cell store as one."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from spanflow.errors import InputError, some
from spanflow.formats.cell_store import CellStore
from spanflow.formats.output import whole
from spanflow.formats.raw_tables import BATCH_ROWS, Batch, RawTable, reading

SPATIAL = ("obsm x", "obsm y")


def zarr_tables(path: Path) -> list[Path]:
    """The folder itself if it is AnnData, or else the tables of SpatialData. An image has none."""
    groups = [path, *sorted(path.glob("tables/*")), path / "table" / "table"]
    return [group for group in groups if (group / "obs").is_dir() and (group / "var").is_dir()]


def _only_table(path: Path) -> Path:
    tables = zarr_tables(path)
    if len(tables) != 1:
        cause = f"holds the tables {some(table.name for table in tables)}." if tables else "holds no table."
        raise InputError(path, cause, f"Name one in `files.cells`, as {path.name}/tables/NAME.")
    return tables[0]


def _centres_of_shapes(group: Path, regions: pd.Series, instances: pd.Series) -> Any:
    """SpatialData keeps cells' outlines or centres apart from its table. None if they are only in a mask."""
    import shapely

    centres = np.full((len(regions), 2), np.nan)
    for region in regions.unique():
        path = group.parents[1] / "shapes" / Path(str(region)).name / "shapes.parquet"
        if not path.exists():
            return None
        rows = (regions == region).to_numpy()
        points = shapely.centroid(shapely.from_wkb(pd.read_parquet(path)["geometry"].loc[instances[rows]]))
        centres[rows] = np.c_[shapely.get_x(points), shapely.get_y(points)]
    return centres


class AnnDataTable(RawTable):
    """Its columns are the `variables` of X, those of obs, and SPATIAL if obsm holds positions."""

    def __init__(self, path: Path) -> None:
        from anndata.io import read_elem

        self.path = path
        self._group = _only_table(path) if path.is_dir() else None
        with self._opened() as file:
            if not all(key in file for key in ("obs", "var")):
                raise InputError(path, "is not an AnnData file.", "Write it with `write_h5ad`.")
            variables = [str(name) for name in read_elem(file["var"]).index] if "X" in file else []
            obs = read_elem(file["obs"]).reset_index(drop=True).rename(columns=str)
            if key := next((k for k in ("spatial", "X_spatial", "xy") if k in file.get("obsm", ())), None):
                obs[list(SPATIAL)] = np.asarray(read_elem(file["obsm"][key]))[:, :2]
            linked = read_elem(file["uns/spatialdata_attrs"]) if "uns/spatialdata_attrs" in file else {}
            self.region = linked.get("region_key")
            if self.region and self._group and not key:
                centres = _centres_of_shapes(self._group, obs[self.region], obs[linked["instance_key"]])
                if centres is not None:
                    obs[list(SPATIAL)] = centres
            self.logged = "uns/log1p" in file
            self.ours = read_elem(file["uns/spanflow"]) if "uns/spanflow" in file else {}
        self._name_columns([*variables, *obs.columns])
        self.variables = self.columns[: len(variables)]
        self._obs = obs.set_axis(self.columns[len(variables) :], axis=1)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with (
            reading(self.path, "AnnData", LookupError, TypeError, ValueError, AttributeError, RuntimeError),
            warnings.catch_warnings(action="ignore"),  # about files of older versions
        ):
            if self._group:
                import zarr

                yield zarr.open_group(self._group, mode="r", use_consolidated=False)
            else:
                import h5py

                with h5py.File(self.path, "r") as file:
                    yield file

    @cached_property
    def numeric(self) -> list[str]:
        return [*self.variables, *self._obs.select_dtypes("number")]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        from anndata.io import sparse_dataset

        wanted = {name: at for at, name in enumerate(self.variables) if name in columns}
        size = max(1000, min(BATCH_ROWS, 2**23 // max(len(self.variables), 1)))
        for start in range(0, len(self._obs), size):
            rows = slice(start, min(start + size, len(self._obs)))
            with self._opened() as file:
                arrays = {c: pa.array(self._obs[c].iloc[rows]) for c in columns if c not in wanted}
                if wanted:
                    dense = hasattr(file["X"], "shape")
                    values = file["X"][rows] if dense else sparse_dataset(file["X"])[rows].toarray()
                    arrays |= {name: pa.array(values[:, at].astype(float)) for name, at in wanted.items()}
                table = pa.table(arrays)
            yield Batch(table, np.arange(rows.start, rows.stop) + 1, 3 * len(table) * len(columns))


def write_anndata(cells: pd.DataFrame, prepared: CellStore, measured: CellStore, path: Path) -> None:
    """`cells` has a row for each cell of the patients' cores, and becomes obs.

    X is as measured, and the layer `normalized` as analysed. Both are written a core at a time.
    """
    import h5py
    from anndata import AnnData

    markers = prepared.markers
    obs = cells.set_axis(cells.index.astype(str))
    spatial = np.c_[obs.pop("x"), obs.pop("y")]
    about = {"unit": "um", "transformed": measured.description.transformed}
    frame = AnnData(
        obs=obs, var=pd.DataFrame(index=markers), obsm={"spatial": spatial}, uns={"spanflow": about}
    )
    with whole(path) as partial:
        frame.write_h5ad(partial)
        with h5py.File(partial, "a") as file:
            for key, store in (("X", measured), ("layers/normalized", prepared)):
                matrix = file.create_dataset(key, (len(obs), len(markers)), "float32")
                start = 0
                matrix.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
                for core in store.patients_cores if markers else ():
                    values = store.values(core, markers)
                    matrix[start : start + len(values)] = values
                    start += len(values)
