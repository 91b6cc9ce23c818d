"""Marker heterogeneity: the curves, their dependence on position, and the biomarkers found."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage

from spanflow.formats.output import read_csv
from spanflow.papers.heterogeneity.features.family import Population
from spanflow.papers.heterogeneity.features.names import SPATIAL, d_max_of, features_by_marker
from spanflow.papers.heterogeneity.learner import FAMILY, HeterogeneityModel
from spanflow.papers.heterogeneity.paths import heterogeneity_table
from spanflow.report.adjusted import TEXT, adjusted_curves_plot, forest_plot, model_remarks, p_text
from spanflow.report.blocks import Block, Heading, Plot, Section, Table
from spanflow.report.discs import discs
from spanflow.report.results import Results
from spanflow.report.style import (
    BLUE,
    GREEN,
    GREY,
    SEQUENTIAL,
    VERMILION,
    concordance_text,
    draw_dots,
    panels,
    short,
    with_interval,
)
from spanflow.report.survival_plot import p_phrase, ratio_note, survival_plot
from spanflow.report.tissue import scale_bar
from spanflow.stats.cutpoint import LEAST_TO_SPLIT
from spanflow.validation.curves import group_curves
from spanflow.validation.frozen import FrozenModel
from spanflow.validation.verdict import estimate_of

_PLAIN_OF = {"AUcMean": "mean", "AUcVar": "variance"}
_PIXELS = 400
_CELL_RADIUS_UM = 5


def _paint(axis: Axes, cells: pd.DataFrame, marker: str, scale: Normalize) -> AxesImage:
    """Cells as discs of about their own size, the brightest on top."""
    levels = cells[marker].to_numpy(float)
    order = np.argsort(levels)
    xy = cells[["x", "y"]].to_numpy()
    pixel_um = max(np.ptp(xy, axis=0).max(), 50) / _PIXELS
    radius = np.clip(_CELL_RADIUS_UM / pixel_um, 1, 8)
    centres = ((xy - xy.min(axis=0)) / pixel_um).astype(int)
    columns, rows = centres.max(axis=0) + 1
    picture = discs(centres.take(order, axis=0), levels[order], (rows, columns), radius, empty=np.nan)
    image = axis.imshow(picture, cmap=SEQUENTIAL, norm=scale, interpolation="none")
    scale_bar(axis, 0, len(picture) + 0.06 * _PIXELS, _PIXELS, pixel_um)
    axis.set_axis_off()
    return image


def indices_plot(table: pd.DataFrame, marker: str, d_max: dict[str, float]) -> Plot:
    """`table` is the family's. An index that `d_max` lacks is shown at the middle of its range."""
    features = features_by_marker(table.columns)[marker]
    names = [f"MSI:{marker}"]
    for index in SPATIAL:
        chosen = (name for name in features[index] if d_max_of(name) == d_max.get(index))
        names.append(next(chosen, features[index][len(features[index]) // 2]))
    values = table[names].dropna().rename(columns=lambda name: name.partition(":")[0])
    figure, axes = panels(1, 3, width=3, height=2.8)
    for axis, (across, up) in zip(axes, combinations(values, 2), strict=True):
        draw_dots(axis, values[across], values[up], 12, BLUE, alpha=0.7)
        correlation = values[[across, up]].corr("spearman").iloc[0, 1]
        axis.set(
            xlabel=across, ylabel=up, title="" if np.isnan(correlation) else f"Spearman {correlation:z.2f}"
        )
        axis.locator_params(nbins=4)
    caption = (
        f"{marker}'s plain mean intensity (MSI) and its two spatial indices, with a dot a patient. An index that follows "
        "the plain mean closely can tell little more than it does."
    )
    return Plot("heterogeneity_indices", caption, figure, values.add_suffix(f":{marker}").reset_index())


def patterns_plot(examples: pd.DataFrame, cells: dict[str, pd.DataFrame]) -> Plot:
    marker = examples["marker"].iloc[0]
    figure, axes = panels(3, len(cells), width=max(2.3, 4 / len(cells)), height=2.0, height_ratios=[3, 2, 2])
    tissue, means, variances = axes.reshape(3, -1)
    scale = Normalize(
        *np.nanquantile(np.concatenate([core[marker] for core in cells.values()]), [0.01, 0.99])
    )
    for column, (core, curves) in enumerate(examples.groupby("core", sort=False)):
        dots = _paint(tissue[column], cells[core].dropna(subset=marker), marker, scale)
        tissue[column].set_title(short(core, 24))
        for row, name, colour in ((means, "mean", GREEN), (variances, "variance", VERMILION)):
            row[column].plot(curves["distance"], curves[f"conditional_{name}"], color=colour)
            row[column].axhline(curves[name].iloc[0], color=GREY, linestyle="--")
            if column:
                row[column].sharey(row[0])
            row[column].locator_params(nbins=3)
            row[0].set_ylabel(f"Conditional {name}")
        variances[column].set_xlabel("Distance (µm)")
    variances[0].autoscale()
    variances[0].set_ylim(bottom=0)
    means[0].autoscale()
    figure.colorbar(dots, ax=list(tissue), label=marker, shrink=0.8)
    caption = (
        f"{marker} in {'cores of low to high variance' if len(cells) > 1 else 'one core'}, with its mean and variance "
        "among cells that have a neighbour at each distance. Dashed lines are the plain mean and variance, which the "
        "curves follow if position is irrelevant."
    )
    return Plot("heterogeneity_patterns", caption, figure, examples, picture=True)


def effects_plot(effects: pd.DataFrame, others: int) -> Plot:
    """One marker's continuous effects. `others` counts the markers that it was picked from, beside itself."""
    over_time = effects[effects["index"].isin(SPATIAL)]["supremum"].notna().any()
    figure, axes = panels(1 + over_time, 2, height=2.6)
    for column, index in enumerate(SPATIAL):
        rows, plain = (effects[effects["index"] == name] for name in (index, _PLAIN_OF[index]))
        axis = axes[column]
        axis.fill_between(rows["d_max"], rows["low"], rows["high"], color=BLUE, alpha=0.2, linewidth=0)
        axis.plot(rows["d_max"], rows["hazard_ratio"], color=BLUE, marker="o" * (len(rows) == 1), label=index)
        axis.axhline(
            plain["hazard_ratio"].iloc[0], color=VERMILION, linestyle="--", label=f"Plain {_PLAIN_OF[index]}"
        )
        axis.axhline(1, color=GREY, linestyle=":")
        axis.set(xlabel="d_max (µm)", ylabel="Hazard ratio")
        axis.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
        if over_time:
            _draw_supremum(axes[2 + column], rows.dropna(subset="supremum"))
    caption = f"{effects['marker'].iloc[0]} in all patients: hazard ratios per interquartile range, with 95% intervals."
    if others:
        caption += f" It was picked from {others + 1} markers, so the effect may look larger than it is."
    if over_time:
        caption += (
            " Where hazards are not proportional, the ratio is an average over time, and the supremum test asks for an "
            "effect at any time: filled points have p ≤ 0.05."
        )
    return Plot("heterogeneity_d_max", caption, figure, effects)


def _draw_supremum(axis: Axes, rows: pd.DataFrame) -> None:
    if rows.empty:
        axis.remove()
        return
    fill = np.where(rows["supremum_p"] <= 0.05, BLUE, "#FFFFFF")
    axis.plot(rows["d_max"], rows["supremum"], color=BLUE)
    axis.scatter(rows["d_max"], rows["supremum"], c=fill, edgecolors=BLUE, zorder=3)
    axis.set(xlabel="d_max (µm)", ylabel="Supremum statistic", ylim=(0, 1.15 * rows["supremum"].max()))


def search_plot(search: pd.DataFrame, chosen: pd.DataFrame) -> Plot:
    """One marker's cut-offs against d_max. `chosen` are its rows of the biomarkers' table."""
    figure, axes = panels(1, len(SPATIAL), height=2.6)
    for axis, index in zip(axes, SPATIAL, strict=True):
        rows = search[search["index"] == index]
        axis.scatter(rows["d_max"], rows["validation_ratio"], 10, np.where(rows["kept"], BLUE, "#CCCCCC"))
        best = rows[rows["d_max"].isin(chosen["d_max"][chosen["index"] == index])]
        axis.plot(best["d_max"], best["validation_ratio"], "o", color=VERMILION)
        axis.axhline(1, color=GREY, linestyle=":")
        if rows["validation_ratio"].isna().all():
            axis.text(0.5, 0.7, "No cut-off was found", ha="center", transform=axis.transAxes)
        axis.set(title=index, xlabel="d_max (µm)", ylabel="Hazard ratio in validation")
        axis.set_xlim(search["d_max"].min() - 2, search["d_max"].max() + 2)
    caption = f"The choice of d_max for {search['marker'].iloc[0]}, in red. "
    caption += "Cut-offs that survive pruning are blue, and the rest grey."
    return Plot("heterogeneity_search", caption, figure, search)


_TITLE = "Marker heterogeneity"


def _read(results: Results, name: str) -> pd.DataFrame:
    text = (*TEXT, "core", "patient", "marker", "Characteristic", "Level")
    return read_csv(heterogeneity_table(name, results.layout), text)


def build(results: Results) -> Section | None:
    if not results.ran(FAMILY):
        return None
    assert results.store
    record = results.record(FAMILY)
    examples = _read(results, "examples")
    population = Population(**record.state)
    lead = examples["marker"].iloc[0]
    columns = [name for name in results.store.columns if name == lead or name not in results.store.markers]
    cores = {core: results.store.read(core, columns).cells for core in examples["core"].unique()}
    cells = {core: own.loc[population.includes(own), ["x", "y", lead]] for core, own in cores.items()}
    blocks: list[Block] = [
        "AUcMean and AUcVar are a marker’s average level and its variance among cells that have neighbours, over "
        "distances up to d_max. “AUcVar(78):Ki67” is Ki67’s up to 78 µm. MSI is the plain mean intensity. "
        + " ".join(record.notes),
        patterns_plot(examples, cells),
        _indices(results, lead),
        *_independence(_read(results, "cores")),
    ]
    if results.cohort and results.cohort.outcome.binary:
        blocks.append("Cut-offs are not searched for, because the outcome has no times.")
    elif results.cohort:
        blocks += [Heading("Biomarkers with a cut-off"), *_discovery(results), *_nested(results)]
        effects = _read(results, "continuous")
        shown = effects[effects["marker"] == lead]
        if shown["hazard_ratio"][shown["index"].isin(SPATIAL)].notna().any():
            blocks += [Heading("Without a cut-off"), effects_plot(shown, len(population.markers) - 1)]
    return Section(_TITLE, blocks)


def _indices(results: Results, marker: str) -> Plot:
    d_max = {}
    if results.cohort and not results.cohort.outcome.binary:
        found = _read(results, "biomarkers").set_index("marker")
        d_max = dict(found.loc[found.index == marker, ["index", "d_max"]].to_numpy())
    return indices_plot(results.table(FAMILY), marker, d_max)


def _independence(cores: pd.DataFrame) -> list[Block]:
    tested = cores.dropna(subset="p")
    if tested.empty:
        return []
    shares = (tested["p"] <= 0.05).groupby(tested["marker"]).agg(["size", "mean"])
    shares = shares.sort_values("mean", ascending=False, kind="stable")
    table = {
        "Marker": shares.index,
        "Cores tested": shares["size"],
        "With p ≤ 0.05": shares["mean"].map("{:.0%}".format),
    }
    caption = (
        "How often a marker’s level depends on where the cells are, by a permutation test. Chance gives 5%."
    )
    return [Table(caption, pd.DataFrame(table), "heterogeneity/cores.csv", most=10)]


def _discovery(results: Results) -> list[Block]:
    assert results.cohort
    found = _read(results, "biomarkers")
    patients = _read(results, "patients")
    tested = found.dropna(subset="p")
    sizes = patients["set"].value_counts()
    text = (
        f"Patients were split once: {sizes.get('training', 0)} chose the cut-offs, {sizes.get('validation', 0)} chose "
        f"d_max, and {sizes.get('test', 0)} tested the result. "
    )
    if sizes.get("training", 0) < LEAST_TO_SPLIT:
        return [
            f"The cohort is too small to split: a cut-off needs {LEAST_TO_SPLIT} training patients of its own."
        ]
    if tested.empty:
        return [f"{text}No marker has a cut-off that holds up and can be tested, which is a proper result."]
    text += (
        f"A cut-off was found for {len(tested)} of {len(found)} candidates, and {tested['significant'].sum() or 'none'} "
        "held in the test patients after correcting for their number."
    )
    adjusted = bool(results.study.settings.covariates)
    if adjusted:
        text += f" Adjusted for the clinical variables, {tested['adjusted_significant'].eq(True).sum() or 'none'} did."
    table = {
        "Biomarker": tested["biomarker"],
        "High means": tested["rule"],
        "When chosen, high was": tested["high_is"],
    }
    for prefix in ("", "adjusted_")[: 1 + adjusted]:
        ratios = tested[[f"{prefix}{column}" for column in ("hazard_ratio", "low", "high")]].to_numpy(float)
        table["Adjusted ratio" if prefix else "Hazard ratio"] = [with_interval(*row) for row in ratios]
        table["Adjusted, corrected p" if prefix else "Corrected p"] = tested[f"{prefix}corrected_p"].map(
            p_text
        )
    best = tested.iloc[0]
    curves = group_curves(patients[best["biomarker"]], results.cohort.outcome)
    caption = (
        f"The test patients by {best['biomarker']}, whose cut-off other patients chose. The log-rank p is corrected for "
        "the number of biomarkers, and the interval is not."
    )
    kind = "Cause-specific hazard ratio" if results.cohort.outcome.competing.any() else "Hazard ratio"
    note = f"Log-rank {p_phrase(best['corrected_p'])}"
    if np.isfinite(best["high"]):
        note = ratio_note(best["hazard_ratio"], best["low"], best["high"], best["corrected_p"], kind)
    blocks: list[Block] = [
        text,
        Table(
            "High against low, in the test patients.",
            pd.DataFrame(table),
            "heterogeneity/biomarkers.csv",
            most=8,
        ),
        survival_plot("heterogeneity_survival", caption, curves, results.cohort.unit, note),
    ]
    search = _read(results, "search")
    search = search[(search["marker"] == best["marker"]) & search["index"].isin(SPATIAL)]
    if search["validation_ratio"].notna().any():
        blocks.append(search_plot(search, tested[tested["marker"] == best["marker"]]))
    return blocks + (_adjusted(results, best["biomarker"], best["adjusted_significant"]) if adjusted else [])


def _adjusted(results: Results, best: str, confirmed: bool) -> list[Block]:
    assert results.cohort
    terms, curves = _read(results, "models"), _read(results, "curves")
    own = terms[terms["model"] == best]
    blocks = list[Block]()
    if own["hazard_ratio"].notna().any():
        caption = f"{best} and any clinical variables that were kept, in the test patients. P-values are not corrected."
        blocks.append(forest_plot("heterogeneity_forest", caption, own))
    # A model's curves lie apart whether or not the difference is real.
    if confirmed:
        caption = f"Survival by {best}, as the model predicts it for patients with the same covariates."
        own_curves = curves[curves["model"] == best]
        blocks.append(
            adjusted_curves_plot("heterogeneity_adjusted", caption, own_curves, results.cohort.unit)
        )
    blocks += model_remarks(own)
    biomarkers = terms[terms["role"] == "biomarker"]
    joint = biomarkers[biomarkers["model"] != biomarkers["term"]]
    if joint["hazard_ratio"].notna().any():
        caption = "The two strongest markers in one adjusted model. These p-values are not corrected."
        blocks.append(forest_plot("heterogeneity_joint", caption, joint))
    characteristics = _read(results, "characteristics")
    return [
        *blocks,
        Table(
            f"The test patients by {best}.", characteristics, "heterogeneity/characteristics.csv", 40, True
        ),
    ]


def _nested(results: Results) -> list[Block]:
    assert results.cohort
    if FAMILY not in results.cohort.models:
        return []
    performance = results.validation("performance")
    estimate = estimate_of(performance, FAMILY, "c_index")
    text = ""
    if estimate:
        text = (
            "Repeating the search for a marker, d_max and cut-off inside every training fold gives a C-index of "
            f"{concordance_text(*estimate)}: {'' if results.predicts(FAMILY) else 'no '}evidence of signal. "
        )
    learner = FrozenModel.load(results.layout.model(FAMILY)).model.learner
    if not (isinstance(learner, HeterogeneityModel) and learner.biomarker):
        return [f"{text}On all patients the search finds no cut-off."]
    risk = "high" if learner.risks[1] > learner.risks[0] else "low"
    text += f"Fitted on all patients and frozen in model/{FAMILY}/, the rule for {risk} risk is {learner.biomarker.rule}"
    return [text + ("." if results.predicts(FAMILY) else ", which may be chance.")]
