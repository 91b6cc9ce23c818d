"""Neighbourhoods: kinds of surroundings, told by the types of each cell's nearest cells (Schürch 2020)."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from spanflow.arrays import Array
from spanflow.cells.cell_types import CellTyping
from spanflow.formats.cell_store import CALLED_TYPE, CellStore, positions
from spanflow.randomness import stream
from spanflow.settings import Settings

_SAMPLED_CELLS = 15_000
_STARTS = 4
_ROUNDS = 20
_BLOCK = 50_000
# After its commonest type, a name has those that make up at least this share.
_NAMED_SHARE = 0.15


def _in_blocks(places: Array, xy: Array, kind: Array, kinds: int, nearest: int) -> Iterator[Array]:
    from spanflow.stats.nearest import Nearest

    typed = kind >= 0
    count = min(nearest, int(typed.sum()))
    search = Nearest(xy if typed.all() else xy[typed])
    kind = kind[typed]
    for block in np.array_split(places, 1 + len(places) // _BLOCK):
        slots = np.arange(len(block))[:, None] * kinds + kind[search.neighbours(block, count)[1]]
        yield np.bincount(slots.ravel(), minlength=len(block) * kinds).reshape(-1, kinds) / count


def surroundings(places: Array, xy: Array, kind: Array, kinds: int, nearest: int) -> Array:
    """Places x kinds: each kind's share of the nearest cells. Cells of kind -1 do not count, and one must."""
    return np.concatenate([*_in_blocks(places, xy, kind, kinds, nearest)])


def _centres(shares: Array, most: int, rng: np.random.Generator) -> Array:
    """Of the best of a few runs of k-means, with the largest group's first."""
    # In order of content, so that the names of cores do not decide where k-means starts.
    shares = shares[np.lexsort(shares.T)]
    distinct = 1 + (shares[1:] != shares[:-1]).any(axis=1).sum()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # an empty group is dropped below
        runs = [kmeans2(shares, min(most, distinct), _ROUNDS, minit="++", rng=rng)[0] for _ in range(_STARTS)]
    centres = min(runs, key=lambda run: np.sum(vq(shares, run)[1] ** 2))
    sizes = np.bincount(vq(shares, centres)[0], minlength=len(centres))
    return np.asarray(centres[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]])


def _names(centres: Array, types: list[str]) -> list[str]:
    """Such as "72% B cell, 16% CD4 T cell". A name that is taken lists more types."""
    names: list[str] = []
    for centre in centres:
        parts = [f"{centre[t]:.0%} {types[t]}" for t in np.argsort(-centre, kind="stable")]
        fewest = max(1, int((centre >= _NAMED_SHARE).sum()))
        options = [", ".join(parts[:count]) for count in range(fewest, len(parts) + 1)]
        names.append(
            next(name for name in [*options, f"{options[0]} ({len(names) + 1})"] if name not in names)
        )
    return names


@dataclass(frozen=True)
class Neighbourhoods:
    """Each one's centre, in shares of the typing's `types`, among the `nearest` cells with the cell itself."""

    nearest: int
    centres: list[list[float]]
    names: list[str]

    @classmethod
    def fit(cls, store: CellStore, typing: CellTyping, settings: Settings) -> Self:
        """From cells that are spread evenly over the cohort."""
        wanted = settings.architecture.neighbourhoods
        step = 1 + int(store.index["cells"].sum()) // _SAMPLED_CELLS
        parts = []
        for core in store.cores(["x", "y", CALLED_TYPE] if CALLED_TYPE in store.columns else None):
            kind = typing.apply(core.cells).codes
            if (kind >= 0).any():
                xy = positions(core.cells)
                parts.append(
                    surroundings(
                        xy[np.flatnonzero(kind >= 0)[::step]], xy, kind, len(typing.types), wanted.nearest
                    )
                )
        if not parts:
            return cls(wanted.nearest, [], [])
        centres = _centres(np.concatenate(parts), wanted.count, stream(settings.seed, "neighbourhoods"))
        return cls(wanted.nearest, centres.tolist(), _names(centres, typing.types))

    def assign(self, xy: Array, kind: Array) -> Array:
        """Each of a core's cells' place in `names`. All are -1 if no cell has a type."""
        if not (self.names and (kind >= 0).any()):
            return np.full(len(xy), -1)
        centres = np.array(self.centres)
        shares = _in_blocks(xy, xy, kind, centres.shape[1], self.nearest)
        return np.concatenate([vq(block, centres)[0] for block in shares])


def typing_columns(store: CellStore) -> list[str]:
    """Where prepared cells carry their types, their markers need not be read. Under a model of format 1 they do not."""
    return [name for name in store.columns if not (CALLED_TYPE in store.columns and name in store.markers)]
