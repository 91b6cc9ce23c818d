"""The cores of an image study."""

from pathlib import Path

import pandas as pd

from spanflow.settings import Settings
from spanflow.study.cores import read_cores


def tma_maps(folder: Path, settings: Settings) -> list[Path]:
    return []


def image_cores(folder: Path, settings: Settings) -> pd.DataFrame:
    """As `read_cores` gives them."""
    return read_cores(folder / settings.files.cores)
