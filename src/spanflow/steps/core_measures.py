"""What is measured beside the families, blind to outcome: declared measures, and features of some cores alone."""

import logging
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from spanflow.cells.domains import DOMAINS
from spanflow.cells.phenotyping import Phenotyping
from spanflow.errors import Skipped
from spanflow.features import by_core, declared
from spanflow.features.base import FamilyJob
from spanflow.features.registry import FAMILIES
from spanflow.features.stored import (
    frozen_state,
    load_record,
    load_table,
    read_table,
    save_table,
    write_table,
)
from spanflow.formats.cell_store import CellStore
from spanflow.formats.output import clear, read_json, write_csv, write_json
from spanflow.layout import Layout
from spanflow.settings.biomarkers import Biomarker
from spanflow.stats.agreement import intraclass_correlation, paired_tests
from spanflow.stats.multiplicity import adjust
from spanflow.study.core_kinds import core_kinds
from spanflow.study.folder import Study

log = logging.getLogger(__name__)

_TEST_COLUMNS = ["family", "feature", "first", "second", "patients", "first_median", "second_median"]
_TEST_COLUMNS += ["median_difference", "p"]
_AGREEMENT_COLUMNS = ["family", "feature", "patients", "icc", "low", "high"]


def _patients(store: CellStore) -> pd.Series:
    return store.index["patient"][store.index["patient"] != ""]


def _pairs(study: Study, store: CellStore, kinds: pd.Series | None) -> pd.Series:
    """Each core of the pairs, as its own owner."""
    settings = study.settings
    most = 0 if settings.frozen_model else settings.agreement_patients
    cores = by_core.core_pairs(_patients(store), kinds, most, settings.seed)
    return pd.Series(cores, cores, dtype=object)


def _unmeasurable(biomarker: Biomarker, store: CellStore, phenotyping: Phenotyping) -> str | None:
    typing = phenotyping.typing
    types = typing.types if typing else []
    if typing and typing.source == "own":  # a new cohort may label its cells otherwise
        types = [name for name in types if name in store.description.cell_types]
    for cause, remedy in declared.faults(biomarker, store.description, types, DOMAINS[0] in store.columns):
        return f"{cause}. {remedy.removesuffix('.')}"
    return None


def measure_biomarkers(study: Study, biomarkers: Mapping[str, Biomarker], layout: Layout) -> None:
    """A measure that these cells do not allow is missing for everyone, and its reason is recorded."""
    store = CellStore(layout.prepared_cells)
    phenotyping = Phenotyping.of(store)
    rule = read_json(layout.preparation)["epithelium"]
    drawn = bool(rule) and rule["by"] == "compartment"
    wanted = {name: one for name, one in biomarkers.items() if one.measure}
    reasons = {name: _unmeasurable(one, store, phenotyping) for name, one in wanted.items()}
    possible = {name: one for name, one in wanted.items() if not reasons[name]}
    measurers = (declared.CoreMeasurer(core, phenotyping, drawn) for core in store.cores())
    sums = [row for measurer in measurers for row in declared.core_sums(measurer, possible)]
    measure = partial(declared.pooled, sums, biomarkers=wanted)
    table = measure(_patients(store))
    for name, one in possible.items():
        markers = [term[:-1] for cells in one.populations for term in cells.markers]
        for marker in markers if table[name].isna().all() else ():
            if marker not in phenotyping.thresholds.cuts:
                remedy = "Give it one in `architecture.cell_types.thresholds`"
                reasons[name] = f"'{marker}' has no threshold for positive. {remedy}"
    kinds = core_kinds(study)
    if kinds is not None:
        table = table.join(by_core.side_by_side(by_core.measure_kinds(measure, _patients(store), kinds)))
    pairs = _pairs(study, store, kinds)
    write_table(table, by_core.declared_measures(layout))
    write_table(measure(pairs).reindex(pairs), by_core.pair_table(by_core.DECLARED, layout))
    write_json(reasons, layout.family_record(by_core.DECLARED))


def extract_for_owners(name: str, job: FamilyJob, columns: pd.Index, owners: pd.Series) -> pd.DataFrame:
    """The family's features, as if each owner were a patient. What it learned from the cohort stays as it is."""
    empty = pd.DataFrame(columns=columns, dtype=float)
    if owners.empty or columns.empty:
        return empty
    store = copy(job.store)
    store.index = store.index.loc[sorted(owners.index)].assign(patient=owners)
    clear(job.folder)
    try:
        found = FAMILIES[name].load().extract(replace(job, store=store)).table
    except Skipped as skipped:
        log.info("%s is skipped: %s", name, skipped)
        return empty
    finally:
        clear(job.folder)
    return found.reindex(columns=columns)


def _paired(family: str, features: pd.Index, table: pd.DataFrame, kinds: list[str]) -> list[pd.DataFrame]:
    tests = []
    for first, second in by_core.differences(kinds).values():
        sides = (table[features + by_core.at("", kind)].to_numpy(float) for kind in (first, second))
        tests.append(paired_tests(*sides).assign(family=family, feature=features, first=first, second=second))
    return tests


def _agreement(family: str, pairs: pd.DataFrame) -> pd.DataFrame:
    values = pairs.to_numpy(float)
    return intraclass_correlation(values[::2], values[1::2]).assign(family=family, feature=pairs.columns)


def _stacked(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True)[columns] if filled else pd.DataFrame(columns=columns)


def compare_cores(
    study: Study, families: list[str], with_declared: bool, layout: Layout, frozen: Mapping[str, Any] | None
) -> None:
    """`families` are those made from cells, and `frozen` has each one's state in a model that is being applied."""
    store = CellStore(layout.prepared_cells)
    kinds = core_kinds(study)
    names = [] if kinds is None else sorted(set(kinds))
    pairs = _pairs(study, store, kinds)
    tests = []
    agreement = []
    if with_declared:
        single = read_table(by_core.pair_table(by_core.DECLARED, layout))
        tests += _paired("declared", single.columns, read_table(by_core.declared_measures(layout)), names)
        agreement.append(_agreement("declared", single))
    for name in families:
        state = (
            frozen[name]
            if frozen
            else None
            if load_record(name, layout).skipped
            else frozen_state(name, layout)
        )
        job = FamilyJob(store, study.settings, layout, layout.shared.work / "core_pairs" / name, state)
        features = load_table(name, layout).columns
        measure = partial(extract_for_owners, name, job, features)
        single = measure(pairs).reindex(pairs)
        write_table(single, by_core.pair_table(name, layout))
        agreement.append(_agreement(name, single))
        if kinds is not None:
            table = by_core.side_by_side(by_core.measure_kinds(measure, _patients(store), kinds))
            save_table(name + by_core.BY_CORE, table, layout)
            tests += _paired(name, features, table, names)
    tested = _stacked(tests, _TEST_COLUMNS)
    # Declared measures are corrected among themselves, as they were chosen in advance.
    tested["q"] = tested["p"].groupby(tested["family"] == "declared").transform(adjust)
    write_csv(tested.sort_values(["p", "family", "feature"]), by_core.cores_table("paired_tests", layout))
    write_csv(_stacked(agreement, _AGREEMENT_COLUMNS), by_core.cores_table("agreement", layout))
