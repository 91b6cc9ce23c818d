"""The code that a result rests on: this project's files, and other packages."""

import hashlib
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from spanflow.locations import PACKAGE

_OURS = re.compile(r"^\s*from (spanflow(?:\.\w+)*) import (\([^)]*\)|.*)", re.MULTILINE)
_OTHERS = re.compile(r"^\s*(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?$)", re.MULTILINE)
# Where a module is not named as its package is, or leaves its work to another.
_PACKAGES = {
    "bs4": ["beautifulsoup4"],
    "cv2": ["opencv-python-headless"],
    "google": ["protobuf"],
    "openslide": ["openslide-python", "openslide-bin"],
    "PIL": ["pillow"],
    "skimage": ["scikit-image"],
    "sklearn": ["scikit-learn"],
    "sksurv": ["scikit-survival"],
    "tifffile": ["tifffile", "imagecodecs"],
    "yaml": ["pyyaml"],
}


@cache
def file_digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:12] if file.is_file() else "absent"


def _file(module: str) -> Path | None:
    stem = PACKAGE.parent.joinpath(*module.split("."))
    return next((file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()), None)


@cache
def _imports(module: str) -> list[str]:
    file = _file(module)
    if file is None:
        raise ModuleNotFoundError(f"There is no module {module} to watch for changes.")
    found = _OURS.findall(file.read_text(encoding="utf-8"))
    members = (f"{package}.{name}" for package, names in found for name in re.findall(r"\w+", names))
    return [*(package for package, _ in found), *filter(_file, members)]


@cache
def code_digest(module: str) -> str:
    """A digest of a module, such as "spanflow.stats.lasso", and of all that it imports from this library."""
    reached: set[str] = set()
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += _imports(name)
    return digest_of_files(filter(None, map(_file, reached)))


def digest_of_files(files: Iterable[Path]) -> str:
    return hashlib.sha256("".join(map(file_digest, sorted(files))).encode()).hexdigest()[:12]


@cache
def package_version(package: str) -> str:
    return next((found.version for found in distributions(name=package)), "absent")


def imported_packages(files: Iterable[Path]) -> list[str]:
    """The other packages that these Python files import."""
    texts = (file.read_text(encoding="utf-8") for file in files)
    imported = {"".join(match) for text in texts for match in _OTHERS.findall(text)}
    others = imported - {"spanflow", *sys.stdlib_module_names}
    return sorted(package for name in others for package in _PACKAGES.get(name, [name]))
