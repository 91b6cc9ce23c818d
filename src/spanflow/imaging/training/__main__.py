"""python -m spanflow.imaging.training FOLDER [FOLDER ...] --out weights.onnx"""

import argparse
import re
import sys
from pathlib import Path

from spanflow.errors import InputError
from spanflow.imaging.training.examples import Batches, read_examples
from spanflow.locations import RESOURCES


def main() -> None:
    parser = argparse.ArgumentParser(description="Fine-tune the nucleus network, or train it from nothing.")
    add = parser.add_argument
    add("folders", nargs="+", type=Path, help="each holds images/ and masks/, with files of the same names")
    add("--out", type=Path, required=True, help="the ONNX file to write, for `imaging.weights`")
    add(
        "--pixel-size-um",
        type=float,
        nargs="+",
        help="one for all folders, or one each; 0 goes by nucleus size",
    )
    add("--leave-out", default="(?!)", help="a regular expression: images with such names are only scored")
    add(
        "--start", type=Path, default=RESOURCES / "segmentation" / "nuclei.onnx", help="weights to start from"
    )
    add("--from-nothing", action="store_true", help="start from random weights")
    add("--steps", type=int, default=1000)
    add("--rate", type=float, default=0.003)
    add("--seed", type=int, default=1)
    options = parser.parse_args()
    sizes = options.pixel_size_um or parser.error("give --pixel-size-um")
    if len(sizes) not in (1, len(options.folders)):
        parser.error("give one pixel size, or one for each folder")
    sizes = sizes * len(options.folders)
    sets = {folder: read_examples(folder, size) for folder, size in zip(options.folders, sizes, strict=False)}
    left_out = re.compile(options.leave_out).search
    training = [kept for found in sets.values() if (kept := [e for e in found if not left_out(e.name)])]
    if not training:
        parser.error("--leave-out matches every image")

    import torch

    from spanflow.imaging.training import network

    torch.manual_seed(options.seed)
    model = network.Network() if options.from_nothing else network.load(options.start)
    network.fit(model, Batches(training, options.seed), options.steps, options.rate)
    network.save(model, options.out)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"spanflow: {error}")
