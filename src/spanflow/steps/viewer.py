"""Drawing every core's layers, as files beside the report that its browser loads on demand."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.cells.domains import DOMAINS
from spanflow.cells.phenotyping import Phenotyping
from spanflow.formats.cell_store import CALLED_TYPE, CellStore, marker_values
from spanflow.formats.output import clear, read_csv, whole, write_json
from spanflow.formats.png import indexed_png
from spanflow.imaging.pixels import Field
from spanflow.layout import Layout
from spanflow.report.layers import DOMAIN_COLOURS, FAILED_COLOURS, cell_dots, domain_codes
from spanflow.report.style import YELLOW
from spanflow.report.type_colours import NO_TYPE, type_colours
from spanflow.study.folder import Study

_LONGEST_SIDE = 1400
_LEAST_SIDE = 500
_DOTS_UM = 1.0
_MARGIN_UM = 10
_MOST_COLOURS = 255

# A layer's colours, and what gives each cell its place among them.
Colouring = tuple[dict[str, str], Callable[[pd.DataFrame], Array]]


def _colourings(store: CellStore, failed: bool) -> Iterator[tuple[str, Colouring]]:
    if typing := Phenotyping.of(store).typing:
        named = list(type_colours(typing.lineages).items())[: _MOST_COLOURS - 1]
        colours = dict(named) | {"(no type)": NO_TYPE}
        places = pd.Index(colours).get_indexer([*typing.types, None]) % len(colours)
        yield (
            "cell types",
            (colours, lambda cells: places[typing.apply(cells).codes]),
        )
    if DOMAINS[0] in store.columns:
        yield "domains", (DOMAIN_COLOURS, domain_codes)
    if failed:
        yield (
            "failed cells",
            (
                FAILED_COLOURS,
                lambda cells: np.asarray(np.isnan(marker_values(cells, store.markers)).any(axis=1)),
            ),
        )
    elif not (typing or DOMAINS[0] in store.columns):
        yield "cells", ({"cell": NO_TYPE}, lambda cells: np.zeros(len(cells), int))


def _stains(study: Study, layout: Layout) -> Callable[[str], tuple[Field, dict[str, bytes]]]:
    """What gives a core's field of view, and the files of its layers from the images."""
    from spanflow.imaging.preview import core_preview
    from spanflow.study.core_inputs import core_inputs

    inputs = core_inputs(study)

    def read(core: str) -> tuple[Field, dict[str, bytes]]:
        assert study.settings.pixel_size_um
        preview = core_preview(
            inputs[core], study.folder, layout, study.settings.pixel_size_um, _LONGEST_SIDE
        )
        left, top = np.array(preview.origin_um) - preview.pixel_um / 2
        rows, columns = preview.stain.shape
        stain = cv2.imencode(".jpg", preview.stain, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
        layers = {"stain": stain.tobytes(), "outlines": indexed_png(preview.outlines, [YELLOW])}
        return Field(left, top, columns, rows, preview.pixel_um), layers

    return read


def _around(xy: Array) -> Field:
    left, top = xy.min(axis=0) - _MARGIN_UM
    sides = np.ptp(xy, axis=0) + 2 * _MARGIN_UM
    pixel_um = min(_DOTS_UM, sides.max() / _LEAST_SIDE)
    columns, rows = np.ceil(sides / pixel_um).astype(int).tolist()
    return Field(left, top, columns, rows, pixel_um).within(_LONGEST_SIDE)


def draw_cores(study: Study, layout: Layout) -> None:
    """Files are numbered, so that no user's text is in an address. index.json says what each is."""
    store = CellStore(layout.prepared_cells)
    folder = layout.viewer.parent
    clear(folder)
    stains = _stains(study, layout) if study.source == "images" else None
    failed = bool(stains or np.any(read_csv(layout.qc("cores")).get("incomplete", 0)))
    colourings = dict(_colourings(store, failed))
    cores = {}
    wanted = {"x", "y", CALLED_TYPE, *DOMAINS, *(store.markers if failed else ())}
    for number, core in enumerate(store.cores([column for column in store.columns if column in wanted])):
        xy = core.cells[["x", "y"]].to_numpy()
        field, layers = stains(core.name) if stains else (_around(xy), {})
        # Dots need fewer pixels than a stain does.
        coarse = field.within(max(_LEAST_SIDE, int(max(field.shape) * field.pixel_um / _DOTS_UM)))
        for name, (colours, codes_of) in colourings.items():
            codes = (codes_of(core.cells) + 1).astype(np.uint8)
            layers[name] = indexed_png(cell_dots(xy, codes, coarse), list(colours.values()))
        files = {name: f"{number}-{name.split()[0]}.{'jpg' if name == 'stain' else 'png'}" for name in layers}
        for name, content in layers.items():
            with whole(folder / files[name]) as partial:
                partial.write_bytes(content)
        cores[core.name] = {"files": files, "width_um": round(field.columns * field.pixel_um)}
    legends = {name: colours for name, (colours, _) in colourings.items()}
    write_json({"legends": legends, "cores": cores}, layout.viewer)
