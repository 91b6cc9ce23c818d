"""The tables that the family keeps beside its features."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.cells.cell_types import CellTyping
from spanflow.cells.lineages import lineage_of
from spanflow.formats.output import read_csv, write_csv
from spanflow.layout import Layout
from spanflow.papers.architecture.features.definitions import Definitions

CELLS = "cells.parquet"
# A few thousand cells with their markers, for the report's figures.
SAMPLE = "sample.parquet"
_SAMPLED_OF_EACH_TYPE = 1000
_IDS = ["core", "patient"]
# The columns that each has even when it is empty.
TABLES = {
    "cores": _IDS,
    "cell_types": ["cell_type", "lineage", "cells", "patients"],
    "cluster_names": ["cluster", "name", "lineage"],
    "thresholds": ["marker", "positive_above", "gate"],
    "gate_histograms": ["marker", "intensity", "cells"],
    "cell_values": [*_IDS, "feature", "cells", "mean", "squares"],
    "infiltration_profiles": [*_IDS, "cell_type", "distance_um", "cells_per_mm"],
    "infiltration_correlations": [*_IDS, "first", "second", "bins", "r"],
    "k_functions": [*_IDS, "of", "first", "second", "r_um", "k", "l"],
    "communities": [*_IDS, "community", "type", "cells"],
    "communication_by_core": [*_IDS, "first", "second", "alike", "pairs"],
}
_TEXT = (*_IDS, "cell_type", "marker", "feature", "first", "second", "type", "cluster", "name", "group")
_TEXT_OF_TESTS = ("highest", "left_out", "unit")
# A core's rows of a table, column by column. A DataFrame for each would take longer to make than to fill.
Columns = dict[str, Array]


def results_folder(layout: Layout) -> Path:
    return layout.root / "architecture"


def comparison_record(layout: Layout) -> Path:
    """JSON with `skipped`, the reason why no groups are compared, or else with the column that they are `by`.

    `batches` counts the patients' batches.
    """
    return layout.work / "compared_groups.json"


def joined(parts: Iterable[Columns]) -> Columns:
    """One below the other. Those that have any columns have the same."""
    parts = [part for part in parts if part]
    return {name: np.concatenate([part[name] for part in parts]) for part in parts[:1] for name in part}


def write_table(name: str, parts: list[pd.DataFrame], folder: Path) -> None:
    parts = [part for part in parts if len(part)]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    write_csv(table.reindex(columns=list(dict.fromkeys([*TABLES[name], *table]))), folder / f"{name}.csv")


def read_table(name: str, folder: Path) -> pd.DataFrame:
    return read_csv(folder / f"{name}.csv", (*_TEXT, *_TEXT_OF_TESTS))


def _cluster_names(typing: CellTyping) -> pd.DataFrame:
    """`lineage` is blank where the name tells it, so that a new name brings its own lineage."""
    rows = []
    for cluster, name in typing.names.items():
        lineage = typing.lineages.get(name, "drop")
        rows.append((cluster, name, "" if lineage == lineage_of(name) else lineage))
    return pd.DataFrame(rows, columns=TABLES["cluster_names"])


def _histogram(marker: str, values: pd.Series) -> pd.DataFrame:
    counts, edges = np.histogram(values.dropna(), 60)
    return pd.DataFrame({"marker": marker, "intensity": (edges[1:] + edges[:-1]) / 2, "cells": counts})


def sample_of_types(definitions: Definitions, sample: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """In random order."""
    types = pd.Series(definitions.typing.apply(sample)).to_numpy(object)
    keys = pd.MultiIndex.from_arrays(
        [types, sample.index.get_level_values("core")], names=["cell_type", "core"]
    )
    levels = sample[definitions.markers].set_axis(keys).iloc[rng.permutation(len(sample))]
    kept = levels[levels.index.get_level_values(0).notna()].groupby(level=0).head(_SAMPLED_OF_EACH_TYPE)
    return kept.reset_index()


def typing_tables(definitions: Definitions, sample: pd.DataFrame) -> dict[str, list[pd.DataFrame]]:
    gates = definitions.typing.gates.thresholds if definitions.typing.gates else {}
    rows = [(m, definitions.positive_above.get(m), gates.get(m)) for m in definitions.markers]
    return {
        "cluster_names": [_cluster_names(definitions.typing)],
        "thresholds": [pd.DataFrame(rows, columns=TABLES["thresholds"])],
        "gate_histograms": [_histogram(marker, sample[marker].astype(float)) for marker in gates],
    }
