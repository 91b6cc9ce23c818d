"""How a new cohort's inputs differ from those that a model was trained on."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanflow.cells.scale import COHORT
from spanflow.errors import InputError, some
from spanflow.features.registry import FAMILIES
from spanflow.learners.base import CLINICAL, Inputs, Term
from spanflow.learners.encoding import as_categories
from spanflow.settings import Settings

_WATCHED = 50
Described = dict[str, Any]


def _column(inputs: Inputs, family: str, feature: str) -> pd.Series:
    return (inputs.covariates if family == CLINICAL else inputs.tables[family])[feature]


def segmentation_of(settings: Settings) -> str:
    imaging = settings.imaging
    if imaging.cell_masks or imaging.nucleus_masks:
        return "the study's own masks"
    return f"the network {Path(imaging.weights).name}" if imaging.weights else "spanflow's network"


def describe_inputs(inputs: Inputs, terms: list[Term]) -> list[Described]:
    """The training distribution of every covariate, and of each family's weightiest features."""
    columns = pd.DataFrame(terms, columns=Term._fields)[["family", "feature"]].drop_duplicates()
    watched = columns[(columns.groupby("family").cumcount() < _WATCHED) | (columns["family"] == CLINICAL)]
    described = []
    for family, feature in watched.itertuples(index=False):
        column = _column(inputs, family, feature)
        values = column.to_numpy()
        entry: Described = {"family": family, "feature": feature, "missing": float(pd.isna(values).mean())}
        if column.dtype == object:
            described.append(entry | {"categories": sorted(column.dropna().unique())})
        elif len(known := values[np.isfinite(values)].astype(float)):
            figures = {
                "mean": known.mean(),
                "sd": known.std(),
                "least": known.min(),
                "most": known.max(),
            }
            figures["spread"] = np.ptp(np.quantile(known, [0.1, 0.9]))
            described.append(entry | {name: float(value) for name, value in figures.items()})
    return described


def _far(values: pd.Series, entry: Described) -> pd.Series:
    """Which values lie far outside the training range."""
    outside = np.maximum(entry["least"] - values, values - entry["most"]) > 5 * entry["sd"]
    too_small = values.between(0, entry["least"] / 5, inclusive="right") & (entry["least"] > entry["sd"])
    return outside | too_small


def _in_other_units(values: pd.Series, entry: Described) -> bool:
    """Most of a cohort's values lie far outside the training range, or they vary on a far smaller scale."""
    shrunken = values.nunique() >= COHORT and np.ptp(values.quantile([0.1, 0.9])) < entry["spread"] / 20
    return bool(shrunken or (len(values) >= COHORT and _far(values, entry).mean() > 0.5))


def check_inputs(inputs: Inputs, terms: list[Term], described: list[Described]) -> dict[str, str]:
    """Why each patient whose own values are in other units, or of a new category, cannot be scored.

    A column that is lacking, or in other units throughout a cohort, is refused. Units are those of covariates and
    of the user's own features. Ours are checked on the cells.
    """
    for family, table in inputs.tables.items():
        lacking = [term.feature for term in terms if term.family == family and term.feature not in table]
        if lacking:
            cause = f"the model needs {some(dict.fromkeys(lacking))}, which this study lacks."
            raise InputError(f"the family '{family}'", cause, "Add the columns, named as in training.")
    units = "must be in other units: it is far from any value seen in training."
    remedy = "Give it in the training cohort's units; model.json has its range."
    far: dict[str, dict[str, pd.Series]] = {}
    for entry in (entry for entry in described if entry.get("sd") and entry["family"] not in FAMILIES):
        family, feature = entry["family"], entry["feature"]
        values = _column(inputs, family, feature).dropna()
        where = "clinical.csv" if family == CLINICAL else f"the family '{family}'"
        if values.dtype == object and len(values):
            cause = f"'{feature}' holds text, where the training cohort had numbers."
            raise InputError(where, cause, "Code it as the training cohort did.")
        if len(values) and _in_other_units(values, entry):
            raise InputError(where, f"'{feature}' {units}", remedy)
        far.setdefault(family, {})[feature] = _far(values.astype(float), entry).astype(float)
    reasons = {}
    for family, columns in far.items():
        # Features are clipped, so a patient may be extreme in a few of them. Covariates are not.
        verdicts = pd.DataFrame(columns)
        for patient, row in verdicts[verdicts.mean(axis=1) > (0 if family == CLINICAL else 0.5)].iterrows():
            reasons[patient] = f"'{row.idxmax()}' {units} {remedy}"
    recoded = with_known_categories(inputs.covariates, described)
    for entry in (entry for entry in described if "categories" in entry):
        name = entry["feature"]
        given = as_categories(inputs.covariates[entry["feature"]])
        for patient, text in given[given.notna() & recoded[name].isna()].items():
            remedy = f"Use {some(entry['categories'])}, or leave the cell empty."
            reasons[patient] = f"the model never saw the {name} '{text}'. {remedy}"
    return reasons


def with_known_categories(covariates: pd.DataFrame, described: list[Described]) -> pd.DataFrame:
    """Categories spelled as in training. A new one becomes missing."""
    recoded = covariates.copy()
    for entry in (entry for entry in described if "categories" in entry):
        name = entry["feature"]
        given = as_categories(covariates[entry["feature"]])
        spelling = {category.casefold(): category for category in entry["categories"]}
        recoded[name] = given.map(lambda text, s=spelling: s.get(text.casefold()), na_action="ignore").astype(
            object
        )
    return recoded


def drifted(inputs: Inputs, described: list[Described]) -> pd.DataFrame:
    """`family`, `feature` and `change`, for each input that has moved by more than chance and than matters."""
    rows = []
    for entry in described:
        column = _column(inputs, entry["family"], entry["feature"])
        changes = []
        count = column.count()
        missing = column.isna().mean()
        by_chance = 4 * np.sqrt(entry["missing"] * (1 - entry["missing"]) / len(column))
        if missing > entry["missing"] + max(0.3, by_chance):
            changes.append(
                f"is missing for {missing:.0%} of patients, against {entry['missing']:.0%} in training"
            )
        if count and entry.get("sd"):
            shift = (column.mean() - entry["mean"]) / entry["sd"]
            if abs(shift) > max(0.75, 4 / np.sqrt(count)):
                changes.append(
                    f"has a mean {abs(shift):.1f} training SDs {'higher' if shift > 0 else 'lower'}"
                )
        rows += [(entry["family"], entry["feature"], change) for change in changes]
    return pd.DataFrame(rows, columns=["family", "feature", "change"])
