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
    centres, variances, axes = cells.ellipses
    centres = (centres - (binning - 1) / 2) / binning
    radii = 2 * np.sqrt(np.maximum(variances, 0)) / binning
    matrices = transform.enlarged(1 / binning).around(centres)

    def correlate(chosen: Array | slice, margin: float) -> tuple[Array, Array]:
        reach = radii[chosen] + margin
        return _correlate(
            reference,
            other,
            centres[chosen],
            axes[chosen] / reach[:, None],
            reach[:, 1].copy(),
            matrices[chosen],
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
    correlation = np.full(len(centres), np.nan)
    gain = np.zeros(len(centres))
    height, width = reference.shape  # its outermost pixels were smoothed from one side only, and are left out
    for cell in range(len(centres)):
        x0, y0, matrix, scaling, radius = (
            centres[cell, 0],
            centres[cell, 1],
            matrices[cell],
            to_circle[cell],
            reach[cell],
        )
        count, seen, sum_a, sum_b, sum_aa, sum_bb, sum_ab = 0, 0, 0.0, 0.0, 0.0, 0.0, 0.0
        for y in range(max(int(y0 - radius), 1), min(int(y0 + radius) + 1, height - 1)):
            for x in range(max(int(x0 - radius), 1), min(int(x0 + radius) + 1, width - 1)):
                u, v = (
                    (x - x0) * scaling[0, 0] + (y - y0) * scaling[1, 0],
                    (x - x0) * scaling[0, 1] + (y - y0) * scaling[1, 1],
                )
                if u * u + v * v > 1:
                    continue
                count += 1
                b = interpolate(
                    other,
                    matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2],
                    matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2],
                )
                if b == b:
                    a = float(reference[y, x])
                    seen, sum_a, sum_b = seen + 1, sum_a + a, sum_b + b
                    sum_aa, sum_bb, sum_ab = sum_aa + a * a, sum_bb + b * b, sum_ab + a * b
        if seen > _LEAST_SEEN * count:
            sum_aa, sum_bb, sum_ab = (
                sum_aa - sum_a * sum_a / seen,
                sum_bb - sum_b * sum_b / seen,
                sum_ab - sum_a * sum_b / seen,
            )
            varied = min(sum_aa, sum_bb) > seen
            correlation[cell] = sum_ab / np.sqrt(sum_aa * sum_bb) if varied else 0.0
            gain[cell] = np.sqrt(sum_bb / sum_aa) if varied else 0.0
    return correlation, gain
