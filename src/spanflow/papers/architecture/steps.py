"""Publishing the architecture family's tables, and comparing groups of patients."""

import logging
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from spanflow.arrays import Array
from spanflow.errors import Skipped
from spanflow.features.stored import load_record, load_table
from spanflow.formats.cell_store import CellStore
from spanflow.formats.exclusions import Exclusion, write_exclusions
from spanflow.formats.output import clear, whole, write_csv, write_json
from spanflow.layout import Layout
from spanflow.papers.architecture.features.tables import (
    CELLS,
    TABLES,
    comparison_record,
    read_table,
    results_folder,
)
from spanflow.papers.architecture.group_tests import leave_one_out, level_tests, mixed_tests, with_q_values
from spanflow.papers.architecture.patient_groups import patient_groups
from spanflow.papers.architecture.rank_tests import rank_tests
from spanflow.study.batches import batch_labels
from spanflow.study.folder import Study

log = logging.getLogger(__name__)

# Besides the RiskScore, this many of the mixed model's findings are tried without each core and patient.
_CHECKED = 4


def _publish(layout: Layout) -> None:
    source = layout.family_folder("architecture")
    target = results_folder(layout)
    for name in TABLES:
        with whole(target / f"{name}.csv") as partial:
            shutil.copyfile(source / f"{name}.csv", partial)
    cores = CellStore(source / CELLS).index["group"]
    stored = pq.ParquetFile(source / CELLS)
    schema = pa.schema(
        [("core", pa.string()), *((column.name, column.type) for column in stored.schema_arrow)]
    )
    options = {"use_dictionary": ["core", "cell_type"]}
    with whole(target / CELLS) as partial, pq.ParquetWriter(partial, schema, **options) as writer:
        for core, group in cores.items():
            cells = stored.read_row_group(group, use_threads=False)
            columns = [pa.repeat(core, len(cells)), *map(_with_nulls, cells.columns)]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))


def _with_nulls(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """In place of NaN."""
    return pa.array(column.to_numpy(), from_pandas=True) if pa.types.is_floating(column.type) else column


def _communication(by_core: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    grouped = by_core.assign(group=by_core["patient"].map(groups.astype(object)))
    sums = grouped.groupby(["group", "first", "second"], as_index=False).agg(
        patients=("patient", "nunique"), alike=("alike", "sum"), pairs=("pairs", "sum")
    )
    return sums.assign(strength=sums["alike"] / sums["pairs"])


def _require_shared_batch(groups: pd.Series, batches: Array) -> None:
    if groups.groupby(batches).nunique().max() < 2:
        raise Skipped(f"no batch holds two groups of {groups.name}, so their differences may be the batches'")


def _compare(study: Study, layout: Layout) -> tuple[dict[str, object], list[Exclusion]]:
    table = load_table("architecture", layout)
    folder = results_folder(layout)
    excluded: list[Exclusion] = []
    record: dict[str, object]
    try:
        groups, excluded = patient_groups(study.clinical, study.settings, table.index)
        _require_shared_batch(groups, batch_labels(study, groups.index))
    except Skipped as skipped:
        log.info("Groups are not compared: %s", skipped)
        groups = pd.Series("all patients", table.index, "category")
        record = {"skipped": str(skipped)}
    else:
        record = {"skipped": "", "by": groups.name}
    values = read_table("cell_values", folder)
    batches = batch_labels(study, groups.index)
    record["batches"] = len(set(batches))
    ranked, mixed = with_q_values(rank_tests(table, groups, batches), mixed_tests(values, groups, batches))
    findings = mixed["feature"][mixed["q"] < study.settings.architecture.fdr][:_CHECKED]
    checked = [feature for feature in mixed["feature"] if feature == "risk_score:mean"] + list(findings)
    tables = {
        "groups": groups.rename("group").sort_values(kind="stable").rename_axis("patient").reset_index(),
        "comparison": ranked,
        "mixed_models": mixed,
        "leave_one_out": leave_one_out(values, groups, checked, batches),
        "risk_score_levels": level_tests(table.loc[groups.index]),
        "communication": _communication(read_table("communication_by_core", folder), groups),
    }
    for name, rows in tables.items():
        write_csv(rows, folder / f"{name}.csv")
    return record, excluded


def write_architecture(study: Study, layout: Layout) -> None:
    clear(results_folder(layout))
    record: dict[str, object] = {"skipped": load_record("architecture", layout).skipped}
    excluded: list[Exclusion] = []
    if not record["skipped"]:
        _publish(layout)
        record, excluded = _compare(study, layout)
    write_json(record, comparison_record(layout))
    write_exclusions(excluded, layout.exclusions("groups"))
