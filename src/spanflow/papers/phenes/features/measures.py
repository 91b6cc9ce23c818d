"""What is counted in each core, and the phenes that a patient's sums give."""

from dataclasses import dataclass
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.papers.phenes.features import names
from spanflow.papers.phenes.features.cooccurrence import cooccurrence_phenes, pair_counts
from spanflow.papers.phenes.features.regions import (
    AROUND_TUMOUR,
    HEALTHY,
    STROMA,
    TISSUE,
    TUMOUR,
    CoreRegions,
)
from spanflow.settings.phenes import Phenes
from spanflow.stats.nearest import Nearest, curve_order

NEIGHBOURS = (4, 8)
# Added to both counts of a ratio, so that none in the denominator gives a large ratio, not an infinite one.
_HALF_CELL = 0.5
_BLOCK = 8192


@dataclass(frozen=True)
class Catalogue:
    """What fixes the columns. The first `paired` of the `types` get ratios and distances to each other.

    `absent` are the regions that no patient in training had. It is None in models of format 1, which counted zero
    cells in a region that a patient lacks.
    """

    types: list[str]
    paired: int
    regions: list[str]
    glands: bool
    absent: list[str] | None = None

    @property
    def region_pairs(self) -> list[tuple[str, str]]:
        """Each region against the tumour and the stroma, but for those that one of the two holds."""
        others = [region for region in self.regions if region != TISSUE]
        pairs = [(a, b) if b in (TUMOUR, STROMA) else (b, a) for a, b in combinations(others, 2)]
        return [
            (a, b) for a, b in pairs if b in (TUMOUR, STROMA) and not (a in AROUND_TUMOUR[1:] and b == STROMA)
        ]


class Sums(NamedTuple):
    """All that adds up over a patient's cores.

    `area` is by region, in mm², and `cells` by type and region. `distance` is the sum of the `measured` cells' mean
    distances, both by neighbours, source, target and region.
    """

    cores: Array
    area: Array
    cells: Array
    distance: Array
    measured: Array
    gland_pairs: Array


def _mean_distances(xy: Array, members: Array, searches: list[Nearest]) -> Array:
    """NEIGHBOURS x targets x cells, and infinite where there are too few. `members` flags cells x targets."""
    means = np.empty((len(NEIGHBOURS), len(searches), len(xy)))
    for target, search in enumerate(searches):
        near = search.distances(xy, max(NEIGHBOURS) + 1)
        for level, count in enumerate(NEIGHBOURS):
            _mean_of_first(near, count, members, target, means[level, target])
    return means


@kernel
def _mean_of_first(near: Array, count: int, members: Array, target: int, means: Array) -> None:
    for cell in range(len(near)):
        # No cell is its own neighbour, so a target's first distance, which is 0, gives way to one more.
        total = near[cell, count * members[cell, target]]
        for rank in range(1, count):
            total += near[cell, rank]
        means[cell] = total / count


def core_sums(
    xy: Array, members: Array, regions: CoreRegions, catalogue: Catalogue, settings: Phenes
) -> Sums:
    """`members` is cells x the catalogue's types. A cell's neighbours may lie in any region of its core."""
    window = regions.window
    masks = [regions.masks.get(name, np.zeros_like(window.mask)) for name in catalogue.regions]
    order = curve_order(xy)
    xy = np.ascontiguousarray(xy).take(order, axis=0)
    members = np.ascontiguousarray(members).take(order, axis=0)
    at = np.ravel_multi_index(window.pixels(xy), window.mask.shape)
    inside = np.column_stack([mask.take(at) for mask in masks])
    area = np.array([np.count_nonzero(mask) for mask in masks]) * (window.pixel_um / 1000) ** 2
    cells = np.zeros((members.shape[1], len(masks)))
    distance, measured = np.zeros((2, len(NEIGHBOURS), catalogue.paired, catalogue.paired, len(masks)))
    searches = [Nearest(xy.compress(target, axis=0)) for target in members.T[: catalogue.paired]]
    for start in range(0, len(xy), _BLOCK):
        block = slice(start, start + _BLOCK)
        cells += members[block].T.astype(float) @ inside[block]
        asked = start + np.flatnonzero(members[block, : catalogue.paired].any(axis=1))
        sources = members[asked, : catalogue.paired]
        means = _mean_distances(xy[asked], sources, searches)
        for source, member in enumerate(sources.T):
            own = means.compress(member, axis=2)
            known = np.isfinite(own)
            places = inside[asked[member]].astype(float)
            distance[:, source] += np.where(known, own, 0) @ places
            measured[:, source] += known @ places
    gland_pairs = pair_counts(regions.glands, settings.gland_sizes_um2, settings.band_um)
    return Sums(np.ones(1), area, cells, distance, measured, gland_pairs)


def _quotient(above: Array, below: Array) -> Array:
    return np.asarray(np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0))


def phene_columns(sums: Sums, catalogue: Catalogue) -> tuple[dict[str, Array], list[str]]:
    """The phenes, from sums that have patients as their first axis, and those to offer to other learners."""
    types = catalogue.types
    regions = catalogue.regions
    paired = catalogue.types[: catalogue.paired]
    area = dict(zip(regions, sums.area.T, strict=True))
    cells = {(t, r): sums.cells[:, i, j] for (i, t), (j, r) in product(enumerate(types), enumerate(regions))}

    def count_ratio(a: tuple[str, str], b: tuple[str, str]) -> Array:
        known = (area[a[1]] > 0) & (area[b[1]] > 0) & (cells[a] + cells[b] > 0)
        return np.where(known, (cells[a] + _HALF_CELL) / (cells[b] + _HALF_CELL), np.nan)

    offered = {names.density(*key): _quotient(count, area[key[1]]) for key, count in cells.items()}
    for region, (a, b) in product(regions, combinations(paired, 2)):
        name = names.ratio(names.count(a, region), names.count(b, region))
        offered[name] = count_ratio((a, region), (b, region))
    if catalogue.glands:
        offered |= cooccurrence_phenes(sums.gland_pairs, HEALTHY in regions)
    # Per core, so that a patient with more cores does not seem to have more of everything.
    phenes = {names.area(region): size / sums.cores[:, 0] for region, size in area.items()}
    phenes |= {names.count(*key): count / sums.cores[:, 0] for key, count in cells.items()}
    if catalogue.absent is not None:
        phenes |= {names.area(region): np.full(len(sums.cores), np.nan) for region in catalogue.absent}
        for kind, region in cells:
            phenes[names.count(kind, region)][area[region] == 0] = np.nan
    between = [((kind, a), (kind, b)) for kind, (a, b) in product(types, catalogue.region_pairs)]
    for above, below in between:
        phenes[names.ratio(names.count(*above), names.count(*below))] = count_ratio(above, below)
    if {TUMOUR, STROMA} <= set(regions):
        between += [((a, TUMOUR), (b, STROMA)) for a, b in permutations(paired, 2)]
    for above, below in between:
        ratio = count_ratio(above, below) * _quotient(area[below[1]], area[above[1]])
        phenes[names.ratio(names.density(*above), names.density(*below))] = ratio
    mean = _quotient(sums.distance, sums.measured)
    for level, source, target, region in np.ndindex(mean.shape[1:]):
        name = names.distance(NEIGHBOURS[level], paired[source], paired[target], regions[region])
        phenes[name] = mean[:, level, source, target, region]
    return offered | phenes, list(offered)
