"""Bayesian averaging over sparse and diffuse linear models, by Laplace's approximation to their evidence.

Every search is deterministic. Evidence is the log Bayes factor against the model with no features. Columns are
standardized, and patients come in order of time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.stats.likelihood import Sample, log_likelihood
from spanflow.stats.ridge import newton

# Sparse models: the prior precision of an effect (an SD of 0.5), the odds of one more feature, and the search.
_EFFECT_PRECISION, _ONE_MORE = 4.0, 0.8
_BEAM, _MOST_FEATURES = 16, 30
# Diffuse models: the prior SDs of the whole score that are tried.
_SCORE_SDS = (0.125, 0.18, 0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0)
# A search ends once its evidence has fallen this far below its best.
_HOPELESS = 8.0


class Posterior(NamedTuple):
    """`inclusion` is each feature's chance of standing out by itself."""

    evidence: float
    coefficients: Array
    inclusion: Array


def average(posteriors: Sequence[Posterior], priors: Sequence[float]) -> Posterior:
    weights = np.array([posterior.evidence for posterior in posteriors]) + np.log(priors)
    evidence = np.logaddexp.reduce(weights)
    shares = np.exp(weights - evidence)
    coefficients = shares @ np.array([posterior.coefficients for posterior in posteriors])
    return Posterior(
        evidence, coefficients, shares @ np.array([posterior.inclusion for posterior in posteriors])
    )


def no_features(p: int) -> Posterior:
    return Posterior(0.0, np.zeros(p), np.zeros(p))


@kernel
def _fit_subsets(
    by_feature: Array, sample: Sample, subsets: Array, betas: Array
) -> tuple[Array, Array, Array]:
    """Refine each row of `betas` in place. Returns each model's evidence, residuals and curvatures."""
    count, n = len(subsets), by_feature.shape[1]
    evidence, residuals, curvatures = np.empty(count), np.empty((count, n)), np.empty((count, n))
    penalty = np.full(subsets.shape[1], _EFFECT_PRECISION)
    for m in range(count):
        x = np.ascontiguousarray(by_feature[subsets[m]].T)
        evidence[m] = newton(x, sample, penalty, betas[m], 0.02)
        log_likelihood(sample.offset + x @ betas[m], sample, residuals[m], curvatures[m])
    return evidence, residuals, curvatures


def sparse_posterior(x: Array, sample: Sample, prior: Array) -> Posterior:
    """Models of a few features, found by a beam search. `prior` sums to 1 over the features."""
    n, p = x.shape
    by_feature, squares, log_prior = np.ascontiguousarray(x.T), x * x, np.log(prior)
    residuals, curvatures = np.empty((1, n)), np.empty((1, n))
    null = log_likelihood(sample.offset, sample, residuals[0], curvatures[0])
    subsets, betas, merit = np.zeros((1, 0), int), np.zeros((1, 0)), np.zeros(1)
    sizes: list[Posterior] = []
    for size in range(1, min(p, _MOST_FEATURES, max(1, int(sample.event.sum()) // 3)) + 1):
        # Score tests shortlist the additions to every model in the beam; the shortlist is then fitted.
        gradient, linear = np.split(np.r_[residuals, curvatures] @ x, 2)
        precision = (
            curvatures @ squares - linear**2 / curvatures.sum(axis=1, keepdims=True) + _EFFECT_PRECISION
        )
        promise = merit[:, None] + log_prior + (gradient**2 / precision - np.log(precision)) / 2
        np.put_along_axis(promise, subsets, -np.inf, axis=1)
        parent, added = _best_distinct(promise, subsets, 2 * _BEAM)
        subsets = np.c_[subsets[parent], added]
        betas = np.c_[betas[parent], gradient[parent, added] / precision[parent, added]]
        evidence, residuals, curvatures = _fit_subsets(by_feature, sample, subsets, betas)
        merit = np.nan_to_num(evidence, nan=-np.inf) - null + log_prior[subsets].sum(axis=1)
        total = np.logaddexp.reduce(merit)
        share = np.exp(merit - total)[:, None]
        orderings = np.log(np.arange(1, size + 1)).sum()
        sizes.append(
            Posterior(
                total + orderings + (size - 1) * np.log(_ONE_MORE),
                np.bincount(subsets.ravel(), (share * betas).ravel(), p),
                np.bincount(subsets.ravel(), np.repeat(share, size), p),
            )
        )
        if sizes[-1].evidence < max(posterior.evidence for posterior in sizes) - _HOPELESS:
            break
        beam = np.argsort(-merit, kind="stable")[:_BEAM]
        subsets, betas, merit, residuals, curvatures = (
            a[beam] for a in (subsets, betas, merit, residuals, curvatures)
        )
    return average(sizes, [1 - _ONE_MORE] * len(sizes))


def _best_distinct(promise: Array, subsets: Array, wanted: int) -> tuple[Array, Array]:
    """The (model, feature) pairs of most promise, without two that make the same set."""
    flat = promise.ravel()
    most = min(4 * wanted, int(np.isfinite(flat).sum()))
    top = np.argpartition(-flat, most - 1)[:most]
    parent, added = np.divmod(top[np.lexsort((top, -flat[top]))], promise.shape[1])
    first: dict[frozenset[int], int] = {}
    for rank, members in enumerate(np.c_[subsets[parent], added].tolist()):
        first.setdefault(frozenset(members), rank)
    keep = list(first.values())[:wanted]
    return parent[keep], added[keep]


@kernel
def _fit_diffuse(z: Array, sample: Sample, spectrum: Array, precision: float, beta: Array) -> float:
    """Ridge by conjugate gradients, in place, where `spectrum` is near the Hessian. Returns the penalized fit."""
    residual, curvature = np.empty(len(z)), np.empty(len(z))
    score = sample.offset + z @ beta
    fit = log_likelihood(score, sample, residual, curvature) - precision * (beta @ beta) / 2
    direction, last_scaled, last_size = np.zeros(len(beta)), np.zeros(len(beta)), np.inf
    for _ in range(500):
        gradient = residual @ z - precision * beta
        scaled = gradient / (spectrum + precision)
        size = float(gradient @ scaled)
        if size < 1e-4:
            break
        direction = scaled + max(0.0, float((size - gradient @ last_scaled) / last_size)) * direction
        if gradient @ direction <= 0:
            direction = scaled
        last_scaled, last_size, change = scaled, size, z @ direction
        centred = change - (curvature @ change) / curvature.sum()
        length = (gradient @ direction) / (
            curvature @ (centred * centred) + precision * (direction @ direction)
        )
        for _ in range(40):
            trial = beta + length * direction
            reached = log_likelihood(score + length * change, sample, residual, curvature)
            reached -= precision * (trial @ trial) / 2
            if reached >= fit:
                break
            length /= 2
        beta += length * direction
        score, fit = score + length * change, reached
    return float(fit)


def diffuse_posterior(x: Array, sample: Sample, columns: Array) -> Posterior:
    """Ridge models of these columns, over a range of penalties."""
    n, part = len(x), x[:, columns]
    residual, curvature = np.empty(n), np.empty(n)
    null = log_likelihood(sample.offset, sample, residual, curvature)
    # In the eigenvectors of the null model's curvature, fits are well conditioned and determinants are sums.
    scaled = np.sqrt(curvature)[:, None] * (part - curvature @ part / curvature.sum())
    wide = len(columns) > n
    spectrum, vectors = np.linalg.eigh(scaled @ scaled.T if wide else scaled.T @ scaled)
    real = spectrum > 1e-8 * max(spectrum[-1], 1)
    spectrum, vectors = spectrum[real], vectors[:, real]
    basis = scaled.T @ (vectors / np.sqrt(spectrum)) if wide else vectors
    z, beta = np.ascontiguousarray(part @ basis), np.zeros(len(spectrum))
    fits: list[Posterior] = []
    for score_sd in _SCORE_SDS:
        precision = len(columns) / score_sd**2
        fit = _fit_diffuse(z, sample, spectrum, precision, beta) if len(beta) else null
        fits.append(
            Posterior(fit - null - np.log1p(spectrum / precision).sum() / 2, beta.copy(), np.zeros(0))
        )
        if fits[-1].evidence < max(posterior.evidence for posterior in fits) - _HOPELESS:
            break
    mean = average(fits, [1 / len(_SCORE_SDS)] * len(fits))
    coefficients = np.zeros(x.shape[1])
    coefficients[columns] = basis @ mean.coefficients
    return Posterior(mean.evidence, coefficients, np.zeros(x.shape[1]))
