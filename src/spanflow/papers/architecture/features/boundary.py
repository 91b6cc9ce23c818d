"""The line between the tumour and immune compartments, and each cell's distance from it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from spanflow.arrays import Array
from spanflow.cells.lineages import IMMUNE, lineage_of
from spanflow.errors import InputError, some
from spanflow.formats.geojson_regions import read_regions
from spanflow.papers.architecture.features.graphs import components_of, short_edges
from spanflow.stats.delaunay import OUTSIDE
from spanflow.stats.nearest import Nearest, curve_order

ZONES = ("far_tumour", "close_tumour", "close_immune", "far_immune")
REACH_UM = 300.0
_VOTERS = 48
# A smaller patch is part of the compartment around it.
_LEAST_PATCH_CELLS = 20
# A line through a wider gap between cells is the tissue's edge, and no boundary.
_WIDEST_GAP_UM = 60.0
# Counts a mm of a shorter line would be wild.
_LEAST_LENGTH_UM = 100.0
_STEP_UM = 1.0
_BLOCK = 1000


@dataclass(frozen=True)
class Boundary:
    """`segments` is n x 2 ends x (x, y). `in_tumour` runs over the cells."""

    segments: Array
    in_tumour: Array

    @property
    def length_um(self) -> float:
        return float(np.linalg.norm(self.segments[:, 1] - self.segments[:, 0], axis=1).sum())

    def distances(self, xy: Array) -> Array:
        """Negative in the tumour compartment. The line is sampled every µm."""
        distance = np.maximum(Nearest(_steps(self.segments).mean(axis=1)).distances(xy, 1)[:, 0], 1e-6)
        return np.asarray(np.where(self.in_tumour, -distance, distance))


def _steps(segments: Array) -> Array:
    """The same line, in segments no longer than a step."""
    direction = segments[:, 1] - segments[:, 0]
    pieces = np.ceil(np.linalg.norm(direction, axis=1) / _STEP_UM).astype(int).clip(1)
    owner = np.repeat(np.arange(len(segments)), pieces)
    number = np.arange(len(owner)) - (np.cumsum(pieces) - pieces)[owner]
    along = (number[:, None] + [0, 1]) / pieces[owner, None]
    return np.asarray(segments[owner, :1] + along[..., None] * direction[owner, None])


def _vote(xy: Array, tumour: Array, immune: Array, smoothing_um: float) -> Array:
    """At each cell, from 1 where the nearby tumour and immune cells are all tumour, to -1 where all are immune."""
    voters = tumour | immune
    search = Nearest(xy[voters], balanced_tree=True)
    sign = np.where(tumour[voters], 1.0, -1.0)
    votes = np.empty(len(xy))
    # Enough neighbours to hold most of the kernel's weight in dense tissue.
    count = min(max(2, round(_VOTERS * (smoothing_um / 15) ** 2)), 400, len(sign))
    for block in np.array_split(curve_order(xy), 1 + len(xy) // _BLOCK):
        distance, near = search.neighbours(xy[block], count)
        squared = distance**2
        weight = np.exp((squared.min(axis=1, keepdims=True) - squared) / (2 * smoothing_um**2))
        votes[block] = np.einsum("cn,cn->c", weight, sign[near]) / weight.sum(axis=1)
    return votes


def derive_boundary(
    xy: Array, triangles: Array, tumour: Array, immune: Array, smoothing_um: float
) -> Boundary | None:
    """Where the vote of tumour and immune cells is tied, traced through the triangles between cells."""
    if not (tumour.any() and immune.any()):
        return None
    vote = _vote(xy, tumour, immune, smoothing_um)
    edges = short_edges(xy, triangles, _WIDEST_GAP_UM)
    for patch_is_tumour in (False, True):
        side = (vote > 0) == patch_is_tumour
        small = side & (
            components_of(edges[side[edges[:, 0]] & side[edges[:, 1]]], len(xy))[1] < _LEAST_PATCH_CELLS
        )
        vote[small] = -1.0 if patch_is_tumour else 1.0
    in_tumour = vote > 0
    first, second, third = in_tumour[triangles].T
    crossed = triangles[(first != second) | (second != third)]
    crossed = crossed[(crossed != OUTSIDE).all(axis=1)]
    sides = np.stack([crossed, np.roll(crossed, -1, axis=1)], axis=2)
    lengths = np.linalg.norm(xy[sides[..., 0]] - xy[sides[..., 1]], axis=2)
    longest = lengths.max(axis=1, initial=0)
    # Flat triangles lie along the tissue's edge, where the line would zigzag through them.
    sides = sides[(longest <= _WIDEST_GAP_UM) & (longest < 0.499 * lengths.sum(axis=1))]
    # Each triangle has two crossed sides, so consecutive crossings are the ends of a segment.
    start, end = sides[in_tumour[sides[..., 0]] != in_tumour[sides[..., 1]]].T
    crossings = xy[start] + (vote[start] / (vote[start] - vote[end]))[:, None] * (xy[end] - xy[start])
    boundary = Boundary(crossings.reshape(-1, 2, 2), in_tumour)
    return boundary if boundary.length_um >= _LEAST_LENGTH_UM else None


def read_compartment(path: Path, pixel_size_um: float | None) -> tuple[Any, bool]:
    """The drawn area, and whether it is the tumour compartment and not the immune one."""
    regions = read_regions(path, pixel_size_um)
    tumour = [area for name, area in regions.items() if lineage_of(name) == "tumour" or list(regions) == [""]]
    immune = [area for name, area in regions.items() if lineage_of(name) in IMMUNE]
    if not (tumour or immune):
        cause = f"has no tumour or immune area{f', only {some(regions)}' if regions else ''}."
        raise InputError(
            path, cause, "Give the annotations the class Tumor or Immune cells, or remove the file."
        )
    if not tumour:
        return shapely.union_all(immune), False
    return shapely.difference(shapely.union_all(tumour), shapely.union_all(immune)), True


def drawn_boundary(xy: Array, area: Any, is_tumour: bool) -> Boundary | None:
    """The area's outline, where it has cells on both sides."""
    shapely.prepare(area)
    inside = shapely.contains_xy(area, *xy.T)
    if inside.all() or not inside.any():
        return None
    frame = shapely.box(*(xy.min(axis=0) - _WIDEST_GAP_UM), *(xy.max(axis=0) + _WIDEST_GAP_UM))
    rings = shapely.get_rings(shapely.get_parts(shapely.intersection(area, frame)))
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    segments = _steps(np.stack([corners[:-1], corners[1:]], axis=1)[ring[:-1] == ring[1:]])
    gaps = [Nearest(xy[side]).distances(segments.mean(axis=1), 1)[:, 0] for side in (inside, ~inside)]
    boundary = Boundary(segments[np.maximum(*gaps) <= _WIDEST_GAP_UM / 2], inside == is_tumour)
    return boundary if boundary.length_um >= _LEAST_LENGTH_UM else None


def zones_of(distance: Array, close_um: float) -> Array:
    """Each cell's place in ZONES."""
    return np.where(distance < 0, distance > -close_um, 2 + (distance >= close_um))


def profiles(distance: Array, members: Array, length_um: float, bin_um: float) -> tuple[Array, Array]:
    """The bins' middles, and bins x populations: cells a mm of boundary. Bins that hold no cell are left out."""
    number = np.floor(distance / bin_um).astype(int)
    near = np.abs(number + 0.5) * bin_um < REACH_UM
    bins, place = np.unique(number[near], return_inverse=True)
    counts = np.column_stack([np.bincount(place, member, len(bins)) for member in members[near].T])
    return (bins + 0.5) * bin_um, counts / (length_um / 1000)
