"""Tissue architecture: python benchmarks/architecture.py proximity | memory | cohort | real STUDIES

`proximity` times squidpy too if SQUIDPY_PYTHON names a Python that has it. STUDIES holds keren_tnbc and schurch_crc.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from simulators.architecture import KINDS, simulate_core
from sklearn.metrics import roc_auc_score

from spanflow.features.stored import load_record, load_table
from spanflow.layout import Layout
from spanflow.papers.architecture.features.graphs import contact_graph
from spanflow.papers.architecture.features.proximity import TypedGraph, neighbour_counts
from spanflow.papers.architecture.features.tables import read_table, results_folder
from spanflow.papers.architecture.group_tests import mixed_tests, with_q_values
from spanflow.papers.architecture.rank_tests import rank_tests
from spanflow.papers.architecture.steps import write_architecture
from spanflow.steps.collect import collect_cells
from spanflow.steps.features import extract_family
from spanflow.steps.prepare import prepare_cells
from spanflow.study.folder import Study

SQUIDPY = """
import sys, time, anndata, numpy as np, pandas as pd, squidpy as sq
cells = np.load(sys.argv[1])
data = anndata.AnnData(obs=pd.DataFrame({"kind": pd.Categorical(cells["kind"])}), obsm={"spatial": cells["xy"]})
sq.gr.spatial_neighbors(data, coord_type="generic", radius=20.0)
times = []
for _ in range(3):  # the first compiles
    start = time.process_time()
    sq.gr.nhood_enrichment(data, "kind", n_perms=500, seed=0, n_jobs=1, show_progress_bar=False)
    times.append(time.process_time() - start)
np.savez(sys.argv[1], seconds=min(times), z=data.uns["kind_nhood_enrichment"]["zscore"], version=sq.__version__)
"""


def timed(work, repeats=1):
    start = time.process_time()
    for _ in range(repeats):
        result = work()
    return (time.process_time() - start) / repeats, result


def wide_core(kind, cells, rng):
    """With 55 markers and 30 types: each simulated type is split in five at random."""
    core = simulate_core(kind, cells, rng)
    core["cell_type"] += " " + pd.Series(rng.integers(5, size=len(core))).astype(str)
    return core.assign(**{f"M{m}": rng.lognormal(4, 1, len(core)).astype(np.float32) for m in range(45)})


def time_proximity(folder):
    rng = np.random.default_rng(0)
    core = wide_core("compartmentalized", 5000, rng)
    xy, kind = core[["x", "y"]].to_numpy(), pd.factorize(core["cell_type"], sort=True)[0]
    positive = kind[:, None] == np.arange(kind.max() + 1)
    each = np.eye(positive.shape[1])
    TypedGraph.of(contact_graph(xy, 20), kind, len(each)).proximity(positive)  # loads the kernels
    building, graph = timed(lambda: contact_graph(xy, 20), 20)
    ours, z = timed(lambda: TypedGraph.of(graph, kind, len(each)).group_proximity(each), 100)
    as_markers, _ = timed(lambda: TypedGraph.of(graph, kind, len(each)).proximity(positive), 100)

    def permuted():
        null = np.array([neighbour_counts(graph, rng.permutation(positive)) for _ in range(500)])
        return (neighbour_counts(graph, positive) - null.mean(axis=0)) / null.std(axis=0)

    def counted():
        """Quicker, but only for kinds that exclude each other, so not for markers."""
        (rows, columns), kinds = np.r_[graph, graph[:, ::-1]].T.astype(int, order="C"), len(z)
        labels = [kind, *(rng.permutation(kind) for _ in range(500))]
        seen, *null = (np.bincount(k[rows] * kinds + k[columns], minlength=kinds**2) for k in labels)
        return ((seen - np.mean(null, axis=0)) / np.std(null, axis=0)).reshape(kinds, kinds)

    peers = {"500 sparse permutations": timed(permuted), "500 permutations by counting edges": timed(counted)}
    if python := os.environ.get("SQUIDPY_PYTHON"):
        np.savez(path := folder / "cells.npz", xy=xy, kind=kind)
        subprocess.run([python, "-W", "ignore", "-c", SQUIDPY, path], check=True)
        theirs = np.load(path)
        peers[f"squidpy {theirs['version']}"] = float(theirs["seconds"]), theirs["z"]
    print(f"{len(xy)} cells, {len(z)} types: {1e3 * ours:.2f} ms, and {1e3 * building:.2f} ms for the graph")
    print(f"As markers, which may overlap: {1e3 * as_markers:.2f} ms")
    for name, (seconds, scores) in peers.items():
        ratios = f"{seconds / ours:.0f} times ours, or {(seconds + building) / (ours + building):.0f} with the graph"
        print(
            f"{name}: {1e3 * seconds:.0f} ms, {ratios}; r = {np.corrcoef(z.ravel(), scores.ravel())[0, 1]:.4f}"
        )


def run(folder):
    study, layout = Study.open(folder), Layout(folder / "results")
    collect_cells(study, layout)
    prepare_cells(study.settings, layout, None)
    family, _ = timed(lambda: extract_family("architecture", study.settings, layout, None))
    comparison, _ = timed(lambda: write_architecture(study, layout))
    columns, offered = (
        load_table("architecture", layout).shape[1],
        load_record("architecture", layout).offered,
    )
    print(
        f"{family:.0f} s for {columns} features ({len(offered)} offered), {comparison:.0f} s to compare groups"
    )
    return study, layout


def run_simulated(folder, kinds, cells):
    rng, names = np.random.default_rng(0), [f"P{number}" for number in range(len(kinds))]
    (folder / "cells").mkdir()
    for name, kind in zip(names, kinds, strict=True):
        wide_core(kind, cells, rng).assign(core=name).to_parquet(folder / "cells" / f"{name}.parquet")
    pd.DataFrame({"core": names, "patient": names}).to_csv(folder / "cores.csv", index=False)
    pd.DataFrame({"patient": names, "arm": np.arange(len(names)) % 2}).to_csv(
        folder / "clinical.csv", index=False
    )
    (folder / "config.yaml").write_text("compare: arm\n")
    _, layout = run(folder)
    cores = read_table("cores", results_folder(layout))
    print(f"{cores['cells'].sum()} cells; {cores['class'].value_counts().to_dict()}")
    print(
        f"Peak memory of the whole process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"
    )


def shuffled(layout, shuffles=40):
    """Real patients, in groups drawn at random."""
    table = load_table("architecture", layout)
    values = read_table("cell_values", layout.family_folder("architecture"))
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(shuffles):
        groups = pd.Series(rng.permutation(np.resize(["a", "b"], len(table))), table.index, "category")
        ranked, mixed = with_q_values(rank_tests(table, groups), mixed_tests(values, groups))
        found = pd.concat([ranked, mixed])[["q", "q_within_kind"]].min() < 0.05
        rows.append([(ranked["p"] < 0.05).mean(), (mixed["p"] < 0.05).mean(), *found])
    ranked, mixed, q, within = np.sum(rows, axis=0)
    print(f"p < 0.05 in {ranked / shuffles:.1%} of rank tests and {mixed / shuffles:.1%} of mixed models")
    print(f"Of {shuffles} random groupings, {q:.0f} have any q < 0.05, and {within:.0f} any q_within_kind")


def real(folder, studies):
    for name in ("keren_tnbc", "schurch_crc"):
        (folder / name).mkdir()
        for path in Path(studies, name).glob("*.*"):
            shutil.copyfile(path, folder / name / path.name)
    study, layout = run(folder / "keren_tnbc")
    cores = read_table("cores", results_folder(layout)).join(
        study.clinical.table["architecture"], on="patient"
    )
    warm = cores[cores["architecture"] != "Cold"]
    for column in ("compartmentalization", "entropy_tumour_and_immune"):
        print(f"AUC of {column}: {roc_auc_score(warm['architecture'] != 'Mixed', warm[column]):.3f}")
    print(pd.crosstab(cores["architecture"], cores["class"]))
    shuffled(layout)
    _, layout = run(folder / "schurch_crc")
    print(read_table("comparison", results_folder(layout)).head(5).to_string())
    shuffled(layout)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {
            "proximity": time_proximity,
            "memory": lambda folder: run_simulated(folder, ["compartmentalized"], 200_000),
            "cohort": lambda folder: run_simulated(folder, KINDS * 144, 3000),
            "real": real,
        }[sys.argv[1]](Path(scratch), *sys.argv[2:])
