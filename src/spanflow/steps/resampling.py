"""The opt-in checks that refit many times: the permutation test, and SpAn's published order."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from spanflow.formats.output import read_csv, read_json, write_csv, write_json
from spanflow.layout import Layout
from spanflow.randomness import stream
from spanflow.settings import Settings
from spanflow.validation.cohort import Cohort
from spanflow.validation.folds import shuffled
from spanflow.validation.permutation import mean_c, null_c, permutation_p
from spanflow.validation.published import PAPER_MODELS, compare_models, split_aucs


def permute(numbers: Iterable[int], settings: Settings, layout: Layout, path: Path) -> None:
    cohort = Cohort.load(layout)
    inputs = cohort.inputs(settings.covariates, layout)
    write_json(list(null_c(cohort, inputs, settings, numbers if cohort.models else ())), path)


def permutation_test(parts: Iterable[Path], layout: Layout) -> None:
    cohort, null = Cohort.load(layout), [c for part in parts for c in read_json(part)]
    predictions, rows = read_csv(layout.validation("predictions"), text=("patient",)), []
    for model in cohort.models[:1]:
        observed = mean_c(predictions[predictions["model"] == model], cohort.patients, cohort.outcome)
        rows.append((model, observed, np.mean(null), len(null), permutation_p(observed, null)))
    columns = ["model", "c_index", "mean_shuffled", "permutations", "p"]
    write_csv(pd.DataFrame(rows, columns=columns), layout.validation("permutation_test"))


def reproduce_published_order(settings: Settings, layout: Layout) -> None:
    cohort = Cohort.load(layout)
    inputs, models = (
        cohort.inputs(settings.covariates, layout),
        [m for m in PAPER_MODELS if m in cohort.models],
    )
    noise = shuffled(cohort.outcome, np.zeros(len(cohort.outcome)), stream(settings.seed, "published order"))
    outcomes = {"real": cohort.outcome, "shuffled": noise}
    aucs = {kind: split_aucs(models, inputs, outcome, settings) for kind, outcome in outcomes.items()}
    tests = {kind: compare_models(table) for kind, table in aucs.items()}
    for name, tables in (("splits", aucs), ("tests", tests)):
        write_csv(pd.concat(tables, names=["outcomes"]).reset_index("outcomes"), layout.published_order(name))
