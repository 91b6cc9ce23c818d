"""Many round dots as pixels. As shapes they would take seconds to draw."""

import numpy as np

from spanflow.arrays import Array


def discs(centres: Array, values: Array, shape: tuple[int, int], radius: float, empty: float = 0) -> Array:
    """Rows x columns: the value of the last disc that covers each pixel.

    `centres` are whole columns and rows within `shape`. The picture is larger by `int(radius)` on every side.
    """
    reach = int(radius)
    rows, columns = (side + 2 * reach for side in shape)
    offsets = np.argwhere(np.hypot(*np.indices((2 * reach + 1,) * 2) - reach) <= radius) @ [columns, 1]
    corners = centres[:, 1] * columns + centres[:, 0]
    if len(corners) > rows * columns // 4:  # most are hidden by a later one with the same centre
        last = np.full(rows * columns, -1)
        last[corners] = np.arange(len(corners))
        shown = np.sort(last[last >= 0])
        corners = corners[shown]
        values = values[shown]
    picture = np.full(rows * columns, empty, values.dtype)
    picture[(corners[:, None] + offsets).ravel()] = values.repeat(len(offsets))
    return picture.reshape(rows, columns)
