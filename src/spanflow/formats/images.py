"""Reading one channel of an image, and writing label masks."""

from pathlib import Path

import numpy as np
import tifffile

from spanflow.arrays import Array
from spanflow.errors import BadCore
from spanflow.formats.output import whole


def read_channel(path: Path, channel: int | str | None = None) -> Array:
    """`channel` counts from 1. Without one, the file must hold a single plane."""
    assert not isinstance(channel, str)
    try:
        with tifffile.TiffFile(path) as tiff:
            series = tiff.series[0]
            planes = len(series.pages)
            if channel is None and planes > 1:
                raise BadCore(f"{path} has {planes} channels, and the panel names none")
            if (channel or 1) > planes:
                raise BadCore(f"{path} has {planes} channels, and the panel asks for channel {channel}")
            plane: Array = series.asarray(key=(channel or 1) - 1)
    except (OSError, ValueError, IndexError, RuntimeError) as error:
        raise BadCore(f"{path} cannot be read: {error}") from error
    if plane.ndim != 2:
        raise BadCore(f"{path} does not hold one channel a page")
    return plane


def write_mask(labels: Array, pixel_size_um: float, path: Path) -> None:
    metadata = {"axes": "YX", "PhysicalSizeX": pixel_size_um, "PhysicalSizeY": pixel_size_um}
    with whole(path) as partial:
        tifffile.imwrite(partial, labels.astype(np.uint32), ome=True, compression="zlib", metadata=metadata)
