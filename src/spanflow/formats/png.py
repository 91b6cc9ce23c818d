"""Writing pictures of a few flat colours as PNG."""

import io
import zlib

import numpy as np
from PIL import Image

from spanflow.arrays import Array


def indexed_png(codes: Array, colours: list[str]) -> bytes:
    """Code 0 is see-through, and code k has the k-th of up to 255 colours, which are #rrggbb."""
    image = Image.fromarray(codes.astype(np.uint8, copy=False))
    image.putpalette(bytes.fromhex("".join(["000000", *colours]).replace("#", "")))
    file = io.BytesIO()
    # Run lengths alone are quick, and suit flat colours.
    image.save(file, "png", transparency=0, compress_type=zlib.Z_RLE)
    return file.getvalue()
