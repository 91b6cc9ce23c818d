import hashlib

import numpy as np
import pandas as pd
import pytest

from spanflow.cells.boundary import boundary_cells
from spanflow.cells.contents import Stains, stain_digests
from spanflow.cells.filters import filter_cells
from spanflow.cells.normalization import carry_over, fit_normalizer
from spanflow.cells.populations import find_threshold
from spanflow.errors import InputError
from spanflow.formats.cell_store import CellsDescription, CellStore, Core, store_schema, write_store
from spanflow.formats.output import read_csv, whole, write_csv
from spanflow.layout import Layout
from spanflow.settings import Settings
from spanflow.settings.cells import Filters, Normalization
from spanflow.steps.prepare import prepare_cells


def stained(path, gains, patients=12, controls=False, seed=0):
    """A store with a slide a gain. `sparse` is zero in most cells."""
    rng, cores = np.random.default_rng(seed), []
    for slide, gain in gains.items():
        for number in range(patients + controls):
            cells = pd.DataFrame(rng.random((300, 2)), columns=["x", "y"])
            cells["dense"] = gain * rng.lognormal(5, 0.5, 300)
            cells["sparse"] = gain * rng.lognormal(2, 0.3, 300) * (rng.random(300) < 0.35)
            cores.append(
                Core(f"{slide}{number}", f"{slide}{number}" if number < patients else "", slide, cells)
            )
    write_store(cores, CellsDescription(["dense", "sparse"]), store_schema(cores[0].cells), path)
    return Stains(CellStore(path), ["dense", "sparse"])


def by_slide(stains, normalizer, quantile):
    store = stains.store
    cells = pd.concat(pd.DataFrame(normalizer.apply(core)).assign(slide=core.slide) for core in store.cores())
    return cells.groupby("slide").quantile(quantile)


def test_slides_get_equal_medians_and_zeros_stay_zero(tmp_path):
    store = stained(tmp_path / "a", {"A": 1, "B": 3, "C": 0.4})
    normalizer = fit_normalizer(store, Normalization())
    assert normalizer.quantiles == [0.5, 0.75]
    assert np.ptp(by_slide(store, normalizer, 0.5)[0]) < 1e-4
    assert np.ptp(by_slide(store, normalizer, 0.75)[1]) < 1e-4
    assert (by_slide(store, normalizer, 0.5)[1] == 0).all()


def test_slides_of_few_patients_are_matched_only_by_control_cores(tmp_path):
    gains = {"A": 1, "B": 4}
    plain = fit_normalizer(stained(tmp_path / "a", gains, patients=2), Normalization())
    assert not plain.slides
    assert "not normalized" in plain.note
    controlled = fit_normalizer(stained(tmp_path / "b", gains, patients=2, controls=True), Normalization())
    assert controlled.slides["A"][0] - controlled.slides["B"][0] == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(
    ("slide", "gain", "patients", "controls"),
    [("new", 9, 12, False), ("new", 9, 1, True), ("B", 9, 12, False)],
    ids=["enough patients", "control core", "another slide of the same name"],
)
def test_a_new_cohort_is_brought_to_the_training_level(tmp_path, slide, gain, patients, controls):
    training = stained(tmp_path / "a", {"A": 1, "B": 3}, controls=True)
    frozen = fit_normalizer(training, Normalization())
    new = stained(tmp_path / "b", {slide: gain}, patients, controls, seed=1)
    level = by_slide(new, carry_over(frozen, new, Normalization()), 0.5)[0].iloc[0]
    assert level == pytest.approx(by_slide(training, frozen, 0.5)[0].iloc[0], abs=0.2)


@pytest.mark.parametrize("slide", ["new", "", "A"])
def test_a_slide_that_cannot_be_normalized_is_refused(tmp_path, slide):
    frozen = fit_normalizer(stained(tmp_path / "a", {"A": 1, "B": 3}), Normalization())
    with pytest.raises(InputError, match="cannot be normalized"):
        carry_over(frozen, stained(tmp_path / "b", {slide: 1}, patients=9, seed=1), Normalization())


def test_a_training_slide_is_known_by_its_cores_under_any_name(tmp_path):
    frozen = fit_normalizer(stained(tmp_path / "a", {"A": 1, "B": 3}), Normalization())
    again = stained(tmp_path / "b", {"B": 1}, patients=2)  # the first two cores of A
    carried = carry_over(frozen.anonymous(), again, Normalization())
    assert list(carried.cores.values()) == [frozen.slides["A"]] * 2


def test_the_boundary_is_a_band_about_100_um_wide():
    xy = np.random.default_rng(0).uniform(0, [600, 200], (6000, 2))
    epithelial = xy[:, 0] < 300
    band, distance = boundary_cells(xy, epithelial, ~epithelial, 50), np.abs(xy[:, 0] - 300)
    assert band[distance < 38].all()
    assert not band[distance > 50].any()
    assert not boundary_cells(xy, epithelial | True, epithelial & False, 50).any()
    assert not boundary_cells(xy * [50, 1], xy[:, 0] < 100, xy[:, 0] > 500, 50).any()


@pytest.mark.parametrize("step", [0.5, 6.25, 1e-9], ids=["pixels", "on the circles' grid", "anywhere"])
def test_the_boundary_is_what_trying_every_circle_gives(step):
    rng = np.random.default_rng(1)
    xy = (rng.uniform(0, [500, 300], (250, 2)) / step).round() * step - 40
    kind = np.where(rng.random(250) < 0.2, 0, 1 + (xy[:, 0] + rng.normal(0, 30, 250) > 200))
    grid = xy.min(axis=0) + 6.25 * np.array([(x, y) for x in range(-5, 86) for y in range(-5, 54)])
    inside = ((grid[:, None] - xy) ** 2).sum(axis=2) < 25**2
    expected = inside[inside[:, kind == 1].any(axis=1) & inside[:, kind == 2].any(axis=1)].any(axis=0)
    assert 0.1 < expected.mean() < 0.6
    assert (boundary_cells(xy, kind == 1, kind == 2, 50) == expected).all()
    with_stray = boundary_cells(
        np.r_[xy, [[1e12, 1e12]]], np.r_[kind == 1, True], np.r_[kind == 2, False], 50
    )
    assert with_stray.tolist() == [*expected, False]


def test_a_cores_digest_is_that_of_its_sorted_intensities():
    values = np.array([[2, np.nan], [1, 5], [3, 0]], np.float32)
    expected = hashlib.sha256(np.array([[1, -1], [2, 0], [3, 5]], np.float32).tobytes()).hexdigest()[:12]
    assert stain_digests(values)[0] == stain_digests(np.asfortranarray(values[::-1]))[0] == expected
    assert stain_digests(np.ones((3, 2), np.float32)) == []


@pytest.mark.parametrize("from_images", [False, True])
def test_the_epithelial_threshold_survives_cores_of_one_kind(tmp_path, from_images):
    rng, layout, cores = np.random.default_rng(0), Layout(tmp_path), []
    for name, edge in {"all": 200, "half": 100, "none": 0}.items():
        cells = pd.DataFrame(rng.uniform(0, 200, (600, 2)), columns=["x", "y"])
        cores.append(Core(name, name, "", cells.assign(CK=rng.lognormal(3 + 3 * (cells["x"] < edge), 0.3))))
    description = CellsDescription(["CK"], epithelial_markers=["CK"], from_images=from_images)
    write_store(cores, description, store_schema(["x", "y", "CK"]), layout.collected_cells)
    prepare_cells(Settings(), layout, None)
    shares = [core.cells["epithelial"].mean() for core in CellStore(layout.prepared_cells).cores()]
    assert shares == pytest.approx([1, 0.5, 0], abs=0.05)


def test_dim_epithelium_in_sparse_counts_is_still_epithelium():
    rng = np.random.default_rng(0)
    epithelium, stroma = (np.log2(1 + x) for x in (rng.lognormal(0, 0.7, 1500), rng.exponential(0.02, 1000)))
    threshold = find_threshold(np.r_[epithelium, stroma], logged=True)
    assert (epithelium > threshold).mean() > 0.95
    assert (stroma <= threshold).all()


def test_each_dropped_cell_is_counted_once():
    cells = pd.DataFrame(
        {"x": [np.nan, 1, 2, 3], "y": 0.0, "area_um2": [0.5, 0.5, 9, 9], "A": [1, 1, np.nan, 1]}
    )
    assert len(filter_cells("c", cells, ["A"], Filters())[0]) == 2
    kept, dropped = filter_cells("c", cells, ["A"], Filters(failed_round="drop"))
    assert list(kept["x"]) == [3]
    assert [exclusion.number for exclusion in dropped] == [1, 1, 1]


def test_users_text_is_no_formula_in_our_csv_and_reads_back(tmp_path):
    names = ["=1+1", "+A", "-B", "@C", "'quoted", "007", "NA", "plain"]
    table = pd.DataFrame({"id": names, "=column": -np.arange(8.0)})
    write_csv(table, tmp_path / "t.csv")
    cells = pd.read_csv(tmp_path / "t.csv", keep_default_na=False, dtype=str, header=None)
    assert not any(text[0] in "=+-@" for text in [*cells[0], cells[1][0]])
    pd.testing.assert_frame_equal(read_csv(tmp_path / "t.csv", text=("id",)), table)


def test_a_failed_write_leaves_nothing(tmp_path):
    def write():
        with whole(tmp_path / "result") as partial:
            partial.write_text("half")
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        write()
    assert not list(tmp_path.iterdir())
