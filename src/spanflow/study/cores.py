"""cores.csv: which patient and slide each core belongs to."""

import re
from pathlib import Path

import pandas as pd

from spanflow.errors import InputError
from spanflow.formats.sheets import identifiers, read_sheet

# A core's name becomes a file name and a Snakemake wildcard.
_UNUSABLE_NAME = re.compile(r"[/\\{}\x00-\x1f]|^\.")


def read_cores(path: Path) -> pd.DataFrame:
    """`patient` and `slide`, indexed and sorted by `core`. A control core's patient is ""."""
    sheet = read_sheet(path, required=("core", "patient"))
    if sheet.empty:
        raise InputError(path, "lists no cores.", "Add a row for each core.")
    for row, core in identifiers(sheet["core"], path).items():
        if _UNUSABLE_NAME.search(core):
            raise InputError(
                path,
                f"the core '{core}' cannot be a file name.",
                "Rename it without slashes, braces or a leading dot.",
                f"row {row}",
            )
    return sheet.reindex(columns=["core", "patient", "slide"], fill_value="").set_index("core").sort_index()
