"""features/NAME.csv: feature tables that users bring."""

from pathlib import Path

import pandas as pd

from spanflow.errors import InputError
from spanflow.formats.sheets import identifiers, numbers, read_sheet


def find_own_features(folder: Path) -> dict[str, Path]:
    """Each family's name, with its file."""
    return {file.stem: file for file in sorted(folder.glob("[!.]*.csv"))}


def read_own_features(path: Path) -> pd.DataFrame:
    """Floats, indexed and sorted by patient."""
    sheet = read_sheet(path, required=("patient",))
    patients = pd.Index(identifiers(sheet.pop("patient"), path), name="patient")
    if sheet.empty:
        raise InputError(path, "holds no features.", "Add a row a patient and a column a feature.")
    table = pd.DataFrame({name: numbers(sheet[name], path) for name in sheet})
    return table.set_axis(patients).sort_index()
