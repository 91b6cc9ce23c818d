import json

import numpy as np
import pandas as pd
import pytest
from running import QUICK, configure, to_features, to_models
from scipy.ndimage import distance_transform_edt, gaussian_filter
from scipy.spatial.distance import cdist
from skimage.feature import graycoprops

from spanflow.cells.window import TissueWindow
from spanflow.errors import InputError
from spanflow.features.stored import load_record, load_table
from spanflow.papers.phenes.features.cooccurrence import cooccurrence_phenes, pair_counts
from spanflow.papers.phenes.features.names import meaning
from spanflow.papers.phenes.features.regions import around_tumour, from_glands
from spanflow.papers.phenes.paths import ranking_file
from spanflow.papers.phenes.report import section as report_section
from spanflow.papers.phenes.steps import discover_phenes
from spanflow.report.page import write_page
from spanflow.report.results import Results
from spanflow.steps.features import extract_family


def lattice(core, edge_um=300, seed=0, kinds=("B", "T")):
    """Cells 10 µm apart in 800 x 300 µm, with tumour left of the edge."""
    y, x = np.indices((30, 80)).reshape(2, -1) * 10.0 + 5
    other = np.random.default_rng(seed).choice(kinds, len(x))
    return pd.DataFrame({"core": core, "x": x, "y": y, "cell_type": np.where(x < edge_um, "Tumor", other)})


def write_study(folder, cores, patients=None, **settings):
    folder.mkdir(exist_ok=True)
    pd.concat(cores).to_parquet(folder / "cells.parquet")
    names = [cells["core"].iloc[0] for cells in cores]
    pd.DataFrame({"core": names, "patient": patients or names}).to_csv(folder / "cores.csv", index=False)
    configure(folder, **{"analyses": ["phenes"], "epithelium": {"cell_types": ["Tumor"]}} | settings)


def phenes_of(folder, cores, patients=None, **settings):
    write_study(folder, cores, patients, **settings)
    return load_table("phenes", to_features(folder)[1])


def test_regions_around_a_round_tumour_have_the_papers_widths():
    radius = np.hypot(*(np.indices((300, 300)) - 149.5)) * 6.25
    window = TissueWindow(radius < 900, np.zeros(2), 6.25)
    glands = (radius < 400) & (np.indices(radius.shape).sum(axis=0) % 10 > 1)
    masks = from_glands(window, glands, (radius > 800) & window.mask, 112.5)
    rings = {"tumour": (0, 400), "border": (343.75, 456.25), "band1": (400, 512.5), "band2": (400, 625)}
    for name, (inner, outer) in (rings | {"healthy": (800, 900), "stroma": (400, 800)}).items():
        assert masks[name].sum() * 6.25**2 == pytest.approx(np.pi * (outer**2 - inner**2), rel=0.05), name


@pytest.mark.parametrize("band_um", [5, 43.75, 112.5])
def test_the_border_and_bands_are_as_a_distance_transform_gives_them(band_um):
    field = gaussian_filter(np.random.default_rng(0).normal(size=(2, 90, 120)), (0, 6, 6))
    window = TissueWindow(field[0] > -0.04, np.zeros(2), 6.25)
    tumour, rest = window.mask & (field[1] > 0.03), window.mask & (field[1] <= 0.03)
    outward, inward = ((distance_transform_edt(~side) - 0.5) * 6.25 for side in (tumour, rest))
    border, first, second = around_tumour(window, tumour, rest, band_um).values()
    assert (border == window.mask & (np.where(tumour, inward, outward) <= band_um / 2)).all()
    assert (first == rest & (outward <= band_um)).all()
    assert (second == rest & (outward <= 2 * band_um)).all()


def test_counts_densities_ratios_and_distances_by_brute_force(tmp_path):
    cells = lattice("a")
    phenes = phenes_of(tmp_path, [cells]).loc["a"]
    b, t = (cells[cells["cell_type"] == kind][["x", "y"]] for kind in "BT")
    assert phenes["AREA tumour"] == pytest.approx(0.09, rel=0.05)
    assert phenes["AREA border"] == pytest.approx(0.1125 * 0.3, rel=0.05), (
        "the tumour's edge on glass is no border"
    )
    assert phenes["DENSITY Tumor_tumour"] == pytest.approx(10_000, rel=0.05)
    assert phenes["#T_band1"] == pytest.approx((t["x"] < 412.5).sum(), rel=0.06)
    assert phenes["RATIO #T_tissue TO #B_tissue"] == (len(t) + 0.5) / (len(b) + 0.5)
    assert phenes["DIST4 B_tissue TO T"] == pytest.approx(np.sort(cdist(b, t))[:, :4].mean())
    assert phenes["DIST8 T_tissue TO T"] == pytest.approx(np.sort(cdist(t, t))[:, 1:9].mean())


def test_empty_regions_and_absent_types_give_missing_values_never_infinite_ones(tmp_path):
    stray = lattice("stray", 0)
    stray.loc[1000, "cell_type"] = "Tumor"
    phenes = phenes_of(
        tmp_path, [stray, lattice("solid", 900), lattice("no B", kinds=["T"]), lattice("usual")]
    )
    assert not np.isinf(phenes).any(axis=None)
    assert (
        phenes.loc[["stray", "solid"], ["DENSITY T_border", "RATIO #T_border TO #B_border"]]
        .isna()
        .all(axis=None)
    )
    assert phenes.at["no B", "DENSITY B_stroma"] == 0
    assert phenes.at["no B", "RATIO #T_tissue TO #B_tissue"] == 1500.5 / 0.5
    assert np.isnan(phenes.at["no B", "DIST4 T_tissue TO B"])


def test_cores_are_measured_apart_and_pooled_whatever_the_order_of_rows(tmp_path):
    cores = [lattice("a"), lattice("b", 500, 1)]
    apart = phenes_of(tmp_path / "apart", cores)
    pooled = phenes_of(
        tmp_path / "pooled", [c.sample(frac=1, random_state=0) for c in cores[::-1]], ["P", "P"]
    ).loc["P"]
    assert pooled["DENSITY T_stroma"] == pytest.approx(apart["#T_stroma"].sum() / apart["AREA stroma"].sum())
    assert pooled["DIST4 T_tissue TO B"] == pytest.approx(
        np.average(apart["DIST4 T_tissue TO B"], weights=apart["#T_tissue"])
    )


def test_thirty_types_give_a_bounded_table_whose_names_all_have_a_meaning(tmp_path):
    kinds = [f"T_{number}" for number in range(29)]
    phenes = phenes_of(tmp_path, [lattice("a", kinds=kinds)], phenes={"paired_types": ["T_28"]})
    assert phenes.shape[1] < 2000
    assert "DIST4 T_28_border TO Tumor" in phenes
    assert not [
        name
        for name in phenes
        if any(word.isupper() and word.isalpha() and len(word) > 3 for word in meaning(name).split())
    ]
    assert meaning("RATIO DENSITY T_1_tumour TO DENSITY B_stroma") == (
        "the number of T_1 per mm² of the tumour divided by the number of B per mm² of the stroma"
    )


def test_a_frozen_catalogue_gives_the_same_columns_to_a_cohort_without_some_types(tmp_path):
    trained = phenes_of(tmp_path / "old", [lattice("a")])
    state = load_record("phenes", to_features(tmp_path / "old")[1]).state
    write_study(tmp_path / "new", [lattice("n", kinds=["T"])])
    study, layout, _ = to_features(tmp_path / "new")
    extract_family("phenes", study.settings, layout, state)
    assert list(load_table("phenes", layout)) == list(trained)


def test_drawn_regions_replace_ours(tmp_path):
    def box(name, left, right):
        ring = [[left, -20], [right, -20], [right, 620], [left, 620], [left, -20]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "geometry": geometry, "properties": {"classification": {"name": name}}}

    (tmp_path / "drawn").mkdir()
    (tmp_path / "drawn/a.geojson").write_text(
        json.dumps([box("Tumor", -20, 400), box("Lymph_node", 1400, 1620)])
    )
    phenes = phenes_of(tmp_path, [lattice("a"), lattice("b")], pixel_size_um=0.5, phenes={"regions": "drawn"})
    assert phenes.at["a", "#Tumor_tumour"] == 20 * 30
    assert phenes.at["a", "#B_lymph-node"] + phenes.at["a", "#T_lymph-node"] == 10 * 30
    assert phenes.at["a", "AREA stroma"] == pytest.approx(0.15, rel=0.05)
    assert "b,1,has no phenes" in (tmp_path / "results/work/exclusions/features/phenes.csv").read_text()


def test_without_epithelium_the_tissue_is_the_only_region(tmp_path):
    phenes = phenes_of(tmp_path, [lattice("a")], epithelium={})
    assert [name for name in phenes if name.startswith("AREA")] == ["AREA tissue"]


def test_healthy_glands_can_be_named_and_a_slip_is_refused(tmp_path):
    cells = lattice("a")
    cells.loc[cells["x"] > 700, "cell_type"] = "Normal"
    phenes = phenes_of(tmp_path, [cells], phenes={"healthy_cell_types": ["Normal"]})
    assert phenes.at["a", "AREA healthy"] == pytest.approx(0.03, rel=0.1)
    with pytest.raises(InputError, match="Did you mean 'Normal'"):
        phenes_of(tmp_path, [cells], phenes={"healthy_cell_types": ["normall"]})


def test_gland_pairs_by_hand_and_haralicks_measures_as_scikit_image_has_them():
    glands = np.array([[0, 0, 1000, 1], [60, 0, 1000, 1], [0, 150, 20_000, 0], [900, 0, 1000, 1]], float)
    counts = pair_counts(glands, (2500, 10_000), 112.5)
    assert (counts[5, 5], counts[0, 5], counts.sum()) == (4, 4, 12)
    counts = counts + np.random.default_rng(0).integers(0, 5, (6, 6))
    counts += counts.T
    ours = cooccurrence_phenes(counts[None], with_healthy=True)
    for name in ("contrast", "homogeneity", "energy", "entropy", "correlation"):
        assert ours[f"HARALICK {name}"] == pytest.approx(graycoprops(counts[..., None, None], name)[0])
    assert sum(values for name, values in ours.items() if name.startswith("COOC")) == pytest.approx(1)


def test_a_binary_response_goes_from_cells_to_the_report(tmp_path):
    names, responds = [f"P{number:02}" for number in range(24)], np.arange(24) % 2
    cores = [
        lattice(n, seed=s, kinds=["B", "T", "BT"[s % 2]]).query("200 < x < 450") for s, n in enumerate(names)
    ]
    write_study(tmp_path, cores, outcome={"response": "responded"}, headline="phenes", **QUICK)
    configure(tmp_path, validation={"models": []}, phenes={"permutations": 100, "leave_out_rounds": 8})
    pd.DataFrame({"patient": names, "responded": responds}).to_csv(tmp_path / "clinical.csv", index=False)
    study, layout, families = to_models(tmp_path)
    discover_phenes(study.settings, layout)
    assert pd.read_csv(ranking_file(layout))["significant"].iloc[0]
    write_page("study", [report_section.build(Results(study, layout, families))], layout.report)
    counts = pd.read_csv(layout.report.with_name("figures") / "phene_confusion.csv")["patients"]
    assert counts.sum() == 24
    assert counts[0] + counts[3] >= 22
