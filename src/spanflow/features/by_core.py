"""Features of some of a patient's cores: of each kind of core, and of two single cores that should agree."""

from collections.abc import Callable, Iterable
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from spanflow.formats.grids import spelling_key
from spanflow.layout import Layout
from spanflow.randomness import stream

# The table of declared measures of cells. No file of the user's own features can have this name.
DECLARED = ".declared"
BY_CORE = "_by_core"
LEAST_PATIENTS = 10

# From each core's owner to a table with a row an owner.
Measure = Callable[[pd.Series], pd.DataFrame]


def declared_measures(layout: Layout) -> Path:
    return layout.shared.root / "biomarkers" / "measures.parquet"


def pair_table(family: str, layout: Layout) -> Path:
    """The features of `core_pairs`, with a row a core."""
    return layout.shared.work / "core_pairs" / f"{family}.parquet"


def cores_table(name: str, layout: Layout) -> Path:
    """`paired_tests` or `agreement`."""
    return layout.shared.root / "cores" / f"{name}.csv"


def at(feature: str, kind: str | None) -> str:
    return f"{feature}@{kind}" if kind else feature


def as_spelled_in(columns: Iterable[str], name: str) -> str:
    """A new cohort may write "Margin" where the training cohort wrote "margin"."""
    feature, _, kind = name.rpartition("@")
    parts = (column.rpartition("@") for column in columns if feature)
    alike = (
        at(one, its) for one, _, its in parts if one == feature and spelling_key(its) == spelling_key(kind)
    )
    return next(alike, name)


def differences(kinds: list[str]) -> dict[str, tuple[str, str]]:
    """Each difference's name, with the kind that is taken away and the kind that it is taken from."""
    return {
        f"{second}-{first}": (first, second)
        for first, second in combinations(sorted(kinds, key=str.casefold), 2)
    }


def measure_kinds(measure: Measure, patients: pd.Series, kinds: pd.Series) -> dict[str, pd.DataFrame]:
    """A table for each kind of core, with a row for every patient. Both Series are indexed by core."""
    known = kinds.reindex(patients.index).dropna()
    table = measure(known + "/" + patients[known.index])
    everyone = pd.Index(sorted(set(patients)), name="patient")
    return {kind: table.reindex(kind + "/" + everyone).set_axis(everyone) for kind in sorted(set(kinds))}


def side_by_side(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """FEATURE@KIND for each kind, and FEATURE@SECOND-FIRST for each difference."""
    changes = {
        name: tables[second] - tables[first] for name, (first, second) in differences(list(tables)).items()
    }
    return pd.concat([table.add_suffix(at("", kind)) for kind, table in (tables | changes).items()], axis=1)


def core_pairs(patients: pd.Series, kinds: pd.Series | None, most: int, seed: int) -> list[str]:
    """Two cores each of up to `most` patients, one after the other: of one kind, if enough patients have such."""
    if kinds is not None:
        alike = (patients + "/" + kinds.reindex(patients.index)).dropna()
        alike = alike[alike.duplicated(keep=False)].sort_values(kind="stable")
        if patients[alike.index].nunique() >= LEAST_PATIENTS:
            patients = patients[alike.index]
    pairs = [cores.index[:2] for _, cores in patients.groupby(patients) if len(cores) > 1]
    chosen = np.sort(stream(seed, "core pairs").permutation(len(pairs))[:most])
    return [core for row in chosen for core in pairs[row]] if len(pairs) >= LEAST_PATIENTS else []
