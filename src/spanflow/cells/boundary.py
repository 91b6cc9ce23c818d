"""The cells where epithelium meets stroma."""

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.stats.unordered_pairs import squared_length

# Circles are centred on a grid with so many lines to a radius.
_LINES = 4
_CROSSED = 2 * _LINES + 1


def boundary_cells(xy: Array, epithelial: Array, stromal: Array, diameter_um: float) -> Array:
    """Which cells lie in a circle of that diameter that holds both an epithelial and a stromal cell."""
    boundary = np.zeros(len(xy), bool)
    if not (epithelial.any() and stromal.any()):
        return boundary
    radius = diameter_um / 2
    order = np.argsort(xy[:, 1], kind="stable")
    x, y = (np.asarray(xy[:, axis][order], float) for axis in range(2))
    columns = np.append(_grid_lines(x, radius), [np.inf] * _CROSSED)
    rows = _grid_lines(y, radius)
    reach = np.searchsorted(y, rows - radius), np.searchsorted(y, rows + radius, "right")
    kinds = (epithelial + np.uint8(2) * stromal)[order]
    holds = np.zeros(len(columns), np.uint8)
    found = np.zeros(len(xy), bool)
    _sweep(x, y, kinds, columns, np.searchsorted(columns, x - radius), rows, *reach, radius**2, holds, found)
    boundary[order] = found
    return boundary


def _grid_lines(positions: Array, radius: float) -> Array:
    """Only those near a cell, so that a stray one far away costs nothing."""
    origin = positions.min()
    squares = np.unique(np.unique((positions - origin) // radius)[:, None] + [-1, 0, 1])
    return np.asarray((radius * squares[:, None] + radius / _LINES * np.arange(_LINES)).ravel() + origin)


@kernel
def _sweep(
    x: Array,
    y: Array,
    kinds: Array,
    columns: Array,
    first_columns: Array,
    rows: Array,
    starts: Array,
    stops: Array,
    limit: float,
    holds: Array,
    found: Array,
) -> None:
    """A row of circles at a time. Cells are in order of y, and `kinds` and `holds` have a bit for each kind."""
    for row in range(len(rows)):
        near = range(np.uint64(starts[row]), np.uint64(stops[row]))
        for cell in near:
            down = y[cell] - rows[row]
            for step in range(_CROSSED):
                column = np.uint64(first_columns[cell] + step)
                holds[column] |= kinds[cell] * (squared_length(x[cell] - columns[column], down) < limit)
        for cell in near:
            if found[cell]:
                continue
            down = y[cell] - rows[row]
            for step in range(_CROSSED):
                column = np.uint64(first_columns[cell] + step)
                if holds[column] == 3 and squared_length(x[cell] - columns[column], down) < limit:
                    found[cell] = True
        for cell in near:
            for step in range(_CROSSED):
                holds[np.uint64(first_columns[cell] + step)] = 0
