"""Figures and tables of adjusted Cox models, for any section that has them."""

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator, NullLocator

from spanflow.report.blocks import Plot, Table
from spanflow.report.style import BLUE, GREY, GROUP_COLOURS, VERMILION, panels, with_interval

TEXT = ("model", "term", "level", "reference", "note", "biomarker", "group", "covariate")
_USES = {
    "adjusted": "Adjusted for",
    "strata": "Makes strata",
    "eliminated": "Eliminated",
    "unusable": "Unusable",
}
_CURVE_COLOURS = GROUP_COLOURS | {"lower quartile": BLUE, "upper quartile": VERMILION}


def p_text(p: float) -> str:
    return "–" if np.isnan(p) else "< 0.0001" if p < 1e-4 else f"{p:.2g}"


def forest_plot(name: str, caption: str, terms: pd.DataFrame) -> Plot:
    """`terms` are an `AdjustedModel`'s, with at least one estimate. A `label` column replaces the terms' names."""
    rows = terms.dropna(subset="hazard_ratio")
    against = (" against " + rows["reference"].fillna("")).replace(" against ", "")
    labels = (
        rows.get("label", rows["term"]).str.slice(0, 48) + ", " + (rows["level"] + against).str.slice(0, 40)
    )
    figure, (axis,) = panels(width=8.4, height=0.9 + 0.27 * len(rows))
    places, colours = np.arange(len(rows)), np.where(rows["role"] == "biomarker", VERMILION, BLUE)
    low, middle, high = (rows[column].clip(0.01, 100) for column in ("low", "hazard_ratio", "high"))
    axis.hlines(places, low, high, colors=colours)
    axis.scatter(middle, places, c=colours, zorder=3)
    axis.axvline(1, color=GREY, linestyle=":")
    limits = min(0.5, low.min() / 1.1), max(2, high.max() * 1.1)
    axis.set(
        xscale="log", xlim=limits, ylim=(len(rows) - 0.5, -0.5), xlabel="Hazard ratio, with 95% interval"
    )
    axis.set_yticks(places, labels)
    axis.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if limits[1] / limits[0] < 100 else (1,)))
    axis.xaxis.set_minor_locator(NullLocator())
    axis.xaxis.set_major_formatter("{x:g}")
    figures = axis.secondary_yaxis("right")
    texts = [
        f"{with_interval(r.hazard_ratio, r.low, r.high)}, p {_with_sign(r.p)}" for r in rows.itertuples()
    ]
    figures.set_yticks(places, texts)
    figures.tick_params(length=0)
    figures.spines["right"].set_visible(False)
    return Plot(name, caption, figure, terms)


def _with_sign(p: float) -> str:
    return p_text(p) if p < 1e-4 else f"= {p_text(p)}"


def adjusted_curves_plot(name: str, caption: str, curves: pd.DataFrame, unit: str) -> Plot:
    """`curves` are one biomarker's."""
    figure, (axis,) = panels()
    for group, curve in curves.groupby("group", sort=False):
        axis.step(curve["time"], curve["survival"], where="post", color=_CURVE_COLOURS.get(group))
    axis.legend(axis.lines, curves["group"].unique())
    axis.set(xlim=(0, None), ylim=(0, 1.02), xlabel=f"Time ({unit})", ylabel="Free of the event, adjusted")
    return Plot(name, caption, figure, curves)


def covariates_table(choices: pd.DataFrame, source: str) -> Table:
    """`choices` are an `Adjustment`'s."""
    shown = {
        "Covariate": choices["covariate"],
        "Missing": choices["missing"],
        "Use": choices["use"].map(_USES),
        "p when last in the model": choices["p"].map(p_text),
        "p against proportional hazards": choices["proportional_hazards_p"].map(p_text),
        "Note": choices["note"],
    }
    caption = "The clinical model, which was chosen without any biomarker."
    return Table(caption, pd.DataFrame(shown).dropna(axis=1, how="all"), source)


def model_remarks(terms: pd.DataFrame) -> list[str]:
    """What a reader must know of one model: terms with no estimate, and biomarkers whose effect changes with time."""
    noted = terms[terms["note"].notna() & (terms["note"] != "makes strata")]
    changing = terms[(terms["role"] == "biomarker") & (terms["proportional_hazards_p"] < 0.05)]
    return [f"“{row.term}”: {row.note}." for row in noted.itertuples()] + [
        f"The hazard ratio of “{row.term}” changes with time (p {_with_sign(row.proportional_hazards_p)}), so it is an "
        "average over the follow-up."
        for row in changing.drop_duplicates("term").itertuples()
    ]
