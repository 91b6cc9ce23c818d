"""A clinical column as the arms of a treatment, or as subgroups."""

import pandas as pd

from spanflow.errors import InputError, Skipped, some
from spanflow.learners.encoding import as_categories
from spanflow.settings import Value

_MOST_LEVELS = 6
_UNTREATED = (
    *("0", "no", "n", "false", "none", "untreated", "not treated", "no treatment"),
    *("control", "placebo", "obs", "observation"),
)


def _levels(column: pd.Series) -> pd.Series:
    """Categories in their natural order. "Yes" and "yes" are one, under the first spelling in that order."""
    text = as_categories(column)
    spellings = as_categories(column.dropna().sort_values()).unique()
    first = {spelling.casefold(): spelling for spelling in spellings[::-1]}
    merged = text.map(lambda spelling: first[spelling.casefold()], na_action="ignore")
    return merged.astype(pd.CategoricalDtype([s for s in spellings if s in first.values()]))


def treatment_arms(column: pd.Series, untreated: Value | None) -> pd.Series:
    """Categories, of which the first is the one that the others are compared with."""
    arms = _levels(column)
    names = {arm.casefold(): arm for arm in arms.cat.categories}
    if len(names) < 2:
        raise Skipped(f"“{column.name}” does not vary among the modelled patients")
    if len(names) > _MOST_LEVELS:
        raise Skipped(
            f"“{column.name}” has {len(names)} values, and at most {_MOST_LEVELS} arms are compared"
        )
    if untreated is None:
        words = [*_UNTREATED, *names]
    elif isinstance(untreated, bool):  # as YAML reads an unquoted yes or no
        words = ["yes", "true", "1"] if untreated else ["no", "false", "0"]
    else:
        words = [untreated.casefold() if isinstance(untreated, str) else f"{untreated:g}"]
    reference = next((names[word] for word in words if word in names), None)
    if reference is None:
        cause = f"no modelled patient has {column.name} '{untreated}'."
        raise InputError("config.yaml", cause, f"Choose from {some(names.values())}.", "setting `untreated`")
    return arms.cat.reorder_categories([reference, *(arm for arm in names.values() if arm != reference)])


def subgroups_of(column: pd.Series) -> pd.Series | None:
    """Its categories, or a number's two halves. None for text of many kinds."""
    if column.nunique() <= _MOST_LEVELS:
        return _levels(column)
    if column.dtype == object:
        return None
    median = column.median()
    halves = [f"up to {median:g}", f"over {median:g}"]
    return pd.cut(column, [-float("inf"), median, float("inf")], labels=halves)
