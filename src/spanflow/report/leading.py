"""The leading features: each against the outcome, and in the tissue of the patients who have most and least of it."""

import textwrap
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from spanflow.analyses.screen import ADJUSTED
from spanflow.randomness import stream
from spanflow.report.adjusted import p_text
from spanflow.report.blocks import Block, Extremes, Fold, Heading, Plot, Tile
from spanflow.report.feature_names import in_words, subject_of, without_kind
from spanflow.report.feature_pictures import CorePictures, core_pictures
from spanflow.report.outcome_words import patient_outcomes, response_labels
from spanflow.report.results import Results
from spanflow.report.style import BLUE, VERMILION, panels, short, with_interval
from spanflow.report.survival_plot import survival_plot
from spanflow.study.core_kinds import core_kinds
from spanflow.validation.curves import group_curves
from spanflow.validation.verdict import LEVEL

_MOST = 3
_CONSIDERED = 60
_MOST_TWINS = 2
_PATIENTS = 3
# Two measures whose ranks agree this well say the same.
_ALIKE = 0.7
_SURE = 0.5


@dataclass(frozen=True)
class Leader:
    """`row` is the feature's in the screen, and `values` are the analysed patients' who have one.

    It is `found` if it passes the screen, in a study whose verdict has signal. `twins` passed too, and say the same.
    """

    row: pd.Series
    values: pd.Series
    found: bool
    twins: list[str] = field(default_factory=list)

    @property
    def words(self) -> str:
        return in_words(self.row["family"], self.row["feature"])

    @property
    def direction(self) -> str:
        return f"higher is {'worse' if self.row['ratio'] > 1 else 'better'}"


def _alike(first: pd.Series, second: pd.Series) -> bool:
    return bool(abs(pd.concat([first, second], axis=1).corr("spearman").iloc[0, 1]) > _ALIKE)


def leaders(results: Results) -> list[Leader]:
    """Those that were found, without any that repeats a clearer one. Failing those, the clearest feature."""
    if not results.cohort or (tested := results.screen.dropna(subset="p")).empty:
        return []
    found = tested[(tested["q"] < LEVEL) & results.verdict.signal]
    # The screen cannot choose among features that say the same, but a model of them all can.
    terms = results.terms
    sure = terms[terms["model"].isin(results.cohort.models[:1]) & (terms["support"] >= _SURE)]
    keys = ["family", "feature"]
    backed = found.set_index(keys).index.isin(sure.set_index(keys).index)
    found = pd.concat([found[backed], found[~backed]])
    chosen: list[Leader] = []
    for _, row in (found[:_CONSIDERED] if len(found) else tested[:1]).iterrows():
        values = results.table(row["family"])[row["feature"]].reindex(results.cohort.patients)
        values = values.replace([np.inf, -np.inf], np.nan).dropna()
        if twin := next((leader for leader in chosen if _alike(values, leader.values)), None):
            twin.twins.append(in_words(row["family"], row["feature"]))
        else:
            chosen.append(Leader(row, values, bool(len(found))))
        if len(chosen) == _MOST:
            break
    return chosen


def _sentence(results: Results, leader: Leader) -> str:
    assert results.cohort
    row = leader.row
    ratio = "Odds ratio of the bad outcome" if results.cohort.outcome.binary else "Hazard ratio"
    figures = [
        f"{with_interval(*row[[end + suffix for end in ('ratio', 'low', 'high')]])}, q {'= ' * int(q >= 1e-4)}{p_text(q)}"
        for suffix in ("", ADJUSTED)
        if pd.notna(q := row["q" + suffix])
    ]
    text = (
        f"{leader.direction.capitalize()}. {ratio} for one SD: {'; beside the covariates, '.join(figures)}."
    )
    if leader.twins:
        text += f" Much the same: {'; '.join(leader.twins[:_MOST_TWINS])}."
    if any(_alike(leader.values, amount) for _, amount in results.cohort.amount.items()):
        text += " It closely follows the amount of tissue that was measured, so it may not be biology."
    return text


def _against_outcome(results: Results, leader: Leader, name: str) -> Plot:
    cohort = results.cohort
    assert cohort
    values = leader.values
    outcome = cohort.outcome.take(cohort.patients.get_indexer(values.index))
    if not outcome.binary:
        middle = values.median()
        high = values > middle if middle < values.max() else values >= middle
        curves = group_curves(high.map({False: "low", True: "high"}), outcome)
        caption = f"Patients split at the median, {middle:.3g}. The feature was picked on these patients, which widens the gap."
        return survival_plot(name, caption, curves, cohort.unit)
    figure, (axis,) = panels(width=3.3, height=3.7)
    labels = []
    for place, (label, colour) in enumerate(
        zip(response_labels(results.study.settings), (BLUE, VERMILION), strict=True)
    ):
        side = values[outcome.event == place]
        axis.scatter(place + stream(0, "jitter").uniform(-0.2, 0.2, len(side)), side, 14, colour, alpha=0.7)
        axis.hlines(side.median(), place - 0.3, place + 0.3, "black")
        labels.append(f"{short(label, 20)}\n({len(side)})")
    axis.set_xticks([0, 1], labels)
    axis.set(xlim=(-0.6, 1.6), ylabel=textwrap.fill(short(leader.words, 90), 48))
    caption = "A dot a patient, with medians. The feature was picked on these patients, which widens the gap."
    return Plot(name, caption, figure, pd.DataFrame({"value": values, "bad": outcome.event}).reset_index())


def _largest_cores(results: Results, kind: str) -> pd.Series:
    """Each patient's core with the most cells: of that kind, unless it is a difference between two kinds."""
    assert results.store
    cores = results.store.index.sort_values("cells", ascending=False, kind="stable")
    kinds = core_kinds(results.study) if kind else None
    if kinds is not None and (kinds == kind).any():
        cores = cores[kinds.reindex(cores.index) == kind]
    return cores.reset_index().drop_duplicates("patient").set_index("patient")["core"]


def _extremes(results: Results, leader: Leader, name: str) -> Extremes:
    assert results.cohort
    family, feature, kind = without_kind(leader.row["family"], leader.row["feature"])
    ends = {"Highest": leader.values.nlargest(_PATIENTS), "Lowest": leader.values.nsmallest(_PATIENTS)}
    cores = _largest_cores(results, kind) if results.store else pd.Series()
    shown = [cores[patient] for values in ends.values() for patient in values.index if patient in cores]
    drawn = core_pictures(results, subject_of(family, feature), shown) if shown else CorePictures({}, {}, "")
    outcomes = patient_outcomes(results.study.settings, results.cohort)

    def tile(patient: str, value: float) -> Tile:
        title = f"Patient {patient}: {value:z.3g}"
        if patient not in cores:
            return Tile(title, outcomes[patient])
        picture, width = drawn.pictures[cores[patient]]
        return Tile(title, outcomes[patient], f"{cores[patient]}, {width:,.0f} µm wide", picture)

    rows = {
        end: [tile(str(patient), value) for patient, value in values.items()] for end, values in ends.items()
    }
    caption = f"Each patient’s largest core, with their value and outcome. {drawn.caption}" * bool(shown)
    return Extremes(_against_outcome(results, leader, name), rows, drawn.key, caption)


def blocks(results: Results, chosen: list[Leader]) -> list[Block]:
    shown: list[Block] = []
    for number, leader in enumerate(chosen, 1):
        own: list[Block] = [_sentence(results, leader), _extremes(results, leader, f"leading_{number}")]
        if leader.found:
            shown += [Heading(leader.words), *own]
        else:
            shown.append(
                Fold("The clearest feature", f"{leader.words.removesuffix('.')}. It may well be chance.", own)
            )
    return shown
