"""The heterogeneity learner: one marker's AUcMean, AUcVar or both, cut into low and high by a survival tree."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.learners.base import Inputs, Learner, Term, Training
from spanflow.papers.heterogeneity.features.names import SPATIAL, features_by_marker
from spanflow.stats.cutpoint import (
    LEAST_GROUP,
    LEAST_TO_SPLIT,
    Splits,
    exposures,
    first_splits,
    held_out_gain,
    shrunk_rate,
)
from spanflow.stats.outcome import Outcome

FAMILY = "heterogeneity"
COMPOSITE = "composite"
_FOLDS = 10
_ROUGH_FOLDS = 3


@dataclass(frozen=True)
class Biomarker:
    """A patient is high if each feature in `cuts` is at or above its cut-off."""

    marker: str
    index: str
    cuts: dict[str, float]

    @property
    def name(self) -> str:
        return next(iter(self.cuts)) if len(self.cuts) == 1 else f"{self.index}:{self.marker}"

    @property
    def rule(self) -> str:
        return " and ".join(f"{feature} ≥ {cut:.4g}" for feature, cut in self.cuts.items())

    def high(self, table: pd.DataFrame) -> Array:
        """1, 0, or NaN where the marker was not measured."""
        values = np.column_stack([table[feature] for feature in self.cuts])
        return np.where(
            np.isnan(values).any(axis=1), np.nan, (values >= list(self.cuts.values())).all(axis=1)
        )


@dataclass(frozen=True)
class MarkerTrees:
    """A pruned tree for each of some features, grown on the patients in whom all were measured."""

    values: Array
    folds: Array
    splits: Splits

    @classmethod
    def grow(
        cls,
        values: Array,
        outcome: Outcome,
        least_share: float,
        rng: np.random.Generator,
        fold_count: int = _FOLDS,
    ) -> Self | None:
        """None if the patients are too few to split."""
        rows = np.flatnonzero(~np.isnan(values).any(axis=1))
        if len(rows) < len(values):
            values, outcome = values.T.take(rows, axis=1).T, outcome.take(rows)
        if len(rows) < LEAST_TO_SPLIT or not outcome.event.any():
            return None
        folds = np.empty(len(rows), int)
        folds[np.lexsort((rng.random(len(rows)), outcome.event))] = np.arange(len(rows)) % fold_count
        least = max(LEAST_GROUP, int(np.ceil(least_share * len(rows))))
        return cls(values, folds, first_splits(values, outcome, folds, least))

    def joint_gain(self, columns: list[int]) -> float:
        """The cross-validated gain of calling high those who are high in all of these."""
        high = (self.values[:, columns] >= self.splits.fold_cuts[:, None, columns]).all(axis=2, keepdims=True)
        return float(held_out_gain(np.asarray(high), self.splits.amounts, self.folds)[0])


def _trees_by_marker(
    training: Training, indices: Sequence[str]
) -> dict[str, tuple[MarkerTrees, int, list[str]]]:
    """For each marker that has trees: those trees, the first of its columns in them, and its features.

    Markers that were measured in the same patients have their trees grown together, which is much quicker.
    """
    table = training.inputs.tables[FAMILY]
    values = table.to_numpy(float)
    gaps = np.isnan(values).T
    markers = _columns_by_marker(tuple(table.columns.tolist()), tuple(indices))
    alike: dict[bytes, list[str]] = {}
    for marker, (columns, _) in markers.items():
        alike.setdefault(gaps[columns].any(axis=0).tobytes(), []).append(marker)
    found = {}
    for group in alike.values():
        trees = MarkerTrees.grow(
            values.T[np.concatenate([markers[marker][0] for marker in group])].T,
            training.outcome,
            training.settings.heterogeneity.least_group,
            training.rng("trees"),
            _ROUGH_FOLDS if training.rough else _FOLDS,
        )
        first = 0
        for marker in group:
            features = markers[marker][1]
            if trees:
                found[marker] = (trees, first, features)
            first += len(features)
    return {marker: found[marker] for marker in markers if marker in found}


@lru_cache(maxsize=4)
def _columns_by_marker(
    names: tuple[str, ...], indices: tuple[str, ...]
) -> dict[str, tuple[Array, list[str]]]:
    """The places and the names of each marker's features of these indices. Every fit in a job asks for the same."""
    places = {name: place for place, name in enumerate(names)}
    found = {}
    for marker, by_index in features_by_marker(names).items():
        features = [feature for index in indices for feature in by_index[index]]
        found[marker] = (np.array([places[name] for name in features]), features)
    return found


@dataclass
class HeterogeneityModel(Learner):
    """`risks` are the log hazards of the low and the high group against all patients. The unmeasured get 0."""

    biomarker: Biomarker | None
    risks: list[float]

    @classmethod
    def fit(cls, training: Training, indices: Sequence[str] = SPATIAL, **options: Any) -> Self:
        """Cross-validation within the training patients prunes each tree, and picks d_max and the marker."""
        table = training.inputs.tables[FAMILY]
        candidates: list[tuple[float, Biomarker]] = []
        for marker, (trees, first, features) in _trees_by_marker(training, indices).items():
            gain = trees.splits.gain
            by_index = first + np.arange(len(features)).reshape(len(indices), -1)
            best = [int(own[gain[own].argmax()]) for own in by_index]
            cuts = [(features[column - first], float(trees.splits.cut[column])) for column in best]
            for index, column, cut in zip(indices, best, cuts, strict=True):
                candidates.append((gain[column], Biomarker(marker, index, dict([cut]))))
            if (gain[best] > 0).all():
                candidates.append((trees.joint_gain(best), Biomarker(marker, COMPOSITE, dict(cuts))))
        kept = [candidate for candidate in candidates if candidate[0] > 0]
        if not kept:
            return cls(None, [0.0, 0.0])
        biomarker = max(kept, key=lambda candidate: candidate[0])[1]
        high = biomarker.high(table)
        measured = np.flatnonzero(~np.isnan(high))
        outcome = training.outcome.take(measured)
        group = high[measured].astype(int)
        rates = shrunk_rate(np.bincount(group, outcome.event, 2), np.bincount(group, exposures(outcome), 2))
        return cls(biomarker, np.log(rates).tolist())

    def predict(self, inputs: Inputs) -> Array:
        if self.biomarker is None:
            return np.zeros(len(inputs.patients))
        high = self.biomarker.high(inputs.tables[FAMILY])
        return np.select([high == 0, high == 1], self.risks, 0.0)

    def risk_groups(self) -> tuple[list[float], list[str]]:
        return [max(self.risks) / 2], ["low", "high"]

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["biomarker"] and Biomarker(**state["biomarker"]), state["risks"])

    def terms(self) -> list[Term]:
        return [Term(FAMILY, feature) for feature in (self.biomarker.cuts if self.biomarker else ())]
