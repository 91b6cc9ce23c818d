"""model.json: everything that was learned, from normalization targets to the cut-off. docs/models.md has the format."""

import hashlib
import json
import math
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from spanflow import __version__
from spanflow.arrays import Array
from spanflow.errors import InputError
from spanflow.formats.output import whole, write_text
from spanflow.learners.registry import MODELS
from spanflow.validation.fitted import FittedModel

FORMAT_VERSION = 1
_ARRAYS = "arrays.npz"
_MOST_INLINE = 200


def patient_digest(patient: str) -> str:
    """A model is passed around, so it holds no patient's ID in the clear."""
    return hashlib.sha256(patient.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class FrozenModel:
    """`families` has the state of each family that the model reads, and `settings` the sections that shaped them.

    `training` describes the training cohort, for telling how a new one differs.
    """

    model: FittedModel
    outcome: dict[str, Any]
    settings: dict[str, Any]
    preparation: dict[str, Any] | None
    families: dict[str, dict[str, Any]]
    training: dict[str, Any]

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {}

        def encode(value: Array) -> Any:
            if np.ndim(value) == 0:
                return value.item()
            if value.size <= _MOST_INLINE:
                listed = [
                    number if math.isfinite(number) else str(number) for number in value.ravel().tolist()
                ]
                return {"array": listed, "dtype": value.dtype.name, "shape": value.shape}
            arrays[f"a{len(arrays)}"] = value
            return {"npz": f"a{len(arrays) - 1}", "sha256": _digest(value)}

        learner = self.model.learner
        model = vars(self.model) | {"learner": learner and learner.to_state()}
        heading = {"format_version": FORMAT_VERSION, "spanflow_version": __version__, "name": self.model.name}
        text = json.dumps(heading | vars(self) | {"model": model}, indent=1, default=encode, allow_nan=False)
        if arrays:
            with whole(path.with_name(_ARRAYS)) as partial:
                np.savez_compressed(partial, **arrays)
        write_text(text, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        remedy = "Give a model.json that spanflow wrote, with the files that were beside it."
        try:
            stored = json.loads(path.read_bytes(), object_hook=_decoder(path.with_name(_ARRAYS)))
            version = stored["format_version"]
            if version != FORMAT_VERSION:
                cause = f"has format version {version}, and this spanflow reads version {FORMAT_VERSION}."
                raise InputError(path, cause, "Upgrade spanflow.")
            if "skipped" in stored:
                raise InputError(
                    path, f"holds no model: {stored['skipped']}.", "See the report of its study."
                )
            state, name = stored["model"]["learner"], stored["model"]["name"]
            learner = None if state is None else MODELS[name].load().from_state(state)
            fields: dict[str, Any] = {field: stored[field] for field in cls.__dataclass_fields__}
            fields["model"] = FittedModel(**stored["model"] | {"learner": learner})
            return cls(**fields)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise InputError(
                path, f"is not a whole model ({type(error).__name__}: {error}).", remedy
            ) from error


def _digest(values: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(values).tobytes()).hexdigest()[:16]


def _decoder(arrays: Path) -> Callable[[dict[str, Any]], Any]:
    def decode(entry: dict[str, Any]) -> Any:
        if entry.keys() == {"array", "dtype", "shape"}:
            return np.array(entry["array"], entry["dtype"]).reshape(entry["shape"])
        if entry.keys() == {"npz", "sha256"}:
            with np.load(arrays, allow_pickle=False) as stored:
                values = stored[entry["npz"]]
            if _digest(values) != entry["sha256"]:
                raise ValueError(f"{arrays.name} belongs to another model")
            return values
        return entry

    return decode
