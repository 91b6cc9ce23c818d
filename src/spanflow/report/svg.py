"""Laying a figure out, and drawing it as SVG at a journal's width."""

# mypy: allow-untyped-calls

import base64
import io
import re
from functools import cache, lru_cache
from typing import Any

from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from spanflow.arrays import Array
from spanflow.formats.png import rgba_png

POINTS_AN_INCH = 72
# One, one and a half, and two columns of most journals.
_JOURNAL_WIDTHS_MM = (89, 120, 183)
# Figures are drawn larger than they print. Shrunk no further than this, our smallest type stays above 5 points.
_LEAST_SCALE = 0.72
_PRINTED_DPI = 300
_MM_AN_INCH = 25.4

_text_size = lru_cache(4096)(text_to_path.get_text_width_height_descent)


def data_address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


class _Renderer(RendererSVG):
    """It remembers the sizes of texts from figure to figure, and keeps its layers of pixels by their addresses."""

    def __init__(self, width: float, height: float, file: io.StringIO, dpi: int) -> None:
        super().__init__(width, height, file, image_dpi=dpi, metadata={"Date": None})
        self.layers: dict[str, Array] = {}

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> tuple[float, float, float]:
        return _text_size(s, prop, ismath)

    def draw_image(self, gc: Any, x: float, y: float, im: Any, transform: Any = None) -> None:
        """`transform` takes the unit square to the image's place. Without it, a pixel is a printed dot."""
        rows, columns = im.shape[:2]
        if not im.size:
            return
        address = data_address("png", rgba_png(im))
        self.layers[address] = im
        looks = {"xlink:href": address, "width": str(columns), "height": str(rows)}
        if transform is None:
            place = Affine2D().scale(POINTS_AN_INCH / self.image_dpi)
        else:
            place = Affine2D().scale(1 / columns, 1 / rows) + transform
            looks["style"] = "image-rendering:crisp-edges;image-rendering:pixelated"
            looks["opacity"] = f"{gc.get_alpha():g}"
        flipped = place + Affine2D().translate(x, y - self.height).scale(1, -1)
        matrix = " ".join(f"{number:.6f}" for number in flipped.get_matrix()[:2].T.flat)
        self.writer.start("g", **self._get_clip_attrs(gc))
        self.writer.element("image", attrib=looks, transform=f"matrix({matrix})")
        self.writer.end("g")


@cache
def text_measurer() -> RendererSVG:
    return _Renderer(1, 1, io.StringIO(), POINTS_AN_INCH)


def _lay_out(figure: Figure) -> None:
    if engine := figure.get_layout_engine():
        vars(figure.canvas)["get_renderer"] = text_measurer
        if len(figure.axes) == 1 and not (figure.legends or figure.texts):
            figure.set_layout_engine(None)
            engine = TightLayoutEngine(pad=0.5)  # it measures once, and the other twice
        engine.execute(figure)
        figure.set_layout_engine(None)


def journal_svg(figure: Figure) -> tuple[str, dict[str, Array]]:
    """At the narrowest of the journals' widths that keeps it legible, with any layers of pixels at 300 dpi.

    With it come those layers (rows x columns x RGBA), by the address under which the SVG holds each.
    """
    inches = figure.get_size_inches()
    width, height = inches * _MM_AN_INCH
    printed = next((mm for mm in _JOURNAL_WIDTHS_MM if mm >= _LEAST_SCALE * width), _JOURNAL_WIDTHS_MM[-1])
    dpi = round(_PRINTED_DPI * printed / width)
    figure.set_dpi(POINTS_AN_INCH)
    _lay_out(figure)
    file = io.StringIO()
    shapes = _Renderer(inches[0] * POINTS_AN_INCH, inches[1] * POINTS_AN_INCH, file, dpi)
    renderer: Any = MixedModeRenderer(figure, inches[0], inches[1], dpi, shapes)
    figure.draw(renderer)
    shapes.finalize()
    size = f'width="{printed}mm" height="{height * printed / width:.1f}mm"'
    return re.sub(r'width="[\d.]+pt" height="[\d.]+pt"', size, file.getvalue(), count=1), shapes.layers
