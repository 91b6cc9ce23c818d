import numpy as np
import pytest

from spanflow.imaging.growth import Guide, grow_cells


def plainly_grown(labels, codes, plain, most):
    """Four sweeps, a pixel and a neighbour at a time."""
    owner = labels.copy()
    budget = plain + 1e-3
    spent = np.where(labels > 0, 0, budget).astype(np.float32)
    pixels = list(np.ndindex(labels.shape))
    for way in (1, -1, 1, -1):
        for y, x in pixels[::way]:
            step = 1 - (codes[y, x] & 15) / 15 * (1 - plain / most)
            for dy, dx, length in ((0, 1, 1), (1, 0, 1), (1, 1, 1.4), (1, -1, 1.4)):
                before = y - way * dy, x - way * dx
                if 0 <= before[0] < len(labels) and 0 <= before[1] < labels.shape[1]:
                    descent = max(int(codes[before] >> 4) - int(codes[y, x] >> 4), 0) * 1.2 * budget / 15
                    total = np.float32(float(spent[before]) + length * step + descent)
                    if total < spent[y, x]:
                        spent[y, x] = total
                        owner[y, x] = owner[before]
    return owner


@pytest.mark.parametrize("guided", [False, True])  # without a guide, many offers are equal
@pytest.mark.parametrize("shape", [(31, 83), (40, 1), (1, 40)])
def test_cells_grow_as_a_plain_sweep_has_them(shape, guided):
    rng = np.random.default_rng(shape)
    labels = np.zeros(shape, np.uint32)
    count = 2 + labels.size // 50
    labels.flat[rng.choice(labels.size, count, replace=False)] = np.arange(1, count + 1)
    guide = Guide(shape, 1.0)
    guide.codes[:] = guided * (rng.integers(0, 4, shape) << 4 | rng.integers(0, 16, shape))
    expected = plainly_grown(labels, guide.codes, 3.0, 7.0)
    grow_cells(labels, labels > 0, guide, 1.0, 3.0, 7.0)
    assert np.count_nonzero(labels) > 2 * count
    np.testing.assert_array_equal(labels, expected)
