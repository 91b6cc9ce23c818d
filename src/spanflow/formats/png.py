"""Writing PNG. Our pictures are mostly flat colours, and for them libdeflate is three to six times as quick as Pillow."""

import struct
import zlib

import numpy as np
from imagecodecs import deflate_encode

from spanflow.arrays import Array

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_INDEXED, _RGBA = 3, 6


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def _png(pixels: Array, colour_type: int, effort: int, *chunks: bytes) -> bytes:
    rows, columns = pixels.shape[:2]
    # A row starts with the number of its filter, and 0 is none.
    lines = np.zeros((rows, 1 + pixels[0].size), np.uint8)
    lines[:, 1:] = pixels.reshape(rows, -1)
    header = _chunk(b"IHDR", struct.pack(">IIBBxxx", columns, rows, 8, colour_type))
    content = _chunk(b"IDAT", bytes(deflate_encode(lines.tobytes(), level=effort)))
    return b"".join([_SIGNATURE, header, *chunks, content, _chunk(b"IEND", b"")])


def rgba_png(pixels: Array) -> bytes:
    """From rows x columns x 4 bytes."""
    return _png(pixels, _RGBA, 3)


def indexed_png(codes: Array, colours: list[str]) -> bytes:
    """Code 0 is see-through, and code k has the k-th of up to 255 colours, which are #rrggbb."""
    palette = bytes.fromhex("".join(["000000", *colours]).replace("#", ""))
    return _png(codes, _INDEXED, 1, _chunk(b"PLTE", palette), _chunk(b"tRNS", b"\0"))
