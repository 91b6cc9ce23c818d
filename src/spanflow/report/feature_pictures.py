"""Pictures of cores in the very markers or cells that a feature is about."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.catalogue import Subject
from spanflow.cells.lineages import IMMUNE
from spanflow.cells.phenotyping import Phenotyping
from spanflow.imaging.pixels import Field, blend, rgb
from spanflow.report.layers import cell_dots
from spanflow.report.results import Results
from spanflow.report.type_colours import NO_TYPE, type_colours

_PIXELS = 520
# Of a larger piece of tissue, only the middle is shown.
_WIDEST_UM = 1500.0
_RADIUS_UM = 4.5
_STAINS = ("#00ff00", "#ff00ff")
_NUCLEAR = "#2040c0"
_OTHER = "#3a3a3a"
_DIMMED = 0.4
_LEAST_PIXELS = 4
# Columns that no marker can be called, since its name is stripped.
_TYPE = " type"
_WITHIN = " within"


@dataclass(frozen=True)
class CorePictures:
    """An RGB picture and its width in µm for each core. `key` gives the colours, and `caption` says how to read them."""

    pictures: dict[str, tuple[Array, float]]
    key: dict[str, str]
    caption: str


def _field(cells: pd.DataFrame) -> Field:
    xy = cells[["x", "y"]].to_numpy()
    side = np.ptp(xy, axis=0).max() + 4 * _RADIUS_UM
    x, y = (xy.min(axis=0) + xy.max(axis=0)) / 2
    if side > _WIDEST_UM:
        x, y = xy[np.linalg.norm(xy - np.median(xy, axis=0), axis=1).argmin()]
    return Field.around(x, y, min(side, _WIDEST_UM), _PIXELS)


def types_named(names: Sequence[str], lineages: dict[str, str]) -> set[str]:
    """A name is a type; or else a lineage, of which "immune" takes in all three; or a stain, as CD8 is of CD3+CD8+."""
    kinds = {kind for name in set(names) - set(lineages) for kind in (IMMUNE if name == "immune" else [name])}
    return {
        name
        for name, lineage in lineages.items()
        if name in names or kinds & {lineage, *name.split("+")[:-1]}
    }


def _cells(results: Results, core: str, subject: Subject, types: set[str]) -> pd.DataFrame:
    """The core's cells, with their types, and whether the feature is about them."""
    assert results.store
    wanted = {"x", "y", subject.domain, *subject.markers}
    cells = results.store.read(core, [column for column in results.store.columns if column in wanted]).cells
    table = results.typed_cells.read(core, ["cell_type", "neighbourhood"]).to_pandas(use_threads=False)
    within = table["cell_type"].isin(types).to_numpy() | (not types)
    if subject.domain:
        within &= cells[subject.domain].to_numpy(bool)
    if subject.neighbourhood:
        within &= (table["neighbourhood"] == subject.neighbourhood).to_numpy()
    return cells.assign(**{_TYPE: table["cell_type"].to_numpy(), _WITHIN: within})


def _covered(xy: Array, field: Field, radius_um: float) -> Array:
    return cell_dots(xy, np.ones(len(xy), bool), field, radius_um)


def _type_dots(cells: pd.DataFrame, field: Field, colours: dict[str, str], enlarged: bool) -> Array:
    """The cells that matter lie on top, with the rarest uppermost. `enlarged` ones can be seen in a small picture."""
    xy = cells[["x", "y"]].to_numpy()
    picture = np.where(_covered(xy, field, _RADIUS_UM)[..., None], rgb(_OTHER), np.uint8(0))
    types = cells[_TYPE].fillna("").where(cells[_WITHIN])
    radius = max(_RADIUS_UM, _LEAST_PIXELS * field.pixel_um * enlarged)
    for name in types.value_counts().index:
        picture[_covered(xy[(types == name).to_numpy()], field, radius)] = rgb(colours.get(name, NO_TYPE))
    return picture


def _level_planes(cells: pd.DataFrame, field: Field, markers: Sequence[str]) -> list[Array]:
    """Where there are cells, then each marker's level in those that matter."""
    dots = cell_dots(cells[["x", "y"]].to_numpy(), np.arange(1, len(cells) + 1), field, _RADIUS_UM)
    levels = (np.r_[np.nan, cells[marker].where(cells[_WITHIN])][dots] for marker in markers)
    return [(dots > 0).astype(float), *levels]


def _image_planes(
    results: Results, fields: dict[str, Field], markers: Sequence[str]
) -> dict[str, list[Array]]:
    """Each core's nuclear stain, then its markers."""
    from spanflow.imaging.marker_pixels import core_markers
    from spanflow.study.core_inputs import core_inputs

    study = results.study
    inputs = core_inputs(study)
    planes = {}
    for core, field in fields.items():
        with core_markers(inputs[core], study.folder, results.layout, study.settings) as pixels:
            planes[core] = [
                # Ion counts are too sparse to read pixel by pixel.
                cv2.GaussianBlur(np.nan_to_num(pixels.read(marker, field)), (3, 3), 0.6)
                if marker in pixels.markers
                else np.zeros(field.shape, np.float32)
                for marker in (pixels.nuclear, *markers)
            ]
    return planes


def _ends(planes: Sequence[Array]) -> tuple[float, float]:
    """The levels of black and of full colour."""
    values = np.concatenate([plane[::2, ::2].ravel() for plane in planes])
    values = values[np.isfinite(values)]
    black = np.percentile(values, 20) if len(values) else 0.0
    lit = values[values > black]
    return float(black), float(np.percentile(lit, 98) if len(lit) else black + 1)


def _stained(results: Results, cores: dict[str, pd.DataFrame], markers: Sequence[str]) -> CorePictures:
    fields = {core: _field(cells) for core, cells in cores.items()}
    images = results.study.source == "images"
    if images:
        planes = _image_planes(results, fields, markers)
    else:
        planes = {core: _level_planes(cells, fields[core], markers) for core, cells in cores.items()}
    base = _NUCLEAR if images else _OTHER
    partly = not all(cells[_WITHIN].all() for cells in cores.values())
    # How two markers go together is a matter of each core alone, and a pale slide would hide it.
    paired = len(markers) > 1
    pictures = {}
    for core, own in planes.items():
        field = fields[core]
        scaled_by = [own] if paired else planes.values()
        scales = [_ends(own[:1]) if images else (0.0, 1.0)]
        scales += [_ends([each[number] for each in scaled_by]) for number in range(1, len(own))]
        layers = zip(own, (base, *_STAINS), scales, strict=False)
        picture = blend(field, ((plane, colour, low, high) for plane, colour, (low, high) in layers))
        if images and partly:
            near = _covered(
                cores[core].loc[cores[core][_WITHIN], ["x", "y"]].to_numpy(), field, 2 * _RADIUS_UM
            )
            light = _DIMMED + (1 - _DIMMED) * cv2.blur(near.astype(np.float32), (5, 5))
            picture = (picture * light[..., None]).astype(np.uint8)
        pictures[core] = (picture, _PIXELS * field.pixel_um)
    key = dict(zip(markers, _STAINS, strict=False)) | {"nuclei" if images else "cells": base}
    caption = "" if images else "A dot is a cell. "
    if paired:
        caption += "White is both markers, and each picture has its own contrast."
    else:
        caption += f"All have one contrast{', before slides were normalized' * images}."
    caption += f" Cells that the feature is not about are {'dimmed' if images else 'grey'}." * partly
    return CorePictures(pictures, key, caption)


def core_pictures(results: Results, subject: Subject, names: Sequence[str]) -> CorePictures:
    """A feature that names no marker and no cells is shown by the types of all."""
    store = results.store
    assert store
    typing = Phenotyping.of(store).typing
    lineages = dict(typing.lineages) if typing else {}
    types = types_named(subject.cells, lineages)
    cores = {name: _cells(results, name, subject, types) for name in names}
    if markers := [marker for marker in dict.fromkeys(subject.markers) if marker in store.markers]:
        return _stained(results, cores, markers[: len(_STAINS)])
    colours = type_colours(lineages)
    pictures = {}
    for name, cells in cores.items():
        field = _field(cells)
        pictures[name] = (_type_dots(cells, field, colours, bool(types)), _PIXELS * field.pixel_um)
    drawn = {name for cells in cores.values() for name in cells[_TYPE][cells[_WITHIN]].unique()}
    key = {name: colour for name, colour in colours.items() if name in drawn or name in subject.cells}
    if not all(cells[_WITHIN].all() for cells in cores.values()):
        key["other cells"] = _OTHER
    return CorePictures(pictures, key, "A dot is a cell.")
