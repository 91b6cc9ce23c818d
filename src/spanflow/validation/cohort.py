"""The patients who are modelled, with their outcomes, folds and inputs."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.features.stored import load_record, load_table
from spanflow.formats.output import read_json, write_json
from spanflow.layout import Layout
from spanflow.learners.base import Inputs
from spanflow.stats.outcome import Outcome


@dataclass(frozen=True)
class Cohort:
    """`clinical` is indexed and sorted by patient, and every array is in that order.

    `batches` has a label a patient, with small batches pooled, and one label if there are none. `folds` is
    repeats x patients. `families` are those with features. `models` starts with the headline. `amount` says how
    much tissue each patient gave, in those of the measures that differ between patients. `cautions` are for
    the verdict.
    """

    clinical: pd.DataFrame
    outcome: Outcome
    unit: str
    batches: Array
    folds: Array
    families: list[str]
    models: list[str]
    amount: pd.DataFrame = field(default_factory=pd.DataFrame)
    cautions: list[str] = field(default_factory=list)

    @property
    def patients(self) -> pd.Index:
        return self.clinical.index

    def inputs(self, covariates: list[str], layout: Layout) -> Inputs:
        return load_inputs(self.families, self.clinical[covariates], layout)

    def save(self, layout: Layout) -> None:
        clinical = {"patients": list(self.patients), "columns": self.clinical.to_dict("list")}
        tables = {"clinical": clinical, "amount": self.amount.to_dict("list")}
        write_json(vars(self) | tables | {"outcome": vars(self.outcome)}, layout.cohort)

    @classmethod
    def load(cls, layout: Layout) -> Self:
        stored = read_json(layout.cohort)
        patients = pd.Index(stored["clinical"]["patients"], name="patient")
        stored["clinical"] = pd.DataFrame(stored["clinical"]["columns"], patients)
        stored["amount"] = pd.DataFrame(stored["amount"], patients, dtype=float)
        arrays = {name: np.array(stored[name]) for name in ("batches", "folds")}
        return cls(**stored | arrays | {"outcome": Outcome(**stored["outcome"])})


def load_inputs(families: list[str], covariates: pd.DataFrame, layout: Layout) -> Inputs:
    """The families' features for the patients in `covariates`. One who is not in a family has it missing."""
    offered = {family: load_record(family, layout).offered for family in families}
    return Inputs(
        {family: for_patients(load_table(family, layout), covariates.index) for family in families},
        covariates,
        {family: columns for family, columns in offered.items() if columns is not None},
        {family: layout.family_folder(family) for family in families},
    )


def for_patients(table: pd.DataFrame, patients: pd.Index) -> pd.DataFrame:
    """`reindex`, without its copy of a large table where no row changes."""
    return table if table.index.identical(patients) else table.reindex(patients)
