"""Where one kind of cell prevails."""

import cv2
import numpy as np
from scipy import ndimage

from spanflow.arrays import Array
from spanflow.cells.window import TissueWindow

# Cells make a nest where theirs are the majority over about this distance.
_NEST_UM = 8.0
# A stray or mistyped cell must not be given a border and bands of its own.
_LEAST_NEST_UM2 = 1000


def nests(window: TissueWindow, xy: Array, *members: Array) -> list[Array]:
    """For each true/false array over the cells, where those cells prevail: a cell table's stand-in for glands."""
    at = np.ravel_multi_index(window.pixels(xy), window.mask.shape)
    cells = np.bincount(at, minlength=window.mask.size)
    nearest = ndimage.distance_transform_edt(
        cells.reshape(window.mask.shape) == 0, return_distances=False, return_indices=True
    )
    nearest = nearest[0] * window.mask.shape[1] + nearest[1]
    found = []
    for member in members:
        if not member.any():
            found.append(np.zeros_like(window.mask))
            continue
        share = (np.bincount(at[member], minlength=len(cells)) / cells.clip(1)).astype(np.float32)
        smooth = ndimage.gaussian_filter(share.take(nearest), _NEST_UM / window.pixel_um)
        _, labels, stats, _ = cv2.connectedComponentsWithStats((window.mask & (smooth > 0.5)).view(np.uint8))
        large = stats[:, cv2.CC_STAT_AREA] * window.pixel_um**2 >= _LEAST_NEST_UM2
        found.append(large.take(labels) & (labels > 0))
    return found
