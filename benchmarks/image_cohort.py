"""Cores of the SpAn paper's size, from images to the report: python benchmarks/image_cohort.py FOLDER [CORES] [--cpus N]

There are 700 unless told otherwise, which needs 15 GB of disk. Each has 56 channels in 14 rounds and is made of links
to one of a few simulated tissues. So that patients differ, each has its own order of the later rounds, and its own
stated exposures in the earlier ones. The outcome has nothing to do with the images, and under 100 cores there is none.
A study that is already in FOLDER is run again from nothing. Linux only.

Linked files are checksummed once, so the time that separate files would add is measured on a few and printed apart.
"""

import argparse
import hashlib
import os
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from cohort import by_rule, gigabytes, run
from image_steps import CORE, PIXEL_UM, seconds

from spanflow.simulate.cohort import SimulatedCohort
from spanflow.simulate.multiplex import DARK_LEVEL, EXPOSURE_MS, SimulatedCore
from spanflow.simulate.studies import write_config, write_multiplex_sheets

MOST_TISSUES = 8
FIXED_ROUNDS = 4
FEWEST_FOR_MODELS = 100


def write_tissue(cohort, row, panel, folder):
    """The simulator's pixels are twice as wide as the paper's. The rest of the field is glass."""
    rng = np.random.default_rng(row)
    core = SimulatedCore(cohort.core_cells(row), cohort.diameter_um, rng)
    folder.mkdir(parents=True)
    for number, channels in panel.groupby("round"):
        stack = rng.integers(0, 20, (len(channels), *CORE), np.uint16)
        for plane, small in zip(stack, core.round_image(channels), strict=True):
            plane += cv2.warpAffine(small, 2 * np.eye(2, 3), CORE[::-1], borderValue=DARK_LEVEL)
        options = {"tile": (1024, 1024), "compression": "zlib", "compressionargs": {"level": 1}}
        tifffile.imwrite(folder / f"{number}.tif", stack, photometric="minisblack", **options)


def write_exposures(cohort, panel, folder):
    early = panel[panel["round"].between(2, FIXED_ROUNDS) & (panel["role"] != "nuclear")]
    sheet = pd.merge(cohort.cores["core"], early[["marker", "exposure_ms"]], how="cross")
    sheet["exposure_ms"] *= np.random.default_rng(1).lognormal(0, 0.1, len(sheet))
    sheet.round(2).to_csv(folder / "exposures.csv", index=False)


def write_study(folder, count):
    cohort = SimulatedCohort(patients=count, markers=39, cells=4500, event_share=0.15)
    panel = write_multiplex_sheets(cohort, folder)
    # Rounds that change places must be exposed alike, or the wrong amount of autofluorescence would be taken off.
    panel.loc[(panel["round"] > FIXED_ROUNDS) & (panel["role"] != "nuclear"), "exposure_ms"] = EXPOSURE_MS
    panel.to_csv(folder / "panel.csv", index=False)
    write_exposures(cohort, panel, folder)
    too_few = {"outcome": None, "covariates": []} if count < FEWEST_FOR_MODELS else {}
    write_config(folder, pixel_size_um=PIXEL_UM, imaging={"dark_level": DARK_LEVEL + 10}, **too_few)
    tissues = [folder / "tissues" / str(row) for row in range(min(MOST_TISSUES, 1 + count // 50))]
    for row, tissue in enumerate(tissues):
        write_tissue(cohort, row, panel, tissue)
    files = panel.groupby("round")["file"].first()
    rng = np.random.default_rng(0)
    for row, core in enumerate(cohort.cores["core"]):
        order = [*files.index[:FIXED_ROUNDS], *rng.permutation(files.index[FIXED_ROUNDS:])]
        for file, number in zip(files, order, strict=True):
            link = folder / file.replace("{core}", core)
            link.parent.mkdir(parents=True, exist_ok=True)
            os.link(tissues[row % len(tissues)] / f"{number}.tif", link)


def checksum_seconds(study):
    """For all of the images, were they not links."""
    files = list((study / "tissues" / "0").iterdir())
    taken = seconds(lambda: [hashlib.sha256(file.read_bytes()) for file in files])
    return taken * gigabytes(study / "images") / gigabytes(study / "tissues" / "0")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cores", type=int, nargs="?", default=700)
    parser.add_argument("--cpus", type=int, default=1)
    asked = parser.parse_args()
    study = asked.folder.resolve()
    if not study.exists():
        write_study(study, asked.cores)
    start = time.monotonic()
    total, peak = run(study, cpus=asked.cpus)
    minutes = (time.monotonic() - start) / 60
    for rule, took in by_rule(study).most_common(12):
        print(f"{rule:28}{took:8.1f} s")
    results = study / "results"
    cores = len(pd.read_csv(study / "cores.csv"))
    print(f"{cores} cores: {total:.0f} CPU seconds, in {minutes:.1f} minutes on {asked.cpus} CPUs")
    print(f"The largest process took {peak:.2f} GB")
    report = (results / "report.html").stat().st_size / 1e6
    print(f"{gigabytes(results):.2f} GB of results; the report is {report:.1f} MB")
    print(
        f"Checksums of {gigabytes(study / 'images'):.0f} GB of separate files would add {checksum_seconds(study):.0f} s"
    )
