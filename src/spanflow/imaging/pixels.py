"""Looking at any part of a piece of tissue, at any magnification, in the µm of its cells' positions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from spanflow.arrays import Array

# Transforms are smooth, so they are worked out this many pixels apart and interpolated between.
_NODE_STEP = 16
_OVERVIEW_SIDE = 1024


@dataclass(frozen=True)
class Field:
    """A field of view: a grid of square pixels, whose outer corner is at (`left`, `top`) µm."""

    left: float
    top: float
    columns: int
    rows: int
    pixel_um: float

    @classmethod
    def around(cls, x: float, y: float, side_um: float, pixels: int) -> Self:
        return cls(x - side_um / 2, y - side_um / 2, pixels, pixels, side_um / pixels)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    def within(self, longest: int) -> Self:
        """The same part of the tissue in at most so many pixels a side."""
        factor = max(1.0, max(self.shape) / longest)
        rows, columns = (max(1, round(side / factor)) for side in self.shape)
        return replace(self, columns=columns, rows=rows, pixel_um=self.pixel_um * factor)

    def padded(self, pixels: int) -> Self:
        left, top = (edge - pixels * self.pixel_um for edge in (self.left, self.top))
        rows, columns = (side + 2 * pixels for side in self.shape)
        return replace(self, left=left, top=top, columns=columns, rows=rows)

    def to_pixels(self, xy: Array) -> Array:
        """n x 2 positions in µm, as columns and rows. A pixel's centre is whole."""
        return np.asarray((xy - [self.left, self.top]) / self.pixel_um - 0.5)

    def mapped(self, convert: Callable[[Array], Array]) -> Array:
        """Rows x columns x 2: what a smooth function of n x 2 positions in µm gives at each pixel's centre."""
        nodes = np.moveaxis(np.indices([side // _NODE_STEP + 2 for side in self.shape])[::-1], 0, 2)
        xy = (nodes.reshape(-1, 2) * _NODE_STEP + 0.5) * self.pixel_um + [self.left, self.top]
        at_nodes = convert(xy).reshape(nodes.shape).astype(np.float32)
        how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(at_nodes, np.eye(2, 3) / _NODE_STEP, self.shape[::-1], flags=how))


class Pixels:
    """The images of one piece of tissue, all in one frame. This class itself is for tissue that has none.

    `whole` covers it at full resolution. `markers` are read as numbers, and `scans` as the scanner's colours.
    `notes` tell the reader what is missing, and why.
    """

    def __init__(self, whole: Field, markers: Sequence[str] = (), scans: Sequence[str] = ()) -> None:
        self.whole = whole
        self.markers = list(markers)
        self.scans = list(scans)
        self.notes: list[str] = []

    def read(self, marker: str, field: Field) -> Array:
        """Rows x columns, with NaN where the marker was not imaged."""
        raise KeyError(marker)

    def scan(self, name: str, field: Field) -> Array:
        """Rows x columns x RGB."""
        raise KeyError(name)

    def contrast(self, marker: str) -> tuple[float, float]:
        """The levels to show as black and as full colour."""
        plane = self.read(marker, self.whole.within(_OVERVIEW_SIDE))
        values = plane[np.isfinite(plane)]
        low = max(float(np.percentile(values, 5)), 0.0) if len(values) else 0.0
        if not (values > low).any():
            return low, low + 1
        # A rare marker lights fewer pixels than any fixed share of the image.
        return low, float(max(np.percentile(values, 99.7), np.median(values[values > low])))

    def close(self) -> None:
        """Only some keep files open."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def rgb(colour: str) -> Array:
    """From #rrggbb."""
    return np.frombuffer(bytes.fromhex(colour.removeprefix("#")), np.uint8)


def blend(field: Field, layers: Iterable[tuple[Array, str, float, float]]) -> Array:
    """Rows x columns x RGB. Each layer is a plane, its colour, and its levels of black and full colour.

    Colours add, as light does, so that red and green in one pixel are yellow.
    """
    picture: Array = np.zeros((*field.shape, 3), np.uint8)
    for plane, colour, low, high in layers:
        share = np.fmin(np.fmax((plane - low) / (high - low or 1e-9), 0), 1)  # NaN is black
        shades = (np.linspace(0, 1, 256)[:, None] * rgb(colour)).round().astype(np.uint8)
        picture = cv2.add(picture, shades.take((255 * share + 0.5).astype(np.uint8), axis=0))
    return picture
