"""Where a brightfield slide holds tissue."""

import numpy as np
from scipy import ndimage

from spanflow.arrays import Array

# Glass absorbs next to nothing. A fixed bar holds on a slide that is all tissue, as Otsu's would not.
_LEAST_ABSORBANCE = 0.06


def tissue_mask(overview: Array, um_per_pixel: float) -> Array:
    """From an RGB picture at a few µm a pixel."""
    glass = np.maximum(np.percentile(overview, 99, axis=(0, 1)), 200)
    absorbance = -np.log((overview + 1.0) / (glass + 1)).min(axis=2)
    smooth = ndimage.gaussian_filter(np.minimum(absorbance, 3 * _LEAST_ABSORBANCE), 15 / um_per_pixel)
    return np.asarray(smooth > _LEAST_ABSORBANCE)
