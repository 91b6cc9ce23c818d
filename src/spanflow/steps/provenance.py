"""The record of what made the results."""

import hashlib
import platform
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path

from spanflow import __version__
from spanflow.formats.output import read_json, write_json
from spanflow.layout import Layout
from spanflow.locations import PACKAGE
from spanflow.settings import Settings
from spanflow.sources import digest_of_files


def _checksums(given: Iterable[Path], remembered: Path) -> dict[str, str]:
    """Images can be hundreds of gigabytes, so a file is read again only if its size or time has changed.

    A file that links give several names is read once.
    """
    known = read_json(remembered) if remembered.exists() else {}
    found = {}
    read: dict[tuple[int, ...], str] = {}
    for file in sorted({file for path in given for file in (path, *path.rglob("*")) if file.is_file()}):
        status = file.stat()
        stamp = [status.st_size, status.st_mtime_ns]
        entry = known.get(str(file), [])
        if entry[1:] != stamp:
            identity = (status.st_dev, status.st_ino, *stamp)
            if identity not in read or not status.st_ino:  # some network drives number no file
                with file.open("rb") as content:
                    read[identity] = hashlib.file_digest(content, "sha256").hexdigest()
            entry = [read[identity], *stamp]
        found[str(file)] = entry
    write_json(found, remembered)
    return {file: entry[0] for file, entry in found.items()}


def write_provenance(
    given: Iterable[Path], settings: Settings, layout: Layout, files: Iterable[Path]
) -> None:
    """`given` are the files and folders that the results rest on. Each endpoint has a copy, in `files`."""
    packages = {package.name.lower(): package.version for package in reversed(list(distributions()))}
    modules = (file for file in PACKAGE.rglob("*.py") if not file.is_relative_to(PACKAGE / "_workflow"))
    record = {
        "spanflow": __version__,
        "code_digest": digest_of_files(modules),
        "python": platform.python_version(),
        "seed": settings.seed,
        "settings": settings.model_dump(mode="json"),
        "inputs": _checksums(given, layout.work / "checksums.json"),
        "packages": dict(sorted(packages.items())),
    }
    for file in files:
        write_json(record, file)
