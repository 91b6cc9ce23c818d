"""What a run is about: the study, and the feature families to make. The Snakefile starts here."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spanflow.features.registry import FAMILIES, families_of
from spanflow.locations import WORKFLOW
from spanflow.study.config import load_settings
from spanflow.study.folder import Study

DEMO = Path("config/demo")


@dataclass(frozen=True)
class Plan:
    """`families` are ours and the user's own. `demo` is true for the checkout's simulated study."""

    study: Study
    families: list[str]
    demo: bool = False

    @property
    def cell_families(self) -> list[str]:
        return [name for name in self.families if name in FAMILIES and FAMILIES[name].from_cells]


def make_plan(overrides: Mapping[str, Any]) -> Plan:
    """For the study in the working directory. `overrides` come from Snakemake's --config and --configfile."""
    inputs = ("config.yaml", "cores.csv", "panel.csv", "clinical.csv")
    demo = (
        Path.cwd() == WORKFLOW
        and "files" not in overrides
        and not any(Path(name).exists() for name in inputs)
    )
    if demo:
        sheets = {sheet: str(DEMO / f"{sheet}.csv") for sheet in ("clinical", "cores", "panel")}
        study = Study(Path(), load_settings(DEMO / "config.yaml", {**overrides, "files": sheets}))
    else:
        study = Study.open(Path(), overrides)
    return Plan(study, families_of(study.analyses) + list(study.own_features), demo)
