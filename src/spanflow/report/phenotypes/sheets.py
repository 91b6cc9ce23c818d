"""Many small pictures on one pair of axes. An axes for each would take most of the report's time."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from spanflow.arrays import Array
from spanflow.report.discs import discs
from spanflow.report.style import new_figure, short

WIDTH = 9.0
_KEY_ROW = 0.17


def widest(labels: Iterable[str]) -> float:
    """In inches, with a little to spare, since a browser may lack our font."""
    font = FontProperties(size=8)
    widths = (text_to_path.get_text_width_height_descent(label, font, False)[0] for label in labels)
    return 1.05 * max(widths, default=0) / 72


class Sheet:
    """A grid of places, each `across` by `down`, over a key to the `colours`. Units are inches, from the top left."""

    def __init__(
        self, count: int, across: float, down: float, colours: Mapping[str, str] | None = None
    ) -> None:
        columns = max(1, int(WIDTH / across + 1e-9))
        self.corners = [(n % columns * across, n // columns * down) for n in range(count)]
        bottom = -(-count // columns) * down
        labels = [short(name, 64) for name in colours or ()]
        key_width = 0.35 + widest(labels)
        width = max(across * min(count, columns), min(WIDTH, key_width * min(len(labels), 3)))
        key_rows = -(-len(labels) // max(1, int(width / key_width + 1e-9)))
        height = bottom + _KEY_ROW * key_rows + 0.1
        self.figure = new_figure(width, height)
        self.axis: Any = self.figure.add_axes(
            (0, 0, 1, 1), xlim=(0, width), ylim=(height, 0), autoscale_on=False
        )
        self.axis.set_axis_off()
        if colours:
            column, row = np.divmod(np.arange(len(labels)), key_rows)
            x = 0.1 + column * key_width
            y = bottom + 0.12 + row * _KEY_ROW
            self.axis.scatter(x, y, 45, list(colours.values()), marker="s", linewidths=0)
            for left, middle, label in zip(x, y, labels, strict=True):
                self.text(left + 0.1, middle, label)

    def text(self, x: float, y: float, words: str, **options: Any) -> None:
        self.axis.text(x, y, words, **{"va": "center", "fontsize": 8} | options)

    def line(self, x: Iterable[float], y: Iterable[float], colour: str = "black", **options: Any) -> None:
        self.axis.plot(list(x), list(y), color=colour, **{"linewidth": 0.8} | options)

    def picture(self, pixels: Array, left: float, top: float, width: float) -> None:
        bottom = top + width * pixels.shape[0] / pixels.shape[1]
        self.axis.imshow(
            pixels, extent=(left, left + width, bottom, top), aspect="auto", interpolation="none"
        )


def dots(places: Array, names: pd.Series, colours: Mapping[str, str], side: int, radius: float) -> Array:
    """A square RGB picture. `places` run from 0 to 1, across and then down, and `radius` is in pixels."""
    palette = (255 * to_rgba_array([*colours.values(), "white"])[:, :3]).round().astype(np.uint8)
    within = side - 2 * int(radius)
    centres = (places * (within - 1)).round().astype(int)
    codes = discs(centres, pd.Index(colours).get_indexer(names), (within, within), radius, empty=-1)
    return np.asarray(palette.take(codes, axis=0))


def shaded_table(shares: pd.DataFrame, scale: str) -> Figure:
    """Values from 0 to 1 as shades of blue, and missing ones grey. `scale` says what they are."""
    left, top = (0.15 + widest(short(name, 64) for name in names) for names in shares.axes)
    step = min(0.2, (WIDTH - left) / shares.shape[1])
    sheet = Sheet(1, max(left + step * shares.shape[1], 4.6), top + step * len(shares) + 0.3)
    shades = colormaps["Blues"].with_extremes(bad="#CCCCCC")
    sheet.picture(shades(shares.to_numpy(float), bytes=True), left, top, step * shares.shape[1])
    size = min(8, 72 * step)
    for number, name in enumerate(shares.index):
        sheet.text(left - 0.05, top + step * (number + 0.5), short(name, 64), ha="right", fontsize=size)
    for number, name in enumerate(shares.columns):
        x = left + step * (number + 0.5)
        sheet.text(x, top - 0.05, short(name, 64), ha="center", va="bottom", rotation=90, fontsize=size)
    bottom = top + step * len(shares) + 0.2
    sheet.picture(shades(np.linspace(0, 1, 10)[None], bytes=True), 0.2, bottom - 0.05, 1)
    sheet.text(0.08, bottom, "0")
    sheet.text(1.25, bottom, "1")
    sheet.text(1.5, bottom, scale)
    return sheet.figure
