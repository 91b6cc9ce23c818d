"""A family's files: its table, its record and its exclusions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from spanflow.features.base import Features
from spanflow.formats.exclusions import write_exclusions
from spanflow.formats.output import read_json, write_json, write_parquet
from spanflow.layout import Layout


@dataclass(frozen=True)
class FamilyRecord:
    """`skipped` is the reason why the family has no features, if it has none."""

    skipped: str | None = None
    state: dict[str, Any] = field(default_factory=dict)
    offered: list[str] | None = None
    notes: list[str] = field(default_factory=list)


def save_family(name: str, result: Features | str, layout: Layout) -> None:
    """`result` is the features, or the reason why there are none."""
    skipped = result if isinstance(result, str) else None
    features = (
        result if isinstance(result, Features) else Features(pd.DataFrame(index=pd.Index([], dtype=str)))
    )
    write_parquet(features.table.sort_index().rename_axis("patient").reset_index(), layout.features(name))
    write_exclusions(features.exclusions, layout.exclusions(f"features/{name}"))
    record = FamilyRecord(skipped, features.state, features.offered, features.notes)
    write_json(vars(record), layout.family_record(name))


def load_record(name: str, layout: Layout) -> FamilyRecord:
    return FamilyRecord(**read_json(layout.family_record(name)))


def frozen_state(name: str, layout: Layout) -> dict[str, Any]:
    """All that the family learned from the cohort."""
    arrays = layout.family_folder(name) / "state.npz"
    return load_record(name, layout).state | ({"arrays": dict(np.load(arrays))} if arrays.exists() else {})


def load_table(name: str, layout: Layout) -> pd.DataFrame:
    table = pd.read_parquet(layout.features(name))
    # One block of floats: selecting thousands of columns is then one copy.
    return pd.DataFrame(table.iloc[:, 1:].to_numpy(float), pd.Index(table["patient"]), table.columns[1:])
