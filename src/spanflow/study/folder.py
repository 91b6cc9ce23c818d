"""A study: a folder and its settings. Each sheet is read when it is first needed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd

from spanflow.imaging.channels import Channel
from spanflow.settings import Settings
from spanflow.study.clinical import Clinical, read_clinical
from spanflow.study.config import load_settings
from spanflow.study.cores import read_cores
from spanflow.study.own_features import find_own_features
from spanflow.study.panel import read_panel
from spanflow.study.tma import image_cores, tma_maps

CELL_ANALYSES = ("span", "heterogeneity", "architecture", "phenes")


@dataclass(frozen=True)
class Study:
    folder: Path
    settings: Settings

    @classmethod
    def open(cls, folder: Path, overrides: Mapping[str, Any] | None = None) -> Self:
        return cls(folder, load_settings(folder / "config.yaml", overrides))

    def file(self, kind: Literal["clinical", "cores", "panel", "sections", "slides"]) -> Path:
        """Where a sheet is, or would be."""
        return self.folder / str(getattr(self.settings.files, kind))

    @cached_property
    def cell_table(self) -> Path | None:
        if self.settings.files.cells:
            return self.folder / self.settings.files.cells
        found = (self.folder / name for name in ("cells.parquet", "cells.csv", "cells"))
        return next((path for path in found if path.exists()), None)

    @cached_property
    def source(self) -> Literal["table", "images", "sections"] | None:
        """Where the study's cells come from, if it has any."""
        if self.cell_table:
            return "table"
        if any(channel.file for channel in self.panel):
            return "images"
        return "sections" if self.file("sections").exists() else None

    @cached_property
    def cores(self) -> pd.DataFrame:
        if self.source == "sections":
            from spanflow.study.sections import section_cores

            return section_cores(self.file("sections"))
        if self.source == "images":
            return image_cores(self.folder, self.settings)
        return read_cores(self.file("cores"))

    @property
    def core_sheets(self) -> list[Path]:
        """The files that say which core is whose."""
        sheets = [self.file("cores"), self.file("sections"), *tma_maps(self.folder, self.settings)]
        return [sheet for sheet in sheets if sheet.exists()]

    @cached_property
    def panel(self) -> list[Channel]:
        return read_panel(self.file("panel")) if self.file("panel").exists() else []

    @cached_property
    def clinical(self) -> Clinical | None:
        return read_clinical(self.file("clinical"), self.settings) if self.file("clinical").exists() else None

    @cached_property
    def own_features(self) -> dict[str, Path]:
        return find_own_features(self.folder / self.settings.files.features)

    @property
    def has_outcome(self) -> bool:
        return self.clinical is not None and self.clinical.outcome is not None

    @property
    def analyses(self) -> list[str]:
        """Those that are wanted and have their kind of input. Each may still be skipped, with a reason."""
        possible = [*CELL_ANALYSES] if self.source else []
        if self.file("slides").exists():
            possible.append("histology")
        wanted = self.settings.analyses
        return [analysis for analysis in possible if wanted is None or analysis in wanted]
