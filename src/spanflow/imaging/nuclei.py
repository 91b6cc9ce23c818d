"""Nucleus segmentation by a small network. resources/segmentation/README.md is its model card."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from spanflow.arrays import Array
from spanflow.formats.image_base import Box
from spanflow.imaging.contrast import NETWORK_PIXEL_UM, finite_floats, network_input, stain_range
from spanflow.imaging.flows import follow, grid, in_rows, pixels_where, sample
from spanflow.imaging.paths import SHIPPED_WEIGHTS
from spanflow.imaging.tiles import tiles
from spanflow.imaging.unet import STRIDE, UNet

# In the network's pixels, and multiples of its stride. The margin holds a nucleus and what the network sees
# around it, so a nucleus comes out the same in whichever tile.
_TILE, _MARGIN = 768, 64
_THRESHOLD = 0.3  # on the logit
_FAINTEST = 0.04  # of a bright nucleus; a tile with nothing above this is glass


@cache
def open_network(weights: Path) -> UNet:
    return UNet(weights)


def segment_nuclei(image: Array, pixel_size_um: float, weights: Path = SHIPPED_WEIGHTS) -> Array:
    """32-bit labels, counted from 1, for a 2-D nuclear stain that is bright on dark. 0 is background."""
    image = np.asarray(image)
    if image.ndim != 2 or not image.size:
        raise ValueError(f"the image must have rows and columns only, but its shape is {image.shape}")
    if not 0.01 <= pixel_size_um <= 50:
        raise ValueError(f"a pixel of {pixel_size_um} µm is not plausible")
    labels = np.zeros(image.shape, np.uint32)
    count = 0
    low, high = stain_range(image, pixel_size_um)
    if high <= low:
        return labels
    zoom = pixel_size_um / NETWORK_PIXEL_UM
    for tile in tiles([max(1, round(side * zoom)) for side in image.shape], _TILE, _MARGIN):
        box = _in_image(tile.whole, zoom, image.shape)
        stain = finite_floats((image[box].astype(np.float32) - low) / (high - low))
        if cv2.blur(stain, (3, 3)).max() < _FAINTEST:
            continue
        output = _predict(_resampled(stain, box, tile.whole, zoom), weights)
        flows, logit = output[:2], output[2]
        found = follow(flows, logit > _THRESHOLD)
        owned = _owned(found, tile.own_in_whole)
        if owned.any():
            places, owner = _at_full_size(
                found, flows, logit, _positions(box, tile.whole, zoom), labels[box] == 0
            )
            present = owned & (np.bincount(owner, minlength=len(owned)) > 0)
            numbers = ((count + np.cumsum(present)) * present).astype(np.uint32)
            entered = np.zeros(stain.size, np.uint32)
            entered[places] = numbers.take(owner)
            labels[box] += entered.reshape(stain.shape)
            count += int(present.sum())
    return labels


def _in_image(box: Box, zoom: float, shape: tuple[int, ...]) -> Box:
    rows, columns = (
        slice(int(span.start / zoom), min(int(np.ceil(span.stop / zoom)) + 1, side))
        for span, side in zip(box, shape, strict=True)
    )
    return rows, columns


def _positions(box: Box, source: Box, zoom: float) -> Array:
    """Where the pixels of `box` lie within `source`, whose image is `zoom` times as large."""
    y, x = (
        (np.arange(span.start, span.stop) + 0.5) * zoom - 0.5 - origin.start
        for span, origin in zip(box, source, strict=True)
    )
    return grid(x, y)


def _resampled(stain: Array, box: Box, wanted: Box, zoom: float) -> Array:
    if zoom < 0.9:
        stain = cv2.GaussianBlur(stain, (0, 0), 0.35 * np.sqrt(zoom**-2 - 1))
    return sample(stain, _positions(wanted, box, 1 / zoom), cv2.INTER_CUBIC)


def _predict(stain: Array, weights: Path) -> Array:
    """3 x rows x columns: the flows' x and y, and the logit of being nucleus."""
    height, width = stain.shape
    padded = np.pad(stain, [(0, -side % STRIDE) for side in stain.shape])
    output = open_network(weights)(network_input(padded))
    return np.asarray(output[:, :height, :width])


def _owned(labels: Array, own: Box) -> Array:
    """For each label, whether it is a nucleus whose centre lies in the tile's own part."""
    places, rows, columns = pixels_where(labels != 0)
    owner = labels.take(places).astype(np.intp)
    area = np.bincount(owner, minlength=1)
    kept = area > 0
    for along, span in zip((rows, columns), own, strict=True):
        centre = np.bincount(owner, along, len(kept)) / np.maximum(area, 1)
        kept &= (span.start <= centre) & (centre < span.stop)
    return kept


def _at_full_size(labels: Array, flows: Array, logit: Array, xy: Array, free: Array) -> tuple[Array, Array]:
    """The flat places of those `free` pixels that are nucleus, and their labels.

    Each takes a step along its arrow first, so outlines are smooth at any magnification.
    """
    places = np.flatnonzero((sample(logit, xy) > _THRESHOLD) & free)
    xy = xy.reshape(-1, 2).take(in_rows(places), axis=0)
    # OpenCV would interpolate two channels at once more coarsely.
    xy += 1.5 * cv2.merge([sample(plane, xy) for plane in flows])
    found = sample(labels.astype(np.float32), xy, cv2.INTER_NEAREST)
    return places, found.ravel()[: len(places)].astype(np.intp)
