"""Tissue Phenomics: the slides, the regions, the search and how its models did."""

from itertools import product

import pandas as pd

from spanflow.formats.output import read_csv
from spanflow.learners.registry import MODELS
from spanflow.papers.phenes.features.examples import load_examples
from spanflow.papers.phenes.paths import ranking_file, shuffles_file
from spanflow.papers.phenes.ranking import FAMILY, candidates
from spanflow.papers.phenes.report.best_phenes import groups_plot, ratios_plot, threshold_plot
from spanflow.papers.phenes.report.plots import clustered_heat_map, confusion_plot, region_maps, shuffles_plot
from spanflow.papers.phenes.report.serial_sections import section_blocks
from spanflow.report.blocks import Block, Heading, Section, Table
from spanflow.report.feature_names import in_words
from spanflow.report.results import Results
from spanflow.report.style import concordance_text
from spanflow.report.survival_plot import curves_name, survival_plot
from spanflow.validation.cohort import Cohort
from spanflow.validation.verdict import estimate_of

_DRAWN = 3
_LISTED = 10
_TITLES = {
    "words": "Phene",
    "risk": "High risk if",
    "left_out_accuracy": "Accuracy, on patients left out",
    "top5_share": "Share of rounds in the top five",
    "tree_share": "Share of trees that use it",
    "permutation_p": "p, by shuffling",
}


def _ratios(results: Results, phenes: pd.Series, binary: bool) -> list[Block]:
    screen = results.screen
    own = screen[screen["family"] == FAMILY].set_index("feature").reindex(phenes).dropna(subset="ratio")
    return [ratios_plot(own.reset_index(names="feature"), binary)] if len(own) else []


def _search(results: Results, cohort: Cohort) -> list[Block]:
    ranking = read_csv(ranking_file(results.layout), ("phene", "twin_of"))
    values = candidates(results.features(FAMILY))
    searched = (
        f"{values.shape[1]:,} phenes vary and are known for at least half of the patients, and were searched."
    )
    if ranking.empty:
        return [f"{searched} None has a threshold that divides left-out patients better than chance."]
    shuffles = read_csv(shuffles_file(results.layout))
    distinct = ranking[ranking["twin_of"].isna()]
    best = ranking.iloc[0]
    found = ranking["significant"].sum()
    sides = distinct["direction"].map({1: "above ", -1: "below "}) + distinct["threshold"].map(
        "{:,.4g}".format
    )
    words = [in_words(FAMILY, phene) for phene in distinct["phene"]]
    beat = f"{found} of them beat" if found else "None of them beats"
    verdict = "passes that test" if best["significant"] else "does not pass that test, and may well be chance"
    return [
        f"{searched} {beat} what the same search finds on {len(shuffles):,} shuffles of the outcome, at the "
        f"{100 * results.study.settings.phenes.alpha:g}% level.",
        f"The most accurate rule that it found: “{best['rule']}” It {verdict} (p = {best['permutation_p']:.2g}).",
        Table(
            "The best phenes, without those that mostly repeat a better one. The accuracies are those of the best "
            "among many, and so too high.",
            distinct.assign(risk=sides, words=words)[list(_TITLES)].round(3).rename(columns=_TITLES),
            "phenes/ranking.csv",
            most=_LISTED,
            folded=not found,
        ),
        shuffles_plot(shuffles, ranking["z"].max()),
        threshold_plot(values[best["phene"]], best, cohort.outcome),
        groups_plot(values, distinct[:_DRAWN], cohort.outcome, cohort.unit),
        *_ratios(results, distinct["phene"][:_LISTED], cohort.outcome.binary),
        clustered_heat_map(values[ranking["phene"][ranking["shortlisted"]]], cohort.outcome),
    ]


def confusion_counts(predictions: pd.DataFrame, cohort: Cohort, models: list[str]) -> pd.DataFrame:
    members = {
        "good": cohort.patients[cohort.outcome.controls()],
        "bad": cohort.patients[cohort.outcome.cases()],
    }
    rows = []
    for model, outcome, group in product(models, members, ("low", "high")):
        own = predictions[predictions["model"] == model]
        count = (own["patient"].isin(members[outcome]) & (own["group"] == group)).sum()
        rows.append((model, outcome, group, count / own["repeat"].nunique()))
    return pd.DataFrame(rows, columns=["model", "outcome", "group", "patients"])


def _held_out(results: Results, cohort: Cohort, models: list[str]) -> list[Block]:
    performance = results.validation("performance")
    first = models[0]
    text = "Here the whole search was repeated inside each fold, and judged on patients whom it had not seen."
    if estimate := estimate_of(performance, first, "c_index"):
        verdict = "evidence of signal" if results.predicts(first) else "no evidence of signal"
        text += f" “{first}” has a C-index of {concordance_text(*estimate)}, which is {verdict}."
    blocks: list[Block] = [Heading("On held-out patients"), text]
    if not cohort.outcome.binary:
        caption = f"{curves_name(cohort.outcome)} by the groups that “{first}” gave to held-out patients."
        blocks.append(
            survival_plot("phene_survival", caption, results.validation("survival", first), cohort.unit)
        )
    return [*blocks, confusion_plot(confusion_counts(results.validation("predictions"), cohort, models))]


def slides(results: Results) -> Section | None:
    if results.study.source != "sections":
        return None
    return Section(
        "Serial sections", section_blocks(results), "How they were aligned, and what was found in each stain."
    )


def build(results: Results) -> Section | None:
    blocks: list[Block] = []
    if results.ran(FAMILY):
        blocks += [
            Heading("Regions and phenes"),
            "A phene is a count, a density, a ratio or a distance of cells in a region, or a pattern of glands.",
            *results.record(FAMILY).notes,
            region_maps(
                load_examples(results.layout.family_folder(FAMILY)), results.study.settings.phenes.band_um
            ),
        ]
        if (cohort := results.cohort) and FAMILY in cohort.families:
            blocks += [Heading("The search, on all patients"), *_search(results, cohort)]
            if models := [model for model in cohort.models if MODELS[model].family == FAMILY]:
                blocks += _held_out(results, cohort, models)
    return Section("Tissue Phenomics", blocks) if blocks else None
