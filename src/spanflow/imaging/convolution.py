"""The segmentation network's convolutions, over images whose channels lie side by side.

Those of 3 x 3 are nearly all of the work, and go by Winograd's F(4 x 4, 3 x 3) (Lavin and Gray 2016): a square of 6 x 6
pixels is taken to a basis in which 36 products give the 4 x 4 results that would take 144. It evaluates polynomials at
0, ±3/4, ±3/2 and infinity, which loses fewer digits than the usual whole numbers do.
"""

import math
from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import inner, kernel
from spanflow.stats.vectors import (
    LANES,
    LINE,
    MOST_LANES,
    Vector,
    address,
    aligned,
    full,
    larger,
    load,
    multiply_add,
    padded,
    prefetch,
    repeated_from,
    store,
)

_A, _B = 0.75, 1.5
_POINTS = np.array([0, _A, -_A, _B, -_B])
_AT_ONCE = 6  # pixels or squares whose sums fill the registers
_BORDER = 1
Six = tuple[Vector, Vector, Vector, Vector, Vector, Vector]


class Planes:
    """`pixels` are rows x columns x channels, and are not set. Around them are zeros.

    They take the memory of `old` ones if that is enough, since fresh memory costs as much as a convolution.
    """

    def __init__(self, height: int, width: int, channels: int, old: "Planes | None" = None) -> None:
        shape = (_BORDER + height + 4, _BORDER + width + _AT_ONCE, channels)  # squares and runs may overhang
        size = math.prod(shape)
        ample = size + size // 4  # an image's first tile lacks two of the margins that later ones have
        self._room: Array = old._room if old and len(old._room) >= size else aligned(ample, np.float32)
        self.padded = self._room[:size].reshape(shape)
        self.padded[:_BORDER] = self.padded[_BORDER + height :] = 0
        self.padded[:, :_BORDER] = self.padded[:, _BORDER + width :] = 0
        self.pixels = self.padded[_BORDER : _BORDER + height, _BORDER : _BORDER + width]

    @property
    def place(self) -> "_Place":
        return _Place(int(self.pixels.ctypes.data), self.padded[0].size, *self.pixels.shape)


class _Place(NamedTuple):
    """Planes as kernels take them: the first pixel's address, and how many numbers make a padded row."""

    start: int
    row: int
    height: int
    width: int
    channels: int


def _packed(weights: Array) -> Array:
    """From ... x inputs x outputs, in the order in which they are read: ... x groups of outputs x inputs x lanes."""
    grouped = weights.reshape(*weights.shape[:-1], -1, LANES).swapaxes(-2, -3)
    packed = aligned(grouped.size, np.float32)
    packed.reshape(grouped.shape)[...] = grouped
    return packed


class Direct:
    """A convolution by its definition. Weights are outputs x inputs x rows x columns; outputs are made up to 32."""

    def __init__(self, weights: Array, bias: Array, stride: int = 1) -> None:
        self.outputs = padded(len(bias), MOST_LANES)
        more = (0, self.outputs - len(bias))
        self._weights = _packed(np.pad(weights.transpose(2, 3, 1, 0).reshape(-1, len(bias)), ((0, 0), more)))
        self._bias = np.pad(bias, more).astype(np.float32)
        self._inputs = weights.shape[1]
        self._side = weights.shape[2]
        self._stride = stride

    def __call__(self, source: Planes, target: Planes, rectified: bool) -> None:
        height, width, _ = target.pixels.shape
        assert source.pixels.shape == (self._stride * height, self._stride * width, self._inputs)
        assert target.pixels.shape[2] == self.outputs
        least = 0.0 if rectified else -np.inf
        weights, bias = address(self._weights), address(self._bias)
        _direct(source.place, target.place, weights, bias, self._side, self._stride, least)


class Winograd:
    """A convolution of 3 x 3 that keeps the number of channels, and is rectified."""

    def __init__(self, weights: Array, bias: Array) -> None:
        assert weights.shape == (len(bias), len(bias), 3, 3)
        assert not len(bias) % MOST_LANES
        gaps = (_POINTS[:, None] - _POINTS + np.eye(5)).prod(axis=1)
        basis = np.vstack([_POINTS[:, None] ** np.arange(3) / gaps[:, None], [0, 0, 1]])
        terms = np.kron(basis, basis) @ weights.transpose(2, 3, 1, 0).reshape(9, -1)
        self._weights = _packed(terms.astype(np.float32).reshape(36, len(bias), len(bias)))
        self._bias = bias.astype(np.float32)

    def __call__(
        self, source: Planes, target: Planes, add_target: bool = False, add_source: bool = False
    ) -> None:
        """What the target holds may be added before rectifying, and the source after."""
        channels = len(self._bias)
        assert source.pixels.shape == target.pixels.shape
        assert source.pixels.shape[2] == channels
        room = aligned(37 * _AT_ONCE * channels + 36 * LANES, np.float32)
        weights, bias = address(self._weights), address(self._bias)
        _winograd(source.place, target.place, weights, bias, address(room), add_target, add_source)


def add_doubled(source: Planes, target: Planes) -> None:
    """Adds each pixel to the four that it covers in planes of twice the sides."""
    height, width, channels = source.pixels.shape
    assert target.pixels.shape == (2 * height, 2 * width, channels)
    assert not channels % MOST_LANES
    _add_doubled(source.place, target.place)


def unfolded(source: Planes, count: int) -> Array:
    """`count` x rows x columns of twice the sides, in which each four channels have become a square of pixels."""
    height, width, channels = source.pixels.shape
    assert 4 * count <= channels
    target = np.empty((count, 2 * height, 2 * width), np.float32)
    _unfold(source.padded.view(np.uint64), target.view(np.uint64))  # two neighbours in a row move as one
    return target


@kernel
def _unfold(source: Array, target: Array) -> None:
    for y in range(target.shape[1] // 2):
        for pair in range(2 * len(target)):
            row = target[pair // 2, 2 * y + pair % 2]
            for x in range(len(row)):
                row[x] = source[_BORDER + y, _BORDER + x, pair]


@kernel
def _add_doubled(source: _Place, target: _Place) -> None:
    for y in range(target.height):
        for x in range(target.width):
            for lane in range(0, target.channels, LANES):
                at = y * target.row + x * target.channels + lane
                coarse = load(source.start, y // 2 * source.row + x // 2 * source.channels + lane)
                store(target.start, at, load(target.start, at) + coarse)


@inner
def _products(values: int, at: int, step: int, weights: int, first: int, count: int, sums: Six) -> Six:
    """Adds to each of six sums a run of `count` values times as many rows of weights. Runs lie `step` apart."""
    a, b, c, d, e, f = sums
    for i in range(count):
        row = load(weights, first + i * LANES)
        a = multiply_add(repeated_from(values, at + i), row, a)
        b = multiply_add(repeated_from(values, at + i + step), row, b)
        c = multiply_add(repeated_from(values, at + i + 2 * step), row, c)
        d = multiply_add(repeated_from(values, at + i + 3 * step), row, d)
        e = multiply_add(repeated_from(values, at + i + 4 * step), row, e)
        f = multiply_add(repeated_from(values, at + i + 5 * step), row, f)
    return a, b, c, d, e, f


@inner
def _load_six(start: int, at: int, step: int) -> Six:
    a, b, c = load(start, at), load(start, at + step), load(start, at + 2 * step)
    return a, b, c, load(start, at + 3 * step), load(start, at + 4 * step), load(start, at + 5 * step)


@inner
def _store_six(start: int, at: int, step: int, values: Six) -> None:
    for i in range(6):
        store(start, at + i * step, values[i])


@kernel
def _direct(
    source: _Place, target: _Place, weights: int, bias: int, side: int, stride: int, least: float
) -> None:
    run = side * source.channels
    step = stride * source.channels
    corner = -((side - stride) // 2) * (source.row + source.channels)
    for y in range(target.height):
        for x in range(0, target.width, _AT_ONCE):
            for lane in range(0, target.channels, LANES):
                own = load(bias, lane)
                sums = (own, own, own, own, own, own)
                for down in range(side):
                    at = corner + (stride * y + down) * source.row + x * step
                    sums = _products(
                        source.start, at, step, weights, (lane * side + down * LANES) * run, run, sums
                    )
                at = y * target.row + x * target.channels + lane
                for i in range(_AT_ONCE):
                    if x + i < target.width:
                        store(target.start, at + i * target.channels, larger(sums[i], full(least)))


@inner
def _to_basis(pixels: Six) -> Six:
    p0, p1, p2, p3, p4, p5 = pixels
    even_a, odd_a = multiply_add(full(-_B * _B), p2, p4), multiply_add(full(-_B * _B), p1, p3)
    even_b, odd_b = multiply_add(full(-_A * _A), p2, p4), multiply_add(full(-_A * _A), p1, p3)
    return (
        multiply_add(full(-_A * _A), multiply_add(full(-_B * _B), p0, p2), even_a),
        multiply_add(full(_A), odd_a, even_a),
        multiply_add(full(-_A), odd_a, even_a),
        multiply_add(full(_B), odd_b, even_b),
        multiply_add(full(-_B), odd_b, even_b),
        multiply_add(full(-_A * _A), odd_a, multiply_add(full(-_B * _B), p3, p5)),
    )


@inner
def _from_basis(terms: Six) -> tuple[Vector, Vector, Vector, Vector]:
    t0, t1, t2, t3, t4, t5 = terms
    even_a, odd_a = t1 + t2, t1 - t2
    even_b, odd_b = t3 + t4, t3 - t4
    zero = full(0)
    return (
        t0 + even_a + even_b,
        multiply_add(full(_A), odd_a, multiply_add(full(_B), odd_b, zero)),
        multiply_add(full(_A * _A), even_a, multiply_add(full(_B * _B), even_b, zero)),
        multiply_add(full(_A * _A * _A), odd_a, multiply_add(full(_B * _B * _B), odd_b, t5)),
    )


@kernel
def _winograd(
    source: _Place, target: _Place, weights: int, bias: int, room: int, add_target: bool, add_source: bool
) -> None:
    """In `room` a square has 37 slots of all channels. Its 36 terms fill the last, and each product moves down one."""
    channels, row = source.channels, source.row
    slots = 37 * channels
    half_done = _AT_ONCE * slots
    across = (source.width + 3) // 4
    squares = (source.height + 3) // 4 * across
    zero = full(0)
    for first in range(0, squares, _AT_ONCE):
        count = min(_AT_ONCE, squares - first)
        for square in range(count):
            top, left = 4 * ((first + square) // across), 4 * ((first + square) % across)
            for lane in range(0, channels, LANES):
                at = (top - 1) * row + (left - 1) * channels + lane
                for x in range(6):
                    terms = _to_basis(_load_six(source.start, at + x * channels, row))
                    _store_six(room, half_done + x * LANES, 6 * LANES, terms)
                for y in range(6):
                    terms = _to_basis(_load_six(room, half_done + 6 * y * LANES, LANES))
                    _store_six(room, square * slots + (6 * y + 1) * channels + lane, channels, terms)
        coming = 4 * ((first + count) // across) * row + 4 * ((first + count) % across) * channels
        for term in range(36):
            # While these products are made, memory brings the next squares: a row of one for each term.
            ahead = coming + term // 6 * row + 4 * (term % 6) * channels
            for at in range(ahead, ahead + 4 * channels, LINE):
                prefetch(source.start, at - row + channels)
                if term < 24:
                    prefetch(target.start, at)
            for lane in range(0, channels, LANES):
                at = term * channels
                sums = (zero, zero, zero, zero, zero, zero)
                sums = _products(room, at + channels, slots, weights, (at + lane) * channels, channels, sums)
                _store_six(room, at + lane, slots, sums)
        for square in range(count):
            top, left = 4 * ((first + square) // across), 4 * ((first + square) % across)
            for lane in range(0, channels, LANES):
                for x in range(6):
                    column = _from_basis(_load_six(room, square * slots + x * channels + lane, 6 * channels))
                    for y in range(4):
                        store(room, half_done + (6 * y + x) * LANES, column[y])
                for y in range(min(4, source.height - top)):
                    results = _from_basis(_load_six(room, half_done + 6 * y * LANES, LANES))
                    for x in range(4):
                        if left + x < source.width:
                            at = (top + y) * row + (left + x) * channels + lane
                            result = results[x] + load(bias, lane)
                            result = larger(result + load(target.start, at) if add_target else result, zero)
                            store(target.start, at, result + load(source.start, at) if add_source else result)
