"""SpAn's learner: per domain, bootstrapped lasso selection, sign stability and a ridge refit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from spanflow.arrays import Array
from spanflow.cells.domains import DOMAINS
from spanflow.learners.base import Candidate, Training
from spanflow.learners.clinical import ClinicalModel
from spanflow.learners.encoding import Encoding
from spanflow.learners.linear import LinearModel
from spanflow.stats.lasso import bootstrap_lasso
from spanflow.stats.outcome import Outcome
from spanflow.stats.ridge import bootstrap_ridge, growing_ridge, ridge
from spanflow.stats.survival import comparable_pairs, harrell_c

# A prior SD of 0.5 for the log hazard per SD. The paper gives no value.
RIDGE_PENALTY = 4.0
# In a large cohort the training concordance may never reach its level.
_MOST_FEATURES = 60
_ROUGH_BOOTSTRAPS = 10


def _until_concordant(x: Array, outcome: Outcome, ranked: Array, level: float) -> Array:
    """The shortest head of `ranked` whose ridge model reaches that training concordance."""
    ranked = ranked[: min(_MOST_FEATURES, outcome.event.sum())]
    x = x[:, ranked]
    pairs = comparable_pairs(outcome)
    for size, beta in enumerate(growing_ridge(x[:, :-1], outcome, RIDGE_PENALTY), 1):
        if harrell_c(outcome, x[:, :size] @ beta, pairs) >= level:
            return ranked[:size]
    return ranked


def select(training: Training, family: str, prefix: str) -> tuple[Encoding, Array, list[Candidate]]:
    """The stable features among those whose names start with `prefix`, how often each was selected, and all that were tested."""
    settings = training.settings.span
    outcome = training.outcome
    names = [name for name in training.inputs.tables[family].columns.tolist() if name.startswith(prefix)]
    encoding = Encoding.of_features(training.inputs, {family: names})
    if not len(encoding):
        return encoding, np.zeros(0), []
    x = encoding.matrix(training.inputs)
    bootstraps = min(training.settings.bootstraps, _ROUGH_BOOTSTRAPS if training.rough else np.inf)
    counts = outcome.bootstrap_counts(int(bootstraps), training.rng("span", prefix))
    lasso = bootstrap_lasso(x, outcome, counts)
    frequency = (lasso != 0).mean(axis=0)
    ranked = np.lexsort((-np.abs(lasso).mean(axis=0), -frequency))[: np.count_nonzero(frequency)]
    if settings.selection == "frequency":
        chosen = ranked[frequency[ranked] >= settings.level]
    else:
        chosen = _until_concordant(x, outcome, ranked, settings.level)
    tested = []
    if len(chosen):
        signs = np.sign(bootstrap_ridge(x[:, chosen], outcome, RIDGE_PENALTY, counts))
        kept = (signs == np.sign(ridge(x[:, chosen], outcome, RIDGE_PENALTY))).mean(axis=0)
        tested = [
            Candidate(family, encoding.features[column], frequency[column], share)
            for column, share in zip(chosen, kept, strict=True)
        ]
        chosen = chosen[kept >= settings.sign_stability]
    return encoding.take(chosen), frequency[chosen], tested


@dataclass
class SpanModel(LinearModel):
    tested: list[Candidate] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        training: Training,
        family: str = "span",
        domains: Sequence[str] = DOMAINS,
        kind: str = "",
        clinical: bool = False,
        **options: Any,
    ) -> Self:
        """`kind` is "mean" for intensities alone. With `clinical`, each refit starts from that model's risk."""
        base = ClinicalModel.fit(training) if clinical else None
        parts = []
        tested = []
        for domain in domains:
            key = (family, f"{domain}:{kind}")
            if key not in training.cache:
                training.cache[key] = select(training, *key)
            encoding, frequency, candidates = training.cache[key]
            tested += candidates
            x = encoding.matrix(training.inputs)
            offset = base.baseline(training.inputs, x) if base else None
            parts.append(LinearModel(encoding, ridge(x, training.outcome, RIDGE_PENALTY, offset), frequency))
        return replace(cls.sum_of(*parts), clinical=base, tested=tested)

    def candidates(self) -> list[Candidate]:
        return self.tested
