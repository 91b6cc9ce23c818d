import json
import shutil

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from lifelines.statistics import multivariate_logrank_test
from running import configure, to_features, to_models, to_risks
from small_studies import change, write_study

from spanflow.analyses.paths import adjusted_table, biomarker_table
from spanflow.cells.cell_types import CellTyping
from spanflow.cells.phenotyping import Phenotyping
from spanflow.cells.thresholds import Thresholds
from spanflow.check.feature_list import print_features
from spanflow.check.study import check_study, print_check
from spanflow.errors import InputError
from spanflow.features.by_core import DECLARED, core_pairs
from spanflow.features.declared import CoreMeasurer, core_sums, pooled
from spanflow.features.stored import load_table
from spanflow.formats.cell_store import Core
from spanflow.formats.output import read_csv
from spanflow.layout import Layout
from spanflow.report import biomarkers as report
from spanflow.report import cores, screen
from spanflow.report.results import Results
from spanflow.settings.biomarkers import Biomarker
from spanflow.simulate.patients import simulate_clinical
from spanflow.steps.adjusted import write_adjusted
from spanflow.steps.biomarkers import Sources, write_biomarkers
from spanflow.steps.cohort import build_cohort
from spanflow.study.folder import Study

QUICK = {"validation": {"folds": 2, "repeats": 1, "models": []}, "adjusted": {"imputations": 5}}
FIGURES = ["ratio", "low", "high", "p"]


def own_study(folder, seed=0, **config):
    """A skewed feature that protects, one of noise, and a clinical column of text."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=150)
    sheet = simulate_clinical([f"S{seed}P{n:03}" for n in range(150)], -0.7 * trait, 0.5, rng)
    sheet["msi"] = rng.choice(["stable", "high"], 150, p=[0.7, 0.3])
    sheet["responded"] = 1 - sheet["event"]
    sheet["other_death"] = (sheet["event"] == 0) & (rng.random(150) < 0.4)
    features = sheet[["patient"]].assign(CD8=np.exp(5 + seed + trait), noise=rng.normal(size=150))
    (folder / "features").mkdir(parents=True)
    sheet.to_csv(folder / "clinical.csv", index=False)
    features.to_csv(folder / "features" / "own.csv", index=False)
    configure(folder, **{"outcome": {"unit": "months"}, "covariates": ["stage"]} | QUICK | config)
    return sheet.merge(features)


def estimates_of(folder):
    study, layout, families = to_features(folder)
    build_cohort(study, families, layout)
    write_biomarkers(study.settings, layout)
    return read_csv(biomarker_table("estimates", layout)), Results(study, layout, families)


def by_lifelines(data, **columns):
    fit = CoxPHFitter().fit(data[["time", "event"]].assign(**columns), "time", "event")
    return fit.summary[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]].to_numpy()


def test_every_form_matches_lifelines_and_is_applied_unchanged_to_the_next_cohort(tmp_path):
    declared = {
        "cd8": {"feature": "CD8", "cut": "median"},
        "thirds": {"feature": "own/noise", "cut": "tertiles", "scale": "sd"},
        "best": {"feature": "CD8", "cut": "learned"},
        "msi": {"feature": "msi"},
        "late": {"feature": "stage", "cut": 2, "scale": "unit"},
    }
    data = own_study(tmp_path / "first", biomarkers=declared)
    configure(tmp_path / "first", adjusted={"strata_p": 0})
    study, layout, families = to_models(tmp_path / "first")
    table = read_csv(biomarker_table("estimates", layout))
    rows = dict(iter(table.groupby(["biomarker", "form", "adjusted"])))
    logged = np.log2(1 + data["CD8"])
    median = data["CD8"].median()
    thirds = pd.qcut(data["noise"], 3, labels=False)
    wanted = {
        ("cd8", "continuous", False): by_lifelines(data, x=logged),
        ("cd8", "continuous", True): by_lifelines(data, x=logged, stage=data["stage"])[:1],
        ("cd8", "groups", False): by_lifelines(data, x=data["CD8"] > median),
        ("thirds", "continuous", False): by_lifelines(data, x=data["noise"] / data["noise"].std()),
        ("thirds", "groups", False): by_lifelines(data, medium=thirds == 1, high=thirds == 2),
        ("msi", "groups", False): by_lifelines(data, x=data["msi"] == "high"),
        ("late", "groups", True): by_lifelines(data, x=data["stage"] > 2),  # never adjusted for itself
    }
    for key, figures in wanted.items():
        assert rows[key][FIGURES].to_numpy() == pytest.approx(figures, rel=2e-3), key
    primary = table.query("primary and not adjusted")
    assert primary["p_corrected"].min() == pytest.approx(5 * primary["p"].min())
    results = Results(study, layout, families)
    answers = {answer.question: answer.answer for answer in report.answers(results)}
    assert answers["Is “cd8” related to the outcome?"].startswith(
        "Yes: higher values go with a better outcome, also"
    )
    assert answers["Is “thirds” related to the outcome?"] == "No evidence that it is."
    assert "passed (q < 0.05)" in screen.build(results).finding

    new = own_study(tmp_path / "second", seed=1, adjusted={"strata_p": 0})
    change(tmp_path / "second" / "clinical.csv", lambda sheet: sheet.drop(columns="msi"))
    to_risks(layout.model(), tmp_path / "second")
    applied = read_csv(tmp_path / "second" / "results" / "prediction" / "biomarkers" / "estimates.csv")
    plain = applied.query("form == 'groups' and not adjusted").set_index("biomarker")
    for name in ("cd8", "best"):
        cut = rows[name, "groups", False]["cut"].item()
        figures = by_lifelines(new, x=new["CD8"] > cut)[0]
        assert list(plain.loc[name, [*FIGURES, "cut"]]) == pytest.approx([*figures, cut], rel=2e-3)
    assert plain["cut"]["cd8"] == pytest.approx(median)
    assert applied.query("biomarker == 'msi'")["note"].item() == "no estimate: this study has no 'msi'"
    assert "S0P" not in layout.model().read_text()


def test_a_response_gets_odds_ratios_and_a_box_plot(tmp_path):
    declared = {"cd8": {"feature": "CD8", "cut": "median"}}
    data = own_study(tmp_path, outcome={"response": "responded"}, biomarkers=declared)
    configure(tmp_path, adjusted={"biomarkers": ["CD8"]})
    study, layout, families = to_models(tmp_path)
    counts = pd.crosstab(data["CD8"] > data["CD8"].median(), data["responded"]).to_numpy()
    table = read_csv(biomarker_table("estimates", layout)).query("not adjusted")
    assert table["ratio"].iloc[1] == pytest.approx(counts[1, 0] * counts[0, 1] / counts[1, 1] / counts[0, 0])
    assert "by response" in report.build(Results(study, layout, families)).blocks[3].caption
    write_adjusted(study.settings, layout)
    assert (read_csv(adjusted_table("models", layout)).query("term == 'CD8'")["odds_ratio"] < 0.9).sum() == 2


def test_competing_events_get_both_ratios_and_cumulative_incidence(tmp_path):
    outcome = {"unit": "months", "competing": "other_death"}
    own_study(tmp_path, outcome=outcome, biomarkers={"cd8": {"feature": "CD8", "cut": "median"}})
    table, results = estimates_of(tmp_path)
    assert (table["subdistribution_high"] < 1).all()
    assert (table["subdistribution_ratio"] != table["ratio"]).all()
    assert report.build(results).blocks[3].figure.axes[0].get_ylabel() == "Cumulative incidence"


def test_a_cut_that_parts_nobody_says_so(tmp_path):
    own_study(tmp_path, biomarkers={"cd8": {"feature": "CD8", "cut": 1e9}})
    table, results = estimates_of(tmp_path)
    assert set(table.query("form == 'groups'")["note"]) == {"no estimate: it does not vary"}
    assert report.build(results)


def test_a_group_without_events_is_still_tested(tmp_path):
    data = own_study(tmp_path, biomarkers={"site": {"feature": "site"}})
    site = np.where(np.arange(150) % 3, "colon", "rectum")
    site[np.flatnonzero(data["event"] == 0)[:20]] = "caecum"
    change(tmp_path / "clinical.csv", lambda sheet: sheet.assign(site=site))
    table, results = estimates_of(tmp_path)
    plain = table.query("not adjusted").set_index("level")
    rest = site != "caecum"
    assert plain["ratio"]["rectum"] == pytest.approx(
        by_lifelines(data[rest], x=site[rest] == "rectum")[0, 0], 1e-3
    )
    pair = data[site != "rectum"]
    peer = multivariate_logrank_test(pair["time"], site[site != "rectum"], pair["event"])
    assert list(plain.loc["caecum", ["ratio", "p"]]) == pytest.approx([0, peer.p_value])
    assert report.answers(results)[0].answer.startswith("Yes: “caecum” goes with a better outcome")


def test_patients_in_a_category_that_training_lacked_are_counted(tmp_path):
    for seed, third in enumerate(("colon", "caecum")):
        folder = tmp_path / third
        own_study(folder, seed=seed, biomarkers={"site": {"feature": "site"}})
        site = np.resize(["colon", "rectum", third], 150)
        change(folder / "clinical.csv", lambda sheet, site=site: sheet.assign(site=site))
    to_risks(to_models(tmp_path / "colon")[1].model(), folder)
    table = read_csv(folder / "results" / "prediction" / "biomarkers" / "estimates.csv")
    assert set(table["patients"]) == {100}
    assert set(table["note"]) == {"50 patients left out, as training had no 'caecum'"}


def test_cd8_at_the_front_in_head_and_neck_cancer(shared, tmp_path):
    source = shared / "data" / "feature_studies" / "hancock_density"
    (tmp_path / "features").mkdir()
    for name in ("config.yaml", "clinical.csv", "features/density.csv"):
        shutil.copyfile(source / name, tmp_path / name)
    configure(tmp_path, covariates=[], biomarkers={"front": {"feature": "CD8_front", "cut": "median"}})
    table, _ = estimates_of(tmp_path)
    wanted = [[0.853, 0.787, 0.926, 720], [0.748, 0.564, 0.993, 720]]
    assert table[["ratio", "low", "high", "patients"]].round(3).to_numpy().tolist() == wanted


def test_measures_of_cells_worked_by_hand():
    """A grid of 10 µm. The left half is tumour, with 4 lymphocytes in it, and the right half has 20."""
    x, y = (axis.ravel() for axis in np.mgrid[0:400:10, 0:200:10])
    lymphocyte = ((x == 100) & (y % 50 == 20)) | (x == 300)
    kind = np.where(lymphocyte, "T", np.where(x < 200, "Tumour", "Stroma"))
    cells = pd.DataFrame({"x": x, "y": y, "cell_type": kind, "Ki67": np.where(y < 100, 3.0, 1.0)})
    cells = cells.assign(epithelial=kind == "Tumour", stromal=kind != "Tumour")
    typing = CellTyping({"T": "lymphoid", "Tumour": "tumour", "Stroma": "stroma"})
    calls = Phenotyping(Thresholds({"Ki67": 2}), typing)
    t_cells = {"cell_types": ["T"]}
    cases = [
        ({"density": t_cells}, 24 / 0.08),
        ({"density": t_cells, "in": "epithelial"}, 4 / 0.04),
        ({"density": {"lineages": ["immune"], "markers": ["Ki67+"]}, "in": "stromal"}, 10 / 0.04),
        ({"share": t_cells, "in": "epithelial"}, 4 / 400),
        ({"share": {"markers": ["Ki67-"], "among": t_cells}}, 0.5),
        ({"level": {"marker": "Ki67", "markers": ["Ki67+"]}}, 3),
        ({"distance": {"from": t_cells, "to": {"cell_types": ["Tumour"]}}, "in": "stromal"}, 110),
        ({"distance": {"from": t_cells, "to": t_cells}, "in": "stromal"}, 10),
        ({"ratio": {"of": t_cells, "to": {"cell_types": ["Tumour"]}}}, 24.5 / 396.5),
    ]
    declared = {str(number): Biomarker.model_validate(case) for number, (case, _) in enumerate(cases)}
    sums = core_sums(CoreMeasurer(Core("a", "P", "", cells), calls, False), declared)
    sums += core_sums(CoreMeasurer(Core("b", "Q", "", cells.assign(Ki67=np.nan)), calls, False), declared)
    table = pooled(sums, pd.Series({"a": "P", "b": "Q"}), declared)
    # The outline of the tissue is on a raster of 4 µm.
    assert list(table.loc["P"])[:3] == pytest.approx([value for _, value in cases[:3]], rel=0.06)
    assert list(table.loc["P"])[3:] == pytest.approx([value for _, value in cases[3:]])
    assert list(table.columns[table.loc["Q"].isna()]) == ["2", "4", "5"]


def two_sites(folder, **config):
    """Each of 24 patients has a centre and a margin. Ki67 is the patient's own, and CD8 is higher at the margin."""
    write_study(folder, count=48, cells=60, analyses=["span"], by_core="site", **QUICK | config)
    number = np.arange(48)
    sheet = pd.read_csv(folder / "cores.csv").assign(site=np.where(number < 24, "centre", "margin"))
    sheet["patient"] = sheet["patient"][number % 24].to_numpy()
    sheet.to_csv(folder / "cores.csv", index=False)
    cells = pd.read_csv(folder / "cells.csv")
    row = cells["core"].str[1:].astype(int) - 1
    cells.assign(CD8=cells["CD8"] * (1 + (row >= 24)), Ki67=cells["Ki67"] * 1.2 ** (row % 24)).to_csv(
        folder / "cells.csv", index=False
    )
    change(folder / "clinical.csv", lambda clinical: clinical[:24])
    configure(folder, outcome={"horizon": 40})
    return folder


def test_agreement_is_between_cores_of_one_kind_in_a_limited_number_of_patients():
    names = [f"P{patient:02}{letter}" for patient in range(12) for letter in "abc"]
    patients = pd.Series([name[:3] for name in names], names)
    kinds = pd.Series(["margin", "centre", "centre"] * 12, names)
    assert [core[3] for core in core_pairs(patients, kinds, 11, 0)] == ["b", "c"] * 11
    assert [core[3] for core in core_pairs(patients, None, 40, 0)] == ["a", "b"] * 12
    assert not core_pairs(patients, kinds, 0, 0)
    assert not core_pairs(patients[:27], kinds, 40, 0)


def test_kinds_of_core_give_features_paired_tests_and_agreement(tmp_path):
    level = {"level": {"marker": "CD8"}, "cores": "margin-centre", "cut": "median"}
    declared = {"rise": level, "edge": {"feature": "whole:mean:Ki67", "cores": "margin"}}
    study, layout, families = to_models(two_sites(tmp_path / "both", biomarkers=declared))
    two_sites(tmp_path / "alone")
    change(tmp_path / "alone" / "cells.csv", lambda cells: cells[cells["core"] > "c24"])
    change(tmp_path / "alone" / "cores.csv", lambda sheet: sheet[24:])
    configure(tmp_path / "alone", by_core=None)
    margin = load_table("span_whole", to_features(tmp_path / "alone")[1])
    kinds = load_table("span_whole_by_core", layout)
    assert kinds[margin.columns + "@margin"].to_numpy() == pytest.approx(margin.to_numpy(), nan_ok=True)

    tests = read_csv(layout.root / "cores" / "paired_tests.csv").set_index("feature")
    assert {"rise", "whole:mean:CD8"} == set(tests.index[tests["q"] < 0.01])
    assert tests["median_difference"]["rise"] == pytest.approx(1, abs=0.1)
    icc = read_csv(layout.root / "cores" / "agreement.csv").set_index("feature")["icc"]
    assert icc["whole:mean:Ki67"] > 0.9 > 0.5 > icc["whole:mean:CD3"]
    assert read_csv(layout.root / "cores" / "risk_agreement.csv")["patients"].item() == 24
    assert "whole:mean:CD8@margin-centre" in set(read_csv(layout.root / "screen.csv")["feature"])
    assert read_csv(biomarker_table("estimates", layout))["p"].notna().all()
    assert json.loads(layout.model().read_text())["settings"]["by_core"] == "site"
    assert len(cores.build(Results(study, layout, families)).blocks) == 4

    new = two_sites(tmp_path / "new")
    (new / "config.yaml").write_text("outcome: null\nbatch: hospital\n")
    risks = to_risks(layout.model(), new)
    measures = "results/prediction/biomarkers/measures.parquet"
    rise = pd.read_parquet(layout.root / "biomarkers" / "measures.parquet")["rise@margin-centre"]
    assert list(pd.read_parquet(new / measures)["rise@margin-centre"]) == pytest.approx(list(rise))
    change(new / "cores.csv", lambda sheet: sheet.assign(site=sheet["site"].str.title()))
    to_risks(layout.model(), new)
    sources = Sources(pd.DataFrame(index=margin.index), [], study.settings, Layout(new / "results", True))
    assert list(sources.column(DECLARED, "rise@margin-centre")) == pytest.approx(list(rise))
    change(new / "cores.csv", lambda sheet: sheet.drop(columns="site"))
    pd.testing.assert_frame_equal(to_risks(layout.model(), new), risks)


@pytest.mark.parametrize(
    ("declared", "told"),
    [
        ({"feature": "whole:mean:Ki76"}, "Did you mean 'whole:mean:Ki67'"),
        ({"feature": "CD8_front"}, "is no feature or clinical column"),
        ({"feature": "time"}, "is the outcome itself"),
        ({"feature": "sex", "cut": "median"}, "holds text"),
        ({"feature": "age", "cut": "mean"}, "median, tertiles, learned, none or a number"),
        ({"feature": "age", "density": {}}, "exactly one of"),
        ({"density": {"markers": ["CD9+"]}}, "no marker 'CD9'"),
        ({"density": {}, "in": "epithelial"}, "nothing says which cells are epithelial"),
        ({"density": {}, "cores": "margin"}, "by_core"),
    ],
)
def test_check_tells_a_wrong_declaration(tmp_path, declared, told):
    write_study(tmp_path, count=24, cells=25, biomarkers={"mine": declared})
    with pytest.raises(InputError, match=told):
        check_study(Study.open(tmp_path))


def test_names_and_the_detectable_effect_are_told_before_any_run(tmp_path, capsys):
    write_study(tmp_path, count=24, cells=25)
    print_features(tmp_path, ["ki67", "whole:mean"])
    assert [line.split("\t")[0] for line in capsys.readouterr().out.splitlines()] == ["whole:mean:Ki67"]
    print_check(tmp_path)
    assert "a hazard ratio of 2.25 per SD" in " ".join(capsys.readouterr().out.split())
    configure(tmp_path, adjusted={"biomarkers": ["crcnet"]})
    with pytest.raises(InputError, match="models of the tissue alone"):
        check_study(Study.open(tmp_path))
    configure(tmp_path, by_core="site", adjusted={"biomarkers": []})
    with pytest.raises(InputError, match="no column 'site'"):
        check_study(Study.open(tmp_path))
