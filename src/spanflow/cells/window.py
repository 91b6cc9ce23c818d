"""The tissue of a core, as its cells outline it."""

from dataclasses import dataclass

import numpy as np

from spanflow.arrays import Array
from spanflow.formats.cell_order import order_by

_LEAST_GAP_UM = 50.0
_MOST_PIXELS = 4e6
_MOST_SAMPLED = 5000


@dataclass(frozen=True)
class TissueWindow:
    """`mask` is rows (y) x columns (x). `origin` is the x and y of its first pixel's outer corner, in µm."""

    mask: Array
    origin: Array
    pixel_um: float

    @property
    def area_um2(self) -> float:
        return float(self.mask.sum() * self.pixel_um**2)

    def centres(self) -> Array:
        """x and y of the tissue's pixels, in the order of `mask[mask]`."""
        return np.asarray(self.origin + (np.argwhere(self.mask)[:, ::-1] + 0.5) * self.pixel_um)

    def pixels(self, xy: Array) -> tuple[Array, Array]:
        """The row and column of each position. Those beyond the raster get its border, which is never tissue."""
        columns, rows = np.floor((np.asarray(xy, float).reshape(-1, 2) - self.origin) / self.pixel_um).T
        height, width = self.mask.shape
        return rows.clip(0, height - 1).astype(int), columns.clip(0, width - 1).astype(int)


def tissue_window(xy: Array, gap_um: float | None = None, pixel_um: float = 4.0) -> TissueWindow:
    """All that lies among the cells, out to half a cell beyond the outermost. Every cell is inside.

    A hole or tear is left out if a circle `gap_um` across fits in it. By default that is 50 µm, or more where
    cells are so sparse that chance would leave such gaps. Pixels grow as needed to stay below about 4 million.
    """
    from spanflow.stats.dilation import dilated  # numba is slow to import, and checking a study needs none

    xy = np.asarray(xy, float).reshape(-1, 2)
    if not len(xy):
        return TissueWindow(np.zeros((1, 1), bool), np.zeros(2), pixel_um)
    spacing, sparse_gap = _spacing(_distinct(xy))
    reach = (max(_LEAST_GAP_UM, sparse_gap) if gap_um is None else gap_um) / 2
    margin = min(spacing / 2, reach)
    corner = np.array([axis.min() for axis in xy.T])
    extent = np.array([axis.max() for axis in xy.T]) - corner + 2 * reach
    pixel_um = max(pixel_um, float(np.sqrt(extent.prod() / _MOST_PIXELS)), extent.max() / 20_000)
    origin = corner - reach - 2.5 * pixel_um
    cells = np.zeros((extent[::-1] / pixel_um + 6).astype(int), bool)
    cells[TissueWindow(cells, origin, pixel_um).pixels(xy)] = True
    # Grow the cells by the reach, and shrink back by all but the margin.
    across = np.arange(int(reach / pixel_um) + 2)
    lengths = np.sqrt(across[:, None] ** 2 + across**2)
    grown = dilated(cells, lengths * pixel_um <= reach)
    outside = dilated(~grown, (lengths - 0.25) * pixel_um <= reach - margin)
    return TissueWindow(cells | ~outside, origin, pixel_um)


def _distinct(xy: Array) -> Array:
    """As `np.unique(xy, axis=0)`, but several times as fast."""
    ordered = xy.take(order_by(xy[:, 0], xy[:, 1]), axis=0)
    x, y = ordered.T
    return ordered.compress(np.append(True, (x[1:] != x[:-1]) | (y[1:] != y[:-1])), axis=0)


def _spacing(xy: Array) -> tuple[float, float]:
    """The side of the square that a typical cell takes, and a gap that random cells as sparse would rarely leave."""
    from spanflow.stats.nearest import Nearest

    if len(xy) <= 6:
        return 10.0, 0.0
    distance = Nearest(xy).distances(xy[:: 1 + len(xy) // _MOST_SAMPLED], 7)
    spacing = np.median(distance[:, 6]) * np.sqrt(np.pi / 6)
    return float(spacing), float(4 * np.quantile(distance[:, 1], 0.9))
