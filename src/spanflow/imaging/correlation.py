"""Normalized cross-correlation of small patches. For these, OpenCV's Fourier route costs several times as much."""

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel


@kernel
def _box_sums(window: Array, size: int, columns: Array, sums: Array) -> None:
    """Of the values and of their squares, over each square of that size. `columns` is room to work in."""
    side = len(window)
    levels, squares = columns[0], columns[1]
    for x in range(side):
        levels[x] = squares[x] = 0
    for y in range(side):
        for x in range(side):
            new = np.float64(window[y, x])
            levels[x] += new
            squares[x] += new * new
        top = y + 1 - size
        if top < 0:
            continue
        level, square = 0.0, 0.0
        for x in range(size - 1):
            level += levels[x]
            square += squares[x]
        for x in range(side - size + 1):
            level += levels[x + size - 1]
            square += squares[x + size - 1]
            sums[0, top, x], sums[1, top, x] = level, square
            level -= levels[x]
            square -= squares[x]
        for x in range(side):
            old = np.float64(window[top, x])
            levels[x] -= old
            squares[x] -= old * old


@kernel
def _products(patch: Array, window: Array, offsets: Array, found: Array) -> None:
    """Of the flat patch and the flat window from each offset on. Four at a time share the loading of the patch."""
    for first in range(0, len(offsets), 4):
        a, b = window[offsets[first] :], window[offsets[first + 1] :]
        c, d = window[offsets[first + 2] :], window[offsets[first + 3] :]
        with_a = with_b = with_c = with_d = np.float32(0)
        for i in range(len(patch)):
            with_a += patch[i] * a[i]
            with_b += patch[i] * b[i]
            with_c += patch[i] * c[i]
            with_d += patch[i] * d[i]
        found[first], found[first + 1], found[first + 2], found[first + 3] = with_a, with_b, with_c, with_d


@kernel
def _correlate(
    fixed: Array, moving: Array, corners: Array, size: int, offsets: Array, surfaces: Array
) -> None:
    shifts = surfaces.shape[1]
    side, area = size + shifts - 1, size * size
    # With rows as wide as the window's, a patch meets it at any shift in one run of memory.
    patch = np.empty((size, side), np.float32)
    window = np.empty((side, side), np.float32)
    products = np.empty((1, len(offsets)), np.float32)[0]
    columns, sums = np.empty((2, side)), np.empty((2, shifts, shifts))
    for number in range(len(corners)):
        top, left = corners[number, 0], corners[number, 1]
        mean, power = 0.0, 0.0
        for y in range(size):
            own = fixed[top + y, left : left + size]
            for x in range(size):
                mean += own[x]
        mean /= area
        for y in range(size):
            own = fixed[top + y, left : left + size]
            for x in range(side):
                patch[y, x] = 0
            for x in range(size):
                patch[y, x] = own[x] - mean
                power += patch[y, x] * patch[y, x]
        middle = moving[top + side // 2, left + side // 2]
        for y in range(side):
            other = moving[top + y, left : left + side]
            for x in range(side):
                window[y, x] = other[x] - middle  # keeps single precision's digits
        if not power > 0:
            continue
        _box_sums(window, size, columns, sums)
        _products(patch.ravel()[: size * side - shifts + 1], window.ravel(), offsets, products)
        for y in range(shifts):
            for x in range(shifts):
                varied = sums[1, y, x] - sums[0, y, x] * sums[0, y, x] / area
                if varied > 0.5 + 1e-6 * sums[1, y, x]:
                    surfaces[number, y, x] = products[y * shifts + x] / np.sqrt(power * varied)


def correlate_patches(fixed: Array, moving: Array, corners: Array, size: int, reach: int) -> Array:
    """Patches x rows x columns of Pearson's r, which is 0 where either side is flat.

    `corners` has each patch's top and left in `fixed`. `moving` is larger by `reach` on every side.
    """
    shifts = np.arange(2 * reach + 1)
    offsets = (shifts[:, None] * (size + 2 * reach) + shifts).ravel()
    offsets = np.resize(offsets, len(offsets) + -len(offsets) % 4)
    surfaces = np.zeros((len(corners), len(shifts), len(shifts)), np.float32)
    _correlate(fixed, moving, np.ascontiguousarray(corners), size, offsets, surfaces)
    return surfaces


@kernel
def _spreads(image: Array, size: int, spacing: int, columns: Array, spreads: Array) -> None:
    levels, squares = columns[0], columns[1]
    for row in range(len(spreads)):
        for x in range(len(levels)):
            levels[x] = squares[x] = 0
        for y in range(row * spacing, row * spacing + size):
            own = image[y]
            for x in range(len(levels)):
                levels[x] += np.float64(own[x])
                squares[x] += np.float64(own[x]) * np.float64(own[x])
        for column in range(spreads.shape[1]):
            level, square = 0.0, 0.0
            for x in range(column * spacing, column * spacing + size):
                level += levels[x]
                square += squares[x]
            spreads[row, column] = np.sqrt(max(square * size * size - level * level, 0.0)) / (size * size)


def patch_spreads(image: Array, size: int, spacing: int) -> Array:
    """The SD of each square in a grid that starts at the corner. With 16-bit pixels the sums are exact."""
    spreads = np.empty([len(range(0, side - size + 1, spacing)) for side in image.shape])
    _spreads(image, size, spacing, np.empty((2, image.shape[1])), spreads)
    return spreads
