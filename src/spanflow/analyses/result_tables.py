"""The tables of the heterogeneity and adjusted analyses, for their rules, steps and report sections."""

from pathlib import Path

from spanflow.layout import Layout

ADJUSTED = ("models", "covariates", "curves", "characteristics")
HETEROGENEITY = ("cores", "examples")
DISCOVERY = ("biomarkers", "search", "patients", "continuous", *ADJUSTED)


def adjusted_table(name: str, layout: Layout) -> Path:
    return layout.root / "adjusted" / f"{name}.csv"


def heterogeneity_table(name: str, layout: Layout) -> Path:
    return layout.root / "heterogeneity" / f"{name}.csv"
