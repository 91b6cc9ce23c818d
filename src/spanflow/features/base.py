"""What a feature family is given, and what it returns.

A family is a module with two functions:

    obstacle(description, settings) -> str | None    why it cannot run on such cells, if it cannot
    extract(job: FamilyJob) -> Features              may raise Skipped

Where `extract` is a `ByCore`, a large cohort's cores are shared among several jobs.
If it reads files of the user's, `input_files(settings)` lists them, so that it reruns when they change.
If its features' names are known before the run, `feature_names(description, settings)` lists them for `check`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.formats.cell_store import CellStore, Core
from spanflow.formats.exclusions import Exclusion
from spanflow.layout import Layout
from spanflow.settings import Settings

Learned = TypeVar("Learned")
Measured = TypeVar("Measured")


@dataclass(frozen=True)
class FamilyJob:
    """`frozen` is the `state` of an earlier run when a model is applied: use it, and learn nothing.

    `folder` exists and is empty, for whatever else the family wants to keep. Arrays that it saves there as
    `state.npz` freeze too, and come back as `frozen["arrays"]`.
    """

    store: CellStore
    settings: Settings
    layout: Layout
    folder: Path
    frozen: dict[str, Any] | None = None


@dataclass
class Features:
    """`table` is indexed by patient, with NaN for missing.

    `state` is what was learned from the cohort, as JSON. `offered` lists the columns that `combined` gets, by
    default all. `notes` are sentences for the report.
    """

    table: pd.DataFrame
    state: dict[str, Any] = field(default_factory=dict)
    offered: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)


@dataclass(frozen=True)
class ByCore(Generic[Learned, Measured]):
    """An `extract` in three stages: `learn` from the cohort, `measure` some cores, and `gather` all cores' measures.

    What one stage gives the next may pass through a file, and must hold no settings. Only `gather` writes to the
    job's folder. It gets the measures in the order of the cores' names. `columns` lists those of the cells that
    `measure` reads, which by default are all.
    """

    learn: Callable[[FamilyJob], Learned]
    measure: Callable[[FamilyJob, Learned, Iterable[Core]], Iterator[Measured]]
    gather: Callable[[FamilyJob, Learned, Iterable[Measured]], Features]
    columns: Callable[[CellStore], list[str]] = attrgetter("columns")

    def __call__(self, job: FamilyJob) -> Features:
        learned = self.learn(job)
        cores = job.store.cores(self.columns(job.store))
        return self.gather(job, learned, self.measure(job, learned, cores))


def pool_by_patient(cores: Iterable[tuple[str, Array, Array | float]], columns: list[str]) -> pd.DataFrame:
    """Weighted means over each patient's cores, from (patient, values, weights). Missing values are left out."""
    sums: dict[str, Array] = {}
    for patient, values, weights in cores:
        known = np.where(np.isnan(values), 0.0, weights)
        sums[patient] = sums.get(patient, 0) + np.array([known * np.nan_to_num(values), known])
    patients = pd.Index(sorted(sums), name="patient")
    with np.errstate(invalid="ignore"):
        means = np.array([sums[patient][0] / sums[patient][1] for patient in patients])
    return pd.DataFrame(means.reshape(len(patients), len(columns)), patients, columns)
