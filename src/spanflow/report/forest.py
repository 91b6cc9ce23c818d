"""Forest plots of ratios."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from matplotlib.transforms import offset_copy

from spanflow.report.style import GREY, panels


def forest(ratios: pd.DataFrame, labels: pd.Series, texts: Sequence[str], colours: Any, ratio: str) -> Figure:
    """`ratios` has the estimate, then its interval. Labels go on the left, and texts on the right."""
    figure, (axis,) = panels(width=8.8, height=0.9 + 0.26 * len(ratios))
    places = np.arange(len(ratios))
    middle, low, high = ratios.clip(0.01, 100).to_numpy(float).T
    axis.hlines(places, low, high, colors=colours)
    axis.scatter(middle, places, c=colours, zorder=3)
    axis.axvline(1, color=GREY, linestyle=":")
    limits = np.nanmin([0.5, *low / 1.1]), np.nanmax([2, *high * 1.1])
    axis.set(xscale="log", xlim=limits, ylim=(len(ratios) - 0.5, -0.5), xlabel=f"{ratio}, with 95% interval")
    axis.set_yticks(places, labels)
    axis.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if limits[1] / limits[0] < 100 else (1,)))
    axis.xaxis.set_minor_locator(NullLocator())
    axis.xaxis.set_major_formatter("{x:g}")
    right_hand_texts(axis, texts)
    return figure


def right_hand_texts(axis: Any, texts: Sequence[str]) -> None:
    """One for each row of a plot."""
    place = offset_copy(axis.get_yaxis_transform(), axis.figure, x=3.5, units="points")
    for row, text in enumerate(texts):
        axis.text(1, row, text, transform=place, va="center_baseline")
