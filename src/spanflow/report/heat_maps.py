"""Heat maps, and the trees that order them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.transforms import offset_copy
from scipy.cluster.hierarchy import leaves_list

from spanflow.arrays import Array
from spanflow.report.style import GREY, short

MISSING = "#CCCCCC"


def name_rows(axis: Any, names: Iterable[str]) -> None:
    """As plain texts, since a tick is five artists and takes several times as long to lay out and draw."""
    place = offset_copy(axis.get_yaxis_transform(), axis.figure, x=-3, units="points")
    axis.set_yticks([])
    for row, name in enumerate(names):
        axis.text(0, row, name, transform=place, ha="right", va="center", fontsize=7)


def name_columns(axis: Any, names: Iterable[str]) -> None:
    place = offset_copy(axis.get_xaxis_transform(), axis.figure, y=-3, units="points")
    axis.set_xticks([])
    for column, name in enumerate(names):
        axis.text(column, 0, name, transform=place, ha="center", va="top", rotation=90, fontsize=7)


def shade(axis: Any, values: Array, **colours: Any) -> Any:
    """An image that fills the axes, with nothing around it. Missing values are grey."""
    axis.set(xticks=[], yticks=[], facecolor=MISSING)
    axis.spines[:].set_visible(False)
    return axis.imshow(values, aspect="auto", interpolation="none", **colours)


def heat_map(axis: Any, values: pd.DataFrame, title: str = "", **colours: Any) -> Any:
    """In a row of panels, only the first names its rows."""
    image = shade(axis, values.to_numpy(float), **colours)
    name_columns(axis, map(short, values.columns))
    if axis.get_subplotspec().is_first_col():
        name_rows(axis, map(short, values.index))
    axis.set_title(title)
    return image


def draw_tree(axis: Any, tree: Array) -> Array:
    """scipy's linkage, to go above a heat map. Returns the order of the leaves."""
    order = leaves_list(tree)
    across = [*np.argsort(order)]
    heights = np.r_[np.zeros(len(order)), tree[:, 2]]
    branches = []
    for (first, second), top in zip(tree[:, :2].astype(int), tree[:, 2], strict=True):
        left, right = across[first], across[second]
        branches.append([(left, heights[first]), (left, top), (right, top), (right, heights[second])])
        across.append((left + right) / 2)
    axis.add_collection(LineCollection(branches, colors=GREY, linewidths=0.7))
    axis.set(xlim=(-0.5, len(order) - 0.5), ylim=(0, 1.03 * heights.max() or 1))
    axis.set_axis_off()
    return np.asarray(order)
