"""How many jobs share the measuring of a feature family. Cells are not yet counted, so the inputs' size decides."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from spanflow.engine.image_jobs import ImageJobs
from spanflow.features.base import ByCore
from spanflow.features.parts import part_file
from spanflow.features.registry import FAMILIES
from spanflow.formats.ledger import files_in
from spanflow.layout import Layout
from spanflow.study.folder import Study

# Each is some half a million cells.
_TABLE_BYTES_A_JOB = 100e6
_MEGAPIXELS_A_JOB = 500
_MOST_JOBS = 100


@dataclass(frozen=True)
class FeatureJobs:
    study: Study
    layout: Layout
    images: ImageJobs | None

    @cached_property
    def count(self) -> int:
        wanted = self.study.settings.feature_jobs or min(math.ceil(self._load()), _MOST_JOBS)
        return min(wanted, len(self.study.cores))

    @property
    def threads_before(self) -> int:
        """For collecting and preparing the cells, on which all those jobs wait."""
        return 2 if self.count > 1 else 1

    def _load(self) -> float:
        if self.images:
            return sum(self.images.planned_megapixels.values()) / _MEGAPIXELS_A_JOB
        tables = self.study.cell_files if self.study.source == "table" else []
        return sum(file.stat().st_size for table in tables for file in files_in(table)) / _TABLE_BYTES_A_JOB

    def parts(self, family: str) -> list[Path]:
        """None where the family's own job does it all."""
        if self.count < 2 or not isinstance(FAMILIES[family].load().extract, ByCore):
            return []
        return [part_file(family, part + 1, self.count, self.layout) for part in range(self.count)]
