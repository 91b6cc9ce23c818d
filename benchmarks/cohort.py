"""Whole simulated cohorts through the workflow, with every default and one job at a time. Linux only.

    python benchmarks/cohort.py tables FOLDER    cell tables of 432 and 4,320 patients (half an hour; needs 20 GB of disk)
    python benchmarks/cohort.py plans FOLDER     dry runs of 700 and 7,000 cores of 56 channels
    python benchmarks/cohort.py images FOLDER    27 cores of the paper's size, to see what starting jobs costs

The smaller cohort runs before and after the larger, since a machine's speed drifts.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path

import image_steps
import numpy as np

from spanflow.layout import Layout
from spanflow.simulate.studies import write_cells_study
from spanflow.steps.measure_core import measure_core
from spanflow.steps.register_core import register_core
from spanflow.steps.segment_core import segment_core
from spanflow.study.core_inputs import core_inputs
from spanflow.study.folder import Study

ROUNDS = 14


def run(study, *flags, cpus=1):
    """From nothing. Returns the CPU seconds of Snakemake and all its jobs, and the largest process in GB."""
    for made in ("results", ".snakemake"):
        shutil.rmtree(study / made, ignore_errors=True)
    with (study / "run.log").open("w") as log:
        command = ["spanflow", "run", study, *flags, "--cores", str(cpus)]
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0, f"see {log.name}"
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1e6


def gigabytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*")) / 1e9


def by_rule(study):
    seconds = Counter()
    for log in (study / "results" / "logs").rglob("*.log"):
        for rule, took in re.findall(r"(\S+?)(?:_\d+)? took ([\d.]+) CPU seconds", log.read_text()):
            seconds[rule] += float(took)
    return seconds


def compare(small, large, *flags):
    runs = []
    for study in (small, large, small):
        runs.append(run(study, *flags))
        print(
            f"{study.name}: {runs[-1][0]:.0f} CPU seconds; largest process {runs[-1][1]:.2f} GB", flush=True
        )
    print(f"Ten times the cohort takes {2 * runs[1][0] / (runs[0][0] + runs[2][0]):.1f} times as long")


def tables(folder):
    """Patients have a core each, of about 3,000 cells with 55 markers, and 15% have an event."""
    first, small, large = (
        folder / name for name in ("compiles the kernels", "432 patients", "4320 patients")
    )
    write_cells_study(first, patients=60, cells=300)
    run(first, "--config", "validation={folds: 2, repeats: 1}")
    for study, patients in ((small, 432), (large, 4320)):
        write_cells_study(study, patients=patients, markers=55, cells=3000, event_share=0.15)
    compare(small, large)
    for rule, took in by_rule(small).most_common():
        print(f"{rule:28}{took:6.0f} s{by_rule(large)[rule]:6.0f} s")
    for study in (small, large):
        report = (study / "results" / "report.html").stat().st_size / 1e6
        print(
            f"{study.name}: {gigabytes(study / 'results'):.2f} GB of results; the report is {report:.1f} MB"
        )


def repeat_core(source, study, count):
    """A study whose every core is a link to the one in `source`, with an outcome if there are enough."""
    study.mkdir(parents=True)
    for sheet in ("config.yaml", "panel.csv"):
        shutil.copy(source / sheet, study)
    cores = [f"core{number:04}_" for number in range(count)]
    for core in cores:
        for number in range(1, ROUNDS + 1):
            os.link(source / f"a{number}.tif", study / f"{core}{number}.tif")
    (study / "cores.csv").write_text("core,patient\n" + "".join(f"{core},{core}\n" for core in cores))
    if count >= 100:
        rows = (f"{core},{1 + number % 97},{number % 2}\n" for number, core in enumerate(cores))
        (study / "clinical.csv").write_text("patient,time,event\n" + "".join(rows))
        with (study / "config.yaml").open("a") as config:
            config.write("\noutcome: {time: time, event: event, unit: months, horizon: 60}\n")
    return study


def plans(folder):
    """Only headers are read, so the images are of the paper's size but blank."""
    folder.mkdir(parents=True)
    image_steps.write_study(folder, [np.zeros((4, *image_steps.CORE), np.uint16)] * ROUNDS, 4)
    compare(*(repeat_core(folder, folder / f"{count} cores", count) for count in (700, 7000)), "--dry-run")


def images(folder):
    """The peer is the same steps in this process, which has nothing left to start."""
    folder.mkdir(parents=True)
    image_steps.write_core(folder, ROUNDS)
    study, steps = repeat_core(folder, folder / "27 cores", 27), (register_core, segment_core, measure_core)
    with chdir(study):
        opened = Study.open(Path())
        for number, core in enumerate(core_inputs(opened).values()):
            if number == 1:
                start = time.process_time()
            for step in steps:
                step(core, opened.settings, Layout())
    work = (time.process_time() - start) * 27 / 26
    total, peak = run(study, "results/qc/rounds.csv")
    print(*(f"{rule}: {took / 27:.1f} s a core" for rule, took in by_rule(study).most_common(3)), sep="\n")
    print(
        f"{total / 27:.1f} CPU seconds and {1000 * gigabytes(study / 'results') / 27:.0f} MB a core; {peak:.2f} GB"
    )
    print(f"In one process, {work / 27:.1f} s a core. Snakemake and starting jobs are {1 - work / total:.0%}")


if __name__ == "__main__":
    {"tables": tables, "plans": plans, "images": images}[sys.argv[1]](Path(sys.argv[2]).resolve())
