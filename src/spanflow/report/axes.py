"""Axes that are quick to make, to lay out and to draw.

Matplotlib makes five artists for each tick, and measures all of them several times in each pass of a layout, which
would be a third of the report's time. Here ticks are not objects. Locators, formatters, and the length, pad and sides
of `tick_params` work as ever, but there are no grid lines, and an axis has its ticks only on the side of its label.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.ticker import NullLocator
from matplotlib.transforms import Bbox, IdentityTransform

from spanflow.arrays import Array
from spanflow.report.svg import POINTS_AN_INCH, text_measurer

# In points, as Matplotlib has them.
_TICKS = {
    "major": {"length": 3.5, "width": 0.8, "pad": 3.5},
    "minor": {"length": 2.0, "width": 0.6, "pad": 3.4},
}
_OFFSET_PAD = 3
_ALIGNED = {
    "bottom": {"ha": "center", "va": "top"},
    "top": {"ha": "center", "va": "bottom"},
    "left": {"ha": "right", "va": "center_baseline"},
    "right": {"ha": "left", "va": "center_baseline"},
}

# The keywords of a text.
Style = tuple[tuple[str, Any], ...]


def _stamp(style: Style, figure: Any) -> Text:
    """A text to move from tick to tick."""
    return Text(transform=IdentityTransform(), figure=figure, **dict(style))


@cache
def _measuring_stamp(style: Style) -> Text:
    return _stamp(style, Figure(dpi=POINTS_AN_INCH))


@lru_cache(4096)
def _extent(words: str, style: Style) -> Array:
    """The text's lower left and upper right corners, in points from its anchor."""
    stamp = _measuring_stamp(style)
    stamp.set_text(words)
    return np.asarray(stamp.get_window_extent(text_measurer()).get_points())


@dataclass(frozen=True)
class _Ticks:
    """The major or the minor ones, in pixels. `marks` is ticks x 2 ends x 2, and `anchors` is texts x 2."""

    marks: Array
    width: float
    anchors: Array
    texts: list[str]


class _Ruler(Axis):
    majorTicks = minorTicks = property(lambda _: [])
    _own_style: Style = ()

    def get_major_ticks(self, numticks: int | None = None) -> list[Any]:
        return []

    get_minor_ticks = get_major_ticks

    def set_ticklabels(self, labels: Any, *, minor: bool = False, **style: Any) -> list[Text]:
        self._own_style = tuple(style.items())
        return super().set_ticklabels(labels, minor=minor)

    @property
    def _along(self) -> int:
        return "xy".index(self.axis_name)  # type: ignore[attr-defined]

    @property
    def _style(self) -> Style:
        return tuple((_ALIGNED[self.get_label_position()] | dict(self._own_style)).items())

    @property
    def _outwards(self) -> float:
        """A point away from the axes, in pixels."""
        return (
            (-1 if self.get_label_position() in ("bottom", "left") else 1) * self.figure.dpi / POINTS_AN_INCH
        )

    def _ticks(self, which: Any, frame: Array) -> _Ticks | None:
        """Those in view, around the axes' `frame`."""
        ticker = getattr(self, which)
        if isinstance(ticker.locator, NullLocator):
            return None
        values = np.asarray(self.get_ticklocs(minor=which == "minor"), float)
        if not len(values):
            return None
        texts = np.array(ticker.formatter.format_ticks(values), object)
        first, last, *scaled = self.get_transform().transform(np.r_[self.get_view_interval(), values])
        shares = (np.array(scaled) - first) / (last - first)
        seen = np.abs(shares - 0.5) <= 0.5 + 1e-10
        side = self.get_label_position()
        look = _TICKS[which] | self.get_tick_params(which)
        along = self._along
        feet = np.tile(frame[int(self._outwards > 0)], (seen.sum(), 1))
        feet[:, along] = np.interp(shares[seen], (0, 1), frame[:, along])
        step = self._outwards * np.eye(2)[1 - along]
        marks = np.stack([feet, feet + look["length"] * step], axis=1)
        named = (texts[seen] != "") & look[f"label{side}"]
        anchors = feet[named] + (look["length"] + look["pad"]) * step
        marked = look[side] and look["length"]
        return _Ticks(marks if marked else marks[:0], look["width"], anchors, list(texts[seen][named]))

    def _arrange(self) -> tuple[list[_Ticks], Array]:
        """Moves the label beyond the ticks. Returns them, and the corners of their marks and texts."""
        frame = self.axes.bbox.get_points()
        found = [ticks for which in _TICKS if (ticks := self._ticks(which, frame))]
        scale = abs(self._outwards)
        style = self._style
        corners = [frame]
        for ticks in found:
            extents = np.reshape([_extent(words, style) for words in ticks.texts], (-1, 2, 2))
            corners += [ticks.marks.reshape(-1, 2), (ticks.anchors[:, None] + scale * extents).reshape(-1, 2)]
        points = np.concatenate(corners)
        box = np.array([points.min(axis=0), points.max(axis=0)])
        edge = box[int(self._outwards > 0), 1 - self._along]
        # What the ticks' texts leave out, such as "1e6".
        self.offsetText.set_text(self.get_major_formatter().get_offset())
        if self._along:
            self.label.set_x(edge + self.labelpad * self._outwards)
            self.offsetText.set_y(frame[1, 1] + _OFFSET_PAD * scale)
        else:
            self.label.set_y(edge + self.labelpad * self._outwards)
            self.offsetText.set_y(edge + _OFFSET_PAD * self._outwards)
        return found, box

    def get_tightbbox(self, renderer: Any = None, *, for_layout_only: bool = False) -> Bbox:
        box = self._arrange()[1]
        for text in (self.label, self.offsetText):
            if text.get_text() and text.get_visible():
                corners = text.get_window_extent(renderer).get_points()
                if for_layout_only and text is self.label:  # no margin would make a long label fit
                    corners[:, self._along] = box[:, self._along]
                box = np.array([np.minimum(box[0], corners[0]), np.maximum(box[1], corners[1])])
        return Bbox(box)

    def draw(self, renderer: Any) -> None:
        if not self.get_visible():
            return
        renderer.open_group("axis")
        for ticks in self._arrange()[0]:
            if len(ticks.marks):
                pen = renderer.new_gc()
                pen.set_linewidth(ticks.width)
                strokes = Path(ticks.marks.reshape(-1, 2), [Path.MOVETO, Path.LINETO] * len(ticks.marks))
                renderer.draw_path(pen, strokes, IdentityTransform())
            stamp = _stamp(self._style, self.figure)
            for anchor, words in zip(ticks.anchors, ticks.texts, strict=True):
                stamp.set_position(anchor)
                stamp.set_text(words)
                stamp.draw(renderer)
        self.label.draw(renderer)
        self.offsetText.draw(renderer)
        renderer.close_group("axis")


class _XRuler(_Ruler, XAxis):
    pass


class _YRuler(_Ruler, YAxis):
    pass


class _Panel(Axes):
    def _init_axis(self) -> None:
        self.xaxis = _XRuler(self, clear=False)
        self.yaxis = _YRuler(self, clear=False)
        for side, spine in self.spines.items():
            spine.set_position(("outward", 0))  # else only the first tick would place it
            spine.register_axis(self.yaxis if side in ("left", "right") else self.xaxis)
            spine.set_in_layout(False)  # it would work out the ticks again


class QuickFigure(Figure):
    """All its axes are of the quick kind, those of colour bars too."""

    def add_axes(self, *place: Any, **options: Any) -> Any:
        return super().add_axes(*place, axes_class=_Panel, **options)

    def add_subplot(self, *place: Any, **options: Any) -> Any:
        return super().add_subplot(*place, axes_class=_Panel, **options)
