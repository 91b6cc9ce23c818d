"""Which columns that are named like markers do not behave like markers, going by all cores of a cohort."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.formats.column_values import MOST_CODES, is_code, is_whole, why_no_measurement

_LEAST_CELLS = 20
_SAME = 0.995
# A panel larger than this is of genes, whose counts are all small whole numbers.
_MOST_TALLIED = 200


def _ranks(values: Array) -> Array:
    """Ties share their mean rank, and NaN has none."""
    _, level, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.where(np.isnan(values), np.nan, (np.cumsum(ties) - (ties - 1) / 2)[level])


def _follows(values: Array, other: Array) -> bool:
    both = np.isfinite(values) & np.isfinite(other)
    if not both.all():
        return _follows(values[both], other[both])
    if len(values) < _LEAST_CELLS or not (np.ptp(values) and np.ptp(other)):
        return False
    values = values - values.mean()
    other = other - other.mean()
    return bool(abs(values @ other) > _SAME * np.linalg.norm(values) * np.linalg.norm(other))


def _lists_neighbours(values: Array, cells: pd.DataFrame) -> bool:
    """Whether the values are the IDs of cells, and those cells are far nearer than chance would have them."""
    ids = pd.Index(cells["label"] if "label" in cells else np.arange(1.0, len(cells) + 1))
    if not ids.is_unique:
        return False
    others = ids.get_indexer(values)
    listed = others >= 0
    if len(np.unique(others[listed])) < _LEAST_CELLS or listed.sum() < 0.8 * (values > 0).sum():
        return False
    xy = cells[["x", "y"]].to_numpy()
    apart = np.nanmedian(np.hypot(*(xy[listed] - xy[others[listed]]).T))
    return bool(apart < 0.4 * np.hypot(*np.nanstd(xy, axis=0)))


def _why_not_in_core(values: Array, cells: pd.DataFrame, area_ranks: Array | None) -> str | None:
    if is_whole(present := values[~np.isnan(values)]):
        if len(present) >= _LEAST_CELLS and (np.diff(present) > 0).all():
            return "is a running number"
        if reason := why_no_measurement(values):
            return reason
        if _lists_neighbours(values, cells):
            return "lists neighbours"
    if any(_follows(values, cells[axis].to_numpy()) for axis in "xy"):
        return "is a position"
    if area_ranks is not None and _follows(_ranks(values), area_ranks):
        return "follows the cell's area"
    return None


class MarkerEvidence:
    """A column is a marker once it looks like one in any core, so the order of the cores does not matter."""

    def __init__(self, markers: Sequence[str], certain: Collection[str] = ()) -> None:
        """Those that the user or a frozen model has named are `certain`."""
        self.markers = list(markers)
        doubtful = [at for at, marker in enumerate(markers) if marker not in certain]
        self._suspects: dict[int, set[str]] = {at: set() for at in doubtful}
        self._levels: dict[int, set[float]] = {at: set() for at in doubtful}
        tallied = doubtful if len(markers) <= _MOST_TALLIED else []
        self._tallies: dict[int, Counter[tuple[object, float]]] = {at: Counter() for at in tallied}
        self._alike = [list(range(len(markers)))]
        self._varied: set[int] = set()

    def add(self, cells: pd.DataFrame, values: Array) -> None:
        """`values` is the core's cells x markers."""
        for at in list(self._tallies):
            self._tally(at, values[:, at], cells)
        self._part_unlike(values)
        area_ranks = _ranks(cells["area_um2"].to_numpy()) if self._suspects and "area_um2" in cells else None
        for at in list(self._suspects):
            present = values[~np.isnan(values[:, at]), at]
            if len(present) > 1 and not np.ptp(present):
                if len(present) >= _LEAST_CELLS // 4:
                    self._levels[at].add(present[0])
            elif len(present) > 1:
                self._levels[at].add(np.inf)
                if len(present) < _LEAST_CELLS // 2:
                    continue
                if reason := _why_not_in_core(values[:, at], cells, area_ranks):
                    self._suspects[at].add(reason)
                elif len(present) >= 5 * _LEAST_CELLS or not is_whole(present):
                    del self._suspects[at]
                else:  # too few cells to clear it
                    self._suspects[at].add("")

    def _tally(self, at: int, values: Array, cells: pd.DataFrame) -> None:
        present = ~np.isnan(values)
        if not is_whole(values[present]) or len(np.unique(values[present])) > MOST_CODES:
            del self._tallies[at]
            return
        types = cells["cell_type"].to_numpy()[present] if "cell_type" in cells else [None] * present.sum()
        self._tallies[at].update(zip(types, values[present].tolist(), strict=True))

    def _part_unlike(self, values: Array) -> None:
        groups: dict[tuple[int, bytes], list[int]] = {}
        for number, group in enumerate(self._alike):
            for at in group:
                groups.setdefault((number, values[:, at].tobytes()), []).append(at)
                if np.fmin.reduce(values[:, at]) < np.fmax.reduce(values[:, at]):
                    self._varied.add(at)
        self._alike = [group for group in groups.values() if len(group) > 1]

    def identical(self) -> list[list[str]]:
        """Sets of markers with the same values in every cell."""
        rejected = self.rejected()
        groups = ([self.markers[at] for at in group if at in self._varied] for group in self._alike)
        kept = ([marker for marker in group if marker not in rejected] for group in groups)
        return [group for group in kept if len(group) > 1]

    def _is_code(self, at: int) -> bool:
        tally = self._tallies[at]
        totals = Counter[float]()
        for (_, value), count in tally.items():
            totals[value] += count
        types = {name for name, _ in tally}
        by_type = len(types) == len(tally) and len(totals) > 1 and totals.total() >= _LEAST_CELLS * len(types)
        return by_type or is_code(totals)

    def rejected(self) -> dict[str, str]:
        """Each column that is no marker, with what it is instead."""
        reasons = {at: "is a code" for at in self._tallies if self._is_code(at)}
        if len(reasons) == len(self.markers):  # a table of scores, with no intensities at all
            reasons.clear()
        for at, found in self._suspects.items():
            if found - {""}:
                reasons[at] = min(found - {""})
            elif len(self._levels[at]) > 1 and np.inf not in self._levels[at]:
                reasons[at] = "has one value in each core"
        return {self.markers[at]: reason for at, reason in sorted(reasons.items())}
