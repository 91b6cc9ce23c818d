"""Whether a table's cells could lie as it says. Cells take up room, so two images under one name show."""

from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.errors import InputError, counted, some
from spanflow.formats.cell_order import count_coinciding, order_by

# Gives the columns that name a core, and those that would part it into separate images.
Search = Callable[[], tuple[list[str], list[str]]]

_LEAST_CELLS = 20
_MOST_COINCIDING = 0.1
# In five real cohorts a typical core has under 1% of its cells so near another. Random points have 8%.
_NEAR, _MOST_NEAR = 0.35, 0.025
# The distance to the nearest cell, in the cells' own diameters: its least median, and greatest 1st percentile.
_LEAST_APART, _MOST_APART = 0.4, 3.0
_PATCH = 5000
_ALWAYS_MEASURED, _THEN_EVERY = 100, 20
_MOST_SEARCHES = 3


def _nearest(xy: Array) -> tuple[Array, Array]:
    """Each point's distance to the nearest other, and which that is."""
    from scipy.spatial import KDTree

    distances, indices = KDTree(xy).query(xy, k=2)
    own = indices[:, 1] == np.arange(len(xy))  # among points that coincide, either may come first
    return distances[:, 1], np.where(own, indices[:, 0], indices[:, 1])


def _patch(xy: Array) -> Array:
    """The rows of a few thousand cells that lie together, around one of middling position."""
    rows = np.flatnonzero(np.isfinite(xy[:, 0]) & np.isfinite(xy[:, 1]))
    if len(rows) <= _PATCH:
        return rows
    x, y = (along[rows] for along in xy.T)
    middle = order_by(y, x)[len(rows) // 2]
    return rows[np.argpartition(np.hypot(x - x[middle], y - y[middle]), _PATCH)[:_PATCH]]


def separating_columns(cells: pd.DataFrame, others: pd.DataFrame) -> list[str]:
    """Those of `others` whose groups of cells take no notice of each other, as cells of one image would."""
    rows = _patch(cells[["x", "y"]].to_numpy())
    xy = cells[["x", "y"]].to_numpy()[rows]
    ids = pd.Series(cells["label"].to_numpy()[rows] if "label" in cells else np.arange(len(rows)))
    distances, nearest = _nearest(xy)
    close = distances <= np.median(distances)
    found = []
    for column, values in others.iloc[rows].items():
        groups = pd.factorize(values)[0]
        sizes = np.bincount(groups)
        if len(sizes) < 2 or np.median(sizes) < _LEAST_CELLS / 2:
            continue
        alike = groups == groups[nearest]
        by_chance = (sizes[groups[close]] / len(rows)).sum()
        unaware = by_chance >= 8 and alike[close].sum() < 0.25 * by_chance
        renumbered = ids.duplicated().mean() > 0.1 and not pd.DataFrame([ids, groups]).T.duplicated().any()
        if unaware or (renumbered and alike.mean() < 0.8):
            found.append(str(column))
    return found


class Geometry:
    """Shown a cohort's cores in turn. All are searched for cells that coincide, and a sample is measured."""

    def __init__(self, only: Collection[str] | None = None, keep_copies: bool = False) -> None:
        self._only = only
        self.spacings: list[float] = []
        self.copies: Counter[str] = Counter()
        self.ids_repeat = False
        self._keep_copies = keep_copies
        self._apart: list[tuple[float, float]] = []
        self._cores = self._searches = 0

    def admit(self, path: Path, core: str, cells: pd.DataFrame, search: Search) -> pd.DataFrame:
        """The cells, less a few rows that only repeat others."""
        if self._only is not None and core not in self._only:
            return cells
        x, y = (cells[axis].to_numpy() for axis in "xy")
        coinciding = count_coinciding(x, y, order_by(y, x))
        if coinciding:
            copies = cells.duplicated(list(cells.columns.drop("label", errors="ignore"))) & ~np.isnan(x + y)
            if coinciding >= max(_MOST_COINCIDING * len(cells), _LEAST_CELLS / 4):
                _refuse_overlaid(path, core, *search())
                raise _coinciding(path, core, coinciding, len(cells), 2 * copies.sum() > coinciding)
            # Without intensities, two cells whose positions were rounded would look like one.
            if copies.any() and cells.select_dtypes("number").shape[1] > 2 and not self._keep_copies:
                self.copies[core] = int(copies.sum())
                cells = cells[~copies]
        self._cores += 1
        sampled = self._cores <= _ALWAYS_MEASURED or not self._cores % _THEN_EVERY
        if sampled and self.measure(cells) and self._searches < _MOST_SEARCHES:
            self._searches += 1
            _refuse_overlaid(path, core, *search())
        return cells

    def measure(self, cells: pd.DataFrame) -> bool:
        """Whether the core may hold several images."""
        xy = np.c_[cells["x"], cells["y"]]
        rows = _patch(xy)
        if len(rows) < _LEAST_CELLS:
            return False
        distances = _nearest(xy[rows])[0]
        spacing = float(np.median(distances))
        self.spacings.append(spacing)
        areas = cells["area_um2"].to_numpy()[rows] if "area_um2" in cells else np.empty(0)
        if (areas > 0).any():
            diameter = 2 * np.sqrt(np.median(areas[areas > 0]) / np.pi)
            closest = np.quantile(distances, 0.01) if len(rows) >= 5 * _LEAST_CELLS else 0
            self._apart.append((spacing / diameter, closest / diameter))
        repeat = "label" in cells and cells["label"].dropna().duplicated().mean() > 0.1
        self.ids_repeat |= repeat
        return bool(repeat or (distances < _NEAR * spacing).mean() > _MOST_NEAR)

    def check_areas(self, path: Path) -> None:
        """Once all cores have been shown."""
        if not self._apart:
            return
        typical, closest = np.median(self._apart, axis=0)
        remedy = "Check `pixel_size_um`, and `unit` under `cell_table` in config.yaml."
        if typical < _LEAST_APART:
            cause = f"by their areas the cells overlap far more than tissue allows: neighbours are {typical:.2g} diameters apart."
            raise InputError(path, cause, f"{remedy} If a core holds several images, see `cell_table.core`.")
        # In a sparse sample of cells none may touch either, but some lie far closer than most.
        if closest > max(_MOST_APART, _NEAR * typical):
            cause = f"by their areas no cells touch: even the closest are {closest:.2g} diameters apart."
            raise InputError(path, cause, remedy)


def _refuse_overlaid(path: Path, core: str, named_by: list[str], columns: list[str]) -> None:
    if not columns:
        return
    cause = f"the core '{core}' holds several images, laid on top of each other. {some(columns)} tells them apart."
    raise InputError(path, cause, f"Set `cell_table: {{core: {[*named_by, columns[0]]}}}` in config.yaml.")


def _coinciding(path: Path, core: str, count: int, cells: int, copies: bool) -> InputError:
    fact = f"{count:,} of the {counted(cells, 'cell')} of the core '{core}' lie exactly on another"
    if copies:
        return InputError(path, f"{fact}: their rows are duplicates.", "Remove the duplicate rows.")
    remedy = "Give each cell one row, with its own position. If a core holds several images, see `cell_table.core`."
    return InputError(path, f"{fact}.", remedy)
