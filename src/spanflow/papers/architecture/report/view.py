"""The architecture results as the section's parts read them, and the drawing that they share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from spanflow.formats.output import read_json
from spanflow.papers.architecture.features.definitions import Definitions
from spanflow.papers.architecture.features.tables import SAMPLE, comparison_record, read_table, results_folder
from spanflow.papers.architecture.patient_groups import RESPONSE_GROUPS
from spanflow.report.results import Results
from spanflow.report.style import BLUE, PALETTE, VERMILION, draw_dots, short
from spanflow.report.type_colours import LINEAGE_COLOURS, type_colours
from spanflow.settings.architecture import Architecture

# A plot of fewer shows nothing.
LEAST_DOTS = 5
LINEAGE_NAMES = {name: name for name in LINEAGE_COLOURS} | {"immune": "other immune"}


@dataclass(frozen=True)
class View:
    results: Results

    @property
    def settings(self) -> Architecture:
        return self.results.study.settings.architecture

    def table(self, name: str) -> pd.DataFrame:
        return read_table(name, results_folder(self.results.layout))

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions.from_state(self.results.record("architecture").state["definitions"])

    @cached_property
    def compared(self) -> dict[str, Any]:
        return dict(read_json(comparison_record(self.results.layout)))

    @cached_property
    def groups(self) -> pd.Series:
        """Each patient's group, in the groups' order. Where none are compared, all patients are one."""
        return self.table("groups").set_index("patient")["group"]

    @property
    def group_names(self) -> list[str]:
        return list(self.groups.unique())

    @property
    def group_colours(self) -> list[str]:
        """Vermilion is the bad outcome throughout the report."""
        names = self.group_names
        return [VERMILION, BLUE] if names == RESPONSE_GROUPS else list(PALETTE[: len(names)])

    @cached_property
    def _features(self) -> pd.DataFrame:
        return self.results.table("architecture").loc[self.groups.index]

    @cached_property
    def sample(self) -> pd.DataFrame:
        """Up to 1,000 cells of each type, in random order: `cell_type`, `core` and the markers."""
        return pd.read_parquet(self.results.layout.family_folder("architecture") / SAMPLE)

    @cached_property
    def core_groups(self) -> pd.Series:
        """The group of each core whose patient has one."""
        return self.table("cores").set_index("core")["patient"].map(self.groups).dropna()

    def features(self, prefix: str) -> pd.DataFrame:
        """The grouped patients' features that start so, named by the rest."""
        columns = [column for column in self._features.columns.tolist() if column.startswith(prefix)]
        return self._features[columns].rename(columns=lambda name: name.removeprefix(prefix))

    def label(self, group: str) -> str:
        """A group's name for a figure."""
        if len(self.group_names) == 1:
            return "All patients"
        return short(group if not group[0].isdigit() else f"{self.compared['by']} {group}")

    def group_keys(self) -> list[Patch]:
        """For a legend."""
        named = zip(self.group_names, self.group_colours, strict=True)
        return [Patch(color=colour, label=self.label(name)) for name, colour in named]

    def commonest_types(self, most: int) -> list[str]:
        types = self.table("cell_types").query("cells > 0")
        return list(types.nlargest(most, "cells").sort_index()["cell_type"])

    @cached_property
    def type_colours(self) -> dict[str, str]:
        return type_colours(self.definitions.typing.lineages)


def dots_by_group(axis: Any, values: pd.DataFrame, view: View) -> None:
    """A dot a patient and a line at the median, with the groups side by side for each column."""
    names = view.group_names
    groups = pd.Index(names).get_indexer(view.groups[values.index])
    step = 0.8 / len(names)
    centres = np.arange(values.shape[1]) + (np.arange(len(names))[:, None] - (len(names) - 1) / 2) * step
    across = centres[groups] + (np.arange(len(values))[:, None] * 0.618 % 1 - 0.5) * 0.6 * step
    rows, columns = np.nonzero(values.notna().to_numpy())
    colours = to_rgba_array(view.group_colours)[groups[rows]]
    draw_dots(axis, across[rows, columns], values.to_numpy(float)[rows, columns], 12, colours)
    medians = values.groupby(groups).median().to_numpy(float).ravel()
    axis.hlines(medians, centres.ravel() - 0.4 * step, centres.ravel() + 0.4 * step, "black", linewidth=1)
