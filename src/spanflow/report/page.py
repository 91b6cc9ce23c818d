"""Rendering sections as one HTML file, with each figure and its numbers beside it."""

import base64
import io
import re
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup, escape
from PIL import Image

from spanflow import __version__
from spanflow.formats.output import clear, write_csv, write_text
from spanflow.locations import RESOURCES
from spanflow.report.blocks import Plot, Section
from spanflow.report.svg import journal_svg
from spanflow.settings import Settings

_SETTING = re.compile(rf"`((?:gene|{'|'.join(Settings.model_fields)})(?:\.[a-z_]+)*|spanflow [A-Za-z ]+)`")
_PIXELS = re.compile(r'(?<=xlink:href=")data:image/png;base64,([^"]+)(?=" id=)')


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer) or (
        isinstance(value, float | np.floating) and abs(float(value)) >= 1000
    ):
        return f"{value:,.0f}"
    return f"{value:z.3g}" if isinstance(value, float | np.floating) else str(value)


def _with_settings(text: str) -> Markup:
    """Escaped, with commands and the names of settings, which messages put in backticks, as code."""
    return Markup(_SETTING.sub(r"<code>\1</code>", str(escape(text))))


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _photograph(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "webp", quality=85, method=0)
    return _address("webp", buffer.getvalue())


def _embed(plot: Plot, folder: Path) -> str:
    """Write the figure's files, and return it as a data address. As an image, an SVG cannot run a script."""
    drawing = journal_svg(plot.figure)
    write_text(drawing, folder / f"{plot.name}.svg")
    if plot.numbers is not None:
        write_csv(plot.numbers, folder / f"{plot.name}.csv")
    if plot.picture:
        drawing = re.sub(r"image-rendering:[a-z-]+;?", "", drawing)
        drawing = _PIXELS.sub(
            lambda png: _photograph(Image.open(io.BytesIO(base64.b64decode(png[1])))), drawing
        )
    return _address("svg+xml", drawing.encode())


def write_page(title: str, sections: list[Section], path: Path) -> None:
    figures = path.with_name("figures")
    clear(figures)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(RESOURCES / "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "cell": _cell,
        "prose": _with_settings,
        "embed": lambda plot: _embed(plot, figures),
        "photograph": lambda pixels: _photograph(Image.fromarray(pixels)),
        "kind": lambda b: type(b).__name__,
    }
    environment.policies["json.dumps_kwargs"] = {}  # keeps the order of legends
    template = environment.get_template("report.html.j2")
    write_text(template.render(title=title, sections=sections, version=__version__), path)
