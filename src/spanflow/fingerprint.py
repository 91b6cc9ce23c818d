"""What a rule's results depend on besides its input files: some settings, and some of this library's code."""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Any

from spanflow.locations import PACKAGE
from spanflow.settings import Settings

_IMPORT = re.compile(r"^\s*from spanflow((?:\.\w+)*) import (\([^)]*\)|.*)", re.MULTILINE)
# Settings count by their values, and these two only say where files go.
_IGNORED = ("settings", "layout", "locations")


def _file(module: str) -> Path:
    return PACKAGE.joinpath(*module.removeprefix("spanflow").split(".")).with_suffix(".py")


@cache
def _imports(file: Path) -> list[Path]:
    found = []
    for package, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
        if not package.removeprefix(".").startswith(_IGNORED):
            found += [
                _file(module) for module in (package, *(f"{package}.{n}" for n in re.findall(r"\w+", names)))
            ]
    return [path for path in found if path.is_file()]


def code_digest(*modules: str) -> str:
    """A digest of these modules, such as "steps.images", and of all that they import from this library."""
    files, waiting = set(), [_file(module) for module in modules]
    while waiting:
        file = waiting.pop()
        if file not in files and file.is_file():
            files.add(file)
            waiting += _imports(file)
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:12]


def file_stamps(*paths: Path | str) -> list[str]:
    """What tells these files from other versions of them, even from older ones, which Snakemake would overlook."""
    stamps = []
    for path in filter(Path.exists, map(Path, paths)):
        status = path.stat()
        small = path.is_file() and status.st_size < 2**18
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12] if small else ""
        stamps.append(digest or f"{status.st_size} at {status.st_mtime:.0f}")
    return stamps


def setting_values(settings: Settings, *names: str) -> dict[str, Any]:
    """Settings by name, such as "span" or "validation.folds"."""
    everything, values = settings.model_dump(mode="json"), {}
    for name in names:
        section, _, key = name.partition(".")
        values[name] = everything[section][key] if key else everything[section]
    return values
