"""All that is known of each cell, apart from its markers."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from spanflow.cells.lineages import IMMUNE
from spanflow.formats.cell_store import CellStore, Core, positions
from spanflow.layout import Layout
from spanflow.papers.architecture.features.tables import CELLS
from spanflow.stats.nearest import Nearest
from spanflow.study.folder import Study

_BOUNDARY = "boundary_distance_um"


def cell_annotations(study: Study, families: Collection[str], layout: Layout) -> pd.DataFrame:
    """A row a cell of the patients' cores, in the prepared cells' order. Text is categorical."""
    store = CellStore(layout.prepared_cells)
    typed = pd.read_parquet(layout.phenotypes)
    by_core = dict(iter(typed.groupby("core")))
    found = set(typed["lineage"].dropna())
    lineages = sorted(found | {"immune"} if found & set(IMMUNE) else found)
    measured = layout.family_folder("architecture") / CELLS
    boundaries = CellStore(measured) if "architecture" in families and measured.exists() else None
    parts = []
    for core in store.cores([column for column in store.columns if column not in store.markers]):
        cells = _with_types(core, by_core[core.name].reset_index(drop=True))
        distances = {f"distance_to_{name}_um": _nearest(cells, name) for name in lineages}
        if boundaries:
            distances[_BOUNDARY] = _boundary_distances(core, boundaries)
        parts.append(cells.assign(**distances))
    cells = pd.concat(parts, ignore_index=True)
    cells = cells.astype(dict.fromkeys(cells.select_dtypes(object), "category"))
    clinical = _clinical_columns(study)
    clinical = clinical.astype(dict.fromkeys(clinical.select_dtypes(object), "category"))
    # HDF5 takes a slash for a folder.
    clinical = clinical.rename(columns=lambda name: name.replace("/", "_"))
    taken = {*cells, *store.markers}
    clinical = clinical.rename(columns=lambda name: f"clinical_{name}" if name in taken else name)
    return cells.join(clinical.reindex(cells["patient"].astype(object)).reset_index(drop=True))


def _with_types(core: Core, typed: pd.DataFrame) -> pd.DataFrame:
    """A table's own `cell_type` stays as it is."""
    identity = typed[["core", "patient"]].assign(slide=core.slide or None, cell_id=typed["cell_id"])
    calls = [name for name in ("cell_type", "lineage", "neighbourhood") if name not in core.cells]
    return pd.concat([identity, core.cells, typed[calls]], axis=1)


def _nearest(cells: pd.DataFrame, lineage: str) -> pd.Series:
    """From each cell to the nearest other cell of that lineage in its core. Any immune cell is `immune`."""
    xy = positions(cells)
    member = cells["lineage"].isin(IMMUNE if lineage == "immune" else [lineage]).to_numpy()
    first, second = Nearest(xy[member]).distances(xy, 2).T
    return pd.Series(np.where(member, second, first), dtype=np.float32).replace(np.inf, np.nan)


def _boundary_distances(core: Core, boundaries: CellStore) -> pd.Series:
    """The family keeps only the cells that have a type."""
    if core.name not in boundaries.index.index:
        return pd.Series(np.nan, core.cells.index, np.float32)
    known = boundaries.read(core.name, ["x", "y", _BOUNDARY]).cells.drop_duplicates(["x", "y"])
    return core.cells[["x", "y"]].merge(known, how="left")[_BOUNDARY]


def _clinical_columns(study: Study) -> pd.DataFrame:
    """By patient. A sheet may hold names and dates, so only the outcomes and what the config names are taken."""
    clinical = study.clinical
    if not clinical:
        return pd.DataFrame()
    settings = study.settings
    used = [*settings.described, *settings.validation.subgroups, *settings.declared_columns]
    used += [*settings.include, *filter(None, [settings.compare, settings.batch])]
    outcomes = {"": clinical} | {f"{name}_": study.for_endpoint(name).clinical for name in settings.endpoints}
    table = clinical.table.loc[:, clinical.table.columns.isin(used)]
    for prefix, read in outcomes.items():
        if read and read.outcome is not None:
            outcome = read.outcome.drop(columns=["time"] * read.binary).add_prefix(prefix)
            table = outcome.join(table, rsuffix="_in_sheet")
    return table
