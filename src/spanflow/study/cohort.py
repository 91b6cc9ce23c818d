"""Which patients are modelled, and whether they are enough."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from spanflow.errors import InputError, some
from spanflow.formats.exclusions import Exclusion
from spanflow.formats.sheet_numbers import value_key
from spanflow.settings import Settings, Value
from spanflow.study.clinical import Clinical
from spanflow.study.outcomes import value_keys

MIN_EVENTS = 10


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    """`include` may also name the patients themselves."""
    return table[name] if name in table else table.index.to_series()


def _has_value(column: pd.Series, wanted: list[Value] | Value) -> pd.Series:
    values = wanted if isinstance(wanted, list) else [wanted]
    return column.notna() & column.map(value_key).isin(value_keys(values))


def select_patients(
    clinical: Clinical, settings: Settings, measured: Collection[str]
) -> tuple[pd.Index, list[Exclusion]]:
    """The patients who are included and `measured` and whose outcome is known, and why the others are not."""
    table = clinical.table
    rules = {
        f"`include` does not list this {column}": _has_value(_column(table, column), wanted)
        for column, wanted in settings.include.items()
    }
    if clinical.outcome is not None:
        rules["the outcome is missing"] = clinical.outcome.notna().all(axis=1)
    rules["no usable tissue or features"] = pd.Series(table.index.isin(list(measured)), table.index)
    reasons = dict.fromkeys(sorted(set(measured) - set(table.index)), "not in the clinical table")
    for reason, passed in rules.items():
        for patient in table.index[~passed]:
            reasons.setdefault(patient, reason)
    excluded = [Exclusion("patient", patient, 1, reason) for patient, reason in sorted(reasons.items())]
    return table.index[~table.index.isin(list(reasons))], excluded


def check_include(clinical: Clinical, settings: Settings, path: Path) -> None:
    """A value that nobody has is a slip if it is the only one, or if it is nearly one that somebody has."""
    for name, wanted in settings.include.items():
        column = _column(clinical.table, name)
        known = sorted({f"{v:g}" if isinstance(v, float) else v for v in column.dropna()})
        left_out = [text.casefold() for text in column[~_has_value(column, wanted)].dropna().astype(str)]
        for value in wanted if isinstance(wanted, list) and wanted else [wanted]:
            near = isinstance(value, str) and get_close_matches(value.casefold(), set(left_out), cutoff=0.85)
            if not _has_value(column, value if near else wanted).any():
                raise InputError(
                    path, f"nobody has {name} {value!r}.", f"In `include`, choose from {some(known, 20)}."
                )


def check_enough(clinical: Clinical, patients: pd.Index, path: Path) -> None:
    """Refuse a cohort whose validation could not mean anything."""
    assert clinical.outcome is not None
    outcome = clinical.outcome.loc[patients]
    events = int(outcome["event"].sum())
    remedy = "Add patients, or set `outcome: null` in config.yaml to get features and QC alone."
    if clinical.binary:
        if min(events, len(outcome) - events) < MIN_EVENTS:
            cause = f"{len(outcome) - events} patients responded and {events} did not"
            raise InputError(path, f"{cause}; a model needs at least {MIN_EVENTS} of each.", remedy)
        return
    if events < MIN_EVENTS:
        cause = f"too few events: the {len(outcome)} usable patients have {events}"
        raise InputError(path, f"{cause}, and a model needs at least {MIN_EVENTS}.", remedy)
    horizon = f"the horizon of {clinical.horizon:g} {clinical.unit}"
    remedy = "Set `outcome: {unit: ..., horizon: ...}` in config.yaml to a time within the follow-up."
    last, first = outcome["time"].max(), outcome["time"][outcome["event"] == 1].min()
    if clinical.horizon > last:
        raise InputError(path, f"{horizon} is not within the follow-up, which ends at {last:g}.", remedy)
    if clinical.horizon < first:
        raise InputError(path, f"{horizon} comes before the first event, at {first:g}.", remedy)
