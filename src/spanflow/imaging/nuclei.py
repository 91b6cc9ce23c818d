"""Nucleus segmentation."""

import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

from spanflow.arrays import Array


def segment_nuclei(image: Array, pixel_size_um: float) -> Array:
    """Labels for a 2-D nuclear stain, with 0 for background."""
    smooth = ndimage.gaussian_filter(image.astype(np.float32), 0.8 / pixel_size_um)
    foreground = smooth > threshold_otsu(smooth)
    blobs = -ndimage.gaussian_laplace(smooth, 1.8 / pixel_size_um)
    peaks = peak_local_max(blobs * foreground, max(1, round(2 / pixel_size_um)), threshold_abs=0)
    seeds = np.zeros(image.shape, np.int32)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return np.asarray(watershed(-blobs, seeds, mask=foreground), np.uint32)
