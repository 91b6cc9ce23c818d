"""The feature families."""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple


class Family(NamedTuple):
    """`settings` names the sections that it reads, so that changing another does not rerun it."""

    analysis: str
    module: str
    settings: tuple[str, ...]
    from_cells: bool = True

    def load(self) -> ModuleType:
        return import_module(self.module)


FAMILIES = {
    "span": Family("span", "spanflow.features.span", ("span",)),
    "span_whole": Family("span", "spanflow.features.span_whole", ("span",)),
    "heterogeneity": Family("heterogeneity", "spanflow.features.heterogeneity", ("heterogeneity", "seed")),
    "architecture": Family(
        "architecture", "spanflow.features.architecture", ("architecture", "pixel_size_um", "seed")
    ),
    "phenes": Family(
        "phenes", "spanflow.features.phenes", ("phenes", "architecture.cell_types", "pixel_size_um", "seed")
    ),
    "histology": Family("histology", "spanflow.features.histology", ("histology",), from_cells=False),
}


def families_of(analyses: list[str]) -> list[str]:
    return [name for name, family in FAMILIES.items() if family.analysis in analyses]
