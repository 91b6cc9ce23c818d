"""The defaults, with a study's config laid over them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from spanflow.errors import InputError, Problems, choices
from spanflow.locations import DEFAULT_CONFIG
from spanflow.settings import Settings


def read_config(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(path, f"is not valid YAML: {error}", "Mend the line that is named.") from error
    if not isinstance(content, dict | None):
        raise InputError(path, "does not hold settings.", "Write one setting a line, as `name: value`.")
    return content or {}


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Dictionaries merge at every depth. Anything else is replaced."""
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if both else value
    return merged


def load_settings(path: Path, overrides: Mapping[str, Any] | None = None) -> Settings:
    """The settings of the config at `path`, which need not exist."""
    defaults = read_config(DEFAULT_CONFIG)
    given = overlay(read_config(path) if path.exists() else {}, overrides or {})
    try:
        return Settings.model_validate(overlay(defaults, given))
    except ValidationError as invalid:
        raise Problems([_explain(path, error, defaults) for error in invalid.errors()]) from None


def _explain(path: Path, error: Mapping[str, Any], defaults: dict[str, Any]) -> InputError:
    place = f"setting `{'.'.join(map(str, error['loc']))}`"
    if error["type"] == "extra_forbidden":
        siblings: Any = defaults
        for key in error["loc"][:-1]:
            siblings = siblings.get(key) if isinstance(siblings, dict) else None
        return InputError(path, "there is no such setting.", choices(error["loc"][-1], siblings or {}), place)
    cause = error["msg"].removeprefix("Value error, ")
    if error["type"] != "value_error":
        cause += f", not {error['input']!r}"
    return InputError(path, f"{cause}.", "Change it; docs/settings.md lists what is allowed.", place)
