"""python -m spanflow.imaging.training FOLDER [FOLDER ...] --out weights.onnx"""

import argparse
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from spanflow.errors import InputError
from spanflow.imaging.nuclei import open_network
from spanflow.imaging.paths import SHIPPED_WEIGHTS
from spanflow.imaging.training.examples import Batches, read_examples
from spanflow.imaging.training.scores import f1_score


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
    add("--start", type=Path, default=SHIPPED_WEIGHTS, help="weights to start from")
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

    if not (find_spec("torch") and find_spec("onnx")):
        sys.exit(
            "spanflow: training needs PyTorch and onnx.\n  To fix it: install the extra spanflow[training]."
        )
    if not options.from_nothing:
        open_network(options.start)

    import torch

    from spanflow.imaging.training import network

    torch.manual_seed(options.seed)
    model = network.Network() if options.from_nothing else network.load(options.start)
    network.fit(model, Batches(training, options.seed), options.steps, options.rate)
    network.save(model, options.out)
    for folder, found in sets.items():
        if scored := [example for example in found if left_out(example.name)]:
            before = "" if options.from_nothing else f" ({f1_score(scored, options.start):.3f} before)"
            open_network.cache_clear()
            print(
                f"{folder}: F1 {f1_score(scored, options.out):.3f}{before} on {len(scored)} left-out images"
            )


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"spanflow: {error}")
