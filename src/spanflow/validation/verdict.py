"""What the validation allows us to claim."""

import pandas as pd

from spanflow.validation.intervals import Estimate


def estimate_of(performance: pd.DataFrame, model: str, metric: str) -> Estimate | None:
    rows = performance[(performance["model"] == model) & (performance["metric"] == metric)].dropna()
    return Estimate(*rows.iloc[0][list(Estimate._fields)]) if len(rows) else None


def _clears(performance: pd.DataFrame, model: str, suffix: str, bar: float) -> bool:
    """Slides can pass for signal, so where patients share them, C within slides must clear the bar too."""
    overall = estimate_of(performance, model, f"c_index{suffix}")
    within = estimate_of(performance, model, f"c_index_within_slides{suffix}")
    return overall is not None and overall.low > bar and (within is None or within.low > bar)


def has_signal(performance: pd.DataFrame, model: str) -> bool:
    return _clears(performance, model, "", 0.5)


def adds_to_clinical(performance: pd.DataFrame, model: str) -> bool:
    """Beating covariates that did worse than chance is no gain."""
    return _clears(performance, model, "_gain", 0.0) and has_signal(performance, model)


def with_covariates(model: str, models: list[str]) -> str:
    """The model whose gain answers whether `model` adds to the covariates."""
    return f"{model}+clinical" if f"{model}+clinical" in models else model
