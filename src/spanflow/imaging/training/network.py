"""A small residual U-Net, its optimizer, and its ONNX file."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn
from torch.nn import functional

from spanflow.arrays import Array
from spanflow.formats.output import whole


class Network(nn.Module):  # type: ignore[misc]
    """From `network_input` to the flows' x and y and the logit of being nucleus. Sides are multiples of 8.

    It works at half resolution and below, where a CPU is several times faster for the same accuracy.
    `imaging/unet.py` runs the same layers without PyTorch, and must change with them.
    """

    def __init__(self) -> None:
        super().__init__()
        widths = (32, 64, 96)
        self.down = nn.ModuleList(
            nn.Conv2d(before, after, 4 if before == 2 else 2, 2, 1 if before == 2 else 0)
            for before, after in zip((2, *widths), widths, strict=False)
        )
        self.first, self.second = (nn.ModuleList(nn.Conv2d(w, w, 3, padding=1) for w in widths) for _ in "12")
        self.narrow = nn.ModuleList(nn.Conv2d(widths[level + 1], widths[level], 1) for level in range(2))
        self.up = nn.ModuleList(nn.Conv2d(w, w, 3, padding=1) for w in widths[:2])
        self.last = nn.Conv2d(widths[0], widths[0], 3, padding=1)
        self.head = nn.Conv2d(widths[0], 3 * 4, 1)

    def forward(self, x: Any) -> Any:
        skips = []
        for down, first, second in zip(self.down, self.first, self.second, strict=True):
            x = down(x).relu_()
            x = (second(first(x).relu_()) + x).relu_()
            skips.append(x)
        for level in (1, 0):
            x = functional.interpolate(self.narrow[level](x), scale_factor=2.0) + skips[level]
            x = self.up[level](x).relu_()
        return functional.pixel_shuffle(self.head(self.last(x).relu_() + x), 2)


def _orthogonal(step: Any) -> Any:
    """The Muon update: Newton-Schulz iterations bring all singular values near 1."""
    matrix = step.reshape(len(step), -1)
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix.reshape(step.shape)


def fit(network: Network, batch: Callable[[], tuple[Array, Array]], steps: int, rate: float) -> None:
    """Muon for the inner weights, and Adam for the rest. The rate falls to zero."""
    network.to(memory_format=torch.channels_last)
    outer = (network.down[0].weight, network.head.weight)
    inner = {
        p: torch.zeros_like(p) for p in network.parameters() if p.ndim == 4 and all(p is not o for o in outer)
    }
    adam = torch.optim.Adam([p for p in network.parameters() if p not in inner], betas=(0.9, 0.99))
    total = 0.0
    for step in range(steps):
        now = rate * min((step + 1) / 50, 1, (1 - step / steps) / 0.7)
        adam.param_groups[0]["lr"] = now / 5
        images, wanted = (torch.from_numpy(part) for part in batch())
        found = network(images.contiguous(memory_format=torch.channels_last))
        loss = 5 * functional.smooth_l1_loss(found[:, :2], wanted[:, :2], beta=0.3)
        loss = loss + functional.binary_cross_entropy_with_logits(found[:, 2], wanted[:, 2])
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        adam.step()
        with torch.no_grad():
            for weight, momentum in inner.items():
                momentum.lerp_(weight.grad, 0.07)
                weight.mul_(1 - 0.03 * now).sub_(_orthogonal(weight.grad.lerp(momentum, 0.93)), alpha=now)
        total += loss.item()
        if (step + 1) % 200 == 0:
            print(f"step {step + 1} of {steps}: loss {total / 200:.4f}", flush=True)
            total = 0.0


def save(network: Network, path: Path) -> None:
    free = {2: "rows", 3: "columns"}
    content = io.BytesIO()
    torch.onnx.export(
        network.to(memory_format=torch.contiguous_format),
        (torch.zeros(1, 2, 64, 64),),
        content,
        input_names=["stain"],
        output_names=["flows"],
        dynamic_axes={"stain": free, "flows": free},
        opset_version=17,
        dynamo=False,
    )
    with whole(path) as partial:
        partial.write_bytes(content.getvalue())


def load(path: Path) -> Network:
    network = Network()
    weights = {entry.name: onnx.numpy_helper.to_array(entry) for entry in onnx.load(path).graph.initializer}
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    return network
