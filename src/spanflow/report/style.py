"""One look for every figure."""

from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

# Okabe and Ito's palette, which those with colour blindness can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, YELLOW, GREY = PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00"),
    *("#CC79A7", "#56B4E9", "#F0E442", "#8A8A8A"),
)
GROUP_COLOURS = {"low": BLUE, "medium": ORANGE, "high": VERMILION}
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

matplotlib.rcParams.update(
    {
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 10,
        "font.size": 9,
        "legend.frameon": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "spanflow",
        "text.parse_math": False,  # a dollar sign in a marker's name is text
    }
)


def panels(
    rows: int = 1, columns: int = 1, width: float = 4.2, height: float = 3.4, **options: Any
) -> tuple[Figure, Any]:
    """A figure and a flat array of its axes, each `width` by `height` inches."""
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def with_interval(estimate: float, low: float, high: float, digits: int = 2, signed: bool = False) -> str:
    form = f"{'+' if signed else ''}.{digits}f"
    if estimate != estimate:
        return "–"
    return f"{estimate:{form}}" + (f" ({low:{form}} to {high:{form}})" if low == low else "")
