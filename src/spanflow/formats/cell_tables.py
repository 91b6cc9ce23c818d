"""Cell tables that users bring."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from spanflow.errors import InputError
from spanflow.formats.cell_store import TEXT_COLUMNS

NOT_MARKERS = ("core", "patient", "slide", "x", "y", "label", "area_um2", *TEXT_COLUMNS)


def read_cells(path: str | Path, pixel_size_um: float | None = None) -> pd.DataFrame:
    """A cell table with `x` and `y` in µm and a column a marker."""
    path = Path(path)
    try:
        if path.suffix == ".parquet":
            cells = pd.read_parquet(path)
        else:
            cells = pd.read_csv(path, dtype=dict.fromkeys(("core", *TEXT_COLUMNS), str))
    except (OSError, ValueError) as error:
        raise InputError(path, f"cannot be read ({error}).", "Export it again.") from error
    for column in ("x", "y"):
        if column not in cells:
            raise InputError(path, f"has no column '{column}'.", "Give each cell's position in µm.")
    return cells


def marker_columns(cells: pd.DataFrame) -> list[str]:
    return [column for column in cells.select_dtypes("number") if column not in NOT_MARKERS]


def cells_by_core(path: Path, pixel_size_um: float | None) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each core's cells, from one table or from a folder with a table a core."""
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        cells = read_cells(file, pixel_size_um)
        if "core" not in cells:
            cells["core"] = file.stem
        yield from cells.groupby(cells.pop("core").astype(str))
