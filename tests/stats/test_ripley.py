"""The expected values are those of Kcross in spatstat.explore 3.0.6, on the same points."""

import numpy as np
import pytest

from spanflow.cells.window import tissue_window
from spanflow.stats.ripley import cross_k

RADII = np.array([25.0, 50.0])
SQUARE = np.array([[0, 0], [300, 0], [300, 300], [0, 300]])


@pytest.fixture(scope="module")
def points():
    """Two kinds side by side, around a hole."""
    xy = np.random.default_rng(0).uniform(0, 300, (900, 2))
    xy = xy[np.hypot(*(xy - [150, 100]).T) > 60]
    return xy, (xy[:, 0] + xy[:, 1] % 40 > 170) * 1


@pytest.mark.parametrize(
    ("correction", "expected"),
    [
        ("translate", [[4133.24349142, 182.035690427], [15952.94711710, 976.643620514]]),
        ("isotropic", [[4244.62851956, 182.600536853], [16817.37845298, 988.102112427]]),
    ],
)
def test_k_in_a_square_is_spatstats(points, correction, expected):
    np.testing.assert_allclose(cross_k(*points, np.eye(2), RADII, SQUARE, correction)[:, 0], expected, 1e-8)


def test_k_in_the_tissue_is_spatstats(points):
    expected = [[[3782.68, 167.06], [167.06, 3722.68]], [[15275.49, 941.82], [941.82, 14500.1]]]
    np.testing.assert_allclose(cross_k(*points, np.eye(2), RADII, tissue_window(points[0])), expected, 2e-3)


def test_a_pair_found_once_counts_as_it_does_from_each_end(points):
    xy, kind = points
    given = xy.round(), kind, np.eye(2), np.array([5.0, 25.0, 50.0]), tissue_window(xy)
    np.testing.assert_allclose(cross_k(*given), cross_k(*given, "translate"), 1e-12)


def test_random_cells_around_a_hole_are_not_clustered(points):
    xy, kind = points
    all_and_none = np.array([[1, 0], [1, 0]])
    k = cross_k(xy, kind, all_and_none, RADII, tissue_window(xy))
    np.testing.assert_allclose(k[:, 0, 0], np.pi * RADII**2, 0.04)
    assert np.isnan(k[:, 1]).all()
    assert (cross_k(xy, kind, all_and_none, RADII, SQUARE)[:, 0, 0] > 1.06 * np.pi * RADII**2).all()
