"""How pairs of types or lineages lie together, in measures that do not grow with the amount of tissue."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np

from spanflow.arrays import Array
from spanflow.cells.window import TissueWindow
from spanflow.papers.architecture.features.core import TypedCore
from spanflow.papers.architecture.features.proximity import TypedGraph
from spanflow.papers.architecture.features.tables import Columns, joined
from spanflow.stats.ripley import cross_k, possible_pairs


@dataclass(frozen=True)
class _Groups:
    """The lineages, or the commonest types. `members` flags types x groups."""

    what: str
    names: list[str]
    members: Array


def _groupings(core: TypedCore) -> list[_Groups]:
    lineages = list(core.definitions.lineages)
    common = [name for name in core.types if name in core.definitions.common_types]
    flags = np.array(core.types, object)[:, None] == np.array(common, object)
    return [_Groups("lineages", lineages, core.table(lineages) * 1.0), _Groups("types", common, flags * 1.0)]


def add_contacts(core: TypedCore, graph: TypedGraph) -> None:
    """For each ordered pair of groups: the second's share of the cells that are in contact with the first."""
    pairs = graph.pairs
    for groups in _groupings(core):
        between = groups.members.T @ pairs @ groups.members
        contacts = np.broadcast_to((pairs.sum(axis=1) @ groups.members)[:, None], between.shape)
        enough = (core.counts @ groups.members >= core.settings.min_cells)[:, None] & (contacts > 0)
        shares = np.divide(between, contacts, out=np.full(between.shape, np.nan), where=enough)
        names = (f"contact_{groups.what}:{a}~{b}" for a, b in product(groups.names, repeat=2))
        core.measures.add(names, shares.ravel(), contacts.ravel())


def add_l_functions(core: TypedCore, window: TissueWindow) -> Columns:
    """L(r) - r for each pair of groups. Returns the core's rows of k_functions.csv."""
    radii = np.unique(core.settings.k_radii_um)
    groupings = _groupings(core)
    every = cross_k(core.xy, core.kind, np.hstack([groups.members for groups in groupings]), radii, window)
    tables = []
    start = 0
    for groups in groupings:
        first, second = np.triu_indices(len(groups.names))
        sizes = core.counts @ groups.members
        possible = possible_pairs(groups.members, core.counts)[first, second]
        # Where chance would give only a few pairs, none is the commonest count, whatever the tissue does.
        by_chance = np.pi * radii[:, None] ** 2 * possible / window.area_um2
        enough = np.minimum(by_chance, np.minimum(sizes[first], sizes[second])) >= core.settings.min_cells
        k = np.where(enough, every[:, start + first, start + second], np.nan)
        names = np.array(groups.names, object)
        table = {
            "of": np.full(k.size, groups.what, object),
            "first": np.tile(names[first], len(radii)),
            "second": np.tile(names[second], len(radii)),
            "r_um": np.repeat(radii, len(first)),
            "k": k.ravel(),
            "l": np.sqrt(k.ravel() / np.pi),
        }
        pairs = list(combinations_with_replacement(groups.names, 2))
        features = (f"l_{groups.what}:{r:g}:{a}~{b}" for r in radii for a, b in pairs)
        core.measures.add(features, table["l"] - table["r_um"], by_chance.ravel())
        tables.append({name: column[~np.isnan(table["k"])] for name, column in table.items()})
        start += len(groups.names)
    return joined(tables)
