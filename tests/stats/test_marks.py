import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import mannwhitneyu
from simulators.marked import UNIT_SQUARE, simulate_pattern

from spanflow import mark_curves
from spanflow.cells.window import TissueWindow
from spanflow.papers.heterogeneity.features.independence import _p_values, _shuffles, independence_test
from spanflow.stats.edges import edge_weights
from spanflow.stats.marks import area_under
from spanflow.stats.pairs import close_pairs

R = np.arange(41.0)


def exact_curves(xy, marks, bandwidth, weights=1.0):
    distance = cdist(xy, xy)
    first, second = np.nonzero((distance <= R[-1]) & ~np.eye(len(xy), dtype=bool) & ~np.isnan(marks)[:, None])
    z = ((distance[first, second, None] - R) / bandwidth) ** 2
    kernel = np.exp((z.min(axis=0) - z) / 2) * np.broadcast_to(weights, distance.shape)[first, second, None]
    mean = marks[first] @ kernel / kernel.sum(axis=0)
    return np.array([mean, ((marks[first, None] - mean) ** 2 * kernel).sum(axis=0) / kernel.sum(axis=0)])


def scattered(seed, cells=150):
    rng = np.random.default_rng(seed)
    return rng.random((cells, 2)) * [200, 120], rng.normal(size=cells)


@pytest.mark.parametrize("seed", range(4))
def test_pairs_are_those_of_a_distance_matrix(seed):
    # Whole numbers give coincident points, and pairs at exactly the reach.
    xy = np.random.default_rng(seed).integers(-30, 30, (700, 2)) + 1e6 * seed
    found = np.concatenate([np.c_[p.first, p.second, p.distance] for p in close_pairs(xy, 15, most=300)])
    distance = cdist(xy, xy)
    expected = np.argwhere((distance <= 15) & ~np.eye(len(xy), dtype=bool))
    assert np.array_equal(found[np.lexsort(found.T[1::-1])], np.c_[expected, distance[*expected.T]])


def test_pairs_are_found_in_a_line_and_beside_a_far_outlier():
    xy = np.r_[scattered(0)[0].round(), np.c_[np.full(20, 7.0), 300 + np.arange(20)], [[1e9, 50], [50, -1e9]]]
    found = np.concatenate([np.c_[p.first, p.second] for p in close_pairs(xy, 9)])
    expected = np.argwhere((cdist(xy, xy) <= 9) & ~np.eye(len(xy), dtype=bool))
    assert np.array_equal(found[np.lexsort(found.T[::-1])], expected)


@pytest.mark.parametrize(("seed", "bandwidth"), [(0, 0.3), (1, 2), (2, 15)])
def test_each_marker_has_the_exact_sum_over_its_measured_cells(seed, bandwidth):
    xy, marks = scattered(seed)
    columns = np.c_[marks, 1e6 + marks, np.where(xy[:, 0] < 90, np.nan, -marks)]
    curves = np.array(mark_curves(xy, columns, R, bandwidth))
    for column, values in enumerate(columns.T):
        assert curves[..., column] == pytest.approx(exact_curves(xy, values, bandwidth), abs=1e-4, rel=0)


def test_the_coarse_nodes_of_the_family_are_accurate():
    xy, marks = scattered(3)
    found = np.array(mark_curves(xy, marks, R, 2, nodes_a_bandwidth=4))
    assert found == pytest.approx(exact_curves(xy, marks, 2), abs=1e-4)


def test_a_lone_pair_decides_at_every_distance_and_no_pair_gives_nan():
    mean, variance = mark_curves([[0, 0], [10, 0]], [1, 5], np.arange(101), 0.2)
    assert (mean, variance) == (pytest.approx(np.full(101, 3)), pytest.approx(np.full(101, 4)))
    for xy, marks in (([[0, 0], [90, 0]], [1, 5]), (np.zeros((0, 2)), []), ([[0, 0], [1, 0]], [np.nan] * 2)):
        assert np.isnan(mark_curves(xy, marks, R, 2)).all()


def test_constant_marks_have_no_variance_at_all():
    mean, variance = mark_curves(scattered(0)[0], np.full(150, 0.1), R, 2)
    assert set(area_under(R, mean, [12, 30])) == {0.1}
    assert set(variance) == {0}


def test_translation_in_a_raster_and_in_a_rectangle_follow_the_formula():
    xy, marks = scattered(4)
    weights = 200 * 120 / (np.array([200, 120]) - np.abs(xy[:, None] - xy)).prod(axis=2)
    expected = exact_curves(xy, marks, 2, weights)
    raster = TissueWindow(np.ones((240, 400), bool), np.zeros(2), 0.5)
    assert np.array(mark_curves(xy, marks, R, 2, raster)) == pytest.approx(expected, abs=5e-4)
    in_rectangle = mark_curves(xy, marks, R, 2, UNIT_SQUARE * [200, 120], "translate")
    assert np.array(in_rectangle) == pytest.approx(expected, abs=1e-6)
    assert np.abs(expected - exact_curves(xy, marks, 2)).max() > 2e-3


@pytest.mark.parametrize("square", [UNIT_SQUARE, UNIT_SQUARE[::-1], UNIT_SQUARE[[0, 1, 1, 2, 3, 0]]])
@pytest.mark.parametrize(
    ("first", "weight"), [([0, 0], 4), ([0, 0.5], 2), ([0.1, 0.5], 1.5), ([0.5, 0.5], 1)]
)
def test_isotropic_weights_worked_by_hand(square, first, weight):
    xy = np.array([first, np.add(first, [0.2, 0])])
    (pairs,) = close_pairs(xy, 0.3, np.array([0]))
    assert edge_weights(xy, square, None, 0.3)(pairs) == pytest.approx([weight])


def test_area_of_a_line_between_grid_points():
    assert area_under(R, 1 + 2 * R, [0.5, 12.25, 40]) == pytest.approx([1.5, 13.25, 41])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"xy": [[0, np.nan], [1, 1]]}, "finite"),
        ({"marks": [1, 2, 3]}, "a row a point"),
        ({"r": [-1, 5]}, "distances"),
        ({"bandwidth": 0}, "positive"),
        ({"bandwidth": 1e-9}, "at least"),
        ({"window": UNIT_SQUARE / 2}, "1 of the points lie outside"),
        ({"correction": "translate"}, "needs a window"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        mark_curves(**{"xy": [[0, 0], [1, 1]], "marks": [1, 2], "r": R, "bandwidth": 2} | change)


@pytest.mark.parametrize("scenario", ["BL20", "CS20", "DH10"])
def test_simulated_patterns_have_the_stated_numbers_of_cells(scenario):
    rng, bright = np.random.default_rng(0), int(scenario[2:])
    counts = [np.bincount(simulate_pattern(scenario, rng)[1] > 4.2, minlength=2) for _ in range(1000)]
    assert np.mean(counts, axis=0) == pytest.approx([100 - bright, bright], rel=0.05)


def test_indices_tell_arrangements_apart_only_at_small_distances():
    r, rng = np.linspace(0, 1, 51), np.random.default_rng(1)

    def indices(scenario):
        xy, marks = simulate_pattern(scenario, rng)
        return [marks.mean(), *area_under(r, mark_curves(xy, marks, r, 0.03, None, None, 4)[1], [0.1, 1])]

    tight, loose = ([indices(scenario) for _ in range(100)] for scenario in ("DH20", "BH20"))
    plain, near, far = mannwhitneyu(tight, loose).statistic / 100**2
    assert near > 0.7
    assert (plain, far) == pytest.approx((0.5, 0.5), abs=0.12)


def test_independence_holds_its_level_with_skewed_and_missing_marks():
    rng = np.random.default_rng(5)
    xy, marks = scattered(5)[0], rng.lognormal(0, 1.5, (150, 1500))
    marks[xy[:, 0] < 80, 750:] = np.nan
    p = np.concatenate([independence_test(xy, part, 100, 99, rng) for part in np.split(marks, 30, axis=1)])
    assert (p[:750] <= 0.05).mean() == pytest.approx(0.05, abs=0.025)
    assert (p[750:] <= 0.05).mean() == pytest.approx(0.05, abs=0.025)


def test_independence_finds_patches_and_crowding():
    rng = np.random.default_rng(6)
    xy = np.r_[rng.random((400, 2)) * 400, rng.normal(200, 20, (100, 2))]
    crowding = (cdist(xy, xy) < 25).sum(axis=1)
    marks = np.c_[np.sin(xy[:, 0] / 20), crowding / crowding.std() / 2] + rng.normal(size=(500, 2))
    p = independence_test(xy, np.c_[marks, np.ones(500), np.full(500, np.nan)], 100, 99, rng)
    assert p == pytest.approx([0.01, 0.01, np.nan, np.nan], nan_ok=True)


@pytest.mark.parametrize("points", [0, 1, 2, 3, 64, 65, 700])
def test_shuffles_are_numpys(points):
    orders = np.tile(np.arange(points), (41, 1))
    orders[1:] = np.random.default_rng(points).permuted(orders[1:], axis=1)
    assert np.array_equal(_shuffles(points, 40, np.random.default_rng(points)), orders)


def test_independence_has_the_p_values_of_plain_sums():
    rng = np.random.default_rng(7)
    marks = rng.lognormal(size=(11, 80))
    pairs = rng.integers(80, size=(301, 2), dtype=np.uint32)
    bounds = np.array([0, 0, 7, 100, 301])
    orders = _shuffles(80, 99, rng)
    z = (marks - marks.mean(axis=1, keepdims=True)) / marks.std(axis=1, keepdims=True)
    first, second = z[:, orders[:, pairs[:, 0]]], z[:, orders[:, pairs[:, 1]]]
    bands = [band for terms in (first + second, first * second) for band in np.split(terms, [7, 100], axis=2)]
    sums = np.array([band.sum(axis=2) for band in bands])
    largest = (abs(sums - sums.mean(axis=2, keepdims=True)) / sums.std(axis=2, keepdims=True)).max(axis=0)
    expected = (largest >= largest[:, :1] - 1e-3).mean(axis=1)
    assert _p_values(marks, np.ones(80, bool), orders, pairs, bounds) == pytest.approx(expected)
