"""Whole cells, grown from their nuclei.

Each pixel goes to the nucleus that reaches it most cheaply. A step is cheap where membrane or cytoplasm
markers show a cell, and dear down the far side of a membrane, so neighbours meet on its crest and a lone cell
stops just past it.
"""

import cv2
import numpy as np

from spanflow.arrays import Array
from spanflow.imaging.contrast import stain_range
from spanflow.imaging.tiles import tiles
from spanflow.imaging.transform import Transform
from spanflow.jit import inner, kernel

_TILE = 2048
_DESCENT_COST = 1.2  # of the whole way down from a clear membrane, in budgets
_LEVELS = 15


class Guide:
    """What the markers say of each pixel, in one byte: how like a membrane it is, and how like a cell's body."""

    def __init__(self, shape: tuple[int, ...], pixel_size_um: float) -> None:
        self.codes = np.zeros(shape, np.uint8)
        self._size = pixel_size_um

    def add(self, image: Array, transform: Transform, membrane: bool) -> None:
        low, high = stain_range(image, self._size)
        if high <= low:
            return
        wide = 2 * round(3 / self._size) + 1
        for tile in tiles(self.codes.shape, _TILE, 4 * wide):
            # Much is done in place, since fresh memory costs more than the arithmetic.
            stain = transform.resample(image, tile.whole)
            stain -= low
            stain /= high - low
            cv2.patchNaNs(np.clip(stain, 0, 1.5, out=stain), 0)
            stain = cv2.GaussianBlur(stain, (0, 0), max(0.4 / self._size, 0.7))
            codes = self.codes[tile.own]
            if membrane:
                # A ridge counts by its height against the stain around it, so that dim cells have borders too.
                ridge = cv2.morphologyEx(stain, cv2.MORPH_TOPHAT, np.ones((wide, wide), np.uint8))
                around = cv2.dilate(stain, np.ones((wide // 2 | 1,) * 2, np.uint8))
                around *= 0.7
                around += 0.05
                ridge /= around
                ridge -= 0.1
                # Only between clear membranes may a cell go further, since only they are sure to stop it.
                clear = np.multiply(ridge, 5, out=around)
                clear -= 3
                body = cv2.morphologyEx(_levels(clear), cv2.MORPH_CLOSE, np.ones((3 * wide,) * 2, np.uint8))
                np.maximum(codes, _levels(ridge)[tile.own_in_whole] << 4 | codes & _LEVELS, out=codes)
            else:
                stain *= 5
                stain -= 0.5
                body = _levels(stain)
            np.maximum(codes, codes & _LEVELS << 4 | body[tile.own_in_whole], out=codes)


def _levels(shares: Array) -> Array:
    """From 0 to `_LEVELS`. It overwrites the shares."""
    np.clip(shares, 0, 1, out=shares)
    shares *= _LEVELS
    shares += 0.5
    return shares.astype(np.uint8)


def grow_cells(
    labels: Array, nucleus: Array, guide: Guide, pixel_size_um: float, plain_um: float, most_um: float
) -> None:
    """Turns the nuclei's labels into the cells', in place.

    Cells reach `plain_um` past their nuclei where no marker guides them, and up to `most_um` where one does.
    """
    if plain_um == 0:
        return
    most_um = max(most_um, plain_um)
    costs = 1 - np.arange(_LEVELS + 1) / _LEVELS * (1 - plain_um / most_um)
    for tile in tiles(labels.shape, _TILE, int(most_um / pixel_size_um) + 2):
        owner = np.pad(labels[tile.whole].astype(np.int32) * nucleus[tile.whole], 1)
        if owner.any():
            budget = plain_um / pixel_size_um + 1e-3
            spent = (owner == 0) * np.float32(budget)
            codes = np.pad(guide.codes[tile.whole], 1)
            _spread(owner, spent, codes, costs, _DESCENT_COST * budget / _LEVELS)
            labels[tile.own] = owner[1:-1, 1:-1][tile.own_in_whole]


@inner
def _total(spent: float, code_before: int, code: int, step: float, descent_cost: float) -> np.float32:
    descent = max(float(code_before >> 4) - float(code >> 4), 0.0) * descent_cost
    return np.float32(spent + step + descent)


@kernel
def _spread(owner: Array, spent: Array, codes: Array, costs: Array, descent_cost: float) -> None:
    """Cheapest paths, by sweeping down and up the image. The outermost pixels are only padding.

    A row's offers from the row before do not depend on each other, so the compiler makes vectors of them. Of equal
    offers, the first wins: from beside, straight, from behind, from ahead.
    """
    height, width = owner.shape
    steps = np.empty(width)
    offers = np.empty(width, np.float32)
    bidders = np.empty(width, owner.dtype)
    for sweep in range(4):
        way = 1 if sweep % 2 == 0 else -1
        for i in range(1, height - 1):
            y = i if way == 1 else height - 1 - i
            code, own, label = codes[y], spent[y], owner[y]
            for x in range(width):
                steps[x] = costs[code[x] & _LEVELS]
                offers[x] = np.inf
            for aside, length in ((0, 1.0), (-way, 1.4), (way, 1.4)):
                their_code = codes[y - way, 1 + aside :]
                their_spent = spent[y - way, 1 + aside :]
                their_owner = owner[y - way, 1 + aside :]
                for x in range(width - 2):
                    total = _total(
                        their_spent[x], their_code[x], code[x + 1], length * steps[x + 1], descent_cost
                    )
                    bidder, best = their_owner[x], bidders[x + 1]
                    bidders[x + 1] = bidder if total < offers[x + 1] else best
                    offers[x + 1] = min(total, offers[x + 1])
            for j in range(1, width - 1):
                at = np.uint32(j if way == 1 else width - 1 - j)
                beside = np.uint32(at - way)
                least = own[at]
                if own[beside] < least:
                    total = _total(own[beside], code[beside], code[at], steps[at], descent_cost)
                    if total < least:
                        least = own[at] = total
                        label[at] = label[beside]
                if offers[at] < least:
                    own[at] = offers[at]
                    label[at] = bidders[at]
