"""Digests by which a core is known again under any name. Only someone who has its cells can work them out."""

import hashlib

import numpy as np

from spanflow.arrays import Array
from spanflow.formats.cell_store import CellStore

_LANDMARKS = 12


def digest(values: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()[:12]


def stain_digests(values: Array) -> list[str]:
    """Of cells x markers as measured, in float32: in any order of rows, and then as models of format 1 took it."""
    varies = np.fmin.reduce(values) < np.fmax.reduce(values)
    filled = values if np.isfinite(values).all() else np.nan_to_num(values, nan=-1)
    digests = [digest(np.sort(filled, axis=0))] if varies.any() else []
    return digests + ([digest(values[:, :1])] if varies[:1].any() else [])


class Stains:
    """Reads these markers of a store's cores, and works out each core's digests the first time that it does."""

    def __init__(self, store: CellStore, markers: list[str]) -> None:
        self.store = store
        self.markers = markers
        self._digests: dict[str, list[str]] = {}

    def values(self, core: str) -> Array:
        values = self.store.values(core, self.markers)
        if core not in self._digests:
            self._digests[core] = stain_digests(values)
        return values

    def digests(self, core: str) -> list[str]:
        if core not in self._digests:
            self.values(core)
        return self._digests[core]


def layout_digest(xy: Array) -> str:
    """Of the number of cells and a few of their positions in whole µm, so that it mostly outlasts a new export."""
    ordered = np.sort(xy, axis=0)
    landmarks = ordered[np.linspace(0, len(ordered) - 1, _LANDMARKS).astype(int)]
    return digest(np.append(landmarks.round(), len(xy)).astype(np.int64))
