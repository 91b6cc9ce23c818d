"""The paper's regions of a core, from its glands, its cells or the user's drawing."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import shapely

from spanflow.arrays import Array
from spanflow.cells.window import TissueWindow
from spanflow.stats.dilation import dilated

TISSUE, TUMOUR, HEALTHY, STROMA = "tissue", "tumour", "healthy", "stroma"
AROUND_TUMOUR = ("border", "band1", "band2")
# Glands nearer than twice the first radius join, and specks under twice the second are dropped.
_CLOSING_UM, _OPENING_UM = 30.0, 10.0
# Stroma has at least so many stromal cells for each epithelial one.
_LEAST_STROMAL = 0.25


@dataclass(frozen=True)
class CoreRegions:
    """`masks` are on the window's raster. `glands` is n x (x, y, area in µm², 1 if cancerous)."""

    window: TissueWindow
    masks: dict[str, Array]
    glands: Array


@lru_cache(32)
def _quarter_disc(reach_um: float, pixel_um: float) -> Array:
    across = np.arange(int(reach_um / pixel_um) + 2)
    steps = np.sqrt(across[:, None] ** 2 + across**2).astype(np.float32)
    return np.asarray((steps - 0.5) * pixel_um <= reach_um)


def _within(reach_um: float, mask: Array, pixel_um: float) -> Array:
    """The pixels whose centre is in the mask, or no further than that from its edge."""
    return dilated(mask, _quarter_disc(reach_um, pixel_um)) if mask.any() else np.zeros_like(mask)


def _opened(mask: Array, pixel_um: float) -> Array:
    return _within(_OPENING_UM, ~_within(_OPENING_UM, ~mask, pixel_um), pixel_um)


def _joined(glands: Array, barred: Array, pixel_um: float) -> Array:
    """A closing, then an opening."""
    if not glands.any():
        return np.zeros_like(glands)
    margin = int(_CLOSING_UM / pixel_um) + 2
    grown = _within(_CLOSING_UM, np.pad(glands, margin), pixel_um)
    closed = ~_within(_CLOSING_UM, ~grown, pixel_um)[margin:-margin, margin:-margin] & ~barred
    return _opened(closed, pixel_um)


def around_tumour(window: TissueWindow, tumour: Array, stroma: Array, band_um: float) -> dict[str, Array]:
    """The bands reach into the stroma. The border lies across the tumour's edge, where that meets tissue."""
    rest = window.mask & ~tumour
    outward, inward = (_within(band_um / 2, side, window.pixel_um) for side in (tumour, rest))
    border = window.mask & outward & (inward | ~tumour)
    bands = (stroma & _within(reach, tumour, window.pixel_um) for reach in (band_um, 2 * band_um))
    return dict(zip(AROUND_TUMOUR, (border, *bands), strict=True))


def _without_stromal_cells(
    window: TissueWindow, rest: Array, xy: Array, stromal: Array, epithelial: Array
) -> Array:
    """The pieces of `rest` that are empty or hold almost only epithelial cells, such as a pure tumour's ragged edge."""
    count, pieces = cv2.connectedComponents(rest.view(np.uint8))
    at = pieces[window.pixels(xy)]
    cells, others, own = (np.bincount(at, kind, count) for kind in (None, stromal, epithelial))
    return np.asarray(rest & ((others < _LEAST_STROMAL * own) | (cells == 0))[pieces])


def from_glands(
    window: TissueWindow,
    cancerous: Array,
    healthy: Array,
    band_um: float,
    cells: tuple[Array, Array, Array] | None = None,
) -> dict[str, Array]:
    """Given the `cells`' positions, and which are stromal and which epithelial, stroma must hold stromal cells."""
    tumour = _joined(cancerous, healthy, window.pixel_um) & window.mask
    # A sliver between the tumour and the glass is no stroma, and must not give the tumour a border there.
    rest = window.mask & ~tumour
    slivers = rest & ~_opened(rest, window.pixel_um) & ~healthy
    tumour |= slivers & _within(2 * _OPENING_UM, tumour, window.pixel_um)
    if cells is not None:
        bare = _without_stromal_cells(window, window.mask & ~tumour & ~healthy, *cells)
        tumour |= bare & tumour.any()
    healthy = _joined(healthy, tumour, window.pixel_um) & window.mask & ~tumour
    stroma = window.mask & ~tumour & ~healthy
    masks = {TISSUE: window.mask, TUMOUR: tumour, HEALTHY: healthy, STROMA: stroma}
    return masks | around_tumour(window, tumour, stroma, band_um)


def from_drawing(window: TissueWindow, drawn: Mapping[str, Any], band_um: float) -> dict[str, Array]:
    """`drawn` has shapely areas. Unless the stroma is among them, it is what they leave."""
    masks = {}
    centres = window.centres()
    for name, area in drawn.items():
        masks[name] = np.zeros_like(window.mask)
        masks[name][window.mask] = shapely.contains_xy(area, centres)
    nothing = np.zeros_like(window.mask)
    stroma = masks.setdefault(STROMA, window.mask & ~np.any([nothing, *masks.values()], axis=0))
    return around_tumour(window, masks.get(TUMOUR, nothing), stroma, band_um) | masks | {TISSUE: window.mask}


def nest_table(window: TissueWindow, mask: Array, cancerous: bool) -> Array:
    if not mask.any():
        return np.zeros((0, 4))
    _, _, stats, centres = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    area = stats[1:, cv2.CC_STAT_AREA] * window.pixel_um**2
    table = np.c_[window.origin + (centres[1:] + 0.5) * window.pixel_um, area, np.full(len(area), cancerous)]
    return np.asarray(table)
