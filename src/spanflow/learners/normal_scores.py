"""From features of any shape to normal scores of their ranks, by a small map that is learned on the training patients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.learners.base import Inputs
from spanflow.learners.encoding import input_values

# Patients are pooled between these scores, and each pool gives the map one knot.
_EDGES = np.array([-1.6, -1.0, -0.35, 0.35, 1.0, 1.6])
_KNOTS = len(_EDGES) + 1
# Pools are merged up to this size, so that no knot is one patient's value.
LEAST_POOL = 3
_LIMIT = 3.5


@dataclass(frozen=True)
class NormalScores:
    """`knots` and `scores` are features x knots, with NaN after a feature's last. Between knots the map is straight."""

    families: list[str]
    features: list[str]
    knots: Array
    scores: Array

    @classmethod
    def of_features(cls, inputs: Inputs, columns: Mapping[str, Sequence[str]]) -> Self:
        """Features that hardly vary, or are missing for most patients, are left out."""
        families = [family for family, names in columns.items() for _ in names]
        features = [name for names in columns.values() for name in names]
        values = np.ascontiguousarray(input_values(inputs, families, features).T)
        values.sort(axis=1)  # NaN sorts last
        known = (~np.isnan(values)).sum(axis=1)
        counts, which = np.unique(known, return_inverse=True)
        # Ties take the score of their middle rank, so there is one for each half of a rank.
        by_rank = ndtri((np.arange(2 * values.shape[1]) + 1) / (2 * np.maximum(counts, 1)[:, None]))
        knots, scores = np.full((2, len(values), _KNOTS), np.nan)
        _pool(values, known, by_rank, which, knots, scores)
        varies = knots[:, 1] - knots[:, 0] > 1e-9 * np.abs(knots[:, 0])
        kept = np.flatnonzero(varies & (2 * known >= values.shape[1]))
        return cls([families[c] for c in kept], [features[c] for c in kept], knots[kept], scores[kept])

    def __len__(self) -> int:
        return len(self.features)

    def matrix(self, inputs: Inputs) -> Array:
        """Patients x features. A gap is at 0, the training patients' mean."""
        values = input_values(inputs, self.families, self.features)
        if len(self):  # an empty map may have been stored without its shape
            _interpolate(values, self.knots.T.copy(), self.scores.T.copy())
        return values


@kernel
def _pool(ordered: Array, known: Array, by_rank: Array, which: Array, knots: Array, scores: Array) -> None:
    """Fills in the mean value and the mean score in each pool. Equal values are never parted."""
    for column, values in enumerate(ordered):
        count = known[column]
        score_of = by_rank[which[column]]
        pool = 0
        first = 0
        start = 0
        total = 0.0
        everyone = 0.0
        edge = 0
        while start < count:
            end = start + 1
            while end < count and values[end] == values[start]:
                end += 1
            score = score_of[start + end - 1]
            if (
                min(start - first, count - start) >= LEAST_POOL
                and edge < len(_EDGES)
                and score > _EDGES[edge]
            ):
                knots[column, pool] = values[first:start].mean()
                scores[column, pool] = total / (start - first)
                pool += 1
                first = start
                total = 0.0
            while start == first and edge < len(_EDGES) and score > _EDGES[edge]:
                edge += 1
            total += score * (end - start)
            everyone += score * (end - start)
            start = end
        if pool:
            knots[column, pool] = values[first:count].mean()
            scores[column, pool] = total / (count - first)
            for knot in range(pool + 1):
                scores[column, knot] -= everyone / count


@kernel
def _interpolate(values: Array, knots: Array, scores: Array) -> None:
    """In place. `knots` and `scores` are knots x features, so that the processor takes several features at once.

    Beyond the outer knots the map goes straight on, up to a limit, so one wild value cannot decide a risk.
    """
    for patient in range(len(values)):
        for column in range(values.shape[1]):
            value = values[patient, column]
            low, high = knots[0, column], knots[1, column]
            low_score, high_score = scores[0, column], scores[1, column]
            for knot in range(1, _KNOTS - 1):
                start, end = knots[knot, column], knots[knot + 1, column]
                start_score, end_score = scores[knot, column], scores[knot + 1, column]
                beyond = (value > start) & (end > start)
                low = start if beyond else low
                high = end if beyond else high
                low_score = start_score if beyond else low_score
                high_score = end_score if beyond else high_score
            score = low_score + (value - low) / (high - low) * (high_score - low_score)
            values[patient, column] = 0.0 if np.isnan(value) else min(max(score, -_LIMIT), _LIMIT)
