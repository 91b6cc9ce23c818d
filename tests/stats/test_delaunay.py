import numpy as np
import pytest
from scipy.spatial import Delaunay

from spanflow.stats.delaunay import OUTSIDE, delaunay_triangles


def as_set(triangles):
    return set(map(tuple, np.sort(triangles, axis=1).tolist()))


def layouts(rng):
    scattered = rng.uniform(0, 1000, (3000, 2))
    return {
        "three points": scattered[:3],
        "scattered": scattered,
        "with a hole": scattered[np.hypot(*(scattered - 500).T) > 300],
        "on whole pixels, some twice": (scattered / 20).round(),
        "in a column": np.c_[np.zeros(40), np.arange(40.0)],
        "far apart": np.r_[scattered[:500] / 10, scattered[500:1000] / 10 + 3000],
    }


@pytest.mark.parametrize("seed", range(3))
def test_the_triangles_are_qhulls(seed):
    rng = np.random.default_rng(seed)
    for name, xy in layouts(rng).items():
        parted = xy - xy.mean(axis=0) + rng.uniform(-1e-3, 1e-3, xy.shape)
        triangles = delaunay_triangles(parted)
        inside = triangles[(triangles != OUTSIDE).all(axis=1)]
        assert as_set(inside) == as_set(Delaunay(parted).simplices), name
        sides = np.c_[triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()]
        assert sorted(sides.tolist()) == sorted(sides[:, ::-1].tolist()), name


def test_heaps_of_points_that_lie_centimetres_apart_each_hang_together():
    rng = np.random.default_rng(0)
    heap = rng.integers(20, size=4000)
    triangles = delaunay_triangles(rng.uniform(0, 4e4, (20, 2))[heap] + rng.uniform(-1e-3, 1e-3, (4000, 2)))
    inside = triangles[(triangles != OUTSIDE).all(axis=1)]
    assert set(inside[np.ptp(heap[inside], axis=1) == 0].ravel()) == set(range(4000))
