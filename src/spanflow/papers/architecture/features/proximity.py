"""Whether two kinds of cell are neighbours more often than if cells swapped places at random.

The count of neighbouring pairs is a Mantel statistic, whose mean and variance over all permutations are known
(Mantel 1967), so nothing is shuffled.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.papers.architecture.features.graphs import add_neighbours


def _z_scores(
    pairs: Array, first: Array, second: Array, both: Array, cells: Array, edges: Array, stars: Array
) -> Array:
    """`first`, `second` and `both` count cells of each kind, `edges` sums the degrees and `stars` their squares."""
    # The same three sums for the matrix that says which ordered pairs of cells would count.
    total = first * second - both
    squares = (total + both * (both - 1)) / 2
    rows = ((first - both) * second**2 + (second - both) * first**2 + both * (first + second - 2) ** 2) / 4
    ordered_pairs = cells * (cells - 1)
    ordered_triples = ordered_pairs * (cells - 2)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = edges * total / ordered_pairs
        variance = (
            2 * edges * squares / ordered_pairs
            + 4 * (stars - edges) * (rows - squares) / ordered_triples
            + (edges**2 - 4 * stars + 2 * edges)
            * (total**2 - 4 * rows + 2 * squares)
            / (ordered_triples * (cells - 3))
            - mean**2
        )
        # Where every cell is of a kind, the count is fixed and the variance is rounding error.
        return np.where(
            (cells > 3) & (variance > 1e-12 * mean**2), (pairs - mean) / np.sqrt(variance), np.nan
        )


def _neighbours_sums(edges: Array, flags: Array) -> Array:
    """Cells x kinds: each cell's neighbours that have each of the flags."""
    sums = np.zeros(flags.shape, np.float32)
    add_neighbours(edges, np.ascontiguousarray(flags, np.float32), sums)
    return sums


def neighbour_counts(edges: Array, positive: Array) -> Array:
    """Kinds x kinds: the ordered pairs of neighbours. Two neighbours of one kind make two pairs."""
    return np.asarray(positive.T.astype(float) @ _neighbours_sums(edges, positive))


@kernel
def _tally(edges: Array, kind: Array, pairs: Array, degree: Array) -> None:
    for edge in range(len(edges)):
        first, second = np.uint64(edges[edge, 0]), np.uint64(edges[edge, 1])
        pairs[kind[first], kind[second]] += 1
        degree[first] += 1
        degree[second] += 1


@dataclass(frozen=True)
class TypedGraph:
    """`pairs` is types x types, as `neighbour_counts` gives it. `counts` has each type's cells.

    `degrees` has the number of cells, the sum of their degrees and that of the squares.
    """

    edges: Array
    pairs: Array
    counts: Array
    degrees: Array

    @classmethod
    def of(cls, edges: Array, kind: Array, kinds: int) -> Self:
        once = np.zeros((kinds, kinds), int)
        degree = np.zeros(len(kind), int)
        _tally(edges, kind, once, degree)
        degrees = np.array([len(degree), degree.sum(), degree @ degree], float)
        return cls(edges, once + once.T, np.bincount(kind, minlength=kinds), degrees)

    def _among_all(self, pairs: Array, both: Array, least: int) -> Array:
        first = np.diag(both)[:, None]
        second = np.diag(both)[None, :]
        scores = _z_scores(pairs, first, second, both, *self.degrees)
        return np.where(np.minimum(first, second) >= least, scores, np.nan)

    def group_proximity(self, members: Array, least: int = 1) -> Array:
        """As `proximity`, but quicker, for groups of types. `members` flags types x groups."""
        members = members.astype(float)
        return self._among_all(members.T @ self.pairs @ members, (members.T * self.counts) @ members, least)

    def proximity(self, positive: Array, known: Array | None = None, least: int = 1) -> Array:
        """Kinds x kinds z-scores, from cells x kinds flags. A cell may be of several kinds, and takes them with it.

        A pair is measured among the cells that are `known` for both, and needs `least` of each kind there.
        """
        scores = np.full((positive.shape[1],) * 2, np.nan)
        shown = np.flatnonzero(positive.any(axis=0))
        positive = positive.take(shown, axis=1)
        if known is None or known.all():
            flags = positive.astype(float)
            found = self._among_all(neighbour_counts(self.edges, positive), flags.T @ flags, least)
        else:
            found = _among_known(self.edges, positive, known[:, shown], least)
        scores[np.ix_(shown, shown)] = found
        return scores


def _among_known(edges: Array, positive: Array, known: Array, least: int) -> Array:
    kinds = positive.shape[1]
    scores = np.full((kinds, kinds), np.nan)
    waiting = np.flatnonzero(known.any(axis=0))
    while len(waiting):
        # Markers of one round are missing in the same cells, and are done together, against all that remain.
        measured = known[:, waiting[:1]]
        alike = waiting[(known[:, waiting] == measured).all(axis=0)]
        shared = (known[:, waiting] & measured).astype(np.float32)
        ours = (positive[:, alike] & measured).astype(float)
        theirs = positive[:, waiting] * shared
        degrees = (_neighbours_sums(edges, shared) * shared).astype(float)
        first = ours.T @ shared
        second = theirs.sum(axis=0, dtype=float)
        pairs = ours.T @ (_neighbours_sums(edges, theirs) * shared)
        both = ours.T @ theirs
        cells = shared.sum(axis=0, dtype=float)
        block = _z_scores(pairs, first, second, both, cells, degrees.sum(axis=0), (degrees**2).sum(axis=0))
        block[np.minimum(first, second) < least] = np.nan
        scores[np.ix_(alike, waiting)] = block
        scores[np.ix_(waiting, alike)] = block.T
        waiting = np.setdiff1d(waiting, alike)
    return scores
