"""Finding one nuclear stain in another: as a whole, and patch by patch."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spanflow.arrays import Array
from spanflow.imaging.correlation import correlate_patches, patch_spreads
from spanflow.imaging.tiles import tiles
from spanflow.imaging.transform import Transform

PATCH = 32
_WORKING_PIXEL_UM = 0.6
_MOST_SPECTRA = 32
_BAND = 32


def shrink(image: Array, factor: int) -> Array:
    """Means of `factor` x `factor` pixels. What is left over at the right and the bottom is dropped."""
    height, width = image.shape[0] // factor, image.shape[1] // factor
    image = image[: height * factor, : width * factor]
    return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA))


def binning_for(pixel_size_um: float) -> int:
    return max(1, round(_WORKING_PIXEL_UM / pixel_size_um))


def soften(image: Array, binning: int) -> Array:
    """What rounds are compared on: binned, smoothed by a pixel, and spread over 16 bits."""
    if image.dtype.kind == "f":
        image = image if np.isfinite(image).all() else np.nan_to_num(image, posinf=0, neginf=0)
    low, high = float(image.min()), float(image.max())
    soft = np.zeros([max(side // binning, 1) for side in image.shape], np.uint16)
    if min(image.shape) < binning:
        return soft
    for tile in tiles(soft.shape, 1024, 4):
        part = image[tuple(slice(span.start * binning, span.stop * binning) for span in tile.whole)]
        # In narrow bands, the floats stay in the processor's cache.
        bands = np.split(part, range(_BAND * binning, len(part), _BAND * binning))
        part = np.concatenate([shrink(band.astype(np.float32), binning) for band in bands])
        part = cv2.GaussianBlur(part, (7, 7), 1)
        part -= low
        part *= 65000 / (high - low or 1)
        soft[tile.own] = np.maximum(part, 0, out=part)[tile.own_in_whole]
    return soft


def _texture(image: Array) -> Array:
    """Detail with its contrast evened out, so that no bright speck or torn edge outweighs the tissue."""
    root = np.sqrt(image, dtype=np.float32)
    detail = cv2.GaussianBlur(root, (0, 0), 0.8) - cv2.GaussianBlur(root, (0, 0), 3)
    power = cv2.GaussianBlur(detail * detail, (0, 0), 3)
    return np.asarray(detail / np.sqrt(power + 0.1 * power.mean() + 1e-6))


class Search:
    """Looks for one small image in others. Its turned copies are kept if they are few, since every round needs them."""

    def __init__(self, fixed: Array) -> None:
        self._fixed = _texture(fixed)
        self._spectra: dict[tuple[float, int, int], Array] = {}

    def best(self, moving: Array, angles: Iterable[float]) -> Transform:
        """The turn, of those given in degrees, and the shift at which the two correlate best."""
        fixed, moving = self._fixed, _texture(moving)
        sides = np.maximum(fixed.shape, moving.shape)
        height, width = (cv2.getOptimalDFTSize(int(1.5 * side)) for side in sides)
        centre, middle = np.array([width, height]) // 2, np.array(fixed.shape[::-1]) // 2
        left, top = centre - np.array(moving.shape[::-1]) // 2
        padded = np.zeros((height, width), np.float32)
        padded[top : top + moving.shape[0], left : left + moving.shape[1]] = moving
        spectrum = cv2.dft(padded)
        best = -np.inf
        found = np.eye(2, 3)
        for angle in angles:
            matrix = cv2.getRotationMatrix2D(middle.tolist(), angle, 1)
            matrix[:, 2] += centre - middle
            turned = self._spectra.get((angle, height, width))
            if turned is None:
                turned = cv2.dft(cv2.warpAffine(fixed, matrix, (width, height)))
                if len(self._spectra) < _MOST_SPECTRA:
                    self._spectra[angle, height, width] = turned
            product = cv2.mulSpectrums(spectrum, turned, 0, conjB=True)
            _, peak, _, at = cv2.minMaxLoc(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT))
            if peak > best:
                matrix[:, 2] += (at + centre) % [width, height] - centre - [left, top]
                best, found = peak, matrix
        return Transform(found)


class Matches(NamedTuple):
    """For a grid of patches: their centres in the fixed image and in the moving one, and their correlation.

    That is 0 for a patch with no clear peak, and NaN for one that is blank or outside the moving image.
    """

    fixed: Array
    moving: Array
    score: Array


def match_patches(fixed: Array, moving: Array, start: Transform, spacing: int, reach: int) -> Matches:
    """Looks for each patch within `reach` pixels of where `start` puts it."""
    tops, lefts = (np.arange(0, side - PATCH + 1, spacing) for side in fixed.shape)
    centres = np.dstack(np.meshgrid(lefts, tops)) + (PATCH - 1) / 2
    expected = start.to_moving(centres).reshape(centres.shape)
    inside = ((expected > PATCH / 2 - 2) & (expected < np.array(moving.shape[::-1]) - PATCH / 2 + 1)).all(
        axis=2
    )
    peaks, around = np.zeros(centres.shape), np.zeros((*inside.shape, 3, 3))
    contrast = patch_spreads(fixed, PATCH, spacing) * inside
    # Contrast-weighted, this is the contrast of tissue however much of the image is glass.
    tissue = contrast > 0.1 * (contrast**2).sum() / max(contrast.sum(), 1e-9)
    side = PATCH + 2 * reach
    # Far-apart patches are resampled one by one, and close ones together.
    for (rows, columns), _ in tiles(inside.shape, 1 if spacing > 3 * side else 1024 // spacing):
        i, j = np.nonzero(tissue[rows, columns])
        if not len(i):
            continue
        top, left = tops[rows.start], lefts[columns.start]
        bottom, right = tops[rows.stop - 1] + PATCH, lefts[columns.stop - 1] + PATCH
        ours = fixed[top:bottom, left:right].astype(np.float32)
        theirs = start.resample(
            moving, (slice(top - reach, bottom + reach), slice(left - reach, right + reach))
        )
        nodes = rows.start + i, columns.start + j
        surfaces = correlate_patches(ours, theirs, np.c_[i, j] * spacing, PATCH, reach)
        peaks[nodes], around[nodes] = _peaks(surfaces, reach)
    offset, sharp = _summit(around)
    score = np.where(tissue, around[..., 1, 1] * sharp, np.nan)
    return Matches(centres, start.to_moving(centres + peaks + offset).reshape(centres.shape), score)


def _peaks(surfaces: Array, reach: int) -> tuple[Array, Array]:
    """Each surface's best shift, and the 3 x 3 values around it. Both are 0 if it lies on the rim."""
    y, x = np.divmod(surfaces.reshape(-1, (2 * reach + 1) ** 2).argmax(axis=1), 2 * reach + 1)
    shifts = np.c_[x, y] - reach
    around = np.zeros((len(surfaces), 3, 3))
    within = (np.abs(shifts) < reach).all(axis=1)
    around[within] = sliding_window_view(surfaces, (3, 3), axis=(1, 2))[within, y[within] - 1, x[within] - 1]
    return shifts * within[:, None], around


def _summit(around: Array) -> tuple[Array, Array]:
    """The top of the quadratic through 3 x 3 values, and whether it is a peak and not a ridge."""
    (a, up, b), (left, middle, right), (c, down, d) = np.moveaxis(around, (-2, -1), (0, 1))
    gx, gy = (right - left) / 2, (down - up) / 2
    xx, yy, xy = 2 * middle - left - right, 2 * middle - up - down, (b + c - a - d) / 4
    determinant = xx * yy - xy * xy
    sharp = determinant > 0.03 * (xx + yy) ** 2 + 1e-9
    offset = (
        np.dstack([yy * gx - xy * gy, xx * gy - xy * gx]) / np.where(sharp, determinant, np.inf)[..., None]
    )
    return np.clip(offset, -1, 1), sharp
