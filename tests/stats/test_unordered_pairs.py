import numpy as np
import pytest
from scipy.spatial.distance import cdist

from spanflow.stats.unordered_pairs import unordered_pairs


@pytest.mark.parametrize("pixel_um", [None, 0.4, 4])
@pytest.mark.parametrize("stray", [0, 1e12])
def test_each_close_pair_comes_once_and_those_at_the_reach_fall_as_in_numpy(pixel_um, stray):
    xy = np.random.default_rng(0).uniform(-40, 60, (1000, 2))
    xy = (xy / pixel_um).round() * pixel_um if pixel_um else xy
    xy[0] += stray
    blocks = [(np.sort(pairs), squared.copy()) for pairs, squared in unordered_pairs(xy, 20)]
    pairs, squared = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    assert len(blocks) > 1
    expected = np.argwhere(np.triu(((xy[:, None] - xy) ** 2).sum(axis=2) <= 400, 1))
    np.testing.assert_array_equal(pairs[np.lexsort(pairs.T[::-1])], expected)
    np.testing.assert_allclose(squared, cdist(xy, xy, "sqeuclidean")[*pairs.T])
