"""Connected groups of cells, their types, and how alike their graphs are."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from spanflow.arrays import Array
from spanflow.papers.architecture.features.graph2vec import DIMENSIONS, subtree_words
from spanflow.papers.architecture.features.graphs import components_of

_MOST_WORDS = 1500
_DRAWS = 2000
_BLOCK = 500


@dataclass(frozen=True)
class CoreCommunities:
    """`counts` is communities x cell types. `words` has each one's document for graph2vec."""

    counts: Array
    words: list[Array]


def find_communities(
    edges: Array, kind: Array, kinds: int, least: int, rng: np.random.Generator
) -> tuple[Array, CoreCommunities]:
    """Each cell's community or -1, and the communities: components of at least `least` cells."""
    component, size = components_of(edges, len(kind))
    cells = np.flatnonzero(size >= least)
    member = np.full(len(kind), -1)
    found = cells[component[cells] == cells]
    member[found] = np.arange(len(found))
    member = member[component]
    counts = np.bincount(member[cells] * kinds + kind[cells], minlength=len(found) * kinds).reshape(-1, kinds)
    words = subtree_words(edges, kind).take(cells[np.argsort(member[cells], kind="stable")], axis=0)
    documents = [part.ravel() for part in np.split(words, np.cumsum(counts.sum(axis=1)))[:-1]]
    # A sample describes a huge community as well, and keeps it from outweighing all the others.
    documents = [
        rng.choice(d, _MOST_WORDS, replace=False) if len(d) > _MOST_WORDS else d.copy() for d in documents
    ]
    return member, CoreCommunities(counts, documents)


def _shares(counts: Array) -> Array:
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class CommunityTypes:
    """Each type's centre, in shares of cell types. A type that only one patient had has no name."""

    centres: list[list[float]]
    names: list[str | None]

    @classmethod
    def fit(cls, counts: Array, patients: Array, cell_types: list[str], most: int) -> Self:
        """Ward's clustering of the communities' shares of cell types, each weighted by its number of cells."""
        if not len(counts):
            return cls([], [])
        # In order of content, so that the names of cores do not decide which are drawn.
        ordered = counts[np.lexsort(counts.T)]
        reached = np.cumsum(ordered.sum(axis=1))
        drawn = _shares(ordered[np.searchsorted(reached, (np.arange(_DRAWS) + 0.5) * reached[-1] / _DRAWS)])
        labels = fcluster(linkage(drawn, "ward"), most, "maxclust")
        by_size = sorted(np.unique(labels), key=lambda label: -np.sum(labels == label))
        centres = np.array([drawn[labels == label].mean(axis=0) for label in by_size])
        nearest = cdist(_shares(counts), centres).argmin(axis=1)
        names: list[str | None] = []
        for number, centre in enumerate(centres):
            first, *rest = np.argsort(-centre, kind="stable")[:2]
            main = ", ".join(
                f"{centre[t]:.0%} {cell_types[t]}" for t in [first, *rest] if t == first or centre[t] >= 0.15
            )
            shared = len(set(patients[nearest == number])) > 1
            names.append(f"{chr(ord('A') + len(list(filter(None, names))))}: {main}" if shared else None)
        return cls(centres.tolist(), names)

    @property
    def kept(self) -> list[str]:
        return [name for name in self.names if name]

    def assign(self, counts: Array) -> Array:
        """Each community's place in `kept`, or -1."""
        if not self.centres:
            return np.full(len(counts), -1)
        places = np.array([self.kept.index(name) if name else -1 for name in self.names])
        return np.asarray(places[cdist(_shares(counts), np.array(self.centres)).argmin(axis=1)])


def communication(vectors: Array, kind: Array, kinds: int) -> tuple[Array, Array]:
    """Kinds x kinds, for one core's communities: the pairs whose Spearman p is under 0.05, and all pairs."""
    usable = (kind >= 0) & ~np.isnan(vectors).any(axis=1)
    ranks = stats.rankdata(vectors[usable], axis=1) - (DIMENSIONS + 1) / 2
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True)
    t = stats.t.isf(0.025, DIMENSIONS - 2)
    critical = t / np.sqrt(DIMENSIONS - 2 + t**2)
    members = np.eye(kinds)[kind[usable]]
    alike = np.zeros((kinds, kinds))
    counts = members.sum(axis=0)
    for start in range(0, len(ranks), _BLOCK):
        passes = np.abs(ranks[start : start + _BLOCK] @ ranks.T) > critical
        alike += members[start : start + _BLOCK].T @ passes @ members
    # No community is paired with itself, and a pair within one kind counts once.
    once = 1 - np.eye(kinds) / 2
    return (alike - np.diag(counts)) * once, (np.outer(counts, counts) - np.diag(counts)) * once
