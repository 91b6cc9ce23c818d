"""clinical.csv: the outcome and the covariates."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from spanflow.errors import InputError, choices, some
from spanflow.formats.sheets import identifiers, is_missing, numbers, read_sheet
from spanflow.settings import Settings
from spanflow.settings.inputs import OutcomeColumns

UNITS_A_YEAR = {"days": 365.25, "months": 12.0, "years": 1.0}
_FLAGS = {"1": 1.0, "1.0": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "0.0": 0.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class Clinical:
    """Both tables are indexed and sorted by patient.

    `table` has every other column of the sheet, as floats or as text, with NaN for missing. `outcome` has
    `time` and `event` (1 or 0), NaN where unknown, and is None if the study has no outcome. For a response,
    `event` is 1 for those who did not respond, so that higher risk is worse, and `time` is 1 throughout.
    """

    table: pd.DataFrame
    outcome: pd.DataFrame | None
    binary: bool = False
    unit: str = "months"
    horizon: float = 1.0


def read_clinical(path: Path, settings: Settings) -> Clinical:
    sheet = read_sheet(path, required=("patient",))
    patients = pd.Index(identifiers(sheet.pop("patient"), path), name="patient")
    named = [*settings.covariates, *settings.include, *settings.validation.subgroups]
    _require(sheet, [*named, *filter(None, (settings.treatment, settings.compare))], path)
    table = sheet.apply(_typed).set_axis(patients).sort_index()
    columns = settings.outcome
    optional = settings.compare or settings.frozen_model
    if columns is None or (optional and columns == OutcomeColumns() and columns.time not in sheet):
        return Clinical(table, None)
    if columns.response:
        _require(sheet, [columns.response], path)
        outcome = pd.DataFrame({"time": 1.0, "event": 1 - _flags(sheet[columns.response], path)})
        return Clinical(table, outcome.set_axis(patients).sort_index(), binary=True)
    _require(sheet, [columns.time, columns.event], path)
    time = numbers(sheet[columns.time], path)
    if (time < 0).any():
        raise InputError(path, "a time is negative.", "Correct it.", f"row {(time < 0).idxmax()}")
    outcome = pd.DataFrame({"time": time, "event": _flags(sheet[columns.event], path)})
    unit = columns.unit or "months"
    horizon = columns.horizon or 5 * UNITS_A_YEAR[unit]
    return Clinical(table, outcome.set_axis(patients).sort_index(), unit=unit, horizon=horizon)


def _require(sheet: pd.DataFrame, columns: list[str], path: Path) -> None:
    for column in columns:
        if column not in sheet:
            remedy = f"Add it, or name another in config.yaml. {choices(column, sheet.columns)}"
            raise InputError(path, f"has no column '{column}'.", remedy)


def _typed(column: pd.Series) -> pd.Series:
    text = column.mask(is_missing(column))
    values = pd.to_numeric(text, errors="coerce").astype(float)
    return values if values.count() == text.count() else text


def _flags(column: pd.Series, path: Path) -> pd.Series:
    flags = column.str.casefold().map(_FLAGS)
    unknown = flags.isna() & ~is_missing(column)
    if unknown.any():
        raise InputError(
            path,
            f"it is not clear what {some(column[unknown].unique())} means.",
            "Code the column as 1 for the event and 0 for none.",
            f"column '{column.name}'",
        )
    return flags
