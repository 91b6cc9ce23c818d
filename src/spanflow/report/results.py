"""A run's results, as the report's sections read them."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from spanflow.analyses.paths import screen_table
from spanflow.features.stored import FamilyRecord, load_record, load_table
from spanflow.formats.cell_store import CellStore
from spanflow.formats.output import read_csv
from spanflow.layout import Layout
from spanflow.report.typed_cells import TypedCells
from spanflow.study.folder import Study
from spanflow.validation.cohort import Cohort
from spanflow.validation.verdict import Verdict, has_signal

_TEXT = ("patient", "core", "slide", "marker", "feature", "family", "id", "column", "level")


def _rows_of(table: pd.DataFrame, model: str | None) -> pd.DataFrame:
    return table if model is None else table[table["model"] == model]


def read_validation(layout: Layout, name: str, model: str | None = None) -> pd.DataFrame:
    return _rows_of(read_csv(layout.validation(name), _TEXT), model)


@dataclass(frozen=True)
class Results:
    """Ask what this run planned, never whether a file exists: an earlier run may have left it."""

    study: Study
    layout: Layout
    families: list[str]
    _tables: dict[str, pd.DataFrame] = field(default_factory=dict, init=False, repr=False)
    _validation: dict[str, pd.DataFrame] = field(default_factory=dict, init=False, repr=False)

    def ran(self, family: str) -> bool:
        return family in self.families and not self.record(family).skipped

    def record(self, family: str) -> FamilyRecord:
        return load_record(family, self.layout)

    @cached_property
    def cohort(self) -> Cohort | None:
        """None without an outcome."""
        return Cohort.load(self.layout) if self.study.has_outcome else None

    def table(self, family: str) -> pd.DataFrame:
        """The family's features, with a row for each patient who was measured."""
        if family not in self._tables:
            self._tables[family] = load_table(family, self.layout)
        return self._tables[family]

    def features(self, family: str) -> pd.DataFrame:
        """With a row for each analysed patient."""
        assert self.cohort
        return self.table(family).reindex(self.cohort.patients, copy=False)

    @cached_property
    def screen(self) -> pd.DataFrame:
        """Every feature's own test, with the clearest first."""
        return read_csv(screen_table(self.layout), ("family", "feature", "note"))

    @cached_property
    def verdict(self) -> Verdict:
        return Verdict.load(self.layout)

    def predicts(self, model: str) -> bool:
        """A model's C-index counts only if the tissue has signal beyond batches and the amount of tissue."""
        return self.verdict.signal and has_signal(self.validation("performance"), model)

    @cached_property
    def store(self) -> CellStore | None:
        """The prepared cells, if the study has any."""
        return CellStore(self.layout.prepared_cells) if self.study.source else None

    @cached_property
    def typed_cells(self) -> TypedCells:
        assert self.store
        return TypedCells(self.store, self.layout.shared)

    def validation(self, name: str, model: str | None = None) -> pd.DataFrame:
        if name not in self._validation:
            self._validation[name] = read_validation(self.layout, name)
        return _rows_of(self._validation[name], model).copy()

    def qc(self, name: str) -> pd.DataFrame:
        return read_csv(self.layout.qc(name), _TEXT)

    @cached_property
    def terms(self) -> pd.DataFrame:
        """The inputs of every model as fitted on all patients."""
        return read_csv(self.layout.model_table("features"), _TEXT)

    @cached_property
    def exclusions(self) -> pd.DataFrame:
        return read_csv(self.layout.exclusions(), _TEXT)
