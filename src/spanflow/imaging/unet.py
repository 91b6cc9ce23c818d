"""Running the network that `training/network.py` describes, with the weights of its ONNX file."""

import itertools
import threading
from pathlib import Path

from spanflow.arrays import Array
from spanflow.errors import InputError
from spanflow.formats.onnx_file import read_tensors
from spanflow.imaging.convolution import Direct, Planes, Winograd, add_doubled, unfolded

STRIDE = 8
_WIDTHS = (32, 64, 96)


def _shapes() -> dict[str, tuple[int, ...]]:
    """Of each layer's weights."""
    shapes: dict[str, tuple[int, ...]] = {
        "down.0": (32, 2, 4, 4),
        "last": (32, 32, 3, 3),
        "head": (12, 32, 1, 1),
    }
    for level, width in enumerate(_WIDTHS):
        shapes[f"first.{level}"] = shapes[f"second.{level}"] = (width, width, 3, 3)
    for level, (width, below) in enumerate(itertools.pairwise(_WIDTHS)):
        shapes[f"down.{level + 1}"] = (below, width, 2, 2)
        shapes[f"narrow.{level}"] = (width, below, 1, 1)
        shapes[f"up.{level}"] = (width, width, 3, 3)
    return shapes


def read_weights(path: Path) -> dict[str, Array]:
    """By PyTorch's names for them."""
    remedy = "Give a file written by `python -m spanflow.imaging.training`."
    try:
        weights = read_tensors(path)
    except (OSError, ValueError) as error:
        raise InputError(path, "is missing, or is not an ONNX file.", remedy) from error
    expected = {f"{layer}.weight": shape for layer, shape in _shapes().items()}
    expected |= {f"{layer}.bias": shape[:1] for layer, shape in _shapes().items()}
    found = {name: values.shape for name, values in weights.items() if name.endswith((".weight", ".bias"))}
    if found != expected:
        raise InputError(path, "is not a spanflow segmentation network.", remedy)
    return weights


class UNet:
    def __init__(self, path: Path) -> None:
        weights = read_weights(Path(path))

        def layer(name: str) -> tuple[Array, Array]:
            return weights[f"{name}.weight"], weights[f"{name}.bias"]

        self._down = [Direct(*layer(f"down.{level}"), stride=2) for level in range(3)]
        self._first = [Winograd(*layer(f"first.{level}")) for level in range(3)]
        self._second = [Winograd(*layer(f"second.{level}")) for level in range(3)]
        self._narrow = [Direct(*layer(f"narrow.{level}")) for level in range(2)]
        self._up = [Winograd(*layer(f"up.{level}")) for level in range(2)]
        self._last = Winograd(*layer("last"))
        self._head = Direct(*layer("head"))
        self._kept = threading.local()

    def _planes(self, name: str, height: int, width: int, channels: int) -> Planes:
        """In the memory that this thread last used under that name."""
        kept: dict[str, Planes] = vars(self._kept)
        kept[name] = Planes(height, width, channels, kept.get(name))
        return kept[name]

    def __call__(self, stain: Array) -> Array:
        """3 x rows x columns from `network_input`, whose sides are multiples of the stride."""
        _, height, width = stain.shape
        shapes = [(height >> level, width >> level, w) for level, w in enumerate(_WIDTHS, 1)]
        x = self._planes("spare", height, width, 2)
        x.pixels[..., 0], x.pixels[..., 1] = stain
        skips = [self._planes(f"skip {level}", *shape) for level, shape in enumerate(shapes)]
        for level, skip in enumerate(skips):
            self._down[level](x, skip, rectified=True)
            between = self._planes("spare", *shapes[level])
            self._first[level](skip, between)
            self._second[level](between, skip, add_target=True)
            x = skip
        for level in (1, 0):
            narrowed = self._planes("narrowed", *shapes[level + 1][:2], _WIDTHS[level])
            self._narrow[level](x, narrowed, rectified=False)
            add_doubled(narrowed, skips[level])
            x = self._planes("spare", *shapes[level])
            self._up[level](skips[level], x)
        self._last(x, skips[0], add_source=True)
        self._head(skips[0], x, rectified=False)
        return unfolded(x, 3)
