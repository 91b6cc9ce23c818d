"""A run's results, for reading."""

from collections import Counter
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from spanflow.errors import InputError, choices
from spanflow.features.registry import FAMILIES, families_of
from spanflow.features.stored import load_record, read_table
from spanflow.formats.cell_store import CellStore
from spanflow.formats.output import read_csv, read_json
from spanflow.layout import Layout
from spanflow.settings import Settings
from spanflow.steps.annotations import cell_annotations
from spanflow.steps.export import export_anndata
from spanflow.study.folder import Study
from spanflow.validation.cohort import Cohort

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes


class Results:
    """What a run wrote. Each table is read when it is asked for, and raises InputError if no run has made it."""

    def __init__(self, study: Study, layout: Layout, keeps: object = None) -> None:
        self._study = study
        self._layout = layout
        self._keeps = keeps  # the temporary folder, if the results are in one

    def __repr__(self) -> str:
        return f"<spanflow results in {self._layout.root}>"

    def _made(self, path: Path) -> Path:
        if not path.exists():
            raise InputError(path, "has not been made.", "Run the study with `spanflow run`.")
        return path

    def _of_outcome(self, path: Path) -> Path:
        """An earlier run, which had an outcome, may have left the file."""
        if self._study.settings.outcome is None:
            raise InputError(self._study.folder, "has no outcome.", "Name one in config.yaml, and run it.")
        return self._made(path)

    def _validation(self, name: str) -> pd.DataFrame:
        return read_csv(self._of_outcome(self._layout.validation(name)), text=("patient",))

    def endpoint(self, name: str) -> "Results":
        """The results for one of the study's further `endpoints`. Cells and features are shared."""
        known = self._study.settings.endpoints
        if name not in known:
            raise InputError(self._study.folder, f"has no endpoint '{name}'.", choices(name, known))
        return Results(self._study, self._layout.for_endpoint(name), self._keeps)

    @property
    def verdict(self) -> dict[str, Any]:
        """verdict.json: `signal`, `adds_to_clinical` (None without covariates), `p`, `p_adjusted` and `cautions`."""
        return dict(read_json(self._of_outcome(self._layout.verdict)))

    @property
    def performance(self) -> pd.DataFrame:
        """A row a `model` and `metric`: the nested `estimate`, and its 95% interval in `low` and `high`."""
        return self._validation("performance")

    @property
    def predictions(self) -> pd.DataFrame:
        """A row a `model`, `repeat` and `patient`: the out-of-fold `risk`, `group`, `probability` and `score`."""
        return self._validation("predictions")

    @property
    def families(self) -> list[str]:
        """The feature families that were made, and not skipped."""
        wanted = self._study.settings.analyses
        names = [*(FAMILIES if wanted is None else families_of(wanted)), *self._study.own_features]
        made = (name for name in names if self._layout.family_record(name).exists())
        return [name for name in made if not load_record(name, self._layout).skipped]

    def family(self, name: str) -> pd.DataFrame:
        """Patients x one family's features, indexed by `patient`. NaN is missing."""
        if name not in self.families:
            raise InputError(self._layout.results, f"has no family '{name}'.", choices(name, self.families))
        return read_table(self._layout.features(name))

    @property
    def features(self) -> pd.DataFrame:
        """Patients x all features, indexed by `patient`. A name that two families share becomes FAMILY/NAME."""
        tables = {name: read_table(self._layout.features(name)) for name in self.families}
        if not tables:
            raise InputError(self._layout.results, "holds no features.", "Run the study with `spanflow run`.")
        uses = Counter(column for table in tables.values() for column in table)
        for name, table in tables.items():
            table.columns = [f"{name}/{column}" if uses[column] > 1 else column for column in table]
        return pd.concat(tables.values(), axis=1).sort_index()

    def cells(self, normalized: bool = False) -> pd.DataFrame:
        """A row for each of the patients' cells that passed the filters, with the columns of cells.h5ad's `obs`.

        `x`, `y` and distances are in µm. Each marker has a column: as measured, or `normalized` as it was analysed.
        """
        layout = self._layout.shared
        self._made(layout.phenotypes)
        prepared = CellStore(layout.prepared_cells)
        store = prepared if normalized else CellStore(layout.collected_cells)
        cells = cell_annotations(self._study, self.families, layout)
        if not prepared.markers:
            return cells
        return cells.join(
            pd.concat([core.cells for core in store.cores(prepared.markers)], ignore_index=True)
        )

    def to_anndata(self) -> "AnnData":
        """Cells x markers, as in cells.h5ad: `X` as measured, the layer `normalized`, and `obsm["spatial"]` in µm."""
        from anndata import read_h5ad

        self._made(self._layout.shared.phenotypes)
        with TemporaryDirectory(prefix="spanflow-") as folder:
            path = Path(folder, "cells.h5ad")
            export_anndata(self._study, self.families, self._layout.shared, path)
            return read_h5ad(path)  # type: ignore[no-any-return, unused-ignore]

    def plot(self, name: str, ax: "Axes | None" = None, model: str | None = None) -> "Axes":
        """Draw one of the report's plots on `ax`, or on pyplot's current axes, and return them.

        `name` is `survival`, `roc`, `calibration`, `auc_over_time`, `decision_curve` or `models`. `model` is the
        headline unless it is given. All show held-out patients.
        """
        from spanflow.library.plots import draw

        self._of_outcome(self._layout.verdict)
        return draw(name, ax, model, Cohort.load(self._layout), self._layout)


def open_results(study: str | PathLike[str]) -> Results:
    """The results in a study's folder, as its last run left them. Nothing is run or written."""
    folder = Path(study).resolve()
    layout = Layout(folder / "results")
    if not layout.results.is_dir():
        raise InputError(study, "has no results/.", "Give a study's folder, after `spanflow run`.")
    # The config may have been edited since the run.
    if layout.provenance.exists():
        return Results(
            Study(folder, Settings.model_validate(read_json(layout.provenance)["settings"])), layout
        )
    return Results(Study.open(folder), layout)
