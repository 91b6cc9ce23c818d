import numpy as np
import pytest
from scipy.spatial import KDTree

from spanflow.stats.nearest import Nearest, curve_order

LAYOUTS = {
    "even": lambda rng, n: rng.uniform(0, 500, (n, 2)),
    "on pixels": lambda rng, n: rng.integers(0, 40, (n, 2)) * 0.39,
    "in clumps": lambda rng, n: rng.normal(0, 5, (n, 2)) + rng.integers(-2, 2, (n, 1)) * 1e4,
    "in a line": lambda rng, n: rng.uniform(0, 500, (n, 2)) * [0, 1],
    "at one spot": lambda rng, n: np.full((n, 2), 7.0),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("size", [1, 8, 9, 50, 700])
def test_neighbours_are_those_of_a_kd_tree_and_ties_fall_alike(layout, size):
    rng = np.random.default_rng(size)
    points = LAYOUTS[layout](rng, size)
    places = np.r_[points, LAYOUTS[layout](rng, 45), rng.uniform(-900, 900, (20, 2))]
    for count, balanced in ((1, False), (9, False), (48, True)):
        search = Nearest(points, balanced)
        tree = KDTree(points, balanced_tree=balanced)
        expected = tree.query(places, range(1, count + 1))[0]
        np.testing.assert_allclose(search.distances(places, count), expected, rtol=1e-14)
        distances, rows = search.neighbours(places, min(count, size))
        expected = tree.query(places, range(1, min(count, size) + 1))[1]
        np.testing.assert_array_equal(np.sort(rows), np.sort(expected))
        np.testing.assert_allclose(distances, np.linalg.norm(points[rows] - places[:, None], axis=2))


def test_no_points_are_infinitely_far_and_no_places_have_no_neighbours():
    none = np.zeros((0, 2))
    assert np.isinf(Nearest(none).distances(np.ones((3, 2)), 2)).all()
    assert Nearest(np.ones((3, 2))).neighbours(none, 2)[1].shape == (0, 2)
    with pytest.raises(ValueError, match="no 4 nearest"):
        Nearest(np.ones((3, 2))).neighbours(none, 4)
    for ask in (Nearest.distances, Nearest.neighbours):
        with pytest.raises(ValueError, match="at least one"):
            ask(Nearest(np.ones((3, 2))), np.ones((3, 2)), 0)
    with pytest.raises(ValueError, match="finite"):
        Nearest(np.array([[0, np.nan]]))


def test_the_curve_steps_from_each_square_to_one_beside_it():
    squares = np.indices((16, 16)).reshape(2, -1).T
    assert (np.abs(np.diff(squares[curve_order(squares)], axis=0)).sum(axis=1) == 1).all()
