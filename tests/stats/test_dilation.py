import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from spanflow.stats.dilation import dilated


@pytest.mark.parametrize("radius", [-1, 0, 1, 2.3, 5, 70])
def test_a_dilated_mask_is_all_within_the_radius(radius):
    mask = np.random.default_rng(0).random((60, 45)) < 0.01
    quarter = np.hypot(*np.indices((72, 72))) <= radius
    assert np.array_equal(dilated(mask, quarter), distance_transform_edt(~mask) <= radius)
