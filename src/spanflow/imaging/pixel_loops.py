"""The loops over cells' pixels. `measure.CellPixels` describes the list that they work on.

Indices are unsigned where it counts, which spares numba its test for negative ones.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
from numba import njit

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.stats.vectors import prefetch

_PIXELS_A_HINT = 12


def _interpolate(image: Array, x: float, y: float) -> float:
    """Bilinear, and NaN outside the image."""
    last_y, last_x = image.shape[0] - 1, image.shape[1] - 1
    inside = (x >= -0.5) & (x <= last_x + 0.5) & (y >= -0.5) & (y <= last_y + 0.5)
    x, y = min(max(x, 0.0), float(last_x)), min(max(y, 0.0), float(last_y))
    left, top = np.uint32(int(x)), np.uint32(int(y))
    right, bottom = np.uint32(min(int(x) + 1, last_x)), np.uint32(min(int(y) + 1, last_y))
    across, down = x - left, y - top
    upper = image[top, left] * (1 - across) + image[top, right] * across
    lower = image[bottom, left] * (1 - across) + image[bottom, right] * across
    return float(upper * (1 - down) + lower * down) if inside else np.nan


# As a call, it would cost several times its arithmetic.
interpolate = cast(Callable[[Array, float, float], float], njit(inline="always")(_interpolate))


@kernel
def _count_others(mask: Array, y: int, dy: int, dx: int, counts: Array) -> None:
    """Adds 1 for each pixel of row `y` whose neighbour at (dy, dx) has another label, or is outside."""
    width = mask.shape[1]
    first, stop = min(max(-dx, 0), width), max(width - max(dx, 0), 0)
    if not 0 <= y + dy < len(mask) or stop <= first:
        first = stop = 0
    for x in range(first):
        counts[x] += 1
    for x in range(stop, width):
        counts[x] += 1
    if stop:
        ours, theirs, inner = mask[y, first:stop], mask[y + dy, first + dx : stop + dx], counts[first:stop]
        for x in range(len(inner)):
            inner[x] += ours[x] != theirs[x]


@kernel
def classify(mask: Array, nucleus: Array, labels: Array, rim: int) -> tuple[Array, Array, Array]:
    """Each pixel's stretch, the stretches' sizes, and each outline's length by Crofton's formula."""
    parts = np.empty(mask.shape, np.uint8)
    sizes = np.zeros(4 * len(labels), np.int64)
    outline = np.zeros(len(labels))
    slant = int(rim / np.sqrt(2))
    width = mask.shape[1]
    counts = np.empty((3, width), np.uint8)
    cell = 0
    straight, slanted, far = counts[0], counts[1], counts[2]
    for y in range(len(mask)):
        counts[:] = 0
        for kind, dy, dx in ((0, 0, -1), (0, -1, 0), (1, -1, -1), (1, -1, 1)):
            _count_others(mask, y, dy, dx, counts[kind])
        for dy, dx in ((0, rim), (rim, 0), (slant, slant), (slant, -slant)):
            _count_others(mask, y, dy, dx, far)
            _count_others(mask, y, -dy, -dx, far)
        row, part, inner = mask[y], parts[y], nucleus[y]
        for x in range(width):
            part[x] = (far[x] > 0) ^ (0 if inner[x] else 3)
        x = 0
        while x < width:
            label = row[np.uint32(x)]
            edges, corners, packed = 0, 0, 0
            while x < width and row[np.uint32(x)] == label:
                at = np.uint32(x)
                # Four counts of 16 bits in one number: a row is shorter than 65,536.
                packed += 1 << 16 * part[at]
                edges += straight[at]
                corners += slanted[at]
                x += 1
            if label:
                if cell + 1 < len(labels) and labels[cell + 1] == label:
                    cell += 1
                else:
                    cell = int(np.searchsorted(labels, label))
                outline[cell] += np.pi / 4 * (edges + corners / np.sqrt(2))
                for stretch in range(4):
                    sizes[4 * cell + stretch] += (packed >> 16 * stretch) & 0xFFFF
    return parts, sizes, outline


@kernel
def list_pixels(mask: Array, parts: Array, labels: Array, places: Array, xy: Array) -> None:
    last, cell = 0, 0
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            if mask[y, x] != 0:
                if mask[y, x] != last:
                    last = mask[y, x]
                    cell = last - 1 if labels[-1] == len(labels) else int(np.searchsorted(labels, last))
                stretch = np.uint64(4 * cell + parts[y, x])
                place = np.uint64(places[stretch])
                xy[place, 0], xy[place, 1] = x, y
                places[stretch] += 1


@kernel
def moments(xy: Array, starts: Array, stretches: int) -> tuple[Array, Array]:
    cells = len(starts) // 4
    centres, covariances = np.empty((cells, 2)), np.empty((cells, 2, 2))
    for cell in range(cells):
        own = xy[starts[4 * cell] : starts[4 * cell + stretches]]
        sx, sy, xx, yy, both = 0.0, 0.0, 0.0, 0.0, 0.0
        n = float(len(own))
        for i in range(len(own)):
            x, y = float(own[i, 0]), float(own[i, 1])
            sx, sy, xx, yy, both = sx + x, sy + y, xx + x * x, yy + y * y, both + x * y
        cx, cy = sx / n, sy / n
        centres[cell, 0], centres[cell, 1] = cx, cy
        covariances[cell, 0, 0], covariances[cell, 1, 1] = xx / n - cx * cx, yy / n - cy * cy
        covariances[cell, 0, 1] = covariances[cell, 1, 0] = both / n - cx * cy
    return centres, covariances


@kernel
def _room(image: Array, starts: Array) -> tuple[Array, ...]:
    """What `look_up` needs to work in, for the largest cell."""
    most = 0
    for first in range(0, len(starts) - 1, 4):
        most = max(most, starts[first + 4] - starts[first])
    across, down = np.empty(most, np.float32), np.empty(most, np.float32)
    above, below = np.empty(2 * most, image.dtype), np.empty(2 * most, image.dtype)
    return np.empty(most, np.int32), across, down, above, below


@kernel
def look_up(image: Array, xy: Array, matrix: Array, room: tuple[Array, ...], out: Array) -> None:
    """The image at one cell's pixels, through its matrix."""
    a, b, c, d, e, f = matrix[0, 0], matrix[0, 1], matrix[0, 2], matrix[1, 0], matrix[1, 1], matrix[1, 2]
    if a == e == 1 and b == c == d == f == 0:
        for i in range(len(xy)):
            out[i] = (
                image[xy[i, 1], xy[i, 0]] if xy[i, 1] < len(image) and xy[i, 0] < image.shape[1] else np.nan
            )
        return
    # Nearly every cell is well inside the image, and is spared the checks. Finding the places and weighing what
    # lies there have loops of their own, which the compiler turns into vectors.
    flat = image.ravel()
    width = image.shape[1]
    places, across, down, above, below = room
    pairs = xy.ravel()
    # Memory brings the cell's rows while the places are worked out. A hint may lie outside the image.
    for i in range(0, len(pairs), 2 * _PIXELS_A_HINT):
        across_image = int(a * pairs[i] + b * pairs[i + 1] + c)
        prefetch(flat, int(d * pairs[i] + e * pairs[i + 1] + f + 0.5) * width + across_image)
    outside = 0
    last_x, last_y = float(width - 1), float(len(image) - 1)
    for i in range(len(xy)):
        column, row = float(pairs[2 * i]), float(pairs[2 * i + 1])
        x, y = a * column + b * row + c, d * column + e * row + f
        outside += (x < 0) | (x >= last_x) | (y < 0) | (y >= last_y)
        left, top = np.int32(x), np.int32(y)
        places[i], across[i], down[i] = top * np.int32(width) + left, x - left, y - top
    if outside:
        for i in range(len(xy)):
            out[i] = interpolate(image, a * xy[i, 0] + b * xy[i, 1] + c, d * xy[i, 0] + e * xy[i, 1] + f)
        return
    one, next_row = np.uint64(1), np.uint64(width)
    for i in range(len(xy)):
        at = np.uint64(np.uint32(places[i]))
        # With no store between the loads, each pair moves as one.
        square = flat[at], flat[at + one], flat[at + next_row], flat[at + next_row + one]
        above[2 * i], above[2 * i + 1], below[2 * i], below[2 * i + 1] = square
    for i in range(len(xy)):
        upper, lower = np.float32(above[2 * i]), np.float32(below[2 * i])
        upper += across[i] * (np.float32(above[2 * i + 1]) - upper)
        lower += across[i] * (np.float32(below[2 * i + 1]) - lower)
        out[i] = upper + down[i] * (lower - upper)


@kernel
def all_values(image: Array, xy: Array, starts: Array, matrices: Array) -> Array:
    values = np.empty(len(xy), np.float32)
    room = _room(image, starts)
    for cell in range(len(matrices)):
        first, stop = starts[4 * cell], starts[4 * cell + 4]
        look_up(image, xy[first:stop], matrices[cell], room, values[first:stop])
    return values


@kernel
def plain_sums(image: Array, xy: Array, starts: Array) -> Array:
    """As `sums`, for an image of whole numbers in the mask's own frame."""
    found = np.empty((len(starts) - 1, 3))
    flat = image.ravel()
    width = np.uint64(image.shape[1])
    pairs = xy.ravel()
    two, one = np.uint64(2), np.uint64(1)
    for stretch in range(len(found)):
        total = squares = np.uint64(0)
        for i in range(np.uint64(starts[stretch]), np.uint64(starts[stretch + 1])):
            value = np.uint64(flat[pairs[two * i + one] * width + pairs[two * i]])
            total, squares = total + value, squares + value * value
        found[stretch, 0] = starts[stretch + 1] - starts[stretch]
        found[stretch, 1], found[stretch, 2] = total, squares
    return found


@kernel
def sums(
    image: Array, xy: Array, starts: Array, matrices: Array, background: Array, ratio: np.float32
) -> Array:
    """Stretches x (pixels seen, their sum, the sum of their squares), of the image less `ratio` backgrounds."""
    room = _room(image, starts)
    found, values = np.empty((len(starts) - 1, 3)), np.empty(len(room[0]), np.float32)
    for cell in range(len(matrices)):
        first, stop = starts[4 * cell], starts[4 * cell + 4]
        look_up(image, xy[first:stop], matrices[cell], room, values)
        own_background = background[first:stop]
        for i in range(len(own_background)):
            values[i] -= ratio * own_background[i]
        for stretch in range(4 * cell, 4 * cell + 4):
            own = values[starts[stretch] - first : starts[stretch + 1] - first]
            count, total, squares = 0, 0.0, 0.0
            for i in range(len(own)):
                seen = abs(own[i]) < np.inf
                value = np.float64(own[i]) if seen else 0.0
                count, total, squares = count + seen, total + value, squares + value * value
            found[stretch, 0], found[stretch, 1], found[stretch, 2] = count, total, squares
    return found
