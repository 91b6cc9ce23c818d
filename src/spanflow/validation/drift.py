"""How a new cohort's inputs differ from those that a model was trained on."""

from typing import Any

import numpy as np
import pandas as pd

from spanflow.learners.base import CLINICAL, Inputs, Term
from spanflow.learners.encoding import as_categories

_WATCHED = 50


def _column(inputs: Inputs, family: str, feature: str) -> pd.Series:
    return (inputs.covariates if family == CLINICAL else inputs.tables[family])[feature]


def describe_inputs(inputs: Inputs, terms: list[Term]) -> list[dict[str, Any]]:
    """The training distribution of every covariate, and of the weightiest features."""
    columns = list(dict.fromkeys((term.family, term.feature) for term in terms))
    described = []
    for rank, (family, feature) in enumerate(columns):
        if rank >= _WATCHED and family != CLINICAL:
            continue
        column = _column(inputs, family, feature)
        entry: dict[str, Any] = {"family": family, "feature": feature, "missing": float(column.isna().mean())}
        if column.dtype == object:
            described.append(entry | {"categories": sorted(column.dropna().unique())})
        elif len(known := column[np.isfinite(column)]):
            described.append(entry | {"mean": float(known.mean()), "sd": float(known.std(ddof=0))})
    return described


def drifted(inputs: Inputs, described: list[dict[str, Any]]) -> pd.DataFrame:
    """`family`, `feature` and `change`, for each input that has moved by more than chance and than matters."""
    rows = []
    for entry in described:
        column = _column(inputs, entry["family"], entry["feature"])
        changes, count = [], column.count()
        if column.isna().mean() > entry["missing"] + 0.3:
            changes.append(
                f"is missing for {column.isna().mean():.0%} of patients, against {entry['missing']:.0%}"
            )
        if "categories" in entry:
            if new := sorted(set(as_categories(column).dropna()) - set(entry["categories"])):
                changes.append(
                    f"has new categories, which count as the commonest in training: {', '.join(new)}"
                )
        elif count and entry["sd"] > 0:
            shift = (column.mean() - entry["mean"]) / entry["sd"]
            if abs(shift) > max(0.75, 4 / np.sqrt(count)):
                changes.append(
                    f"has a mean {abs(shift):.1f} training SDs {'higher' if shift > 0 else 'lower'}"
                )
        rows += [(entry["family"], entry["feature"], change) for change in changes]
    return pd.DataFrame(rows, columns=["family", "feature", "change"])
