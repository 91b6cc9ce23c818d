"""OME-TIFF, QPTIFF, ImageJ and plain TIFF, through tifffile."""

import json
import logging
import struct
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from spanflow.arrays import Array
from spanflow.errors import BadCore, some
from spanflow.formats.image_base import (
    BORROWED_AXES,
    Box,
    ImageHeader,
    Reader,
    all_or_none,
    channel_axis,
    choose_part,
    plane_of,
    plausible_pixel,
    unique_names,
)
from spanflow.formats.image_ome import companion_xml, describe_series, missing_files

_NOT_TISSUE = ("label", "macro", "thumbnail", "overview")
_TRUNCATED = "is truncated: part of the image is not in the file. Copy it again"
# tifffile logs a file's damage in its own terms, which would otherwise reach the terminal beside ours.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffReader(Reader):
    def __init__(self, path: Path, part: str) -> None:
        self._tiff = tifffile.TiffFile(path)
        self._path = path
        self._stores: dict[tuple[int, int], Any] = {}
        try:
            self._check_pages()
            companion = companion_xml(self._tiff.ome_metadata or "", path)
            if companion:
                self._tiff.close()
                self._tiff = tifffile.TiffFile(path, omexml=companion)
            self._series = self._choose_series(part)
            self._check_pixels()
            self.levels = [
                (level.shape[level.axes.index("Y")], level.shape[level.axes.index("X")])
                for level in self._series[0].levels
            ]
            self._own_planes = self._later_planes() if companion else []
            self.header = self._header()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._tiff.close()

    def _check_pages(self) -> None:
        """tifffile stops without an error at a page that lies past the end of the file."""
        tiff = self._tiff
        if not len(tiff.pages):
            raise BadCore(_TRUNCATED)
        tiff.filehandle.seek(tiff.pages.next_page_offset)
        pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
        if len(pointer) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, pointer)[0]:
            raise BadCore(_TRUNCATED)
        if max(tiff.pages[-1].aspage().subifds or [0]) >= tiff.filehandle.size:
            raise BadCore(_TRUNCATED)

    def _check_pixels(self) -> None:
        """It would also fill the planes that are not there with zeros."""
        for level in (level for series in self._series for level in series.levels):
            for page in level.pages:
                if page is None and (
                    missing := missing_files(self._tiff.ome_metadata or "<OME/>", self._path)
                ):
                    raise BadCore(
                        f"has planes in {some(missing)}, missing from its folder. Copy the whole set"
                    )
                if (
                    page is None
                    or max(np.add(page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size
                ):
                    raise BadCore(_TRUNCATED)

    def _later_planes(self) -> list[int]:
        """Of a set with a companion, the first file stands for all, and any other for the planes that it holds.

        Either way, a channel's number finds the plane that has that number in the file.
        """
        own = [index for index, page in enumerate(self._series[0].pages) if page.parent is self._tiff]
        return [] if 0 in own else own

    def _choose_series(self, part: str) -> list[Any]:
        """One series, or several of one plane each: what a program leaves that writes page by page."""
        every = list(self._tiff.series)
        names = [unique_names([s.name or "" for s in every]), {str(i + 1): i for i in range(len(every))}]
        if part:
            return [choose_part(every, names, part, "image")]
        tissue = [s for s in every if not (len(every) > 1 and (s.name or "").lower().startswith(_NOT_TISSUE))]
        areas = [s.keyframe.imagelength * s.keyframe.imagewidth for s in tissue]
        large = [s for s, area in zip(tissue, areas, strict=True) if 4 * area > max(areas)]
        if len(large) == 1 or (
            not self._tiff.is_ome and len({s.shape for s in large}) == 1 and large[0].axes == "YX"
        ):
            return large
        return [choose_part(every, names, "", "image")]

    def _header(self) -> ImageHeader:
        series = self._series[0]
        tiff = self._tiff
        axis = channel_axis(series.axes, series.shape)
        count = len(self._series) if axis is None else series.shape[axis]
        if series.kind == "ome":
            described = describe_series(tiff.ome_metadata, self._path, tiff.series.index(series), count)
        elif series.kind == "qpi":
            described = self._from_qptiff(count)
        else:
            described = self._from_tags(count)
        if not described.get("channel_names"):
            described["channel_names"] = self._page_names(count)
        borrowed = BORROWED_AXES.get("" if axis is None else series.axes[axis], "")
        if tiff.is_imagej and described["channel_names"]:
            borrowed = ""
        if self._own_planes:
            count = len(self._own_planes)
            for field in ("channel_names", "aliases", "exposures_ms"):
                if described.get(field):
                    described[field] = tuple(described[field][index] for index in self._own_planes)
        height, width = self.levels[0]
        return ImageHeader(channels=count, height=height, width=width, **described, borrowed_axis=borrowed)

    def _from_qptiff(self, count: int) -> dict[str, Any]:
        # The text claims to be UTF-16, and is not.
        pages = [
            ElementTree.fromstring(p.aspage().description.partition("?>")[2]) for p in self._series[0].pages
        ]
        names = [page.findtext("Name") for page in pages]
        markers = [
            page.findtext("Biomarker/Name") or page.findtext("Biomarker", "").strip() for page in pages
        ]
        exposures_us = [float(page.findtext("ExposureTime") or 0) for page in pages]
        return self._from_tags(count) | {
            "exposures_ms": tuple(us / 1000 or None for us in exposures_us) if len(pages) == count else None,
            "channel_names": all_or_none(
                [marker or name for marker, name in zip(markers, names, strict=True)], count
            ),
            "aliases": all_or_none(names, count),
        }

    def _from_tags(self, count: int) -> dict[str, Any]:
        page = self._series[0].keyframe
        imagej = self._tiff.imagej_metadata or {}
        unit = str(imagej.get("unit") or {2: "inch", 3: "cm"}.get(page.resolutionunit, ""))
        x, y = (1 / resolution if resolution else None for resolution in page.resolution)
        labels = imagej.get("Labels") or []
        return {
            "channel_names": all_or_none([labels] if isinstance(labels, str) else labels, count),
            "pixel_size_um": plausible_pixel(x, y, unit),
        }

    def _page_names(self, count: int) -> tuple[str, ...] | None:
        """MIBItiff names each page in JSON, and MCD Viewer in the PageName tag."""
        names = []
        for page in (page.aspage() for series in self._series for page in series.pages):
            mibi = json.loads(page.description) if '"channel.target"' in page.description else {}
            names.append(mibi.get("channel.target") or page.tags.valueof("PageName"))
        return all_or_none(names, count)

    def _mapped(self, series: Any) -> Array | None:
        """The pixels where they lie, if they are uncompressed and in one piece."""
        if series.dataoffset is None or any(page.parent is not self._tiff for page in series.pages):
            return None
        dtype = series.dtype.newbyteorder(self._tiff.byteorder)
        return np.asarray(np.memmap(self._path, dtype, "r", series.dataoffset, series.shape))

    def _chunked(self, which: int, level: int) -> Any:
        """An array that decodes only the tiles or strips that are asked for."""
        if (which, level) not in self._stores:
            import zarr

            self._stores[which, level] = zarr.open(self._series[which].aszarr(level=level), mode="r")
        return self._stores[which, level]

    def read(self, index: int, box: Box, level: int) -> Array:
        if self._own_planes:
            index = self._own_planes[index]
        which, index = (index, 0) if len(self._series) > 1 else (0, index)
        series = self._series[which].levels[level]
        if (mapped := self._mapped(series)) is not None:
            return plane_of(mapped, series.axes, index, box)
        covered = all(
            span.indices(side) == (0, side, 1) for span, side in zip(box, self.levels[level], strict=True)
        )
        if covered and series.keyframe.ndim == 2 and series.axes.endswith("YX"):
            return np.asarray(series.asarray(key=index, maxworkers=1))
        return plane_of(self._chunked(which, level), series.axes, index, box)

    @property
    def is_colour(self) -> bool:
        """Three channels of 8 bits, or RGB with an alpha channel."""
        series = self._series[0]
        with_alpha = self.header.channels == 4 and series.keyframe.photometric == tifffile.PHOTOMETRIC.RGB
        return bool(series.dtype == np.uint8 and (self.header.channels == 3 or with_alpha))

    def read_colours(self, box: Box, level: int) -> Array:
        """Rows x columns x channels. A tile that holds all the colours is decoded once."""
        series = self._series[0].levels[level]
        mapped = self._mapped(series)
        array = self._chunked(0, level) if mapped is None else mapped
        spans = dict(zip("YX", box, strict=True))
        pixels = array[tuple(spans.get(axis, slice(None)) for axis in series.axes)]
        pixels = np.moveaxis(pixels, [series.axes.index(axis) for axis in "YX"], [0, 1])
        return np.asarray(pixels.reshape(*pixels.shape[:2], -1))
