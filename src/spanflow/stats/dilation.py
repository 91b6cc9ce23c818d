"""Growing a mask by a disc, in a time that does not depend on the disc's size."""

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel


def dilated(mask: Array, quarter: Array) -> Array:
    """The mask with a disc around each of its pixels. `quarter` is a quarter of that disc, from its centre."""
    grown = np.zeros_like(mask)
    _dilate(mask, np.append(quarter.sum(axis=1), 0), np.empty(mask.shape, np.int32), grown)
    return grown


@kernel
def _dilate(mask: Array, widths: Array, apart: Array, grown: Array) -> None:
    """A pixel that is so many rows from the mask, in its column, stands for a run of `widths` to either side."""
    height, width = mask.shape
    far = len(widths) - 1
    for row in range(height):
        for column in range(width):
            above = min(apart[row - 1, column] + 1, far) if row else far
            apart[row, column] = 0 if mask[row, column] else above
    for row in range(height - 2, -1, -1):
        for column in range(width):
            apart[row, column] = min(apart[row, column], apart[row + 1, column] + 1)
    for row in range(height):
        rightward = leftward = 0
        for step in range(width):
            left, right = np.uint64(step), np.uint64(width - 1 - step)
            rightward = max(rightward - 1, widths[np.uint32(apart[row, left])])
            leftward = max(leftward - 1, widths[np.uint32(apart[row, right])])
            grown[row, left] |= rightward > 0
            grown[row, right] |= leftward > 0
