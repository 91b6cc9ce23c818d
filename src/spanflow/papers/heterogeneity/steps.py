"""Writing the tables of the heterogeneity analysis."""

import numpy as np
import pandas as pd

from spanflow.analyses.adjusted import Adjustment, model_tables
from spanflow.analyses.characteristics import characteristics
from spanflow.features.stored import load_record, load_table
from spanflow.formats.output import write_csv
from spanflow.layout import Layout
from spanflow.papers.heterogeneity import discovery as split
from spanflow.papers.heterogeneity.continuous import continuous_effects
from spanflow.papers.heterogeneity.features.family import BY_CORE, CURVES
from spanflow.papers.heterogeneity.learner import FAMILY
from spanflow.papers.heterogeneity.paths import DISCOVERY, HETEROGENEITY, heterogeneity_table
from spanflow.settings import Settings
from spanflow.validation.cohort import Cohort

_EXAMPLES = 4


def write_heterogeneity(settings: Settings, layout: Layout, modelling: bool) -> None:
    """A table that does not apply, such as discovery for a yes/no outcome, is written with no rows."""
    record = load_record(FAMILY, layout)
    tables: dict[str, pd.DataFrame] = {}
    if not record.skipped:
        cores = pd.read_parquet(layout.family_folder(FAMILY) / BY_CORE)
        measured = cores.dropna(subset="mean")
        # Without an outcome, the marker to show is the one that most often depends on position.
        lead = (measured["p"] <= 0.05).groupby(measured["marker"], sort=False).sum().idxmax()
        cohort = Cohort.load(layout) if modelling else None
        if cohort and not cohort.outcome.binary:
            tables, lead = _against_outcome(cohort, lead, settings, layout)
        examples = _examples(measured[measured["marker"] == lead], layout)
        tables |= {"cores": cores, "examples": examples}
    for name in (*HETEROGENEITY, *(DISCOVERY if modelling else ())):
        write_csv(tables.get(name, pd.DataFrame(columns=["marker"])), heterogeneity_table(name, layout))


def _against_outcome(
    cohort: Cohort, lead: str, settings: Settings, layout: Layout
) -> tuple[dict[str, pd.DataFrame], str]:
    table = load_table(FAMILY, layout).reindex(cohort.patients)
    outcome = cohort.outcome
    covariates = cohort.clinical[settings.covariates]
    adjustment = Adjustment.choose(covariates, outcome, settings, cohort.batches)
    discovery = split.discover(table, outcome, adjustment.slides, settings)
    tested = discovery.table.dropna(subset="p")
    shown = discovery.groups[tested["biomarker"]]
    sets = pd.Series(discovery.sets, table.index, name="set")
    tables = {
        "biomarkers": discovery.table.reindex(columns=[*split.COLUMNS, *split.ADJUSTED_COLUMNS]),
        "search": discovery.search,
        "patients": pd.concat([sets, shown], axis=1).reset_index(),
    }
    if len(tested):
        lead = tested["marker"].iloc[0]
    if len(tested) and settings.covariates:
        tables["biomarkers"], models = split.adjust_discovery(discovery, adjustment)
        tables["models"], tables["curves"] = model_tables(models)
        tables["covariates"] = adjustment.choices
        rows = shown.iloc[:, 0].notna().to_numpy()
        tables["characteristics"] = characteristics(covariates[rows], outcome.take(rows), shown.iloc[rows, 0])
    tables["continuous"] = continuous_effects(table, outcome, adjustment.slides, lead, settings.seed)
    return tables, lead


def _examples(cores: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """One marker's curves in cores of at least middling size, from low variance to high."""
    ranked = cores[cores["cells"] >= cores["cells"].median()].sort_values(["variance", "core"])
    picked = np.unique((np.linspace(0.05, 0.95, _EXAMPLES) * (len(ranked) - 1)).round().astype(int))
    every_curve = np.load(layout.family_folder(FAMILY) / CURVES, mmap_mode="r")
    tables = []
    for row in ranked.iloc[picked].itertuples():
        mean, variance = np.array(every_curve[row.Index])
        curves = {
            "distance": np.arange(len(mean)),
            "conditional_mean": mean,
            "conditional_variance": variance,
        }
        plain = {"mean": row.mean, "variance": row.variance}
        tables.append(pd.DataFrame({"core": row.core, "marker": row.marker} | curves | plain))
    return pd.concat(tables)
