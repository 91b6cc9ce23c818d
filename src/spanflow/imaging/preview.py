"""Small 8-bit pictures of a core or a slide, for the report."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from spanflow.arrays import Array
from spanflow.formats.image_base import Box
from spanflow.formats.images import Image
from spanflow.imaging.channels import Channel
from spanflow.imaging.core_images import CoreImages, channel_in
from spanflow.imaging.inputs import CoreInputs
from spanflow.imaging.matching import shrink
from spanflow.layout import Layout

_BAND_ROWS = 1024
_BAND_PIXELS = 2**22


@dataclass(frozen=True)
class Preview:
    """`stain` is 8-bit, `outlines` is true on the cells' borders, and `labels` are the mask's.

    A cell at (x, y) µm lies at column (x - `origin_um`[0]) / `pixel_um`, and likewise for its row.
    """

    stain: Array
    outlines: Array
    labels: Array
    pixel_um: float
    origin_um: tuple[float, float] = (0, 0)


def _band(width: int, step: int) -> int:
    """How many shrunk rows to read at once. A core's images are much quicker to read whole than in bands."""
    return max(1, max(_BAND_ROWS, _BAND_PIXELS // max(width * step, 1)) // step)


def read_shrunk(image: Image, channel: int | str | None, box: Box, factor: int) -> Array:
    """Means of `factor` x `factor` pixels of a box with stated ends. Reads in bands, from the pyramid if it can."""
    scales = [round(image.levels[0][1] / width) for _, width in image.levels]
    level = max(index for index, scale in enumerate(scales) if factor % scale == 0)
    step = factor // scales[level]
    rows, columns = box
    height, width = ((span.stop - span.start) // factor for span in box)
    top, left = rows.start // scales[level], columns.start // scales[level]
    band = _band(width, step)
    parts = []
    for start in range(0, height, band):
        part = np.s_[top + start * step : top + min(start + band, height) * step, left : left + width * step]
        pixels = image.read(channel, part, level)
        values = pixels.astype(np.float32)
        parts.append(shrink(np.nan_to_num(values, copy=False) if pixels.dtype.kind == "f" else values, step))
    return np.vstack(parts)


def eight_bits(stain: Array) -> Array:
    low, high = np.percentile(stain[::3, ::3], [1, 99.7]).tolist()
    shares = stain - low
    shares /= high - low or 1
    shares.clip(0, 1, out=shares)
    shares **= 0.8
    shares *= 255
    return np.asarray(shares, np.uint8)


def core_preview(
    core: CoreInputs,
    folder: Path,
    layout: Layout,
    pixel_size_um: float,
    longest: int = 800,
    close_up: tuple[float, float, float] | None = None,
) -> Preview:
    """At most `longest` pixels a side, for a usable core of the study in `folder`.

    `close_up` is the x, y and side of a square in µm, which is then enlarged if need be.
    """
    frame: Channel = replace(core.frame, file=str(folder / core.frame.file))
    with (
        CoreImages(core, layout, None) as images,
        Image(Path(frame.file)) as image,
        Image(layout.mask(core.name)) as mask,
    ):
        whole = np.array([mask.header.height, mask.header.width])
        sides, start = whole, np.zeros(2, int)
        if close_up:
            sides = np.minimum(whole, round(close_up[2] / pixel_size_um))
            start = np.clip(np.array(close_up[1::-1]) / pixel_size_um - sides / 2, 0, whole - sides).astype(
                int
            )
        factor = min(-(-sides.max() // longest), sides.min())
        corner = start + [span.start or 0 for span in images.box(frame)]
        rows, columns = (slice(a, a + n) for a, n in zip(corner.tolist(), sides.tolist(), strict=True))
        stain = eight_bits(read_shrunk(image, channel_in(image.header, frame), (rows, columns), factor))
        top, left = (start + factor // 2).tolist()
        height, width = stain.shape
        band = factor * _band(width, factor)
        bands = range(top, top + height * factor, band)
        boxes = (np.s_[y : y + band, left : left + width * factor] for y in bands)
        labels = np.vstack([mask.read(None, box)[::factor, ::factor] for box in boxes])[:height, :width]
    zoom = max(1, longest // max(stain.shape)) if close_up else 1
    stain = cv2.resize(stain, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    labels = labels.repeat(zoom, 0).repeat(zoom, 1)
    outlines = np.zeros(labels.shape, bool)
    outlines[1:] = labels[1:] != labels[:-1]
    outlines[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    y, x = (start + (factor / zoom - 1) / 2) * pixel_size_um
    return Preview(stain, outlines, labels, float(pixel_size_um * factor / zoom), (float(x), float(y)))
