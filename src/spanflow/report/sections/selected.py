"""The features that the models select."""

from spanflow.report.blocks import Block, Section, Table
from spanflow.report.results import Results
from spanflow.validation.verdict import has_signal

_SUPPORT = {"span": "Selected in bootstraps", "combined": "Chance that it stands out"}


def build(results: Results) -> Section | None:
    cohort = results.cohort
    if not cohort or not cohort.models:
        return None
    blocks: list[Block] = [
        "These come from fits on all patients, so the coefficients are too bold and have no p-values. A positive "
        "one means a worse outcome. “epithelial:tau:A~B” is the rank correlation of A and B in that domain."
    ]
    performance, in_folds = results.validation("performance"), results.validation("selected_in_folds")
    for model in dict.fromkeys(name for name in (cohort.models[0], "span") if name in cohort.models):
        terms = results.terms[results.terms["model"] == model].merge(in_folds, how="left")
        if terms.empty:
            blocks.append(f"“{model}” selected nothing.")
            continue
        titles = {
            "family": "Family",
            "feature": "Feature",
            "coefficient": "Log odds per SD" if cohort.outcome.binary else "Log hazard per SD",
            "support": _SUPPORT.get(model, "Support"),
            "folds": "Folds with it in the top 30",
        }
        table = terms.fillna({"folds": 0})[list(titles)].rename(columns=titles).dropna(axis=1, how="all")
        warning = (
            ""
            if has_signal(performance, model)
            else " It shows no evidence of signal, so these may be chance."
        )
        blocks.append(
            Table(f"The weightiest inputs of “{model}”.{warning}", table, "model/features.csv", most=12)
        )
    return Section("Selected features", blocks)
