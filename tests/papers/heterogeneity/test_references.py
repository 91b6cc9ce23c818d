"""Against R: spatstat, rpart, mice and timereg."""

import json

import numpy as np
import pandas as pd
import pytest

import spanflow
from spanflow.analyses.adjusted import Adjustment
from spanflow.papers.heterogeneity.supremum import fit_time_varying, supremum_test
from spanflow.settings import Settings
from spanflow.stats.cox import fit_cox, proportional_hazards_test
from spanflow.stats.cutpoint import exposures, first_splits, shrunk_rate
from spanflow.stats.marks import area_under
from spanflow.stats.outcome import Outcome
from spanflow.stats.pooling import pool
from spanflow.stats.survival import cumulative_hazard


@pytest.fixture
def reference(shared):
    def read(folder, table):
        folder = shared / "reference" / folder
        return pd.read_csv(folder / f"{table}.csv"), json.loads((folder / "expected.json").read_text())

    return read


@pytest.mark.parametrize(
    ("name", "correction"),
    [
        (n, c)
        for n in ("finpines", "longleaf", "core", "field", "notched")
        for c in ("none", "isotropic", "translate")
    ]
    + [(f"core_{n}", "isotropic") for n in ("default_r", "bw3", "r30", "bw0.5")],
)
def test_curves_and_their_areas(reference, name, correction):
    points, expected = reference("marks", name.split("_")[0])
    window = reference("marks", f"{name.split('_')[0]}_window")[0].to_numpy()
    case, sd = expected["cases"][name], points["mark"].std()
    edges = () if correction == "none" else (window, correction)
    r, direct = np.array(case["r"], float), case[correction]["direct"]
    mean, variance = spanflow.mark_curves(points[["x", "y"]], points["mark"], r, case["bandwidth"], *edges)
    # The stated tolerances are 1e-3 and 3e-4.
    for curve, key, unit in ((mean, "mean", sd), (variance, "var", sd**2)):
        assert curve == pytest.approx(direct[key], abs=1e-4 * unit)
        assert area_under(r, curve, case["d_max"]) == pytest.approx(direct[f"auc_{key}"], abs=3e-5 * unit)


@pytest.mark.parametrize("name", ["pbc_bili", "pbc_copper", "colon_nodes", "step", "no_effect"])
def test_cut_off_and_its_pruning(reference, name):
    data, expected = reference("cutpoint", "data")
    data, expected = data[data["set"] == name], expected["sets"][name]
    outcome = Outcome(data["time"], data["status"])
    assert exposures(outcome) == pytest.approx(expected["rescaled_time"], abs=1e-9)
    splits = first_splits(data[["marker"]].to_numpy(), outcome, data["fold"].to_numpy() - 1)
    assert (splits.cut[0], splits.improvement[0]) == pytest.approx(
        (expected["cut"], expected["improve"]), abs=1e-9
    )
    root, split = np.array(expected["cptable"]["xerror"]) * expected["nodes"]["deviance"][0]
    assert splits.gain[0] == pytest.approx(root - split, abs=1e-8)
    assert (splits.gain[0] > 0) == (name != "no_effect")
    high = (data["marker"] >= splits.cut[0]).astype(int)
    rates = shrunk_rate(np.bincount(high, outcome.event), np.bincount(high, exposures(outcome)))
    assert rates == pytest.approx(expected["nodes"]["rate"][1:])


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("m40", range(40)),
        ("first5", range(5)),
        ("m40_infinite_dfcom", range(40)),
        ("first_repeated_5_times", [0] * 5),
    ],
)
def test_rubins_rules(reference, name, rows):
    fits, expected = reference("pooling", "estimates")
    expected = expected["exact"][name]
    estimates, errors = (fits[column].to_numpy().reshape(40, -1)[list(rows)] for column in ("estimate", "se"))
    pooled = pool(estimates, errors, expected["dfcom"] or np.inf)
    found = dict(
        zip(("estimate", "se", "df", "lambda", "lower", "upper"), (*pooled, *pooled.interval), strict=True)
    )
    for key, values in (found | {"p": pooled.p_values}).items():
        assert values == pytest.approx(expected[key], rel=1e-10, abs=1e-14), key


def test_imputed_cox_model(reference):
    pbc, expected = reference("pooling", "pbc")
    outcome, loose = Outcome(pbc["time"], pbc["status"]), expected["loose"]
    assert cumulative_hazard(outcome, split_ties=True) == pytest.approx(expected["nelson_aalen"], rel=1e-10)
    settings = Settings(adjusted={"stay_p": 1, "strata_p": 0})
    model = Adjustment.choose(pbc[loose["term"][1:]], outcome, settings).fit(pbc[["age"]])
    terms = model.terms.set_index("term").loc[loose["term"]]
    unit = np.r_[np.ptp(pbc["age"].quantile([0.25, 0.75])), np.ones(6)]
    errors = np.log(terms["high"] / terms["low"]).to_numpy() / 2 / 1.98 / unit
    assert (np.abs(np.log(terms["hazard_ratio"]) / unit - loose["estimate_mean"]) < 0.5 * errors).all()
    assert errors == pytest.approx(loose["se_mean"], rel=0.2)


@pytest.mark.parametrize("name", ["three", "three_narrow", "early_only"])
def test_supremum_tests(reference, name):
    data, expected = reference("supremum", "data")
    expected = expected["models"][name]
    outcome = Outcome(data["time"], data["status"])
    fit = fit_time_varying(data[expected["term"][1:]], outcome, expected["max_time"], expected["bandwidth"])
    for term in range(len(expected["term"])):
        statistic, p = supremum_test(
            fit, term, np.random.default_rng(term).normal(size=(fit.influence.shape[2], 2000))
        )
        assert statistic == pytest.approx(expected["supremum"][term], rel=1e-5)
        assert p == pytest.approx(expected["supremum_p"][term], abs=0.05)
    if "time" in expected:
        assert fit.coefficients == pytest.approx(np.array(expected["cumulative"]), abs=1e-5)


def test_proportional_hazards(reference):
    data, expected = reference("supremum", "data")
    fit = fit_cox(data[["steady", "early", "noise"]], Outcome(data["time"], data["status"]))
    chi2, p = proportional_hazards_test(fit)
    assert [*chi2, *p] == pytest.approx(expected["cox_zph"]["chisq"] + expected["cox_zph"]["p"], rel=1e-7)
