"""The papers' figures hold the right numbers, and figures are saved as journals want them."""

import re

import numpy as np
import pandas as pd
import pytest
from lifelines.statistics import logrank_test
from scipy.cluster.hierarchy import dendrogram, linkage

from spanflow.learners.base import Inputs, Training
from spanflow.papers.architecture.report.single_cells import closest_pair
from spanflow.papers.heterogeneity.report import indices_plot
from spanflow.papers.phenes.report.best_phenes import groups_plot, threshold_scores
from spanflow.papers.phenes.thresholds import ThresholdSearch
from spanflow.papers.span.learner import SpanModel
from spanflow.papers.span.report.networks import distances_plot
from spanflow.report.heat_maps import draw_tree
from spanflow.report.style import panels
from spanflow.report.survival_plot import ratio_note, survival_plot
from spanflow.report.svg import journal_svg
from spanflow.settings import Settings
from spanflow.stats.outcome import Outcome
from spanflow.validation.curves import group_curves


@pytest.fixture
def planted():
    """Ten features, of which the first shortens survival."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 10))
    time = rng.exponential(900 * np.exp(-1.5 * values[:, 0]))
    return values, Outcome(np.minimum(time, 3000), time < 3000, 800)


@pytest.mark.parametrize(("inches", "mm"), [(3, 89), (4.5, 89), (6, 120), (7, 183), (9.6, 183)])
def test_a_figure_is_saved_at_a_journals_width_in_its_own_shape(inches, mm):
    svg = journal_svg(panels(width=inches, height=2)[0])
    width, height = map(float, re.search(r'<svg[^>]* width="([\d.]+)mm" height="([\d.]+)mm"', svg).groups())
    assert width == mm
    assert height / width == pytest.approx(2 / inches, rel=0.01)


def test_the_tree_is_scipys():
    tree = linkage(np.random.default_rng(0).normal(size=(12, 3)), "ward")
    _, (axis,) = panels()
    theirs = dendrogram(tree, no_plot=True)
    assert list(draw_tree(axis, tree)) == theirs["leaves"]
    ours = sorted(axis.collections[0].get_segments(), key=lambda branch: branch[1, 1])
    order = np.argsort(np.array(theirs["dcoord"])[:, 1])
    expected = np.dstack([(np.array(theirs["icoord"]) - 5) / 10, theirs["dcoord"]])[order]
    np.testing.assert_allclose(ours, expected)


def test_the_curve_of_thresholds_is_the_log_rank_test_and_passes_through_the_searchs_choice(planted):
    values, outcome = planted
    found = ThresholdSearch(values[:, :1]).run(outcome)
    scores = threshold_scores(pd.Series(values[:, 0]), 1, found.threshold[0], outcome).set_index("threshold")
    assert list(scores.loc[found.threshold[0]]) == pytest.approx([found.accuracy[0], found.z[0]])
    high = values[:, 0] > scores.index[20]
    test = logrank_test(outcome.time[high], outcome.time[~high], outcome.event[high], outcome.event[~high])
    assert scores["z"].iloc[20] ** 2 == pytest.approx(test.test_statistic)


def test_groups_from_a_learned_threshold_get_curves_in_years_and_no_test(planted):
    values, outcome = planted
    best = pd.DataFrame({"phene": ["#B_tumour"], "threshold": [0.2], "direction": [-1]})
    plot = groups_plot(pd.DataFrame({"#B_tumour": -values[:, 0]}), best, outcome, "days")
    curves = plot.figure.axes[1]
    assert (curves.get_title(), curves.get_xlabel()) == ("", "Time (years)")
    assert plot.numbers.groupby("group")["at_risk"].max()["high risk"] == (-values[:, 0] < 0.2).sum()


def test_a_long_note_stays_on_the_figure(planted):
    values, outcome = planted
    curves = group_curves(pd.Series(np.where(values[:, 0] > 0, "high", "low")), outcome)
    note = ratio_note(13.15, 0.998, 24.78, 1e-9, "medium against low: subdistribution HR")
    figure = survival_plot("a", "b", curves, "days", note).figure
    figure.draw_without_rendering()
    assert figure.axes[0].title.get_window_extent().x1 < figure.bbox.x1


def test_span_keeps_exactly_the_candidates_whose_sign_holds(planted):
    values, outcome = planted
    table = pd.DataFrame(values).add_prefix("stromal:mean:M")
    settings = Settings(bootstraps=20, span={"level": 0.99})
    model = SpanModel.fit(
        Training(Inputs({"span": table}, table[[]]), outcome, settings), domains=["stromal"]
    )
    kept = {one.feature: one.sign_kept for one in model.candidates()}
    assert kept["stromal:mean:M0"] == 1
    assert {name for name, share in kept.items() if share >= 0.9} == set(model.encoding.features) < set(kept)


def test_the_matrix_of_distances_is_symmetric_and_marks_what_passes():
    pairs = {"marker_a": ["B", "B", "A"], "marker_b": ["A", "C", "C"], "distance": [0.7, 0.2, np.nan]}
    network = pd.DataFrame(pairs).assign(significant=[True, False, False])
    axis = distances_plot({"stromal": network}).figure.axes[0]
    np.testing.assert_equal(
        axis.images[0].get_array().filled(-1), [[-1, 0.7, -1], [0.7, -1, 0.2], [-1, 0.2, -1]]
    )
    assert sorted(axis.collections[0].get_offsets().tolist()) == [[0, 1], [1, 0]]


def test_the_indices_are_drawn_at_the_d_max_that_was_chosen(planted):
    names = ["MSI:K", *(f"{index}({d}):K" for index in ("AUcMean", "AUcVar") for d in (12, 13, 14))]
    table = pd.DataFrame(planted[0][:, :7], columns=names).rename_axis("patient")
    numbers = indices_plot(table, "K", {"AUcVar": 14.0}).numbers.set_index("patient")
    pd.testing.assert_frame_equal(numbers, table[["MSI:K", "AUcMean(13):K", "AUcVar(14):K"]])


def test_the_suppressors_own_markers_come_before_a_closer_pair(planted):
    a, b, c = planted[0].T[:3]
    levels = pd.DataFrame({"Arg1": a, "CCR6": a + 2 * b, "IDO": c, "PDL1": c + b / 9, "VISTA": 0})
    assert set(closest_pair(levels, [])) == {"IDO", "PDL1"}
    assert set(closest_pair(levels, ["Arg1"])) == {"Arg1", "CCR6"}
    assert closest_pair(levels[["Arg1", "VISTA"]], []) == []
