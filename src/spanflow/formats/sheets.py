"""Users' sheets, read as text so that IDs keep their zeros."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from spanflow.errors import InputError, choices

MISSING = {"", "na", "n/a", "nan", "#n/a", "null"}


def read_sheet(path: Path, required: Sequence[str] = ()) -> pd.DataFrame:
    """Every cell as stripped text, with "" for a blank. The index is the row number that the user sees."""
    try:
        sheet = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(path, f"cannot be read ({error}).", "Save it as a CSV file.") from error
    sheet = sheet.rename(columns=str.strip).map(str.strip)
    sheet.index += 2
    for column in required:
        if column not in sheet:
            raise InputError(path, f"has no column '{column}'.", f"Add it. {choices(column, sheet.columns)}")
    return sheet


def is_missing(column: pd.Series) -> pd.Series:
    return column.str.casefold().isin(MISSING)


def numbers(column: pd.Series, path: Path) -> pd.Series:
    """A column of a sheet as floats. Text that is neither a number nor a mark for missing is an error."""
    values = pd.to_numeric(column.mask(is_missing(column)), errors="coerce").astype(float)
    wrong = ~np.isfinite(values) & ~is_missing(column)
    if wrong.any():
        row = wrong.idxmax()
        raise InputError(
            path,
            f"'{column[row]}' is not a number.",
            "Enter a number, or leave the cell empty.",
            f"row {row}, column '{column.name}'",
        )
    return values


def identifiers(column: pd.Series, path: Path) -> pd.Series:
    """A column of IDs, none of them blank or given twice."""
    for wrong, cause in ((column == "", "is blank"), (column.duplicated(), "is given twice")):
        if wrong.any():
            row = wrong.idxmax()
            raise InputError(
                path, f"the {column.name} '{column[row]}' {cause}.", "Give each row its own ID.", f"row {row}"
            )
    return column
