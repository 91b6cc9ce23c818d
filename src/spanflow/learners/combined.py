"""Our own learner, over every feature family.

Signal may lie in a few features, be spread over many, follow no straight line, or be absent. We fit each account and
weigh them by their evidence, so there is no penalty to tune, and without signal the score shrinks to almost nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from spanflow.arrays import Array
from spanflow.learners.base import Inputs, Learner, Term, Training
from spanflow.learners.clinical import ClinicalModel
from spanflow.learners.normal_scores import NormalScores
from spanflow.stats.averaging import (
    Posterior,
    average,
    diffuse_posterior,
    no_features,
    slope_posterior,
    sparse_posterior,
)
from spanflow.stats.forest import Forest, first_split_shares, forest_scores, grow_forest
from spanflow.stats.likelihood import Sample, in_time_order, log_likelihood
from spanflow.stats.ridge_path import ridge_design

# An account whose log evidence is this far behind has no say, so it is not refined.
_NEGLIGIBLE = 5.0
# The line and the trees start with equal weights. A lead of this much log evidence makes it 73% to 27%.
_CLEAR_LEAD = 3.0


class _Blend(NamedTuple):
    coefficients: Array
    support: Array
    weights: Array
    forest: Forest
    forest_weight: float


class _Features:
    """The training patients' features in order of time. The models of one fold share them."""

    def __init__(self, training: Training, offered: dict[str, list[str]]) -> None:
        inputs = training.inputs
        self.scores = NormalScores.of_features(inputs, offered)
        self.by_patient = self.scores.matrix(inputs)
        self.x = self.by_patient[in_time_order(training.outcome)[0]]
        _, starts, sizes = np.unique(self.scores.families, return_index=True, return_counts=True)
        self.families = [slice(start, start + size) for start, size in zip(starts, sizes, strict=True)]
        self.designs = [(columns, ridge_design(self.x[:, columns])) for columns in self.families]
        if len(self.families) > 1:
            self.designs.insert(0, (slice(None), ridge_design(self.x, [part for _, part in self.designs])))
        # Half of the prior goes equally to families, so that a small one is not lost among thousands of features.
        self.prior = np.repeat(0.5 / (sizes * len(sizes)), sizes) + 0.5 / max(len(self.scores), 1)

    def _diffuse(self, sample: Sample) -> Posterior:
        """No signal, signal spread over all features, or signal spread over one family."""
        accounts = [no_features(len(self.scores))]
        count = len(self.families)
        for columns, design in self.designs:
            own = diffuse_posterior(design, sample)
            account = no_features(len(self.scores))
            account.coefficients[columns] = own.coefficients
            accounts.append(account._replace(evidence=own.evidence))
        return average(accounts, [0.5, 0.5] if count == 1 else [0.5, 0.4] + [0.1 / count] * count)

    def lines(self, sample: Sample) -> tuple[Posterior, float]:
        """The average of the linear accounts, and how far the sparse one's log evidence leads the diffuse one's."""
        diffuse = self._diffuse(sample)
        sparse = sparse_posterior(self.x, sample, self.prior)
        if sparse.evidence > max(0.0, diffuse.evidence - _NEGLIGIBLE):
            rest = self._diffuse(sample._replace(offset=sample.offset + self.x @ sparse.coefficients))
            sparse = Posterior(
                sparse.evidence + rest.evidence, sparse.coefficients + rest.coefficients, sparse.inclusion
            )
        # A true sparse signal wins by a wide margin anyway, and a chance one adds noise to a diffuse score.
        return average([diffuse, sparse], [0.8, 0.2]), sparse.evidence - diffuse.evidence

    def blend(self, sample: Sample, rng: np.random.Generator) -> _Blend:
        """The line and the trees, each in SDs. Their slopes set the sum's scale, but are too noisy to weigh them."""
        residual, curvature = np.empty((2, len(self.x)))
        log_likelihood(sample.offset, sample, residual, curvature)
        line, sparse_lead = self.lines(sample)
        line_score = _without_echo(self.x @ line.coefficients, residual)
        line_sd = max(float(line_score.std()), 1e-9)
        forest, held_out = grow_forest(self.x, residual, curvature, self.prior, rng)
        tree_sd = max(float(held_out.std()), 1e-3)
        evidence, tree_slope = slope_posterior(held_out / tree_sd, sample, useless=0.5)
        # Out-of-bag evidence is that of a model that has finished learning, about twice the Bayesian kind.
        lead = evidence - 2 * line.evidence
        # Trees blur a few strong features, so they give way as soon as the sparse account leads.
        share = float(expit(lead / _CLEAR_LEAD - 2 * max(sparse_lead, 0)))
        mixed = (1 - share) * line_score / line_sd + share * held_out / tree_sd
        scale = ((1 - share) * line_sd + share * tree_slope) / max(float(mixed.std()), 0.7)
        coefficients = scale * (1 - share) * line.coefficients / line_sd
        weights = np.abs(coefficients) + scale * share * first_split_shares(forest, len(coefficients))
        return _Blend(coefficients, line.inclusion, weights, forest, scale * share / tree_sd)


def _without_echo(score: Array, residual: Array) -> Array:
    """A training patient's score holds an echo of their own outcome, which a new patient's lacks."""
    return np.asarray(score - residual * (score @ residual) / (residual @ residual + 1e-12))


@dataclass
class CombinedModel(Learner):
    """The risk sums a line in the normal scores, the forest times its weight, and the covariates' risk.

    `weights` rank the features for people to read, by their part in both the line and the trees.
    """

    scores: NormalScores
    coefficients: Array
    support: Array
    weights: Array
    forest: Forest | None = None
    forest_weight: float = 0.0
    clinical: ClinicalModel | None = None
    slope = 1.0

    @classmethod
    def fit(
        cls,
        training: Training,
        clinical: bool = False,
        family: str | None = None,
        prefixes: Sequence[str] = ("",),
        **options: Any,
    ) -> Self:
        """With `clinical`, features must add to the covariates, which are then refitted beside them.

        It can be limited to one `family`, and to features whose names start with one of `prefixes`.
        """
        key = (cls, family, tuple(prefixes))
        if key not in training.cache:
            training.cache[key] = _Features(training, _offered(training.inputs, family, tuple(prefixes)))
        features: _Features = training.cache[key]
        base = ClinicalModel.fit(training) if clinical else None
        if not len(features.scores):
            return cls(features.scores, np.zeros(0), np.zeros(0), np.zeros(0), clinical=base)
        offset = base.baseline(training.inputs, features.by_patient) if base else None
        sample = in_time_order(training.outcome, offset)[1]
        model = cls(features.scores, *features.blend(sample, training.rng("trees")))
        if base:
            tissue_risk = model._tissue_risk(features.by_patient)
            model.clinical = base.beside(tissue_risk, training)
            model.slope = model.clinical.slope_with(tissue_risk, training.inputs)
        return model

    def _tissue_risk(self, x: Array) -> Array:
        # Not a matrix product, whose rounding can differ by row: equal patients must tie exactly.
        risk: Array = (x * self.coefficients).sum(axis=1)
        return risk + self.forest_weight * forest_scores(self.forest, x) if self.forest else risk

    def predict(self, inputs: Inputs) -> Array:
        risk = self._tissue_risk(self.scores.matrix(inputs))
        return risk + self.clinical.predict(inputs) if self.clinical else risk

    def to_state(self) -> dict[str, Any]:
        return {
            "scores": vars(self.scores),
            "coefficients": self.coefficients,
            "support": self.support,
            "weights": self.weights,
            "forest": self.forest and self.forest._asdict(),
            "forest_weight": self.forest_weight,
            "clinical": self.clinical and self.clinical.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "scores": NormalScores(**state["scores"]),
            "forest": state["forest"] and Forest(**state["forest"]),
            "clinical": state["clinical"] and ClinicalModel.from_state(state["clinical"]),
        }
        return cls(**state | parts)

    def terms(self) -> list[Term]:
        scores = self.scores
        terms = list(
            map(Term, scores.families, scores.features, self.coefficients.tolist(), self.support.tolist())
        )
        features = [terms[c] for c in np.argsort(-self.weights, kind="stable").tolist()]
        return (self.clinical.terms() if self.clinical else []) + features


def _offered(inputs: Inputs, only: str | None, prefixes: tuple[str, ...]) -> dict[str, list[str]]:
    """Sorted by name, so that the trees do not depend on the order of a file's columns."""
    return {
        family: sorted(
            name for name in inputs.offered.get(family, table.columns) if name.startswith(prefixes)
        )
        for family, table in sorted(inputs.tables.items())
        if only in (None, family)
    }
