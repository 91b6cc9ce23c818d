"""Named cell types against published ones, beside FlowSOM and scimap, and their speed.

    python benchmarks/cell_types.py accuracy DATA    # DATA holds studies/ and exports/
    python benchmarks/cell_types.py speed DATA

scimap is compared if it can be imported. It is no dependency of ours.
"""

import sys
import tempfile
import time
import warnings
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd

from spanflow import read_cells
from spanflow.cells.knowledge import read_rules, rules_for
from spanflow.cells.lineages import IMMUNE, lineage_of
from spanflow.cells.phenotyping import Phenotyping
from spanflow.formats.cell_store import CellsDescription, CellStore, Core, store_schema, write_store
from spanflow.settings import Settings

# Each cohort's main published types, in our names.
KEREN = {
    "Keratin-positive tumor": "Tumour",
    "Tumor": "Tumour",
    "Macrophages": "Macrophage",
    "CD8-T": "CD8 T",
    "CD4-T": "CD4 T",
    "B": "B cell",
    "Mesenchymal-like": "Fibroblast",
    "Neutrophils": "Neutrophil",
    "Endothelial": "Endothelium",
    "Tregs": "Treg",
    "NK": "NK cell",
}
ARK = {
    "CD4_T": "CD4 T",
    "CD8_T": "CD8 T",
    "B_cell": "B cell",
    "endothelial": "Endothelium",
    "fibroblast": "Fibroblast",
    "neutrophil": "Neutrophil",
    "mast": "Mast cell",
    "CD14_Mono": "Monocyte",
    "CD16_CD14_Mono": "Monocyte",
    "CD11c_DC/Mono": "Dendritic cell",
    **dict.fromkeys(["CD68_Mac", "CD163_Mac", "CD206_Mac", "CD11b/c_CD206_Mac/Mono"], "Macrophage"),
}
CODEX = {
    "CD4+ T cells CD45RO+": "CD4 T",
    "vasculature": "Endothelium",
    "stroma": "Fibroblast",
    "CD68+CD163+ macrophages": "Macrophage",
    "granulocytes": "Neutrophil",
    "tumor cells": "Tumour",
}
UNCLEAR_NAMES = {"imm_other": "immune", "giant_cell": "myeloid", "gdT_cell": "lymphoid"}
LINEAGES = {rule.name: rule.lineage for rule in read_rules(None, [])}


def markers_of(cells):
    return [column for column in cells if column not in ("core", "x", "y", "cell_type", "compartment")]


def logged(cells):
    return cells.assign(**{marker: np.log2(1 + cells[marker]) for marker in markers_of(cells)})


def z_scored(cells):
    markers = markers_of(cells)
    cores = cells.groupby("core")[markers]
    scores = (cells[markers] - cores.transform("mean")) / cores.transform("std")
    return cells.assign(**scores.fillna(0))


def ours(cells, is_log, folder, **settings):
    """Each cell's type and lineage, and the CPU seconds that learning and calling them took."""
    table = cells.drop(columns="cell_type") if settings.get("source") != "taught" else cells
    cores = [Core(name, name, "", part) for name, part in table.groupby("core")]
    schema = store_schema(table.columns.drop("core"))
    write_store(cores, CellsDescription(markers_of(cells)), schema, folder / "cells.parquet")
    start = time.process_time()
    store = CellStore(folder / "cells.parquet")
    found = Phenotyping.fit(
        store, Settings(architecture={"cell_types": settings}), is_log, attrgetter("cells")
    )
    calls = pd.concat(found.calls(core.cells.assign(**found.type_columns(core))) for core in store.cores())
    calls.index = np.concatenate([core.cells.index for core in cores])
    return calls.loc[cells.index], time.process_time() - start


def scimap(cells, is_log):
    """Its own automatic gates, over the cohort, and a hierarchy that is written from our table."""
    import anndata

    package = Path(find_spec("scimap").origin).parent
    rescale = run_path(str(package / "preprocessing" / "rescale.py"))["rescale"]
    phenotype_cells = run_path(str(package / "tools" / "phenotype_cells.py"))["phenotype_cells"]
    rules = {rule.name: rule for rule in rules_for(read_rules(None, []), markers_of(cells))}
    parents = {"CD8 T": "T cell", "CD4 T": "T cell", "Treg": "CD4 T"}
    rows = [
        {"parent": parents.get(name, "all"), "type": name} | dict.fromkeys(rule.defining, "anypos")
        for name, rule in rules.items()
        if name != "Other immune"
    ]
    workflow = pd.DataFrame(rows)
    values = cells[workflow.columns[2:]].astype(float).set_axis(cells.index.astype(str))
    data = anndata.AnnData(values, pd.DataFrame({"imageid": "cohort"}, values.index))
    data.raw = data
    start = time.process_time()
    data = phenotype_cells(rescale(data, log=False, verbose=False), workflow, verbose=False)
    types = data.obs["phenotype"].astype(str).str.removeprefix("likely-").set_axis(cells.index)
    return pd.DataFrame({"cell_type": types, "lineage": types.map(LINEAGES)}), time.process_time() - start


def scores(published, calls, main):
    """FlowSOM's clusters have no type's name, so each counts as its commonest published type."""
    lineage = published.map(
        {name: UNCLEAR_NAMES.get(name) or lineage_of(name) for name in published.unique()}
    )
    known = lineage != "drop"
    broad = dict.fromkeys(IMMUNE, "immune")
    truth = published.map(main).dropna()
    called = calls["cell_type"][truth.index]
    if not called.isin(main.values()).any():
        called = called.map(pd.crosstab(called, truth).idxmax(axis=1))
    f1 = [
        2 * ((truth == t) & (called == t)).sum() / ((truth == t).sum() + (called == t).sum())
        for t in set(truth)
    ]
    return {
        "three lineages": (lineage.replace(broad) == calls["lineage"].replace(broad))[known].mean(),
        "five lineages": (lineage == calls["lineage"])[known].mean(),
        "macro F1": np.mean(f1),
    }


def accuracy(data, folder):
    keren = pd.read_parquet(data / "studies/keren_tnbc/cells.parquet")
    ark = read_cells(data / "exports/ark/example_cell_table.csv", 0.5)
    codex = read_cells(data / "exports/codex/imaging_data.csv", 0.377)
    cohorts = {
        "Keren": (logged(keren), True, KEREN),
        "Keren, z-scored": (z_scored(keren), False, KEREN),
        "ark": (ark, False, ARK),
        "CODEX core": (logged(codex), True, CODEX),
    }
    rows = {}
    for name, (cells, is_log, main) in cohorts.items():
        results = {
            "named": ours(cells, is_log, folder),
            "FlowSOM": ours(cells, is_log, folder, source="clusters"),
        }
        if find_spec("scimap"):
            results["scimap"] = scimap(cells.sample(min(len(cells), 20_000), random_state=0), is_log)
        for method, (calls, _) in results.items():
            rows[name, method] = scores(cells["cell_type"][calls.index], calls, main)
    cells = logged(keren)
    teaching = cells["core"].isin(sorted(set(cells["core"]))[:4])
    labels = cells["cell_type"].map(KEREN).where(teaching)
    calls, _ = ours(cells.assign(cell_type=labels), True, folder, source="taught")
    rows["Keren, other cores", "taught by 4 cores"] = scores(
        cells["cell_type"][~teaching], calls[~teaching], KEREN
    )
    print(pd.DataFrame(rows).T.round(3).to_string())


def speed(data, folder):
    keren = logged(pd.read_parquet(data / "studies/keren_tnbc/cells.parquet"))
    copies = [keren.assign(core=keren["core"].astype(str) + f"-{copy}") for copy in range(6)]
    cells = pd.concat(copies, ignore_index=True)[:1_000_000]
    named, clustered = (ours(cells, True, folder, source=source)[1] for source in ("named", "clusters"))
    print(f"{len(cells):,} cells: named in {named:.1f} CPU seconds, {named / clustered:.2f} times FlowSOM's")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=FutureWarning)  # scimap's
    with tempfile.TemporaryDirectory() as scratch:
        {"accuracy": accuracy, "speed": speed}[sys.argv[1]](Path(sys.argv[2]), Path(scratch))
