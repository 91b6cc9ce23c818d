"""The heterogeneity indices as continuous predictors, against d_max. No cut-off is learned, so all patients count."""

from typing import Any

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.errors import FitFailed
from spanflow.papers.heterogeneity.features.names import PLAIN, SPATIAL, d_max_of, features_by_marker
from spanflow.papers.heterogeneity.supremum import fit_time_varying, supremum_test
from spanflow.randomness import stream
from spanflow.stats.cox import fit_cox, proportional_hazards_test
from spanflow.stats.multiplicity import adjust
from spanflow.stats.outcome import Outcome

COLUMNS = [
    *("marker", "index", "d_max", "logged", "patients", "events", "hazard_ratio", "low", "high", "p", "q"),
    *("proportional_hazards_p", "supremum", "supremum_p", "note"),
]
_COARSE = 10
_LEAST_EVENTS, _LEAST_EVENTS_OVER_TIME = 10, 30
_LEAST_AT_RISK = 20
_DRAWS = 1000


def continuous_effects(
    table: pd.DataFrame, outcome: Outcome, strata: Array, lead: str, seed: int
) -> pd.DataFrame:
    """Hazard ratios per interquartile range: at every d_max for the `lead` marker, and at ten for the others.

    If an index's hazards are not proportional at one of the ten, all ten get the supremum test.
    """
    rows = []
    for marker, by_index in features_by_marker(table.columns).items():
        for index in (*PLAIN, *SPATIAL):
            features = by_index[index]
            coarse = {features[k] for k in np.linspace(0, len(features) - 1, _COARSE).round().astype(int)}
            values = {f: table[f].to_numpy() for f in features if marker == lead or f in coarse}
            effects = {feature: _effect(x, outcome, strata) for feature, x in values.items()}
            if any(effects[feature].get("proportional_hazards_p", 1) < 0.05 for feature in coarse):
                normals = stream(seed, "supremum", marker).normal(size=(len(outcome), _DRAWS))
                for feature in coarse:
                    effects[feature] |= _supremum(values[feature], outcome, normals)
            rows += [
                {"marker": marker, "index": index, "d_max": d_max_of(f), "coarse": f in coarse} | effect
                for f, effect in effects.items()
            ]
    found = pd.DataFrame(rows, columns=[*COLUMNS, "coarse"])
    # Only on the common grid, or the lead marker, which the outcome picked, would count nine times over.
    return found.assign(q=adjust(found["p"].where(found["coarse"]).to_numpy(float)))[COLUMNS]


def _per_quartiles(values: Array) -> tuple[Array, bool]:
    """Logged unless a value is negative, and scaled. A zero becomes half of the least value above it."""
    logged = bool(values.min() >= 0 and values.max() > 0)
    if logged:
        values = np.log(np.maximum(values, values[values > 0].min() / 2))
    lower, middle, upper = np.quantile(values, [0.25, 0.5, 0.75])
    if upper - lower < 1e-9:
        raise FitFailed("most patients have the same value")
    return (values - middle) / (upper - lower), logged


def _effect(values: Array, outcome: Outcome, strata: Array) -> dict[str, Any]:
    rows = ~np.isnan(values)
    outcome = outcome.take(rows)
    counts = {"patients": len(outcome), "events": outcome.event.sum()}
    if counts["events"] < _LEAST_EVENTS:
        return counts | {"note": "too few events"}
    try:
        x, logged = _per_quartiles(values[rows])
        fit = fit_cox(x, outcome, strata[rows])
    except FitFailed as failure:
        return counts | {"note": str(failure)}
    tests = {"p": fit.p_values[0], "proportional_hazards_p": proportional_hazards_test(fit)[1][0]}
    return counts | {"logged": logged} | fit.hazard_ratio() | tests


def _supremum(values: Array, outcome: Outcome, normals: Array) -> dict[str, Any]:
    rows = ~np.isnan(values)
    outcome = outcome.take(rows)
    if outcome.event.sum() < _LEAST_EVENTS_OVER_TIME:
        return {"note": "too few events for the supremum test"}
    # The last few events and patients cannot carry a coefficient of their own.
    until = min(np.quantile(outcome.time[outcome.event], 0.9), np.sort(outcome.time)[-_LEAST_AT_RISK])
    try:
        fit = fit_time_varying(_per_quartiles(values[rows])[0], outcome, until)
    except FitFailed as failure:
        return {"note": f"no supremum test: {failure}"}
    statistic, p = supremum_test(fit, 1, normals)
    return {"supremum": statistic, "supremum_p": p}
