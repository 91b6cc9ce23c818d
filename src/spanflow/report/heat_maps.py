"""Heat maps, and the trees that order them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from scipy.cluster.hierarchy import leaves_list

from spanflow.arrays import Array
from spanflow.report.style import GREY, short

MISSING = "#CCCCCC"


def _name(ruler: Any, names: Iterable[str], **style: Any) -> None:
    labels = list(names)
    ruler.set_ticks(range(len(labels)), labels, fontsize=7, **style)
    ruler.set_tick_params(length=0, pad=3)


def name_rows(axis: Any, names: Iterable[str]) -> None:
    _name(axis.yaxis, names, va="center")


def shade(axis: Any, values: Array, **colours: Any) -> Any:
    """An image that fills the axes, with nothing around it. Missing values are grey."""
    axis.set(xticks=[], yticks=[], facecolor=MISSING)
    axis.spines[:].set_visible(False)
    return axis.imshow(values, aspect="auto", interpolation="none", **colours)


def heat_map(axis: Any, values: pd.DataFrame, title: str = "", **colours: Any) -> Any:
    """In a row of panels, only the first names its rows."""
    image = shade(axis, values.to_numpy(float), **colours)
    _name(axis.xaxis, map(short, values.columns), rotation=90)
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
