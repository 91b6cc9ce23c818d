"""The quality index: whether a round still shows each cell as the reference round did."""

import numpy as np

from spanflow.arrays import Array
from spanflow.imaging.measure import CellPixels
from spanflow.imaging.pixel_loops import interpolate
from spanflow.imaging.transform import Transform
from spanflow.jit import kernel

# Margins in softened pixels. A nucleus alone is too even to correlate well, so the first takes in its edge.
# In crowded tissue even that is little contrast, and the second may then make up some of the index.
_NEAR, _WIDE, _MOST_MADE_UP = 1.5, 7.0, 0.15
_MOST_CHANGE = 3.0
_LEAST_SEEN = 0.6


def quality_index(
    cells: CellPixels, reference: Array, other: Array, transform: Transform, binning: int
) -> Array:
    """Per cell, the correlation of two softened nuclear stains over its nucleus and a margin.

    Correlation is blind to a faint ghost of lost tissue, so it is cut where the contrast has changed over
    three times as much as in the core's other cells. It is NaN for a cell that the round did not image.
    """
    centres, covariances = cells.ellipses
    centres = (centres - (binning - 1) / 2) / binning
    variances, axes = np.linalg.eigh(covariances)
    radii = 2 * np.sqrt(np.maximum(variances, 0)) / binning
    matrices = transform.enlarged(1 / binning).around(centres)

    def correlate(some: Array | slice, margin: float) -> tuple[Array, Array]:
        reach = radii[some] + margin
        return _correlate(
            reference, other, centres[some], axes[some] / reach[:, None], reach[:, 1].copy(), matrices[some]
        )

    correlation, gain = correlate(slice(None), _NEAR)
    doubtful = (correlation > 0.5) & (correlation < 0.97)
    near = correlation[doubtful]
    correlation[doubtful] = np.clip(np.nan_to_num(correlate(doubtful, _WIDE)[0]), near, near + _MOST_MADE_UP)
    if (alike := correlation > 0.8).any():
        change = np.maximum(gain / np.median(gain[alike]), 1e-9)
        correlation *= np.minimum(1, _MOST_CHANGE * np.minimum(change, 1 / change))
    return correlation


@kernel
def _correlate(
    reference: Array, other: Array, centres: Array, to_circle: Array, reach: Array, matrices: Array
) -> tuple[Array, Array]:
    correlation, gain = np.full(len(centres), np.nan), np.zeros(len(centres))
    height, width = reference.shape  # its outermost pixels were smoothed from one side only, and are left out
    for cell in range(len(centres)):
        x0, y0, m, e, r = centres[cell, 0], centres[cell, 1], matrices[cell], to_circle[cell], reach[cell]
        count, seen, sa, sb, saa, sbb, sab = 0, 0, 0.0, 0.0, 0.0, 0.0, 0.0
        for y in range(max(int(y0 - r), 1), min(int(y0 + r) + 1, height - 1)):
            for x in range(max(int(x0 - r), 1), min(int(x0 + r) + 1, width - 1)):
                u, v = (x - x0) * e[0, 0] + (y - y0) * e[1, 0], (x - x0) * e[0, 1] + (y - y0) * e[1, 1]
                if u * u + v * v > 1:
                    continue
                count += 1
                b = interpolate(
                    other, m[0, 0] * x + m[0, 1] * y + m[0, 2], m[1, 0] * x + m[1, 1] * y + m[1, 2]
                )
                if b == b:
                    a = float(reference[y, x])
                    seen, sa, sb = seen + 1, sa + a, sb + b
                    saa, sbb, sab = saa + a * a, sbb + b * b, sab + a * b
        if seen > _LEAST_SEEN * count:
            saa, sbb, sab = saa - sa * sa / seen, sbb - sb * sb / seen, sab - sa * sb / seen
            varied = min(saa, sbb) > seen
            correlation[cell] = sab / np.sqrt(saa * sbb) if varied else 0.0
            gain[cell] = np.sqrt(sbb / saa) if varied else 0.0
    return correlation, gain
