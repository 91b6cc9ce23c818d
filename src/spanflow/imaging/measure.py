"""Per-cell measurements. Images are never warped: each cell's pixels are looked up in the round's own frame."""

from functools import cached_property

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel

STATISTICS = ("", ":sd", ":nucleus", ":cytoplasm", ":membrane")
SHAPE = ("area_um2", "nucleus_area_um2", "perimeter_um", "major_axis_um", "minor_axis_um", "eccentricity")
MEMBRANE_UM = 1.0
_LEAST_SEEN = 0.75
_NOTHING = np.zeros(0, np.float32)


class CellPixels:
    """Every cell's pixels as one list, which is built once and serves all channels.

    A cell has four stretches of it: inside the nucleus, the nucleus at the cell's rim, the cytoplasm at the rim,
    and inside the cytoplasm. `labels` are the mask's own, in order.
    """

    def __init__(self, mask: Array, nucleus: Array, pixel_size_um: float) -> None:
        self.pixel_size_um, self.shape = pixel_size_um, mask.shape
        found = [np.zeros(1, mask.dtype)]
        for top in range(0, len(mask), 512):
            band = mask[top : top + 512].ravel()
            found += [band[:1], np.unique(band[1:][band[1:] != band[:-1]])]
        self.labels = np.unique(np.concatenate(found))[1:]
        rim = max(1, round(MEMBRANE_UM / pixel_size_um))
        parts, sizes, self._outline = _classify(mask, nucleus, self.labels, rim)
        self.starts = np.r_[0, np.cumsum(sizes)]
        self.xy = np.empty((self.starts[-1], 2), np.uint16)
        _list_pixels(mask, parts, self.labels, self.starts[:-1].copy(), self.xy)
        self._sizes = sizes.reshape(-1, 4)
        self.centres, self._covariances = _moments(self.xy, self.starts, 4)

    @cached_property
    def ellipses(self) -> tuple[Array, Array]:
        """The centres and covariances of the nuclei, or of the cells that have none."""
        centres, covariances = _moments(self.xy, self.starts, 2)
        without = np.isnan(centres[:, 0])
        centres[without], covariances[without] = self.centres[without], self._covariances[without]
        return centres, covariances

    def geometry(self) -> dict[str, Array]:
        size = self.pixel_size_um
        minor, major = 4 * size * np.sqrt(np.maximum(np.linalg.eigvalsh(self._covariances), 0)).T
        nucleus = self._sizes[:, :2].sum(axis=1) * size**2
        eccentricity = np.sqrt(1 - np.divide(minor, major, out=np.ones_like(major), where=major > 0) ** 2)
        shape = (
            self._sizes.sum(axis=1) * size**2,
            np.where(nucleus > 0, nucleus, np.nan),
            self._outline * size,
        )
        return {
            "label": self.labels,
            "x": self.centres[:, 0] * size,
            "y": self.centres[:, 1] * size,
            **dict(zip(SHAPE, (*shape, major, minor, eccentricity), strict=True)),
        }

    def values(self, image: Array, matrices: Array | None) -> Array:
        """The image at every pixel of the list. `matrices` are `Transform.around` the centres, if it moved."""
        values = np.empty(len(self.xy), np.float32)
        _look_up(image, self.xy, self.starts, self._checked(image, matrices), 0, len(self.labels), values)
        return values

    def measure(
        self, image: Array, matrices: Array | None, less: Array = _NOTHING, times: float = 0
    ) -> Array:
        """Cells x STATISTICS of the image, less `times` some `values`. A cell that is mostly unseen is NaN."""
        sums = _sums(image, self.xy, self.starts, self._checked(image, matrices), less, np.float32(times))
        count, total, squares = np.moveaxis(sums, 2, 0)
        with np.errstate(invalid="ignore"):
            cell, *parts = (
                total[:, a:b].sum(1) / count[:, a:b].sum(1) for a, b in ((0, 4), (0, 2), (2, 4), (1, 3))
            )
            spread = np.sqrt(np.maximum(squares.sum(1) / count.sum(1) - cell**2, 0))
        measured = np.column_stack([cell, spread, *parts])
        measured[self._sizes[:, :2].sum(1) == 0, 3] = np.nan  # without a nucleus, cytoplasm has no meaning
        measured[count.sum(1) < _LEAST_SEEN * self._sizes.sum(1)] = np.nan
        return measured

    def _checked(self, image: Array, matrices: Array | None) -> Array:
        """The kernels do not check their bounds."""
        if matrices is None and image.shape != self.shape:
            raise ValueError(f"an image of {image.shape} does not fit a mask of {self.shape}")
        return np.zeros((0, 2, 3)) if matrices is None else matrices


@kernel
def _other(mask: Array, y: int, x: int, label: int) -> bool:
    return not (0 <= y < mask.shape[0] and 0 <= x < mask.shape[1] and mask[y, x] == label)


@kernel
def _classify(mask: Array, nucleus: Array, labels: Array, rim: int) -> tuple[Array, Array, Array]:
    """Each pixel's stretch, the stretches' sizes, and each outline's length by Crofton's formula."""
    parts, sizes = np.zeros(mask.shape, np.uint8), np.zeros(4 * len(labels), np.int64)
    outline, slant, last, cell = np.zeros(len(labels)), int(rim / np.sqrt(2)), 0, 0
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            label = mask[y, x]
            if label == 0:
                continue
            if label != last:
                last, cell = label, int(np.searchsorted(labels, label))
            straight = int(_other(mask, y, x - 1, label)) + int(_other(mask, y - 1, x, label))
            slanted = int(_other(mask, y - 1, x - 1, label)) + int(_other(mask, y - 1, x + 1, label))
            outline[cell] += np.pi / 4 * (straight + slanted / np.sqrt(2))
            at_rim = straight > 0
            for dy, dx in ((0, rim), (rim, 0), (slant, slant), (slant, -slant)):
                at_rim |= _other(mask, y + dy, x + dx, label) | _other(mask, y - dy, x - dx, label)
            parts[y, x] = int(at_rim) if nucleus[y, x] else 3 - int(at_rim)
            sizes[4 * cell + parts[y, x]] += 1
    return parts, sizes, outline


@kernel
def _list_pixels(mask: Array, parts: Array, labels: Array, places: Array, xy: Array) -> None:
    last, cell = 0, 0
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            if mask[y, x] != 0:
                if mask[y, x] != last:
                    last, cell = mask[y, x], int(np.searchsorted(labels, mask[y, x]))
                stretch = 4 * cell + parts[y, x]
                xy[places[stretch], 0], xy[places[stretch], 1] = x, y
                places[stretch] += 1


@kernel
def _moments(xy: Array, starts: Array, stretches: int) -> tuple[Array, Array]:
    cells = len(starts) // 4
    centres, covariances = np.empty((cells, 2)), np.empty((cells, 2, 2))
    for cell in range(cells):
        own = xy[starts[4 * cell] : starts[4 * cell + stretches]]
        sx, sy, xx, yy, both, n = 0.0, 0.0, 0.0, 0.0, 0.0, float(len(own))
        for i in range(len(own)):
            x, y = float(own[i, 0]), float(own[i, 1])
            sx, sy, xx, yy, both = sx + x, sy + y, xx + x * x, yy + y * y, both + x * y
        cx, cy = sx / n, sy / n
        centres[cell, 0], centres[cell, 1] = cx, cy
        covariances[cell, 0, 0], covariances[cell, 1, 1] = xx / n - cx * cx, yy / n - cy * cy
        covariances[cell, 0, 1] = covariances[cell, 1, 0] = both / n - cx * cy
    return centres, covariances


@kernel
def interpolate(image: Array, x: float, y: float) -> float:
    """Bilinear, and NaN outside the image."""
    last_y, last_x = image.shape[0] - 1, image.shape[1] - 1
    if not (-0.5 <= x <= last_x + 0.5 and -0.5 <= y <= last_y + 0.5):
        return np.nan
    x, y = max(x, 0.0), max(y, 0.0)
    # Unsigned indices spare numba its test for negative ones.
    left, top = np.uint32(int(x)), np.uint32(int(y))
    right, bottom = np.uint32(min(int(x) + 1, last_x)), np.uint32(min(int(y) + 1, last_y))
    across, down = x - left, y - top
    upper = image[top, left] * (1 - across) + image[top, right] * across
    lower = image[bottom, left] * (1 - across) + image[bottom, right] * across
    return float(upper * (1 - down) + lower * down)


@kernel
def _look_up(
    image: Array, xy: Array, starts: Array, matrices: Array, first: int, stop: int, out: Array
) -> None:
    """The values of some cells' pixels, from the start of `out`."""
    for cell in range(first, stop):
        own = xy[starts[4 * cell] : starts[4 * cell + 4]]
        values = out[starts[4 * cell] - starts[4 * first] :]
        if len(matrices) == 0:
            for i in range(len(own)):
                values[i] = image[own[i, 1], own[i, 0]]
            continue
        a, b, c = matrices[cell, 0, 0], matrices[cell, 0, 1], matrices[cell, 0, 2]
        d, e, f = matrices[cell, 1, 0], matrices[cell, 1, 1], matrices[cell, 1, 2]
        for i in range(len(own)):
            values[i] = interpolate(
                image, a * own[i, 0] + b * own[i, 1] + c, d * own[i, 0] + e * own[i, 1] + f
            )


@kernel
def _sums(image: Array, xy: Array, starts: Array, matrices: Array, less: Array, times: np.float32) -> Array:
    """Cells x stretches x (pixels seen, their sum, the sum of their squares)."""
    cells = len(starts) // 4
    largest = 0
    for cell in range(cells):
        largest = max(largest, starts[4 * cell + 4] - starts[4 * cell])
    sums, values = np.empty((cells, 4, 3)), np.empty(largest, np.float32)
    for cell in range(cells):
        _look_up(image, xy, starts, matrices, cell, cell + 1, values)
        first = starts[4 * cell]
        if len(less):
            background = less[first : starts[4 * cell + 4]]
            for i in range(len(background)):
                values[i] -= times * background[i]
        for part in range(4):
            own = values[starts[4 * cell + part] - first : starts[4 * cell + part + 1] - first]
            count, total, squares = 0, 0.0, 0.0
            for i in range(len(own)):
                seen = abs(own[i]) < np.inf
                value = np.float64(own[i]) if seen else 0.0
                count, total, squares = count + seen, total + value, squares + value * value
            sums[cell, part, 0], sums[cell, part, 1], sums[cell, part, 2] = count, total, squares
    return sums
