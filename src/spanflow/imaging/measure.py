"""Per-cell measurements. Images are never warped: each cell's pixels are looked up in the round's own frame."""

from functools import cached_property

import numpy as np

from spanflow.arrays import Array
from spanflow.imaging import pixel_loops as loops

STATISTICS = ("", ":sd", ":nucleus", ":cytoplasm", ":membrane")
SHAPE = ("area_um2", "nucleus_area_um2", "perimeter_um", "major_axis_um", "minor_axis_um", "eccentricity")
MEMBRANE_UM = 1.0
_LEAST_SEEN = 0.75
# Which stretches (rows) make the cell, its nucleus, its cytoplasm and its membrane.
_COMPARTMENTS = np.array([[1, 1, 0, 0], [1, 1, 0, 1], [1, 0, 1, 1], [1, 0, 1, 0]], float)
_NOTHING = np.zeros(0, np.float32)


class CellPixels:
    """Every cell's pixels as one list, which is built once and serves all channels.

    A cell has four stretches of it: inside the nucleus, the nucleus at the cell's rim, the cytoplasm at the rim,
    and inside the cytoplasm. `labels` are the mask's own, in order.
    """

    def __init__(self, mask: Array, nucleus: Array, pixel_size_um: float) -> None:
        self.pixel_size_um = pixel_size_um
        self.shape = mask.shape
        found = [np.zeros(1, mask.dtype)]
        for top in range(0, len(mask), 512):
            band = mask[top : top + 512].ravel()
            found += [band[:1], np.unique(band[1:][band[1:] != band[:-1]])]
        self.labels = np.unique(np.concatenate(found))[1:]
        rim = max(1, round(MEMBRANE_UM / pixel_size_um))
        parts, sizes, self._outline = loops.classify(mask, nucleus, self.labels, rim)
        self.starts = np.r_[0, np.cumsum(sizes)]
        self.xy = np.empty((self.starts[-1], 2), np.uint16)
        loops.list_pixels(mask, parts, self.labels, self.starts[:-1].copy(), self.xy)
        self._areas = sizes.reshape(-1, 4) @ _COMPARTMENTS
        self.centres, self._covariances = loops.moments(self.xy, self.starts, 4)

    @cached_property
    def ellipses(self) -> tuple[Array, Array, Array]:
        """The centres, variances and axes of the nuclei, or of the cells that have none."""
        centres, covariances = loops.moments(self.xy, self.starts, 2)
        without = np.isnan(centres[:, 0])
        centres[without], covariances[without] = self.centres[without], self._covariances[without]
        variances, axes = np.linalg.eigh(covariances)
        return centres, variances, axes

    def geometry(self) -> dict[str, Array]:
        size = self.pixel_size_um
        minor, major = 4 * size * np.sqrt(np.maximum(np.linalg.eigvalsh(self._covariances), 0)).T
        nucleus = self._areas[:, 1] * size**2
        eccentricity = np.sqrt(1 - np.divide(minor, major, out=np.ones_like(major), where=major > 0) ** 2)
        shape = (
            self._areas[:, 0] * size**2,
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
        return loops.all_values(image, self.xy, self.starts, self._or_unmoved(matrices))

    def measure(
        self, image: Array, matrices: Array | None, background: Array = _NOTHING, ratio: float = 0
    ) -> Array:
        """Cells x STATISTICS of the image, less `ratio` x a background's `values`. A mostly unseen cell is NaN."""
        if (
            matrices is None
            and not len(background)
            and image.shape == self.shape
            and image.dtype in (np.uint8, np.uint16)
        ):
            sums = loops.plain_sums(image, self.xy, self.starts)
        else:
            sums = loops.sums(
                image, self.xy, self.starts, self._or_unmoved(matrices), background, np.float32(ratio)
            )
        count, total, squares = sums.T.reshape(3, -1, 4) @ _COMPARTMENTS
        with np.errstate(invalid="ignore"):
            means = total / count
            spread = np.sqrt(np.maximum(squares[:, 0] / count[:, 0] - means[:, 0] ** 2, 0))
        measured = np.column_stack([means[:, 0], spread, means[:, 1:]])
        measured[self._areas[:, 1] == 0, 3] = np.nan  # without a nucleus, cytoplasm has no meaning
        measured[count[:, 0] < _LEAST_SEEN * self._areas[:, 0]] = np.nan
        return measured

    def _or_unmoved(self, matrices: Array | None) -> Array:
        return np.tile(np.eye(2, 3), (len(self.labels), 1, 1)) if matrices is None else matrices
