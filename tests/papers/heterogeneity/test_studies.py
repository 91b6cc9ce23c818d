"""From a cell table to the two sections of the report."""

import numpy as np
import pandas as pd
import pytest
from running import configure, to_features, to_models
from simulators.marked import simulate_marked_core

from spanflow import InputError, mark_curves
from spanflow.analyses.paths import adjusted_table
from spanflow.features.stored import load_record, load_table
from spanflow.formats.exclusions import read_exclusions
from spanflow.formats.output import read_csv
from spanflow.papers.heterogeneity import report as heterogeneity
from spanflow.papers.heterogeneity.paths import heterogeneity_table
from spanflow.papers.heterogeneity.steps import write_heterogeneity
from spanflow.report import adjusted
from spanflow.report.page import write_page
from spanflow.report.results import Results
from spanflow.simulate.patients import simulate_clinical
from spanflow.steps.adjusted import write_adjusted
from spanflow.steps.features import extract_family

FAMILY = "heterogeneity"
PLAIN = {"analyses": [FAMILY], "normalization": {"log": False}}


def write_study(folder, cores, patients=None, **settings):
    folder.mkdir(exist_ok=True)
    names = [f"{number:03}" for number in range(len(cores))]
    pd.concat(core.assign(core=name) for name, core in zip(names, cores, strict=True)).to_parquet(
        folder / "cells.parquet"
    )
    pd.DataFrame({"core": names, "patient": patients or names}).to_csv(folder / "cores.csv", index=False)
    configure(folder, **PLAIN | settings)
    return folder


def some_cores(count, cells=160):
    rng = np.random.default_rng(count)
    types = np.resize(["Tumor", "Fibroblast"], cells)
    return [simulate_marked_core(2, cells, rng).assign(cell_type=types) for _ in range(count)]


def page(study, layout, families):
    if study.has_outcome:
        write_adjusted(study.settings, layout)
    write_heterogeneity(study.settings, layout, study.has_outcome)
    results = Results(study, layout, families)
    write_page(
        "study", [s for module in (adjusted, heterogeneity) if (s := module.build(results))], layout.report
    )
    return layout.report.read_text()


def test_gated_types_can_be_measured_and_a_misspelt_one_is_told(tmp_path):
    cores = [core.drop(columns="cell_type") for core in some_cores(2)]
    cut = float(cores[0]["M1"].median())
    types = {"gates": {"Bright": ["M1+"]}, "thresholds": {"M1": cut}}
    own = {"cell_types": ["Bright"], "min_cells": 5}
    write_study(tmp_path, cores, architecture={"cell_types": types}, heterogeneity=own)
    table = load_table(FAMILY, to_features(tmp_path)[1])
    expected = [core["M2"][core["M1"] > cut].mean() for core in cores]
    assert list(table["mean:M2"]) == pytest.approx(expected, abs=1e-5)
    configure(tmp_path, heterogeneity={"cell_types": ["Brigt"]})
    with pytest.raises(InputError, match="Did you mean 'Bright'"):
        to_features(tmp_path)


@pytest.mark.parametrize(
    ("settings", "kinds"),
    [
        ({}, ["Tumor", "Fibroblast"]),
        ({"population": "stromal"}, ["Fibroblast"]),
        ({"population": None}, ["Tumor"]),
        ({"cell_types": ["Fibroblast"]}, ["Fibroblast"]),
    ],
)
def test_a_patient_has_the_mean_of_their_cores_in_the_chosen_population(tmp_path, settings, kinds):
    cores, known = some_cores(2), {"epithelium": {"cell_types": ["Tumor"]}} if settings else {}
    own = settings | {"edge_correction": False}
    _, layout, _ = to_features(write_study(tmp_path, cores, ["P", "P"], heterogeneity=own, **known))
    expected = []
    for core in cores:
        cells = core[core["cell_type"].isin(kinds)]
        mean, variance = mark_curves(cells[["x", "y"]], cells["M2"], np.arange(101), 2)
        expected.append(
            [
                *cells["M2"].agg(["mean", "var"]),
                np.trapezoid(mean[:31]) / 30,
                np.trapezoid(variance[:79]) / 78,
            ]
        )
    table, offered = load_table(FAMILY, layout), load_record(FAMILY, layout).offered
    found = table.loc["P", ["mean:M2", "variance:M2", "AUcMean(30):M2", "AUcVar(78):M2"]]
    assert list(found) == pytest.approx(np.mean(expected, axis=0), abs=1e-4)
    assert sum(name.startswith("AUcVar(") for name in table) == 2 * 89
    assert len(offered) == 2 * 8
    assert set(offered) < set(table)


def test_msi_is_the_log_of_the_mean_intensity(tmp_path):
    core = some_cores(1)[0].assign(M1=np.resize([99.0, 899.0], 160))
    folder = write_study(tmp_path, [core], normalization={"log": True}, cell_table={"markers": ["M1", "M2"]})
    _, layout, _ = to_features(folder)
    assert load_table(FAMILY, layout).iloc[0][["MSI:M1", "mean:M1"]].tolist() == pytest.approx(
        np.log2([500, 300])
    )


def test_gaps_are_missing_and_recorded_and_row_order_does_not_matter(tmp_path):
    cores = some_cores(4)
    cores[0] = cores[0].assign(M1=np.nan, M2=0.0)
    cores[1] = cores[1][:49]
    cores[2] = cores[2].assign(x=101.0 * np.arange(160))
    cores[3] = cores[3].round({"x": -1})
    cores[3].loc[:2, ["x", "y"]] = 50.0
    found = []
    for step in (1, -1):
        study, layout, families = to_features(
            write_study(tmp_path / str(step), [core[::step] for core in cores])
        )
        write_heterogeneity(study.settings, layout, False)
        found.append((load_table(FAMILY, layout), heterogeneity_table("cores", layout).read_text()))
    pd.testing.assert_frame_equal(found[0][0], found[1][0], check_exact=True)
    assert found[0][1] == found[1][1]
    assert found[0][0]["AUcVar(12):M1"].isna().tolist() == [True, True, True, False]
    assert found[0][0].loc["000", "AUcVar(12):M2"] == 0
    reasons = {row.id: row.reason for row in read_exclusions(layout.exclusions(f"features/{FAMILY}"))}
    assert "fewer than 50" in reasons.pop("001")
    assert "within 100 µm" in reasons.pop("002")
    assert not reasons
    assert "nothing says which are cancer cells" in page(study, layout, families)


def test_each_example_has_the_curves_of_its_own_core_and_marker(tmp_path):
    cores = some_cores(6, 400)
    cores[1]["M1"] = np.nan
    own = {"edge_correction": False, "largest_d_max_um": 60, "bandwidth_um": 4}
    write_study(tmp_path, cores, ["", "B", "A", "B", "A", "C"], heterogeneity=own | {"population": "all"})
    study, layout = to_features(tmp_path)[:2]
    write_heterogeneity(study.settings, layout, False)
    examples = read_csv(heterogeneity_table("examples", layout), text=("core",))
    assert examples["core"].nunique() > 2
    for (core, marker), shown in examples.groupby(["core", "marker"]):
        cells = cores[int(core)]
        expected = mark_curves(cells[["x", "y"]], cells[marker], np.arange(61), 4)
        np.testing.assert_allclose(shown[["conditional_mean", "conditional_variance"]].T, expected, atol=1e-3)


def test_a_frozen_population_and_its_markers_are_reused(tmp_path):
    study, layout, _ = to_features(write_study(tmp_path, some_cores(1), epithelium={"cell_types": ["Tumor"]}))
    extract_family(FAMILY, study.settings, layout, {"domain": "all", "cell_types": [], "markers": ["M2"]})
    table = load_table(FAMILY, layout)
    assert "mean:M1" not in table
    assert table["mean:M2"].iloc[0] == pytest.approx(some_cores(1)[0]["M2"].mean())


@pytest.mark.parametrize(
    ("own", "reason"), [({"min_cells": 500}, "no core has 500"), ({"population": "stromal"}, "epithelial")]
)
def test_absent_inputs_skip_the_analysis(tmp_path, own, reason):
    study, layout, families = to_features(write_study(tmp_path, some_cores(1), heterogeneity=own))
    assert reason in load_record(FAMILY, layout).skipped
    assert "Marker heterogeneity" not in page(study, layout, families)


def test_a_misspelt_marker_is_named(tmp_path):
    with pytest.raises(InputError, match="no 'm2'"):
        to_features(write_study(tmp_path, some_cores(1), heterogeneity={"markers": ["m2"]}))


@pytest.fixture
def planted(tmp_path):
    """Writes a study in which a high variance of the first marker raises the hazard."""

    def write(patients, **settings):
        cores = [core.rename(columns={"M1": "_a<b>:$1"}) for core in some_cores(patients, 60)]
        variance = np.array([core["_a<b>:$1"].var() for core in cores])
        names, rng = [f"{number:03}" for number in range(patients)], np.random.default_rng(0)
        clinical = simulate_clinical(names, 2.5 * (variance > np.median(variance)), 0.6, rng)
        clinical.to_csv(tmp_path / "clinical.csv", index=False)
        quick = {
            "covariates": ["age", "sex", "stage"],
            "validation": {"folds": 3, "repeats": 1, "models": [FAMILY]},
            "heterogeneity": {"largest_d_max_um": 16, "permutations": 19, "edge_correction": False},
        }
        return write_study(tmp_path, cores, **quick | settings)

    return write


def test_a_planted_biomarker_reaches_the_report(planted):
    named = ["combined", "mean:M2", "sex"]
    study, layout, families = to_models(planted(200, adjusted={"imputations": 5, "biomarkers": named}))
    text = page(study, layout, families)
    best = read_csv(heterogeneity_table("biomarkers", layout)).iloc[0]
    assert (best["marker"], best["significant"], best["adjusted_significant"]) == ("_a<b>:$1", True, True)
    assert ": evidence of signal" in text
    assert "the rule for high risk is AUcVar(" in text
    assert "<b>" not in text
    joint = read_csv(adjusted_table("models", layout)).query("model == 'joint' and role == 'biomarker'")
    assert list(joint["term"]) == named
    assert list(joint["low"] > 1) == [True, False, False]
    drawn = {path.stem for path in layout.report.with_name("figures").glob("*.csv")}
    assert {f"{FAMILY}_{name}" for name in ("patterns", "survival", "search", "forest", "d_max")} < drawn
    misspelt = study.settings.model_copy(
        update={"adjusted": type(study.settings.adjusted)(biomarkers=["men:M2"])}
    )
    with pytest.raises(InputError, match="Did you mean 'mean:M2'"):
        write_adjusted(misspelt, layout)


def test_a_small_cohort_has_no_cut_off(planted):
    text = page(*to_models(planted(30, headline="combined+clinical", adjusted={"imputations": 5})))
    assert "too small to split" in text
    assert "no score from the tissue alone" in text


def test_a_response_gets_curves_and_odds_ratios(planted):
    text = page(*to_models(planted(40, outcome={"response": "event"})))
    assert "Did not respond" in text
    assert text.count("the outcome has no times") == 1
    assert "odds ratio of not responding" in text
