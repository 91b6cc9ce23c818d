"""Our own learner, over every feature family.

Signal may lie in a few features, be spread over many, or be absent. We fit each account and weigh them by their
evidence, so there is no penalty to tune, and without signal the score shrinks to almost nothing.
"""

from typing import Any, Self

import numpy as np

from spanflow.arrays import Array
from spanflow.learners.base import Training
from spanflow.learners.encoding import Encoding
from spanflow.learners.linear import COVARIATE_PENALTY, LinearModel
from spanflow.stats.averaging import Posterior, average, diffuse_posterior, no_features, sparse_posterior
from spanflow.stats.likelihood import Sample, in_time_order
from spanflow.stats.ridge import ridge

# An account whose log evidence is this far behind has no say, so it is not refined.
_NEGLIGIBLE = 5.0


def _diffuse(x: Array, sample: Sample, families: list[Array]) -> Posterior:
    """No signal, signal spread over all features, or signal spread over one family."""
    accounts = [no_features(x.shape[1]), diffuse_posterior(x, sample, np.arange(x.shape[1]))]
    if len(families) == 1:
        return average(accounts, [0.5, 0.5])
    accounts += [diffuse_posterior(x, sample, columns) for columns in families]
    return average(accounts, [0.5, 0.4] + [0.1 / len(families)] * len(families))


def _posterior(x: Array, sample: Sample, families: list[Array]) -> Posterior:
    # Half of the prior goes equally to families, so that a small one is not lost among thousands of features.
    prior = np.full(x.shape[1], 0.5 / x.shape[1])
    for columns in families:
        prior[columns] += 0.5 / len(families) / len(columns)
    diffuse, sparse = _diffuse(x, sample, families), sparse_posterior(x, sample, prior)
    if sparse.evidence > max(0.0, diffuse.evidence - _NEGLIGIBLE):
        rest = _diffuse(x, sample._replace(offset=sample.offset + x @ sparse.coefficients), families)
        sparse = Posterior(
            sparse.evidence + rest.evidence, sparse.coefficients + rest.coefficients, sparse.inclusion
        )
    # A true sparse signal wins by a wide margin anyway, and a chance one adds noise to a diffuse score.
    return average([diffuse, sparse], [0.9, 0.1])


class CombinedModel(LinearModel):
    @classmethod
    def fit(cls, training: Training, clinical: bool = False, **options: Any) -> Self:
        """With `clinical`, features must add to the covariates, which are then refitted beside them."""
        inputs, outcome = training.inputs, training.outcome
        if cls not in training.cache:
            offered = {f: inputs.offered.get(f, list(table.columns)) for f, table in inputs.tables.items()}
            training.cache[cls] = Encoding.of_features(inputs, offered)
        encoding = training.cache[cls]
        base = LinearModel.fit(training) if clinical else None
        posterior = no_features(0)
        if len(encoding):
            order, sample = in_time_order(outcome, base.predict(inputs) if base else None)
            labels = np.array(encoding.families)
            families = [np.flatnonzero(labels == family) for family in np.unique(labels)]
            posterior = _posterior(encoding.matrix(inputs)[order], sample, families)
        features = cls(encoding, posterior.coefficients, posterior.inclusion)
        if base is None:
            return features
        base.coefficients = ridge(
            base.encoding.matrix(inputs), outcome, COVARIATE_PENALTY, features.predict(inputs)
        )
        return cls.sum_of(base, features)
