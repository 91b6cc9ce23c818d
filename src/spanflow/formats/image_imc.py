"""Imaging mass cytometry's .mcd and .txt files, through readimc."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from readimc import MCDFile, TXTFile

from spanflow.arrays import Array
from spanflow.errors import BadCore
from spanflow.formats.image_base import Box, ImageHeader, Reader, choose_part, plausible_pixel, unique_names


def _header(acquisition: Any, height: int, width: int, pixel_size_um: float | None) -> ImageHeader:
    metals = tuple(acquisition.channel_names)
    names = tuple(label or metal for label, metal in zip(acquisition.channel_labels, metals, strict=True))
    return ImageHeader(names, len(names), height, width, pixel_size_um, aliases=metals, ion_counts=True)


def acquisition_names(path: Path) -> list[str]:
    """What may follow the # in the name of this .mcd file: each acquisition's description, or else its ID."""
    with MCDFile(path) as mcd:
        every = [acquisition for slide in mcd.slides for acquisition in slide.acquisitions]
    unique = unique_names([acquisition.description or "" for acquisition in every])
    return [a.description if a.description in unique else str(a.id) for a in every]


class McdReader(Reader):
    def __init__(self, path: Path, part: str) -> None:
        self._path = path
        with MCDFile(path) as mcd:
            every = [acquisition for slide in mcd.slides for acquisition in slide.acquisitions]
        names = [unique_names([a.description or "" for a in every]), unique_names([str(a.id) for a in every])]
        self._acquisition = chosen = choose_part(every, names, part, "acquisition")
        height, width = chosen.height_px or 0, chosen.width_px or 0
        stored = int(chosen.metadata["DataEndOffset"]) - int(chosen.metadata["DataStartOffset"])
        if stored <= 0 or not height * width:
            raise BadCore("is an empty acquisition")
        # Of an acquisition that was stopped early, only the whole rows count: the rest was not measured.
        height = min(height, stored // (4 * (chosen.num_channels + 3) * width))
        if not height:
            raise BadCore("is an acquisition that was stopped in its first row")
        size = plausible_pixel(chosen.pixel_size_x_um, chosen.pixel_size_y_um, "µm")
        self.header, self.levels = _header(chosen, height, width, size), [(height, width)]

    def read(self, index: int, box: Box, level: int) -> Array:
        with MCDFile(self._path) as mcd:
            plane = mcd.read_acquisition(self._acquisition, channels=[index])[0]
        return np.asarray(plane[: self.header.height][box])


class TxtReader(Reader):
    def __init__(self, path: Path, part: str) -> None:
        self._path = path
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 8192, 0))
            last = file.read().rstrip().splitlines()[-1].split(b"\t")
        with TXTFile(path) as text:
            if last[0] == b"Start_push":
                raise BadCore("is an empty acquisition")
            if len(last) != text.num_channels + 6:
                raise BadCore("is truncated: its last line is incomplete. Copy it again")
            # Pixels come in the order in which they were shot, so the last one gives the size.
            self.levels = [(int(last[4]) + 1, int(last[3]) + 1)]
            self.header = _header(text, *self.levels[0], None)

    @cached_property
    def _planes(self) -> Array:
        with TXTFile(self._path) as text:
            return np.asarray(text.read_acquisition())

    def read(self, index: int, box: Box, level: int) -> Array:
        return np.asarray(self._planes[index][box])
