import json

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from spanflow.analyses.adjusted import Adjustment
from spanflow.learners.base import Inputs, Training
from spanflow.papers.heterogeneity.continuous import continuous_effects
from spanflow.papers.heterogeneity.discovery import adjust_discovery, discover, weighted_holm
from spanflow.papers.heterogeneity.learner import HeterogeneityModel
from spanflow.papers.heterogeneity.supremum import fit_time_varying, supremum_test
from spanflow.settings import Settings
from spanflow.simulate.patients import simulate_outcome
from spanflow.stats.cutpoint import exposures, first_splits
from spanflow.stats.multiplicity import adjust
from spanflow.stats.outcome import Outcome

INDICES = ["MSI", "mean", "variance", *(f"{i}({d})" for i in ("AUcMean", "AUcVar") for d in (12, 50, 100))]


def features(rng, patients=1000, markers=("A", "B:1")):
    columns = [f"{index}:{marker}" for marker in markers for index in INDICES]
    return pd.DataFrame(rng.lognormal(size=(patients, len(columns))), columns=columns)


def run(table, outcome, seed=1):
    return discover(table, outcome, np.zeros(len(table)), Settings(seed=seed))


@pytest.mark.parametrize("seed", range(3))
def test_the_split_is_that_of_a_poisson_tree(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(200, 1)).round(1)
    outcome = simulate_outcome(values[:, 0] / 2, 0.6, rng)
    exposure = exposures(outcome)
    peer = DecisionTreeRegressor(criterion="poisson", max_depth=1, min_samples_leaf=30)
    peer.fit(values, outcome.event / exposure, sample_weight=exposure)
    assert first_splits(values, outcome, np.arange(200) % 10, 30).cut == pytest.approx(
        peer.tree_.threshold[0], 1e-6
    )


@pytest.mark.parametrize(("ratio", "high_is"), [(4, "worse"), (1 / 4, "better")])
def test_a_planted_marker_d_max_and_cut_off_are_found(ratio, high_is):
    rng = np.random.default_rng(1)
    table = features(rng)
    outcome = simulate_outcome(np.log(ratio) * (table["AUcVar(50):B:1"] > 1.2).to_numpy(), 0.4, rng)
    table.iloc[:30, len(INDICES) :] = np.nan
    discovery = run(table, outcome)
    best = discovery.table.iloc[0]
    assert (best["biomarker"], best["high_is"], best["significant"]) == ("AUcVar(50):B:1", high_is, True)
    values, cut = table[best["biomarker"]], float(best["rule"].split()[-1])
    assert ((values > cut) == (values > 1.2)).mean() > 0.9
    assert best["low"] < ratio < best["high"]
    assert pd.Series(discovery.sets).value_counts().to_dict() == pytest.approx(
        {"training": 350, "validation": 150, "test": 500}, abs=2
    )
    grouped = discovery.groups[best["biomarker"]].notna()
    assert list(grouped) == list((discovery.sets == "test") & (np.arange(1000) >= 30))


def test_the_test_patients_choose_nothing():
    rng = np.random.default_rng(2)
    table = features(rng)
    outcome = simulate_outcome(np.log(table["AUcMean(12):A"]).to_numpy(), 0.4, rng)
    before = run(table, outcome)
    tested = before.sets == "test"
    table.loc[tested] = 1 / table[tested]
    after = run(table, outcome)
    pd.testing.assert_frame_equal(before.search, after.search)
    first, second = (found.table.set_index("biomarker").sort_index() for found in (before, after))
    pd.testing.assert_frame_equal(first[["rule", "evidence"]], second[["rule", "evidence"]])
    # The effect has turned round, which is no confirmation however small its p-value.
    assert second.loc["AUcMean(12):A", "corrected_p"] < 1e-6
    assert first["significant"].any()
    assert not second["significant"].any()


def test_noise_is_seldom_significant():
    rng, claims = np.random.default_rng(3), 0
    for seed in range(60):
        found = run(features(rng, 300), simulate_outcome(np.zeros(300), 0.3, rng), seed).table
        claims += found["significant"].any()
    assert claims <= 3


def test_a_slide_effect_is_not_a_biomarker():
    rng = np.random.default_rng(4)
    table, slides = features(rng), np.arange(1000) % 2
    table["AUcVar(12):A"] *= 1 + 9 * slides
    outcome = simulate_outcome(1.5 * slides, 0.4, rng)
    assert run(table, outcome).table["significant"].any()
    assert not discover(table, outcome, slides, Settings()).table["significant"].any()


def test_weighted_holm_is_holm_at_equal_evidence_and_holds_its_level():
    p = pd.Series([0.04, 0.001, np.nan, 0.02, 0.5])
    assert list(weighted_holm(p, 0 * p)) == pytest.approx(adjust(p.to_numpy(), "holm"), nan_ok=True)
    # The first has 1/8 + 1/2 of the weight, and the others 1/8 each.
    assert weighted_holm(p, pd.Series([200, 0, 0, 0, 0]))[[0, 1]].tolist() == pytest.approx([0.056, 0.008])


def test_two_markers_are_adjusted_alone_and_jointly():
    rng = np.random.default_rng(5)
    table, age = features(rng), rng.normal(size=1000)
    planted = ["AUcMean(12):A", "AUcVar(100):B:1"]
    outcome = simulate_outcome(1.3 * (table[planted] > 1).sum(axis=1).to_numpy() + age / 2, 0.5, rng)
    found, models = adjust_discovery(
        run(table, outcome), Adjustment.choose(pd.DataFrame({"age": age}), outcome, Settings())
    )
    assert set(planted) <= set(found["biomarker"][found["adjusted_significant"]])
    joint = list(models.values())[-1].terms.set_index("term").loc[planted]
    assert list(np.log(joint["hazard_ratio"])) == pytest.approx([1.3, 1.3], abs=0.35)
    assert list(joint["patients"]) == pytest.approx([500, 500], abs=2)


def test_the_learner_finds_the_composite_and_survives_json():
    rng = np.random.default_rng(6)
    table, both = features(rng), ["AUcMean(12):B:1", "AUcVar(100):B:1"]
    high = (table[both] > 1).all(axis=1).to_numpy()
    inputs = Inputs({"heterogeneity": table}, table[[]])
    model = HeterogeneityModel.fit(Training(inputs, simulate_outcome(1.8 * high, 0.4, rng), Settings()))
    assert [term.feature for term in model.terms()] == both
    table.loc[0, both] = np.nan
    risk = HeterogeneityModel.from_state(json.loads(json.dumps(model.to_state()))).predict(inputs)
    assert risk[0] == 0
    assert ((risk > model.risk_groups()[0][0]) == high).mean() > 0.95
    assert np.ptp(risk) == pytest.approx(1.8, abs=0.4)


@pytest.mark.parametrize("kind", ["constant", "missing", "few"])
def test_no_cut_off_is_a_result(kind):
    rng = np.random.default_rng(7)
    table = features(rng, 9 if kind == "few" else 100) * {"constant": 0, "missing": np.nan, "few": 1}[kind]
    outcome, inputs = (
        simulate_outcome(np.zeros(len(table)), 0.4, rng),
        Inputs({"heterogeneity": table}, table[[]]),
    )
    model = HeterogeneityModel.from_state(
        HeterogeneityModel.fit(Training(inputs, outcome, Settings())).to_state()
    )
    assert not model.predict(inputs).any()
    assert set(run(table, outcome).table["note"]) == {"no cut-off"}
    assert continuous_effects(table, outcome, np.zeros(len(table)), "A", 1)["p"].isna().all()


def test_continuous_effects_and_the_supremum_where_an_effect_turns_round():
    rng = np.random.default_rng(8)
    table = features(rng, markers=["A"])
    steady, turning = (np.log(table[name]).to_numpy() for name in ("AUcMean(50):A", "AUcVar(50):A"))
    early, late = (np.exp(0.5 * steady + sign * turning) for sign in (0.6, -0.6))
    hazard = rng.exponential(size=1000)
    time = np.where(hazard < 0.4 * early, hazard / early, 0.4 + (hazard - 0.4 * early) / late)
    outcome = Outcome(np.minimum(time, 1.5), time < 1.5)
    found = continuous_effects(table, outcome, np.zeros(1000), "A", 1)
    found = found[found["d_max"] == 50].set_index("index")
    assert found.loc["AUcMean", "hazard_ratio"] == pytest.approx(np.exp(0.5 * 1.349), rel=0.15)
    assert found.loc["AUcVar", "proportional_hazards_p"] < 1e-6
    assert found.loc["AUcVar", "supremum_p"] < 0.01


def test_the_supremum_test_holds_its_level_with_tied_times():
    rng, p_values = np.random.default_rng(9), []
    for _ in range(150):
        outcome = simulate_outcome(np.zeros(300), 0.3, rng)
        fit = fit_time_varying(rng.normal(size=300), Outcome(np.ceil(outcome.time), outcome.event), 60)
        p_values.append(supremum_test(fit, 1, rng.normal(size=(fit.influence.shape[2], 200)))[1])
    assert np.mean(np.array(p_values) <= 0.05) <= 0.09
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.1)
