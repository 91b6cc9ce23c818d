"""What a dialect says about a table: where each thing that we need is, among its columns.

A dialect is a module with two functions:

    recognizes(columns) -> bool      from the header alone
    describe(table) -> Dialect
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from spanflow.formats.sheet_numbers import MISSING

Unit = Literal["um", "px"]
# In order of preference, each with the names that tools give it.
REGIONS = {
    "cell": r"(?:entire|whole)[\s._]?cell|cell",
    "nucleus": r"nucleus|nuclei|nuclear|nuc",
    "cytoplasm": r"cytoplasm|cyto|cyt",
    "membrane": r"membrane|memb|mem",
}
REGION = "|".join(REGIONS.values())
BOX = ("x min", "x max", "y min", "y max")
STATISTICS = ("mean", "median")
MICRONS = r"(?:[µμu?\ufffd]|Âµ|¬µ)m|microns?"

_ENDINGS = re.compile(
    r"(--.+_(cell|cellRing|nuclei|nucleiRing|cyto|cytoRing)|_cell_seg_data|_QUANT|_metadata_file|[ _]detections|[ _]measurements"
    r"|(_\d+_job\d+.*)?[._]object_(results|data)|_compensated"
    r"|[.,](gz|csv|tsv|txt|xlsx|parquet|h5ad|zarr|ome|tiff?|qptiff|im3|svs|czi|ndpi|vsi|mcd|png|jpg)( - resolution #1)?)$",
    re.IGNORECASE,
)


class Formula(NamedTuple):
    """A value that is worked out from columns: from arrays for a number, and from one row's texts for a name."""

    columns: tuple[str, ...]
    combine: Callable[..., Any]


Names = dict[str, Formula | None]


class Measure(NamedTuple):
    marker: str
    formula: Formula
    region: str = "cell"
    statistic: str = "mean"


@dataclass
class Dialect:
    """`unit` is None if the table does not say.

    `names` may hold core, patient, slide, cell_type and compartment, and `skip`, which is filled for rows that
    are no cells. `batch` stands in for a slide, and `field` parts a core where it has several.
    `transformed` is None if only the values can tell.
    """

    kind: str
    x: Formula
    y: Formula
    unit: Unit | None
    measures: list[Measure]
    names: Names = field(default_factory=dict)
    label: str | None = None
    area: str | None = None
    area_unit: Unit = "px"
    transformed: bool | None = None
    as_measured: bool = False  # the tool writes intensities on a linear scale
    named_by_file: bool = False  # the file's name is better than the table's for its only core
    notes: list[str] = field(default_factory=list)


def spaced(pattern: str) -> str:
    """A space stands for any separator, or none."""
    return pattern.replace(" ", "[ ._-]*")


def find(columns: Iterable[str], *patterns: str) -> str | None:
    """The first column to match the first pattern that any matches, as `spaced` reads it."""
    return _find(tuple(columns), patterns)


# A cohort may have thousands of files with one header.
@lru_cache(maxsize=1024)
def _find(columns: tuple[str, ...], patterns: tuple[str, ...]) -> str | None:
    for pattern in patterns:
        compiled = re.compile(spaced(pattern), re.IGNORECASE)
        if found := next(filter(compiled.fullmatch, columns), None):
            return found
    return None


def has(columns: Sequence[str], *patterns: str) -> bool:
    return all(find(columns, pattern) for pattern in patterns)


def unchanged(values: Any) -> Any:
    return values


def number(column: str | None) -> Formula:
    assert column
    return Formula((column,), unchanged)


def box_centre(columns: Sequence[str], axis: str) -> Formula:
    sides = (str(find(columns, f"{axis} min")), str(find(columns, f"{axis} max")))
    return Formula(sides, lambda low, high: (low + high) / 2)


def known(text: str) -> str:
    return "" if text.casefold() in MISSING else text


def named(*columns: str | None) -> Formula | None:
    """The text of those columns that exist, joined."""
    found = tuple(filter(None, columns))
    return Formula(found, lambda *texts: "_".join(filter(known, texts))) if found else None


def image_named(image: str | None, *others: str | None) -> Formula | None:
    """As `named`, for an image's file name or path."""
    if not image:
        return named(*others)
    return Formula(
        (image, *filter(None, others)), lambda path, *rest: "_".join(filter(known, (short_name(path), *rest)))
    )


def short_name(name: str) -> str:
    """A core's name, from its image's or table's: without folders, suffixes and what tools append."""
    name = re.split(r"[/\\]", name)[-1]
    while (shorter := _ENDINGS.sub("", name)) not in (name, ""):
        name = shorter
    return name


def region_of(text: str | None) -> str:
    return next(
        (region for region, names in REGIONS.items() if re.fullmatch(names, text or "", re.I)), "cell"
    )


def parse_measures(columns: Iterable[str], *patterns: str) -> list[Measure]:
    """From patterns with the group `marker`, and perhaps `region` and `statistic`. The first to match counts."""
    return list(_parse_measures(tuple(columns), patterns))


@lru_cache(maxsize=64)
def _parse_measures(columns: tuple[str, ...], patterns: tuple[str, ...]) -> list[Measure]:
    compiled = [re.compile(pattern, re.IGNORECASE) for pattern in patterns]
    measures = []
    for column in columns:
        if match := next(filter(None, (pattern.fullmatch(column) for pattern in compiled)), None):
            parts = match.groupdict()
            statistic = (parts.get("statistic") or "mean").casefold()
            measures.append(
                Measure(parts["marker"].strip(), number(column), region_of(parts.get("region")), statistic)
            )
    return measures


def without_dye(marker: str) -> str:
    """'CD8 (Opal 520)', and what R and janitor make of it: 'CD8..Opal.520' and 'cd8_opal_520'."""
    return re.sub(r" \([^()]*\)$|[._]+opal[._](polaris[._])?\d{3}\.?$", "", marker, flags=re.IGNORECASE)


def shortened(measures: list[Measure], shorten: Callable[[str], str]) -> list[Measure]:
    """With shorter names for markers, except where two would then share one."""
    short = {measure.marker: shorten(measure.marker) for measure in measures}
    counts = Counter(short.values())
    return [
        m._replace(marker=short[m.marker]) if short[m.marker] and counts[short[m.marker]] == 1 else m
        for m in measures
    ]
