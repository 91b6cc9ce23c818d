"""How a new cohort's inputs differ from those that a model was trained on."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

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
        entry: Described = {"family": family, "feature": feature, "missing": float(column.isna().mean())}
        if column.dtype == object:
            described.append(entry | {"categories": sorted(column.dropna().unique())})
        elif len(known := column[np.isfinite(column)]):
            figures = {
                "mean": known.mean(),
                "sd": known.std(ddof=0),
                "least": known.min(),
                "most": known.max(),
            }
            figures["spread"] = np.ptp(known.quantile([0.1, 0.9]))
            described.append(entry | {name: float(value) for name, value in figures.items()})
    return described


def _in_other_units(values: pd.Series, entry: Described) -> bool:
    """Most values lie far outside the training range, or they vary on a far smaller scale."""
    outside = np.maximum(entry["least"] - values, values - entry["most"]) > 5 * entry["sd"]
    too_small = entry["least"] > 0 and values.between(0, entry["least"] / 5, inclusive="right").mean() > 0.5
    shrunken = values.nunique() >= 10 and np.ptp(values.quantile([0.1, 0.9])) < entry["spread"] / 20
    return bool(outside.mean() > 0.5 or shrunken or (too_small and entry["least"] > entry["sd"]))


def check_inputs(inputs: Inputs, terms: list[Term], described: list[Described]) -> None:
    """Refuse inputs that lack a column of the model, or that are plainly in other units.

    Units are those of covariates and of the user's own features. Ours are checked on the cells.
    """
    for family, table in inputs.tables.items():
        lacking = [term.feature for term in terms if term.family == family and term.feature not in table]
        if lacking:
            cause = f"the model needs {some(dict.fromkeys(lacking))}, which this study lacks."
            raise InputError(f"the family '{family}'", cause, "Add the columns, named as in training.")
    odd: dict[str, dict[str, bool]] = {}
    for entry in (entry for entry in described if entry.get("sd") and entry["family"] not in FAMILIES):
        values = _column(inputs, entry["family"], entry["feature"]).dropna()
        if values.dtype == object and len(values):
            cause = f"'{entry['feature']}' holds text, where the training cohort had numbers."
            raise InputError("clinical.csv", cause, "Code it as the training cohort did.")
        if len(values):
            odd.setdefault(entry["family"], {})[entry["feature"]] = _in_other_units(values, entry)
    for family, verdicts in odd.items():
        # One patient can be extreme in a feature or two, but not in most of them, and a cohort not in any.
        alone = family != CLINICAL and len(inputs.patients) < 20
        features = [feature for feature, verdict in verdicts.items() if verdict]
        if len(features) > (len(verdicts) / 2 if alone else 0):
            cause = f"{some(features)} must be in other units: the values are far from any seen in training."
            where = "clinical.csv" if family == CLINICAL else f"the family '{family}'"
            raise InputError(
                where, cause, "Give them in the training cohort's units; model.json has their ranges."
            )


def with_known_categories(covariates: pd.DataFrame, described: list[Described]) -> pd.DataFrame:
    """Categories spelled as in training. A rare new one becomes missing, and a common one is refused."""
    recoded = covariates.copy()
    for entry in (entry for entry in described if "categories" in entry):
        name, given = entry["feature"], as_categories(covariates[entry["feature"]])
        spelling = {category.casefold(): category for category in entry["categories"]}
        recoded[name] = given.map(lambda text, s=spelling: s.get(text.casefold()), na_action="ignore").astype(
            object
        )
        new = given[given.notna() & recoded[name].isna()]
        if len(new) > 0.2 * len(given):
            cause = f"the model never saw the {name} {some(new.unique())}."
            raise InputError(
                "clinical.csv", cause, f"Use {some(entry['categories'])}, or leave the cell empty."
            )
    return recoded


def drifted(inputs: Inputs, described: list[Described]) -> pd.DataFrame:
    """`family`, `feature` and `change`, for each input that has moved by more than chance and than matters."""
    rows = []
    for entry in described:
        column = _column(inputs, entry["family"], entry["feature"])
        changes, count, missing = [], column.count(), column.isna().mean()
        by_chance = 4 * np.sqrt(entry["missing"] * (1 - entry["missing"]) / len(column))
        if missing > entry["missing"] + max(0.3, by_chance):
            changes.append(
                f"is missing for {missing:.0%} of patients, against {entry['missing']:.0%} in training"
            )
        if "categories" in entry:
            known = {category.casefold() for category in entry["categories"]}
            if new := sorted(
                text for text in as_categories(column).dropna().unique() if text.casefold() not in known
            ):
                changes.append(f"has new categories, which count as missing: {some(new)}")
        elif count and entry["sd"] > 0:
            shift = (column.mean() - entry["mean"]) / entry["sd"]
            if abs(shift) > max(0.75, 4 / np.sqrt(count)):
                changes.append(
                    f"has a mean {abs(shift):.1f} training SDs {'higher' if shift > 0 else 'lower'}"
                )
        rows += [(entry["family"], entry["feature"], change) for change in changes]
    return pd.DataFrame(rows, columns=["family", "feature", "change"])
