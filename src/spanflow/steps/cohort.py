"""Joining features to outcomes, and drawing the folds."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import pandas as pd

from spanflow.analyses.cohorts import analysed_against_left_out
from spanflow.errors import InputError
from spanflow.features.amount import cell_amounts, feature_amounts
from spanflow.features.registry import FAMILIES
from spanflow.features.stored import load_record, load_table
from spanflow.formats.cell_store import CellStore
from spanflow.formats.exclusions import write_exclusions
from spanflow.formats.output import read_csv, read_json, write_csv
from spanflow.layout import Layout
from spanflow.learners.registry import headline_for, models_for
from spanflow.settings import Settings
from spanflow.stats.outcome import Outcome
from spanflow.study.batches import batch_labels, batch_notes, separable_groups
from spanflow.study.clinical import UNITS_A_YEAR, Clinical
from spanflow.study.cohort import check_enough, select_patients
from spanflow.study.folder import Study
from spanflow.validation.cohort import Cohort, for_patients
from spanflow.validation.folds import draw_folds
from spanflow.validation.nested import patient_scores


def outcome_of(clinical: Clinical, patients: pd.Index) -> Outcome:
    assert clinical.outcome is not None
    known = clinical.outcome.loc[patients]
    year = UNITS_A_YEAR[clinical.unit]
    competing = known.get("competing", ())
    return Outcome(known["time"], known["event"], clinical.horizon, clinical.binary, year, competing)


def measured_patients(families: list[str], layout: Layout) -> set[str]:
    """Those with at least one feature."""
    return _measured_in(load_table(family, layout) for family in families)


def _measured_in(tables: Iterable[pd.DataFrame]) -> set[str]:
    return {patient for table in tables for patient in table.index[table.notna().any(axis=1)]}


def _from_cells(families: list[str]) -> bool:
    return any(FAMILIES[name].from_cells for name in families if name in FAMILIES)


def tissue_amounts(tables: Mapping[str, pd.DataFrame], patients: pd.Index, layout: Layout) -> pd.DataFrame:
    """Those of the measures that differ between the patients."""
    amount = pd.DataFrame(index=patients)
    if _from_cells(list(tables)):
        amount = cell_amounts(CellStore(layout.prepared_cells)).reindex(patients, fill_value=0)
    amount = amount.assign(
        **feature_amounts({name: for_patients(table, patients) for name, table in tables.items()})
    )
    return amount.loc[:, amount.nunique() > 1].astype(float)


def build_cohort(study: Study, families: list[str], layout: Layout) -> None:
    settings = study.settings
    clinical = study.clinical
    assert clinical
    reasons = {family: load_record(family, layout).skipped for family in families}
    available = [family for family in families if not reasons[family]]
    tables = {family: load_table(family, layout) for family in available}
    measured = _measured_in(tables.values()) if available else clinical.table.index
    patients, excluded = select_patients(clinical, settings, measured)
    check_enough(clinical, patients, study.file("clinical"))
    models = models_for(available, settings, clinical.binary, study.source)
    if available and headline_for(available, settings) not in models:
        skipped = "".join(f" {family} is skipped: {reason}." for family, reason in reasons.items() if reason)
        cause = f"the inputs do not allow the model '{settings.headline}'.{skipped}"
        raise InputError("config.yaml", cause, "Supply its inputs, or name another.", "setting `headline`")
    outcome = outcome_of(clinical, patients)
    validation = settings.validation
    if validation.folds > len(patients) // 2:
        cause = f"{len(patients)} patients cannot fill {validation.folds} folds with a pair each."
        raise InputError("config.yaml", cause, "Lower it.", "setting `validation.folds`")
    groups = separable_groups(study, patients)
    folds = draw_folds(outcome, validation.folds, validation.repeats, settings.seed, groups)
    batches = batch_labels(study, patients)
    amount = tissue_amounts(tables, patients, layout)
    # A sheet may hold names and dates of birth, so only the columns that are analysed are copied.
    used = [*settings.covariates, settings.treatment, *validation.subgroups, *settings.declared_columns]
    table = clinical.table.loc[patients, clinical.table.columns.isin(used)]
    cautions = batch_notes(study, patients)
    if _from_cells(available):
        cautions += read_json(layout.preparation)["phenotyping"]["cautions"]
    Cohort(table, outcome, clinical.unit, batches, folds, available, models, amount, cautions).save(layout)
    write_exclusions(excluded, layout.exclusions("cohort"))
    write_left_out(clinical, patients, settings, layout)


def write_left_out(clinical: Clinical, analysed: pd.Index, settings: Settings, layout: Layout) -> None:
    """Those whom `include` leaves out were never meant to be analysed, and are not compared."""
    eligible, _ = select_patients(replace(clinical, outcome=None), settings, clinical.table.index)
    assert clinical.outcome is not None
    outcome = outcome_of(replace(clinical, outcome=clinical.outcome.fillna(0)), eligible)
    known = clinical.outcome.loc[eligible].notna().all(axis=1).to_numpy()
    table = analysed_against_left_out(
        clinical.table.loc[eligible, settings.described], outcome, known, analysed
    )
    write_csv(table, layout.left_out)


def out_of_fold_scores(models: list[str], cohort: Cohort, layout: Layout) -> dict[str, pd.DataFrame]:
    """Each model's `group` for every patient, and their `score` in SDs of training, as a frozen model gives it."""
    predictions = read_csv(layout.validation("predictions"), text=("patient",))
    scores = {}
    for name in models:
        own = predictions[predictions["model"] == name]
        standard = own.groupby("patient")["score"].mean()
        scores[name] = patient_scores(own).assign(score=standard).reindex(cohort.patients)
    return scores


def stack_models(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One under the other, with each one's name in a first column, `model`."""
    if not tables:
        return pd.DataFrame(columns=["model"])
    return pd.concat(tables, names=["model"]).reset_index("model")
