"""Edge corrections: a weight for each pair of points that makes up for the pairs which the window hides."""

from collections.abc import Callable
from typing import Literal, Protocol, runtime_checkable

import numpy as np
from scipy import fft

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.stats.pairs import Pairs

Correction = Literal["isotropic", "translate"]
Weights = Callable[[Pairs], Array]

# Both are spatstat's.
_MOST_WEIGHT = 100.0
_POLYGON_PIXELS = 128


@runtime_checkable
class Raster(Protocol):
    """A window of square pixels, in rows (y) and columns (x)."""

    @property
    def mask(self) -> Array: ...

    @property
    def pixel_um(self) -> float: ...


def edge_weights(xy: Array, window: Array | Raster, correction: Correction | None, reach: float) -> Weights:
    """By default a polygon, given as its vertices, has the isotropic correction, and a raster the translation."""
    if correction not in (None, "isotropic", "translate"):
        raise ValueError(f"the correction is 'isotropic' or 'translate', not {correction!r}")
    if isinstance(window, Raster):
        if correction == "isotropic":
            raise ValueError("the isotropic correction needs a polygon")
        return _by_overlap(xy, window.mask, np.full(2, 1 / window.pixel_um), reach)
    import shapely

    polygon = shapely.orient_polygons(shapely.remove_repeated_points(shapely.Polygon(np.asarray(window))))
    if not polygon.is_valid:
        raise ValueError("the window must be a polygon that does not cross itself")
    corner = np.array(polygon.bounds[:2])
    size = np.ptp(np.reshape(polygon.bounds, (2, 2)), axis=0)
    doubtful = shapely.points(xy[~shapely.intersects_xy(polygon, xy)])
    if outside := (shapely.distance(polygon, doubtful) > 1e-9 * size.max()).sum():
        raise ValueError(f"{outside} of the points lie outside the window")
    if correction != "translate":
        ring = np.array(polygon.exterior.coords)
        return lambda pairs: _isotropic(xy, ring, reach, pairs.points, pairs.starts, pairs.distance)
    if np.isclose(polygon.area, size.prod(), rtol=1e-12, atol=0):

        def in_rectangle(pairs: Pairs) -> Array:
            shared = (size - np.abs(xy[pairs.second] - xy[pairs.first])).prod(axis=1) / size.prod()
            return np.asarray(1 / np.maximum(shared, 1 / _MOST_WEIGHT))

        return in_rectangle
    x, y = corner[:, None] + size[:, None] * (np.arange(_POLYGON_PIXELS) + 0.5) / _POLYGON_PIXELS
    # spatstat spreads 257 lags over 256 pixels, hence the half.
    return _by_overlap(xy, shapely.contains_xy(polygon, x, y[:, None]), (_POLYGON_PIXELS + 0.5) / size, reach)


def overlap_weights(mask: Array, pixels_a_unit: Array, reach: float) -> Array:
    """The mask's area over what it shares with a shifted copy, for each shift in pixels. No shift is in the middle."""
    lags = np.minimum(np.ceil(reach * pixels_a_unit[::-1]).astype(int) + 1, mask.shape)
    shape = [fft.next_fast_len(int(side), real=True) for side in mask.shape + lags]
    shared = fft.irfft2(np.abs(fft.rfft2(mask.astype(float), shape)) ** 2, shape).round()
    near = shared[np.ix_(*(np.arange(-lag, lag + 1) for lag in lags))]
    return np.asarray(1 / np.maximum(near / mask.sum(), 1 / _MOST_WEIGHT))


def _by_overlap(xy: Array, mask: Array, pixels_a_unit: Array, reach: float) -> Weights:
    table = overlap_weights(mask, pixels_a_unit, reach)
    scaled = xy * pixels_a_unit
    return lambda pairs: _look_up(scaled, table, pairs.points, pairs.starts, pairs.second)


@kernel
def _look_up(xy: Array, table: Array, points: Array, starts: Array, second: Array) -> Array:
    weights = np.empty(len(second))
    rows, columns = table.shape
    for k in range(len(points)):
        left, bottom = xy[points[k], 0] - columns / 2, xy[points[k], 1] - rows / 2
        for pair in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            j = np.uint64(second[pair])
            # A shift beyond the table, on either side, is one that leaves no overlap, as its last row and column do.
            row = min(np.uint64(int(xy[j, 1] - bottom)), np.uint64(rows - 1))
            weights[pair] = table[row, min(np.uint64(int(xy[j, 0] - left)), np.uint64(columns - 1))]
    return weights


@kernel
def _isotropic(xy: Array, ring: Array, reach: float, points: Array, starts: Array, distance: Array) -> Array:
    """Ripley's: a full turn over the angle that is inside the window, on the circle through the second point.

    Seen from the first point, each side hides the directions in which it is nearer than the circle. A side
    that faces away gives them back. `ring` runs anticlockwise and ends where it starts.
    """
    hidden = np.zeros(len(distance))
    length = np.sqrt((ring[1:, 0] - ring[:-1, 0]) ** 2 + (ring[1:, 1] - ring[:-1, 1]) ** 2)
    ux, uy = (ring[1:, 0] - ring[:-1, 0]) / length, (ring[1:, 1] - ring[:-1, 1]) / length
    touching = 1e-9 * length.sum()
    for k in range(len(points)):
        x, y = ring[:-1, 0] - xy[points[k], 0], ring[:-1, 1] - xy[points[k], 1]
        # Each side's distance across, and where it starts along, from the foot of the perpendicular.
        across, along = x * uy - y * ux, x * ux + y * uy
        apart = np.maximum(np.maximum(along, -along - length), 0.0)
        nearest = np.sqrt(across * across + apart * apart)
        on_border = nearest.min() <= touching
        view = 0.0
        radii, angles = distance[starts[k] : starts[k + 1]], hidden[starts[k] : starts[k + 1]]
        for side in range(len(length)):
            height = abs(across[side])
            sign = np.sign(across[side])
            if height <= touching or (nearest[side] >= reach and not on_border):
                continue
            begin, end = along[side], along[side] + length[side]
            low, high = np.arctan(begin / height), np.arctan(end / height)
            near, far = nearest[side], np.sqrt(height * height + max(begin * begin, end * end))
            view += sign * (high - low)
            for pair in range(len(radii)):
                angles[pair] += sign * (high - low) * (radii[pair] >= far)
                if (radii[pair] > near) & (radii[pair] < far):
                    half = np.arccos(height / radii[pair])
                    angles[pair] += sign * (min(high, half) - max(low, -half))
        if on_border:
            angles += (2 * np.pi - view) * (radii > 0)
    return np.asarray(1 / np.maximum(1 - hidden / (2 * np.pi), 1 / _MOST_WEIGHT))
