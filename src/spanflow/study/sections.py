"""sections.csv: each patient's serial IHC slides."""

from pathlib import Path

import pandas as pd

from spanflow.errors import InputError
from spanflow.settings import Settings


def section_cores(path: Path) -> pd.DataFrame:
    """`patient` and `slide`, indexed and sorted by `core`: one core for each stack of sections."""
    raise InputError(path, "serial sections cannot be read.", "Give a cell table.")


def check_sections(path: Path, folder: Path, settings: Settings) -> list[InputError]:
    return []
