"""Brightfield slides, read a region at a time through OpenSlide."""

from pathlib import Path

import numpy as np
import openslide
from PIL import Image

from spanflow.arrays import Array
from spanflow.errors import BadCore

# Outside this range, a header's pixel size is a printing resolution or a slip of units.
_PLAUSIBLE_UM = (0.05, 20.0)


class Slide:
    """A pyramidal slide, or a plain image. Positions and sizes are in µm. The user's pixel size wins."""

    def __init__(self, path: Path, pixel_size_um: float | None = None) -> None:
        self.path = path
        try:
            self._slide = openslide.open_slide(path)
        except (OSError, openslide.OpenSlideError, Image.DecompressionBombError) as error:
            raise BadCore(f"{path} cannot be read as a slide: {error}") from error
        stated = float(self._slide.properties.get(openslide.PROPERTY_NAME_MPP_X, 0))
        if pixel_size_um is None and not _PLAUSIBLE_UM[0] <= stated <= _PLAUSIBLE_UM[1]:
            raise BadCore(f"{path} does not state a plausible pixel size; set `pixel_size_um`")
        self.pixel_size_um = pixel_size_um or stated
        self.width_um, self.height_um = (side * self.pixel_size_um for side in self._slide.dimensions)

    def read(self, x_um: float, y_um: float, width: int, height: int, um_per_pixel: float) -> Array:
        """Rows x columns x RGB, from that top left corner. Past the slide's edge it is white."""
        shrink = um_per_pixel / self.pixel_size_um
        level = self._slide.get_best_level_for_downsample(shrink * 1.01)
        scale = shrink / self._slide.level_downsamples[level]
        corner = (round(x_um / self.pixel_size_um), round(y_um / self.pixel_size_um))
        try:
            region = self._slide.read_region(
                corner, level, (max(1, round(width * scale)), max(1, round(height * scale)))
            )
        except (OSError, openslide.OpenSlideError) as error:
            raise BadCore(f"{self.path} is damaged: {error}") from error
        white = Image.new("RGB", region.size, "white")
        white.paste(region, mask=region)
        return np.asarray(white.resize((width, height), Image.Resampling.BILINEAR))

    def overview(self, um_per_pixel: float) -> Array:
        """The whole slide, read in blocks so that one without a pyramid still fits in memory."""
        width, height = (max(1, int(side / um_per_pixel)) for side in (self.width_um, self.height_um))
        block = max(16, int(4096 * self.pixel_size_um / um_per_pixel))
        picture = np.empty((height, width, 3), np.uint8)
        for top in range(0, height, block):
            for left in range(0, width, block):
                part = picture[top : top + block, left : left + block]
                part[:] = self.read(
                    left * um_per_pixel, top * um_per_pixel, part.shape[1], part.shape[0], um_per_pixel
                )
        return picture
