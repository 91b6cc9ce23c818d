"""Making one feature family's table."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spanflow.errors import Skipped
from spanflow.features.base import FamilyJob, Features
from spanflow.features.parts import cores_of_part, learned_file, load_each, part_file, save_each
from spanflow.features.registry import FAMILIES
from spanflow.features.stored import save_family
from spanflow.formats.cell_store import CellStore
from spanflow.formats.exclusions import Exclusion
from spanflow.formats.output import clear
from spanflow.layout import Layout
from spanflow.settings import Settings
from spanflow.study.own_features import judge_own_features

log = logging.getLogger(__name__)


def _job(name: str, settings: Settings, layout: Layout, frozen: dict[str, Any] | None) -> FamilyJob:
    return FamilyJob(CellStore(layout.prepared_cells), settings, layout, layout.family_folder(name), frozen)


def learn_family(name: str, settings: Settings, layout: Layout, frozen: dict[str, Any] | None) -> None:
    """The first stage of a `ByCore`. It leaves what was learned, or a `Skipped`."""
    family = FAMILIES[name].load()
    job = _job(name, settings, layout, frozen)
    try:
        reason = family.obstacle(job.store.description, settings)
        learned = Skipped(reason) if reason else family.extract.learn(job)
    except Skipped as skipped:
        learned = skipped
    save_each([learned], learned_file(name, layout))


def measure_part(
    name: str, part: int, parts: int, settings: Settings, layout: Layout, frozen: dict[str, Any] | None
) -> None:
    job = _job(name, settings, layout, frozen)
    (learned,) = load_each(learned_file(name, layout))
    extract = FAMILIES[name].load().extract
    columns = extract.columns(job.store)
    cores = (job.store.read(core, columns) for core in cores_of_part(job.store, part, parts))
    measures = () if isinstance(learned, Skipped) else extract.measure(job, learned, cores)
    save_each(measures, part_file(name, part, parts, layout))


def _gather(name: str, job: FamilyJob, parts: Sequence[Path]) -> Features | str:
    (learned,) = load_each(learned_file(name, job.layout))
    if isinstance(learned, Skipped):
        return str(learned)
    features: Features = FAMILIES[name].load().extract.gather(job, learned, load_each(*parts))
    return features


def extract_family(
    name: str, settings: Settings, layout: Layout, frozen: dict[str, Any] | None, parts: Sequence[Path] = ()
) -> None:
    """Without `parts`, which `measure_part` left, the cores are measured here."""
    family = FAMILIES[name].load()
    job = _job(name, settings, layout, frozen)
    clear(job.folder)
    try:
        reason = family.obstacle(job.store.description, settings)
        result = reason or (_gather(name, job, parts) if parts else family.extract(job))
    except Skipped as skipped:
        result = str(skipped)
    if isinstance(result, str):
        log.info("%s is skipped: %s", name, result)
    save_family(name, result, layout)


def import_family(name: str, path: Path, layout: Layout) -> None:
    table, left_out = judge_own_features(path, layout.predicting)
    exclusions = [
        Exclusion("column", c, 1, f"the column '{c}' of {path.name} {why}") for c, why in left_out.items()
    ]
    save_family(name, Features(table.drop(columns=list(left_out)), exclusions=exclusions), layout)
