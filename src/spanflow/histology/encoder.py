"""The tile encoder: a pretrained timm model. Only the jobs that run it import this module, and with it PyTorch."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from spanflow.arrays import Array
from spanflow.errors import InputError
from spanflow.histology.classifier import FEATURES
from spanflow.histology.requirement import no_pytorch
from spanflow.histology.tiles import TILE

try:
    import timm
    import torch
except ModuleNotFoundError as error:
    raise no_pytorch() from error


def use_threads(threads: int) -> None:
    torch.set_num_threads(threads)


def _address(source: str) -> str:
    if Path(source).is_absolute():
        return f"local-dir:{source}"
    return f"hf-hub:{source}" if "/" in source and ":" not in source else source


class Encoder:
    """`source` is a name, or a folder's absolute path. `digest` identifies the weights that it gave.

    A convolutional network's embedding also has the mean of each earlier stage. Its last stage is trained to name
    objects, and tissue is mostly texture, which the earlier ones describe.
    """

    def __init__(self, source: str, options: Mapping[str, Any]) -> None:
        try:
            model = timm.create_model(_address(source), pretrained=True, **{**options, "num_classes": 0})
        except Exception as error:  # timm, the hub, its HTTP client and safetensors each have their own kinds
            raise InputError(
                "config.yaml",
                f"the pretrained encoder '{source}' cannot be loaded ({type(error).__name__}: {error}).",
                "Check its name, the network and, for a gated model, `hf auth login`. Or download it, and name the "
                "folder that holds its config.json and model.safetensors.",
                "setting `histology.encoder`",
            ) from error
        digest = hashlib.sha256()
        for _, weights in sorted(model.state_dict().items()):
            digest.update(weights.float().numpy().tobytes())
        self.digest = digest.hexdigest()[:16]
        self.device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self.model = model.eval().to(self.device, memory_format=torch.channels_last)
        about = model.pretrained_cfg
        self._mean, self._sd = (
            255 * torch.tensor(about[key], device=self.device).view(3, 1, 1) for key in ("mean", "std")
        )
        fixed = about.get("fixed_input_size") and not options.get("dynamic_img_size")
        self._side = options.get("img_size", about["input_size"][-1]) if fixed else TILE
        self._stage_means: list[Any] = []
        stages = [stage for stage in getattr(model, "feature_info", []) if isinstance(stage, dict)]
        for stage in stages:
            if stage["reduction"] < stages[-1]["reduction"] and stage["module"]:
                model.get_submodule(stage["module"]).register_forward_hook(
                    partial(self._keep_mean, stage["num_chs"])
                )

    def _keep_mean(self, channels: int, _module: Any, _inputs: Any, output: Any) -> None:
        if torch.is_tensor(output) and output.ndim == 4 and output.shape[1] == channels:
            self._stage_means.append(output.mean((2, 3)))

    @classmethod
    def restore(cls, identity: Mapping[str, Any], tuned: Mapping[str, Array]) -> Self:
        """The very encoder that `identity` describes, or an error: another's embeddings would mean nothing."""
        encoder = cls(identity["source"], identity["options"])
        if encoder.digest != identity["digest"]:
            raise InputError(
                identity["source"],
                "the encoder's weights are not those that the earlier results were made with.",
                "Restore the original weights, or train anew with --forceall.",
            )
        if tuned:
            encoder.model.load_state_dict({name: torch.tensor(values) for name, values in tuned.items()})
        return encoder

    def _forward(self, tiles: Array) -> Any:
        pixels = (torch.from_numpy(tiles).to(self.device).permute(0, 3, 1, 2) - self._mean) / self._sd
        if self._side != TILE:
            pixels = torch.nn.functional.interpolate(pixels, self._side, mode="bicubic")
        self._stage_means.clear()
        embeddings = self.model(pixels)
        if embeddings.ndim != 2:
            cause = "the encoder gives a grid of embeddings for a tile, and one is needed."
            remedy = "Set `histology: {encoder_options: {global_pool: avg}}`."
            raise InputError("config.yaml", cause, remedy, "setting `histology.encoder`")
        return torch.cat([*self._stage_means, embeddings], dim=1)

    def embed(self, tiles: Array) -> Array:
        """From tiles x rows x columns x RGB bytes to tiles x numbers."""
        with torch.inference_mode():
            return np.asarray(self._forward(tiles).float().cpu().numpy())

    def weights(self) -> dict[str, Array]:
        return {name: values.cpu().numpy() for name, values in self.model.state_dict().items()}

    def fine_tune(self, lessons: Iterable[tuple[Array, Array]], steps: int, classes: int, seed: int) -> None:
        """Train on `steps` batches of tiles and their class numbers, under a head that is then discarded.

        The model stays in evaluation mode, so that small batches cannot spoil its batch norms.
        """
        torch.manual_seed(seed)
        width = self.embed(np.zeros((1, TILE, TILE, 3), np.uint8)).shape[1]
        layers = (torch.nn.Linear(width, FEATURES), torch.nn.Linear(FEATURES, classes))
        head = torch.nn.Sequential(*layers).to(self.device)
        optimizer = torch.optim.AdamW([{"params": part.parameters()} for part in (self.model, head)])
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, [1e-4, 3e-3], total_steps=max(steps, 10))
        for tiles, labels in lessons:
            optimizer.zero_grad()
            truth = torch.from_numpy(labels).to(self.device)
            torch.nn.functional.cross_entropy(head(self._forward(tiles)), truth).backward()
            optimizer.step()
            schedule.step()
