"""From tables to a standardized matrix with no gaps, as learned on the training patients."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.learners.base import CLINICAL, Inputs

# One wild value must not decide a patient's risk. Covariates are not clipped.
_CLIP_SD = 5.0


@dataclass(frozen=True)
class Encoding:
    """Entries run over the matrix's columns. `levels` has the category that a column flags, or None."""

    families: list[str]
    features: list[str]
    levels: list[str | None]
    fill: Array
    mean: Array
    sd: Array

    @classmethod
    def of_features(cls, inputs: Inputs, columns: Mapping[str, Sequence[str]]) -> Self:
        """Features that are constant, or missing for most patients, are left out."""
        families = [family for family, names in columns.items() for _ in names]
        features = [name for names in columns.values() for name in names]
        return cls._fit(inputs, families, features, [None] * len(features), least_known=0.5)

    @classmethod
    def of_covariates(cls, inputs: Inputs) -> Self:
        """Text becomes a flag for each category but the commonest."""
        features: list[str] = []
        levels: list[str | None] = []
        for name, column in inputs.covariates.items():
            flagged = [None]
            if column.dtype == object:
                flagged = list(column.value_counts().sort_index().sort_values(kind="stable").index[:-1])
            features += [name] * len(flagged)
            levels += flagged
        return cls._fit(inputs, [CLINICAL] * len(features), features, levels, least_known=0.0)

    @classmethod
    def _fit(
        cls,
        inputs: Inputs,
        families: list[str],
        features: list[str],
        levels: list[str | None],
        least_known: float,
    ) -> Self:
        values = input_values(inputs, families, features, levels)
        known = np.isfinite(values)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # columns with no values
            is_flag = np.array([level is not None for level in levels], bool)
            fill = column_medians(values)
            fill[is_flag] = np.nanmean(values[:, is_flag], axis=0)
        np.copyto(values, fill, where=~known)
        encoding = cls(families, features, levels, fill, values.mean(axis=0), values.std(axis=0))
        varies = encoding.sd > 1e-9 * np.abs(encoding.mean)
        return encoding.take(np.flatnonzero(varies & (known.mean(axis=0) >= least_known)))

    def __len__(self) -> int:
        return len(self.features)

    def take(self, columns: Array) -> Self:
        places = columns.tolist()
        return type(self)(
            [self.families[c] for c in places],
            [self.features[c] for c in places],
            [self.levels[c] for c in places],
            *(values[columns] for values in (self.fill, self.mean, self.sd)),
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.families + other.families,
            self.features + other.features,
            self.levels + other.levels,
            np.r_[self.fill, other.fill],
            np.r_[self.mean, other.mean],
            np.r_[self.sd, other.sd],
        )

    def matrix(self, inputs: Inputs) -> Array:
        values = input_values(inputs, self.families, self.features, self.levels)
        limit = np.where(np.array(self.families, str) == CLINICAL, np.inf, _CLIP_SD)
        np.copyto(values, self.fill, where=np.isnan(values))
        values -= self.mean
        values /= self.sd
        return np.asarray(np.clip(values, -limit, limit, out=values))


def column_medians(values: Array) -> Array:
    """What fills each column's gaps. One sort is faster than `np.nanmedian`, and is silent on an empty column."""
    ordered = np.sort(values, axis=0)  # NaN sorts last
    known = (~np.isnan(values)).sum(axis=0)
    middle = np.take_along_axis(ordered, np.array([(known - 1) // 2, known // 2]), axis=0)
    return np.asarray(middle.mean(axis=0))


def input_values(
    inputs: Inputs, families: list[str], features: list[str], levels: Sequence[str | None] = ()
) -> Array:
    """Patients x columns, with NaN in the gaps. Only covariates need `levels`."""
    values = np.empty((len(inputs.patients), len(features)))
    first = 0
    for family, run in groupby(families):
        end = first + len(list(run))
        if family == CLINICAL:
            for column in range(first, end):
                values[:, column] = _covariate(inputs.covariates[features[column]], levels[column])
        else:
            table = inputs.tables[family]
            found = table.columns.get_indexer(pd.Index(features[first:end], table.columns.dtype))
            assert found.min() >= 0, f"the family {family} lacks a feature"
            values[:, first:end] = table.to_numpy(float).T[found].T
        first = end
    values[np.isinf(values)] = np.nan
    return values


def as_categories(column: pd.Series) -> pd.Series:
    """Text, also where a cohort's categories all happen to be numbers."""
    return column if column.dtype == object else column.map("{:g}".format, na_action="ignore").astype(object)


def _covariate(column: pd.Series, level: str | None) -> Array:
    if level is None:
        return np.asarray(column, float)
    categories = as_categories(column).to_numpy()
    known = pd.notna(categories)
    flags = np.full(len(known), np.nan)
    flags[known] = categories[known] == level
    return flags
