"""QuPath's detection measurements, which spell an intensity in several ways."""

import re
from collections.abc import Sequence

from spanflow.formats.dialects import base
from spanflow.formats.dialects.base import MICRONS, REGION, Dialect, Formula, find, has, named, number
from spanflow.formats.raw_tables import RawTable

_STATISTIC = "(?P<statistic>mean|median)"
_SPELLINGS = (
    rf"(?P<marker>.+): (?P<region>{REGION}): {_STATISTIC}",  # CD8: Cell: Mean
    rf"(?P<region>{REGION}): (?P<marker>.+?):? {_STATISTIC}",  # Cell: CD8 mean, and Cell: CD8: Mean
    rf"(?:ROI: [^:]+ per pixel: )?(?P<marker>.+): {_STATISTIC}",  # CD8: Mean
)
# Averages over a cell's surroundings, and the like.
_DERIVED = re.compile(
    r"(smoothed|cluster|delaunay|square|circle|distance|signed distance)\b|.*haralick", re.I
)
_NO_PARENT = re.compile(r"root object.*|image|annotation|pathannotationobject|tma core.*|", re.IGNORECASE)
_NO_CELLS = ("annotation", "tile", "tma core", "root", "image")
_TMA_CORE = re.compile(r"[A-Z]{1,2}-\d{1,2}|\d{1,2}-[A-Z]{1,2}")


def _centroid(axis: str) -> str:
    return rf"centroid {axis} ({MICRONS}|px)"


def _tissue_class(parent: str) -> str:
    parent = re.sub(r"^(?:Annotation|PathAnnotationObject) \((.*)\)$", r"\1", parent)
    return "" if _NO_PARENT.fullmatch(parent) or _TMA_CORE.fullmatch(parent) else base.known(parent)


def _cell_type(name: str) -> str:
    return "" if re.fullmatch(r"Path\w+Object|unclassified", name, re.IGNORECASE) else base.known(name)


def _core(image: str | None, tma_core: str | None, parent: str | None) -> Formula | None:
    """Older versions name a cell's TMA core only as its parent."""
    by_image = base.image_named(image, tma_core)
    if tma_core or not parent:
        return by_image

    def name(parent: str, image: str = "") -> str:
        return "_".join(filter(None, (base.short_name(image), parent if _TMA_CORE.fullmatch(parent) else "")))

    return Formula((parent, *filter(None, [image])), name)


def recognizes(columns: Sequence[str]) -> bool:
    return has(columns, _centroid("x"), _centroid("y"))


def describe(table: RawTable) -> Dialect:
    columns = table.columns
    x, y = (find(columns, rf"centroid {axis} ({MICRONS})", _centroid(axis)) for axis in "xy")
    measures = base.parse_measures((c for c in columns if not _DERIVED.match(c)), *_SPELLINGS)
    parent, kind, tma_core = find(columns, "parent"), find(columns, "object type"), find(columns, "tma core")
    classes = find(columns, "classification", "class", "name")
    area = find(columns, rf"cell: area( ({MICRONS}|px)\^2)?", rf"area ({MICRONS}|px)\^2")
    in_pixels = str(x).casefold().endswith("px")
    return Dialect(
        "QuPath",
        number(x),
        number(y),
        "px" if in_pixels else "um",
        base.shortened(measures, lambda marker: re.sub(r" \((C\d+|Opal[^)]*)\)$", "", marker)),
        {
            "core": _core(find(columns, "image"), tma_core, parent),
            "slide": base.image_named(find(columns, "image")) if tma_core else None,
            "patient": named(find(columns, "patient( id)?", "case id", "unique id")),
            "cell_type": Formula((classes,), _cell_type) if classes else None,
            "compartment": Formula((parent,), _tissue_class) if parent else None,
            "skip": Formula((kind,), lambda k: k if k.casefold() in _NO_CELLS else "") if kind else None,
        },
        area=area,
        area_unit="px" if in_pixels else "um",
        as_measured=True,
    )
