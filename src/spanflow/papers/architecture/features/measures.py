"""One core's named values, each with its weight among the patient's cores."""

from collections.abc import Iterable

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.papers.architecture.features.tables import Columns, joined


def moments(values: Array, group: Array, groups: int) -> tuple[Array, Array, Array]:
    """Groups x columns: the number of values, their mean, and their sum of squared deviations. Group -1 is left out."""
    count, mean, squares = np.zeros((3, groups, values.shape[1]))
    _moments(np.ascontiguousarray(values), group, count, mean, squares)
    return count.astype(int), mean, squares


@kernel
def _moments(values: Array, group: Array, count: Array, mean: Array, squares: Array) -> None:
    columns = values.shape[1]
    for row in range(len(values)):
        own = group[row]
        if own >= 0:
            for column in range(columns):
                value = values[row, column]
                count[own, column] += 0.0 if np.isnan(value) else 1.0
                mean[own, column] += 0.0 if np.isnan(value) else value
    for own in range(len(mean)):
        for column in range(columns):
            mean[own, column] /= count[own, column]
    for row in range(len(values)):
        own = group[row]
        if own >= 0:
            for column in range(columns):
                deviation = values[row, column] - mean[own, column]
                squares[own, column] += 0.0 if np.isnan(deviation) else deviation * deviation


class Measures:
    """Every core of a cohort adds the same names in the same order, with NaN for what it lacks."""

    def __init__(self, least_cells: int) -> None:
        self.least_cells = least_cells
        self.names: list[str] = []
        self._parts: list[Array] = []
        self._per_cell: list[Columns] = []

    def add(self, names: Iterable[str], values: Array | float, weights: Array | float) -> None:
        names = list(names)
        self.names += names
        self._parts.append(np.empty((2, len(names))))
        self._parts[-1][0], self._parts[-1][1] = values, weights

    def add_shares(self, names: Iterable[str], counts: Array, total: float) -> None:
        self.add(names, counts / total if total else np.nan, total)

    def add_means(self, names: list[list[str]], values: Array, group: Array, per_cell: bool = True) -> None:
        """Of cells x columns, in each `group` of cells. `names` is groups x columns.

        With `per_cell`, what the mixed model needs is kept too.
        """
        count, mean, squares = (part.ravel() for part in moments(values, group, len(names)))
        flat = [name for of_group in names for name in of_group]
        enough = count >= self.least_cells
        self.add(flat, np.where(enough, mean, np.nan), count)
        if per_cell and enough.any():
            table = {"feature": np.array(flat, object), "cells": count, "mean": mean, "squares": squares}
            self._per_cell.append({name: column[enough] for name, column in table.items()})

    @property
    def values_and_weights(self) -> Array:
        return np.concatenate(self._parts, axis=1)

    @property
    def per_cell(self) -> Columns:
        return joined(self._per_cell)
