"""Preparing the collected cells for features."""

import logging
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from spanflow.ahead import one_ahead
from spanflow.arrays import Array
from spanflow.cells.boundary import boundary_cells
from spanflow.cells.contents import Stains, layout_digest
from spanflow.cells.domains import DOMAINS
from spanflow.cells.epithelium import EpitheliumRule, choose_rule
from spanflow.cells.intensities import marker_means
from spanflow.cells.labels import trained_spellings
from spanflow.cells.normalization import Normalizer, carry_over, fit_normalizer
from spanflow.cells.phenotyping import Phenotyping
from spanflow.cells.scale import COHORT, core_scale, off_scale, scale_range
from spanflow.errors import InputError, some
from spanflow.formats.cell_store import (
    CALLED_TYPE,
    CONFIDENCE,
    TEXT_COLUMNS,
    CellStore,
    Core,
    call_column,
    positions,
    store_schema,
    write_store,
)
from spanflow.formats.output import write_csv, write_json
from spanflow.layout import Layout
from spanflow.settings import Settings
from spanflow.validation.frozen_state import Preparation

log = logging.getLogger(__name__)

_LEVELS = ("missing", "zero", "mean_before", "mean_after")


def prepare_cells(settings: Settings, layout: Layout, frozen: Preparation | None, threads: int = 1) -> None:
    """Normalize and assign domains, as learned from this cohort or as `frozen` with a model."""
    store = CellStore(layout.collected_cells)
    stains = Stains(store, frozen["normalizer"]["markers"] if frozen else store.markers)
    normalizer, rule = _restore(stains, settings, frozen) if frozen else _learn(stains, settings)
    log.info(normalizer.note)
    phenotyping = _phenotyping(store, normalizer, settings, frozen)
    for caution in phenotyping.cautions:
        log.warning(caution)
    found = asdict(store.description)
    spellings = {
        column: trained_spellings(found[f"{column}s"], frozen["cells"][f"{column}s"]) if frozen else {}
        for column in TEXT_COLUMNS
    }
    markers = pd.Index(normalizer.markers, dtype=object)
    summaries, levels, scales, incomplete = [], [], [], []
    # What tells of single patients. It never goes into a model as it is.
    patients: dict[str, dict[str, Any]] = {"digests": {}, "refused": {}} | {c: {} for c in TEXT_COLUMNS}

    def normalized(core: Core) -> Core:
        """From a core without its markers."""
        cells = core.cells
        xy = positions(cells)
        for column in filter(cells.columns.__contains__, TEXT_COLUMNS):
            if spellings[column]:
                cells[column] = cells[column].replace(spellings[column])
            labels = {*patients[column].get(core.patient, ()), *filter(pd.notna, cells[column].unique())}
            patients[column][core.patient] = sorted(labels)
        values, marker_levels = _with_levels(stains.values(core.name), normalizer, normalizer.shift(core))
        digests = stains.digests(core.name)
        own = patients["digests"].setdefault(core.patient, [])
        own += [layout_digest(xy), *(digests if frozen else digests[:1])]
        scales.append({"patient": core.patient} | core_scale(xy, values, normalizer.log))
        levels.append(marker_levels)
        incomplete.append(np.isnan(values).any(axis=1).sum())
        return replace(core, cells=_joined(cells, values, markers))

    def divided(core: Core) -> Core:
        added = phenotyping.type_columns(core)
        domains = {}
        if rule:
            member = phenotyping.epithelial(core, added, rule.names) if rule.shared else None
            epithelial, stromal = rule.classify(core.cells, member)
            boundary = boundary_cells(
                positions(core.cells), epithelial, stromal, settings.epithelium.boundary_um
            )
            domains = dict(zip(DOMAINS, (epithelial, stromal, boundary), strict=True))
        for column, given in (added | domains).items():
            core.cells[column] = given
        summary = {"core": core.name, "patient": core.patient, "slide": core.slide, "cells": len(core.cells)}
        summaries.append(summary | {domain: inside.sum() for domain, inside in domains.items()})
        return core

    measured = set(store.markers)
    others = [column for column in store.columns if column not in measured]
    columns = [column for column in store.columns if column not in measured - set(markers)]
    columns += [CALLED_TYPE, CONFIDENCE] if phenotyping.typing else []
    description = replace(store.description, markers=normalizer.markers, phenotyping=phenotyping.to_state())
    schema = store_schema(columns, flags=DOMAINS if rule else ())
    ready = one_ahead(map(normalized, store.cores(others)), threads)
    write_store(map(divided, ready), description, schema, layout.prepared_cells)
    cores = pd.DataFrame(summaries)
    cores.insert(cores.columns.get_loc("cells") + 1, "incomplete", incomplete)
    write_csv(cores, layout.qc("cores"))
    by_core = cores[["core", "patient", "slide"]].merge(markers.to_frame(name="marker"), how="cross")
    by_core[list(_LEVELS)] = np.concatenate(levels)
    write_csv(by_core, layout.qc("markers"))
    learned: dict[str, Any] = {"normalizer": asdict(normalizer), "epithelium": rule and asdict(rule)}
    learned["never_measured"] = list(by_core.groupby("marker")["missing"].min().loc[lambda m: m == 1].index)
    learned["phenotyping"] = description.phenotyping
    scale = pd.DataFrame(scales).groupby("patient").median()
    if frozen:
        lost = [marker for marker in learned["never_measured"] if marker not in frozen["never_measured"]]
        _require_markers(lost if len(scale) >= COHORT else [])
        patients["refused"] = off_scale(frozen["scale"], scale)
    learned |= {"cells": found, "scale": scale_range(scale), "respelt": spellings, "patients": patients}
    write_json(learned, layout.preparation)


def _phenotyping(
    store: CellStore, normalizer: Normalizer, settings: Settings, frozen: Preparation | None
) -> Phenotyping:
    if not frozen:
        return Phenotyping.fit(store, settings, normalizer.log, lambda core: _normalized(core, normalizer))
    trained = Phenotyping.from_state(frozen.get("phenotyping"))
    _require_markers([call_column(m) for m in trained.thresholds.called if m not in store.description.calls])
    slides = settings.architecture.cell_types.slide_thresholds
    trained = replace(trained, thresholds=replace(trained.thresholds, slides=slides))
    # A family that needs the table's own types says so. The others do without.
    lacking = trained.typing and trained.typing.source == "own" and not store.description.cell_types
    return (
        replace(trained, typing=None, untyped="the cells have no `cell_type` column") if lacking else trained
    )


def _require_markers(lacking: list[str]) -> None:
    if lacking:
        cause = f"the model needs markers that these cells lack: {some(lacking)}."
        raise InputError("the cells", cause, "Name markers as the training cohort did; none can be left out.")


def _joined(cells: pd.DataFrame, values: Array, markers: pd.Index) -> pd.DataFrame:
    return pd.concat([cells, pd.DataFrame(values, columns=markers)], axis=1, copy=False)


def _normalized(core: Core, normalizer: Normalizer) -> pd.DataFrame:
    markers = pd.Index(normalizer.markers, dtype=object)
    return _joined(core.cells.drop(columns=markers), normalizer.apply(core).astype(np.float32), markers)


def _with_levels(measured: Array, normalizer: Normalizer, shift: Array | None) -> tuple[Array, Array]:
    """The normalized cells x markers, and markers x _LEVELS."""
    values = normalizer.transform(measured, None)
    before = [np.isnan(measured).mean(axis=0), (values == 0).mean(axis=0), marker_means(values)]
    if shift is not None:
        values = normalizer.transform(measured, shift)
    values = values.astype(np.float32)
    return values, np.column_stack([*before, marker_means(values)])


def _learn(stains: Stains, settings: Settings) -> tuple[Normalizer, EpitheliumRule | None]:
    normalizer = fit_normalizer(stains, settings.normalization)
    return normalizer, choose_rule(stains.store.description, settings.epithelium)


def _restore(
    stains: Stains, settings: Settings, frozen: Preparation
) -> tuple[Normalizer, EpitheliumRule | None]:
    store = stains.store
    normalizer = Normalizer(**frozen["normalizer"])
    rule = EpitheliumRule(**frozen["epithelium"]) if frozen["epithelium"] else None
    _require_markers([marker for marker in normalizer.markers if marker not in store.markers])
    trained = frozen["cells"]
    found = store.description
    # Only tables of one kind name their regions alike. A plain table names none.
    for marker in normalizer.markers if trained["position_columns"] == found.position_columns else []:
        before, now = trained["measured_as"].get(marker), found.measured_as.get(marker)
        if before and before != now:
            cause = f"'{marker}' is a {now} here, and was a {before} in training."
            raise InputError(
                "the cells", cause, "Export that, and set `region` and `statistic` in `cell_table`."
            )
    if store.description.transformed != frozen["cells"]["transformed"]:
        cause = "these intensities and the training cohort's are in different units: one set is transformed."
        raise InputError(
            "the cells", cause, "Give them as the training cohort did, or set `cell_table.transformed`."
        )
    if rule and rule.by != "markers" and not getattr(found, f"{rule.by}s"):
        cause = f"the model finds epithelium by the {rule.by} {some(rule.names)}, which no cell has."
        raise InputError("the cells", cause, "Label cells as the training cohort did.")
    return carry_over(normalizer, stains, settings.normalization), rule
