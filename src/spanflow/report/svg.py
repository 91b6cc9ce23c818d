"""Laying a figure out, and saving it as SVG at a journal's width."""

import io
import re
from functools import cache

from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

_POINTS_AN_INCH = 72
# One, one and a half, and two columns of most journals.
_JOURNAL_WIDTHS_MM = (89, 120, 183)
# Figures are drawn larger than they print. Shrunk no further than this, our smallest type stays above 5 points.
_LEAST_SCALE = 0.72
_PRINTED_DPI = 300
_MM_AN_INCH = 25.4


class _Canvas(FigureCanvasSVG):
    @staticmethod
    @cache
    def get_renderer() -> RendererSVG:
        """What measures texts for a layout. It is one for all figures, since it remembers the sizes."""
        return RendererSVG(1, 1, io.StringIO())  # type: ignore[no-untyped-call]


def _lay_out(figure: Figure) -> None:
    """Left to `savefig`, the layout would cost a second drawing of everything."""
    if engine := figure.get_layout_engine():
        _Canvas(figure)
        figure.set_dpi(_POINTS_AN_INCH)
        if len(figure.axes) == 1 and not (figure.legends or figure.texts):
            figure.set_layout_engine(None)
            engine = TightLayoutEngine(pad=0.5)  # it measures once, and the other twice
        engine.execute(figure)
        figure.set_layout_engine(None)


def journal_svg(figure: Figure) -> str:
    """At the narrowest of the journals' widths that keeps it legible, with any layers of pixels at 300 dpi."""
    width, height = figure.get_size_inches() * _MM_AN_INCH
    printed = next((mm for mm in _JOURNAL_WIDTHS_MM if mm >= _LEAST_SCALE * width), _JOURNAL_WIDTHS_MM[-1])
    _lay_out(figure)
    file = io.StringIO()
    figure.savefig(file, format="svg", dpi=round(_PRINTED_DPI * printed / width), metadata={"Date": None})
    size = f'width="{printed}mm" height="{height * printed / width:.1f}mm"'
    return re.sub(r'width="[\d.]+pt" height="[\d.]+pt"', size, file.getvalue(), count=1)
