"""The image steps beside another version's: python benchmarks/image_release.py CHECKOUT STUDY [CORES]

It runs both on the study's first cores, and compares their CPU time, masks and measurements. The first core is not
timed, since it pays for what a job starts once.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from image_steps import seconds

STEPS = ("register", "segment", "measure")


def run_steps(study, results, count):
    from spanflow.layout import Layout
    from spanflow.study.core_inputs import core_inputs
    from spanflow.study.folder import Study

    with suppress(ImportError):  # the jobs of 0.1.0 did without
        from spanflow.engine.job import keep_freed_memory

        keep_freed_memory()
    os.chdir(study)
    opened = Study.open(Path())
    cores = list(core_inputs(opened).values())[: int(count) + 1]
    taken = []
    for step in STEPS:
        work = getattr(import_module(f"spanflow.steps.{step}_core"), f"{step}_core")
        times = [seconds(partial(work, core, opened.settings, Layout(Path(results)))) for core in cores]
        taken.append(np.mean(times[1:]))
    print(json.dumps(taken))


def timed(checkout, study, results, count):
    shutil.rmtree(results)  # a temporary folder, whose files a version might reuse
    environment = os.environ | {"PYTHONPATH": str(Path(checkout).resolve() / "src")}
    command = [sys.executable, __file__, "--steps", study, results, count]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def compare(checkout, study, count="10"):
    with tempfile.TemporaryDirectory() as theirs, tempfile.TemporaryDirectory() as ours:
        versions = ((checkout, theirs), (Path(__file__).parents[1], ours))
        runs = [[timed(source, study, results, count) for source, results in versions] for _ in range(2)]
        before, now = np.min(runs, axis=0)
        for step, a, b in zip([*STEPS, "all"], [*before, before.sum()], [*now, now.sum()], strict=True):
            print(f"{step:9}{a:7.3f} s a core there, and {b:.3f} s here: {b / a:.0%}")

        def pairs(pattern, read):
            files = Path(theirs).glob(pattern)
            return ((read(file), read(ours / file.relative_to(theirs))) for file in files)

        pixels = sum(np.count_nonzero(a != b) for a, b in pairs("*/*.ome.tif", tifffile.imread))
        tables = list(pairs("cells/*.parquet", pd.read_parquet))
        unequal = sum(not a.equals(b) for a, b in tables)
        print(f"{pixels} pixels of the masks differ, and {unequal} of {len(tables)} cell tables")
        print(f"They hold {sum(len(table) for table, _ in tables):,} cells")


if __name__ == "__main__":
    run_steps(*sys.argv[2:]) if sys.argv[1] == "--steps" else compare(*sys.argv[1:])
