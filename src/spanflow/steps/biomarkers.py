"""Finding the declared biomarkers' values, and writing their tables: in a study, and in the next cohort."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spanflow.analyses.adjusted import Adjustment
from spanflow.analyses.biomarkers import Measured, Reading, analyse
from spanflow.analyses.paths import biomarker_table
from spanflow.arrays import Array
from spanflow.errors import Skipped, counted, some
from spanflow.features.by_core import BY_CORE, DECLARED, as_spelled_in, at, declared_measures
from spanflow.features.names import locate
from spanflow.features.registry import FAMILIES
from spanflow.features.stored import load_table, read_table
from spanflow.formats.output import read_json, write_csv
from spanflow.formats.sheets import find_column
from spanflow.layout import Layout
from spanflow.learners.base import CLINICAL
from spanflow.settings import Settings
from spanflow.settings.biomarkers import Biomarker
from spanflow.study.folder import Study
from spanflow.validation.cohort import Cohort
from spanflow.validation.frozen import FrozenModel


@dataclass(frozen=True)
class Sources:
    """Where biomarkers' values come from, for the patients of `clinical`."""

    clinical: pd.DataFrame
    families: list[str]
    settings: Settings
    layout: Layout

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every family's, and with `by_core` those for each kind of core."""
        by_kind = [name + BY_CORE for name in self.families if name in FAMILIES and FAMILIES[name].from_cells]
        return {name: self._read(name) for name in self.families + (by_kind if self.settings.by_core else [])}

    def _read(self, family: str) -> pd.DataFrame:
        return load_table(family, self.layout).reindex(self.clinical.index)

    def locate(self, name: str) -> tuple[str, str]:
        return (
            (CLINICAL, name)
            if name in self.clinical
            else locate(name, {CLINICAL: self.clinical} | self.tables)
        )

    def column(self, family: str, name: str) -> pd.Series:
        if family == DECLARED:
            table = read_table(declared_measures(self.layout)).reindex(self.clinical.index)
            if reason := read_json(self.layout.family_record(DECLARED)).get(name.partition("@")[0]):
                raise Skipped(reason)
        else:
            table = self.clinical if family == CLINICAL else self.tables.get(family, pd.DataFrame())
        if family == DECLARED or family.endswith(BY_CORE):
            name = as_spelled_in(table.columns, name)
        if name not in table:
            raise Skipped(f"this study has no '{name}'")
        # Only a clinical column may have a covariate's name, by which it is kept out of its own adjustment.
        return table[name].rename(name if family == CLINICAL else f"{family}/{name}")

    def unmeasured(self, declared: Biomarker, why: Skipped) -> Measured:
        nothing = pd.Series(np.nan, self.clinical.index)
        return Measured(declared, nothing, Reading(), str(why).removesuffix("."))


def compared_within(cohort: Cohort, settings: Settings) -> Array:
    return cohort.batches if settings.adjusted.by_slide else np.zeros(len(cohort.patients), int)


def _learn(cohort: Cohort, sources: Sources) -> tuple[dict[str, Measured], dict[str, tuple[str, str]]]:
    """Each declared biomarker, and the family and column of those that were found."""
    batches = compared_within(cohort, sources.settings)
    measured = {}
    places = {}
    for name, declared in sources.settings.biomarkers.items():
        try:
            column = at(declared.feature or name, declared.cores)
            place = (DECLARED, column) if declared.measure else sources.locate(column)
            values = sources.column(*place)
        except Skipped as why:
            measured[name] = sources.unmeasured(declared, why)
            continue
        measured[name] = Measured(declared, values, Reading.learn(values, declared, cohort.outcome, batches))
        places[name] = place
    return measured, places


def frozen_biomarkers(cohort: Cohort, settings: Settings, layout: Layout) -> dict[str, dict[str, Any]]:
    """What a model keeps of each: its declaration, `family` and `column`, and its `reading`."""
    measured, places = _learn(cohort, Sources(cohort.clinical, cohort.families, settings, layout))
    return {
        name: {
            "declared": measured[name].declared.model_dump(mode="json"),
            "family": family,
            "column": column,
            "reading": asdict(measured[name].reading),
        }
        for name, (family, column) in places.items()
    }


def family_needed(source: str, families: list[str]) -> str | None:
    """The family that a model must read to have a biomarker from that source. Any of cells brings their preparation."""
    if source == DECLARED:
        return next((name for name in families if name in FAMILIES and FAMILIES[name].from_cells), None)
    return source if source in families else source.removesuffix(BY_CORE)


def needs_kinds(kept: Mapping[str, Any]) -> bool:
    return bool(kept["declared"]["cores"] or kept["family"].endswith(BY_CORE))


def _write(
    measured: Mapping[str, Measured], cohort: Cohort, folds: Array | None, settings: Settings, layout: Layout
) -> None:
    adjustment = Adjustment.choose(
        cohort.clinical[settings.covariates], cohort.outcome, settings, cohort.batches
    )
    tables = analyse(measured, adjustment, cohort.clinical[settings.described], folds)
    for name, table in tables._asdict().items():
        write_csv(table, biomarker_table(name, layout))


def write_biomarkers(settings: Settings, layout: Layout) -> None:
    cohort = Cohort.load(layout)
    measured, _ = _learn(cohort, Sources(cohort.clinical, cohort.families, settings, layout))
    _write(measured, cohort, cohort.folds, settings, layout)


def _as_trained(kept: Mapping[str, Any], sources: Sources) -> Measured:
    declared = Biomarker.model_validate(kept["declared"])
    reading = Reading(**kept["reading"])
    try:
        values = sources.column(kept["family"], kept["column"])
    except Skipped as why:
        return sources.unmeasured(declared, why)
    if reading.categories:
        spellings = {category.casefold(): category for category in reading.categories}
        known = values.map(lambda value: spellings.get(str(value).removesuffix(".0").casefold()))
        new = values[known.isna()].dropna()
        note = f"{counted(len(new), 'patient')} left out, as training had no {some(sorted(set(new)))}"
        return Measured(declared, known, reading, note if len(new) else "")
    if not pd.api.types.is_numeric_dtype(values):
        return sources.unmeasured(declared, Skipped(f"'{kept['column']}' holds text here, and not numbers"))
    return Measured(declared, values, reading)


def validate_biomarkers(study: Study, frozen: FrozenModel, cohort: Cohort, layout: Layout) -> None:
    """The same tables for new patients, at the scales and cuts of training."""
    assert study.clinical
    kept = frozen.training["biomarkers"]
    sheet = study.clinical.table.loc[cohort.patients]
    named = (one["column"] for one in kept.values() if one["family"] == CLINICAL)
    found = {name: sheet[column] for name in named if (column := find_column(name, sheet.columns))}
    sources = Sources(pd.DataFrame(found, cohort.patients), cohort.families, study.settings, layout)
    measured = {name: _as_trained(one, sources) for name, one in kept.items()}
    _write(measured, cohort, None, study.settings, layout)
