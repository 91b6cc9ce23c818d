"""Speed and memory of the image steps on simulated images, in CPU seconds on one thread.

python benchmarks/image_steps.py peers    quantification and registration beside scikit-image
python benchmarks/image_steps.py core     a core of 2,560 x 2,160 pixels, with 8 and with 56 channels
python benchmarks/image_steps.py slide    an image of 20,000 x 20,000 pixels
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"

import cv2
import numpy as np
import tifffile

PIXEL_UM, CORE = 0.325, (2160, 2560)


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def tissue(shape, seed=0):
    """A nuclear stain, a membrane stain, and the nuclei's labels."""
    rng, labels = np.random.default_rng(seed), np.zeros(shape, np.int32)
    places = np.mgrid[15 : shape[0] - 14 : 27, 15 : shape[1] - 14 : 27].reshape(2, -1).T[:, ::-1]
    places = places[rng.random(len(places)) < 0.75]
    membrane = np.zeros(shape, np.float32)
    for label, centre in enumerate((places + rng.integers(-3, 4, places.shape)).tolist(), 1):
        cv2.ellipse(labels, centre, rng.integers(7, 11, 2).tolist(), rng.uniform(0, 180), 0, 360, label, -1)
        cv2.circle(membrane, centre, 14, 1500, 2)
    light = np.r_[0, rng.uniform(2000, 5000, len(places))][labels] * rng.uniform(0.5, 1.5, shape)
    planes = (cv2.GaussianBlur(plane, (0, 0), 1.5) + rng.normal(100, 6, shape) for plane in (light, membrane))
    return *(plane.astype(np.uint16) for plane in planes), labels


def turned(image, degrees):
    matrix = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), degrees, 1)
    matrix[:, 2] += 20 * degrees
    return cv2.warpAffine(image, matrix, image.shape[::-1], borderValue=100)


def peers():
    from skimage.measure import regionprops_table
    from skimage.registration import phase_cross_correlation
    from skimage.segmentation import expand_labels

    from spanflow import register_round
    from spanflow.imaging.measure import CellPixels

    stain, _, nuclei = tissue(CORE)
    cells, stack = expand_labels(nuclei, 5), np.stack([stain + np.uint16(i) for i in range(56)])
    last = np.ascontiguousarray(np.moveaxis(stack, 0, -1))

    def quantify():
        pixels = CellPixels(cells, nuclei > 0, PIXEL_UM)
        return pixels.geometry(), [pixels.measure(plane, None) for plane in stack]

    ours = seconds(quantify, 3)
    print(f"Quantification of {cells.max():,} cells (shape, mean, SD and three compartments): {ours:.2f} s")
    shape = [
        "area",
        "centroid",
        "perimeter_crofton",
        "axis_major_length",
        "axis_minor_length",
        "eccentricity",
    ]
    for name, properties in (
        ("means only", ["intensity_mean"]),
        ("shape, mean and SD", [*shape, "intensity_mean", "intensity_std"]),
    ):
        theirs = seconds(lambda properties=properties: regionprops_table(cells, last, properties))
        print(f"  regionprops_table, {name}: {theirs:.2f} s, {theirs / ours:.1f} times as long")
    moving = turned(stain, 3)
    ours = seconds(lambda: register_round(stain, moving, PIXEL_UM), 3)
    theirs = seconds(lambda: phase_cross_correlation(stain, moving), 3)
    print(
        f"Registration: {ours:.2f} s. phase_cross_correlation: {theirs:.2f} s, {theirs / ours:.1f} times as long"
    )


def write_study(folder, rounds, channels):
    """`rounds` are stacks whose first plane is nuclear. The first has the membrane stain, and then backgrounds."""
    rows = ["marker,file,channel,round,dye,role"]
    for number, stack in enumerate(rounds, 1):
        tifffile.imwrite(
            folder / f"a{number}.tif",
            stack,
            photometric="minisblack",
            bigtiff=True,
            tile=(1024, 1024),
            compression="zlib",
            compressionargs={"level": 1},
        )
        for index in range(channels):
            role = (
                "nuclear" if index == 0 else "" if number > 1 else "membrane" if index == 1 else "background"
            )
            rows.append(f"M{number}_{index},{{core}}{number}.tif,{index + 1},{number},dye{index},{role}")
    (folder / "panel.csv").write_text("\n".join(rows))
    (folder / "cores.csv").write_text("core,patient\na,a\n")
    (folder / "config.yaml").write_text(f"pixel_size_um: {PIXEL_UM}")


def run_step(folder, step):
    """In a process of its own. Imports are not timed, and compiled kernels come from the cache.

    numba's setting up, which a run pays once and not for each core, is timed apart.
    """
    from importlib import import_module

    import numba

    from spanflow.engine.job import keep_freed_memory
    from spanflow.formats.images import read_channel
    from spanflow.layout import Layout
    from spanflow.study.core_inputs import core_inputs
    from spanflow.study.folder import Study

    keep_freed_memory()  # as a job does
    os.chdir(folder)
    study = Study.open(Path())
    core = core_inputs(study)["a"]
    set_up = 0 if step == "read" else seconds(lambda: numba.njit(lambda: 0)())
    if step == "read":
        taken = seconds(lambda: [read_channel(Path(c.file), c.channel).shape for c in core.channels])
    else:
        work = getattr(import_module(f"spanflow.steps.{step}_core"), f"{step}_core")
        taken = seconds(lambda: work(core, study.settings, Layout()))
    print(json.dumps([taken, set_up, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]))


def in_process(*arguments):
    return subprocess.run([sys.executable, __file__, *arguments], stdout=subprocess.PIPE, check=True).stdout


def time_steps(folder, repeats=1):
    """The least of the repeats, which take turns since a machine's speed drifts."""
    steps = ("read", "register", "segment", "measure")
    runs = [[json.loads(in_process("run_step", folder, step)) for step in steps] for _ in range(repeats)]
    taken, set_up, memory = np.min(runs, axis=0).T
    for row in zip(steps, taken, memory, strict=True):
        print("  {:9}{:7.2f} s{:6.2f} GB".format(*row))
    total = taken[1:].sum()
    print(f"  all steps{total:7.2f} s, {total / taken[0]:.2f} times as long as reading")
    print(f"  with numba set up for each step, {(total + set_up.sum()) / taken[0]:.2f} times", flush=True)


def write_core(folder, rounds):
    stain, membrane, _ = tissue(CORE)
    planes = [stain, membrane, membrane // 2 + stain // 3, stain // 2 + membrane // 3]
    write_study(Path(folder), (np.stack([turned(p, n / 9) for p in planes]) for n in range(int(rounds))), 4)


def core():
    # The first repeat also fills numba's cache.
    for rounds in (2, 14):
        with tempfile.TemporaryDirectory() as folder:
            in_process("write_core", folder, str(rounds))
            print(f"{4 * rounds} channels in {rounds} rounds")
            time_steps(folder, repeats=3)


def write_slide(folder):
    """Tissue in 25 of 100 squares, each shifted its own way. The second round is turned."""
    rng, patch = np.random.default_rng(0), tissue((2000, 2000))
    stack = np.full((2, 20_000, 20_000), 100, np.uint16)
    for square in rng.permutation(100)[:25]:
        top, left = 2000 * np.array(divmod(square, 10))
        stack[:, top : top + 2000, left : left + 2000] = np.roll(
            patch[:2], 27 * rng.integers(0, 70, 2), (1, 2)
        )
    write_study(
        Path(folder), (stack if n == 0 else np.stack([turned(p, 0.2) for p in stack]) for n in range(2)), 2
    )


def slide():
    import pandas as pd

    with tempfile.TemporaryDirectory() as folder:
        in_process("write_slide", folder)
        time_steps(folder)
        cells, mask = (
            pd.read_parquet(f"{folder}/results/cells/a.parquet"),
            tifffile.imread(f"{folder}/results/masks/a.ome.tif"),
        )
    areas = sum(np.bincount(band.ravel(), minlength=len(cells) + 1) for band in np.array_split(mask, 40))
    assert np.allclose(areas[cells["label"]] * PIXEL_UM**2, cells["area_um2"])
    assert cells["label"].tolist() == list(range(1, len(areas)))
    # A label that was given twice would make a cell as long as the distance between the two.
    print(
        f"{len(cells):,} cells, the longest {cells['major_axis_um'].max():.0f} µm; {25 * tissue((2000, 2000))[2].max():,} drawn"
    )
    print(f"{cells['M2_1'].notna().mean():.1%} measured in the second round")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
