"""What the image rules need to know of their jobs. Methods that take Snakemake's wildcards go into rules as they are."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from spanflow.engine.batches import Batches
from spanflow.errors import BadCore
from spanflow.imaging.inputs import CoreInputs
from spanflow.imaging.paths import network_weights, tma_record
from spanflow.layout import Layout
from spanflow.study.core_inputs import core_inputs
from spanflow.study.folder import Study
from spanflow.study.tma import corrected_grid, tma_maps

Wildcards = Mapping[str, str]
_TMA_CORE_MEGAPIXELS = 6


def _existing(files: Iterable[Path]) -> list[Path]:
    """A missing image is no input: its core is recorded as bad, and reruns once the file is there."""
    return [file for file in dict.fromkeys(files) if file.exists()]


@dataclass(frozen=True)
class ImageJobs:
    """`simulated` is true for the default demo, whose images a rule makes."""

    study: Study
    layout: Layout
    simulated: bool
    # Snakemake asks for each waiting job's resources again whenever another job ends.
    _megapixels: dict[str, float] = field(default_factory=dict)

    @cached_property
    def cores(self) -> dict[str, CoreInputs]:
        return core_inputs(self.study)

    @cached_property
    def maps(self) -> dict[str, Path]:
        return {path.stem: path for path in tma_maps(self.study.folder, self.study.settings)}

    @cached_property
    def batches(self) -> Batches:
        size = self.study.settings.imaging.cores_per_job
        return Batches(list(self.cores), size, lambda core: self.planned_megapixels[core])

    @cached_property
    def planned_megapixels(self) -> dict[str, float]:
        return {name: self._planned_megapixels(name) for name in self.cores}

    def _planned_megapixels(self, name: str) -> float:
        """It must be the same before a run and after, so it cannot wait for a slide's grid or a simulated image."""
        if self.simulated:
            return 0
        return _TMA_CORE_MEGAPIXELS if self.cores[name].slide else self.megapixels(self.cores[name])

    def megapixels(self, core: CoreInputs) -> float:
        """The size of one of the core's channels, by its header. It is a guess until the file or the grid is there."""
        if core.name not in self._megapixels:
            try:
                self._megapixels[core.name] = self._megapixels_in_header(core)
            except (BadCore, FileNotFoundError, KeyError):  # the last two: the grid is yet to be fitted
                return 100 if core.slide else 0
        return self._megapixels[core.name]

    def _megapixels_in_header(self, core: CoreInputs) -> float:
        from spanflow.imaging.core_images import CoreImages

        with CoreImages(core, self.layout, None) as images:
            # A text file of ion counts can only be parsed whole.
            planes = images.header(core.frame).channels if core.frame.file.lower().endswith(".txt") else 1
            return planes * math.prod(images.shape(core.frame)) / 1e6

    def slide_core(self, wildcards: Wildcards) -> CoreInputs:
        core = next(core for core in self.cores.values() if core.slide == wildcards["slide"])
        return replace(core.for_registration(), name="")

    def slide_inputs(self, wildcards: Wildcards) -> list[Path]:
        tma_map = self.maps[wildcards["slide"]]
        return _existing([*self.slide_core(wildcards).files, tma_map, corrected_grid(tma_map)])

    def weights(self, wildcards: Wildcards) -> list[Path]:
        """The segmentation network, unless the user brings masks."""
        core = self.cores[self.batches.members(wildcards["batch"])[0]]
        return [] if core.cell_mask or core.nucleus_mask else [network_weights(self.study.settings.imaging)]


@dataclass(frozen=True)
class CoreJob:
    """One step on a batch of cores. `part` keeps of a core's inputs what the step uses."""

    jobs: ImageJobs
    part: Callable[[CoreInputs], CoreInputs]

    def _cores(self, wildcards: Wildcards) -> list[CoreInputs]:
        return [self.part(self.jobs.cores[name]) for name in self.jobs.batches.members(wildcards["batch"])]

    def images(self, wildcards: Wildcards) -> list[Path]:
        layout = self.jobs.layout
        if self.jobs.simulated:
            return [layout.batch("simulate", wildcards["batch"])]
        cores = self._cores(wildcards)
        grids = sorted({tma_record(layout, core.slide) for core in cores if core.slide})
        return [*_existing(file for core in cores for file in core.files), *grids]

    def states(self, wildcards: Wildcards) -> list[dict[str, Any]]:
        return [core.to_state() for core in self._cores(wildcards)]

    def by_size(
        self, base: float, per_megapixel: float, together: Callable[[list[float]], float] = max
    ) -> Callable[[Wildcards, int], int]:
        """A resource that grows with the images, by their headers, and on each retry."""

        def amount(wildcards: Wildcards, attempt: int) -> int:
            sizes = list(map(self.jobs.megapixels, self._cores(wildcards)))
            return int(attempt * (base + per_megapixel * together(sizes)))

        return amount
