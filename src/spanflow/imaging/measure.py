"""Per-cell measurements."""

import numpy as np
from scipy import ndimage

from spanflow.arrays import Array


def mean_and_sd(labels: Array, image: Array) -> tuple[Array, Array]:
    """For labels 1 and up. A cell with a missing pixel is missing."""
    flat, values = labels.ravel(), image.ravel().astype(float)
    area = np.bincount(flat)[1:]
    mean = np.bincount(flat, values)[1:] / area
    return mean, np.sqrt(np.maximum(np.bincount(flat, values**2)[1:] / area - mean**2, 0))


def quality_index(labels: Array, reference: Array, other: Array) -> Array:
    """Per cell, the correlation of two rounds' smoothed nuclear stains in the cell's box."""
    reference, other = (ndimage.gaussian_filter(i.astype(np.float32), 1) for i in (reference, other))
    index = np.zeros(labels.max())
    for cell, box in enumerate(ndimage.find_objects(labels)):
        a, b = reference[box] - reference[box].mean(), other[box] - other[box].mean()
        scale = np.sqrt((a * a).sum() * (b * b).sum())
        index[cell] = (a * b).sum() / scale if scale > 0 else 0
    return index


def remove_autofluorescence(stained: Array, background: Array, exposure_ratio: float, dark: float) -> Array:
    return (stained - dark) - exposure_ratio * (background - dark)
