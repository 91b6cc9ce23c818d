"""Putting cells in order of position."""

import numpy as np

from spanflow.arrays import Array


def order_by(first: Array, second: Array) -> Array:
    """As `np.lexsort((second, first))`. Only rows that tie take the stable sort, which is ten times as slow."""
    order = np.argsort(first)
    ordered = first[order]
    rises = ordered[1:] > ordered[:-1]
    if not rises.all():
        tied = ~(np.append(rises, True) & np.append(True, rises))
        rows = np.sort(order[tied])
        order[tied] = rows[np.lexsort((second[rows], first[rows]))]
    return order


def count_coinciding(x: Array, y: Array, order: Array) -> int:
    """How many cells lie exactly on the one before them in that order."""
    level = np.flatnonzero(np.diff(y[order]) == 0)
    return int(np.count_nonzero(x[order[level]] == x[order[level + 1]]))
