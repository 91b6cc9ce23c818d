"""slides.csv: each patient's H&E slides."""

from pathlib import Path

from spanflow.errors import InputError
from spanflow.settings import Settings


def slide_patients(path: Path) -> list[str]:
    raise InputError(path, "H&E slides cannot be read.", "Remove the sheet.")


def check_slides(path: Path, folder: Path, settings: Settings) -> list[InputError]:
    return []
