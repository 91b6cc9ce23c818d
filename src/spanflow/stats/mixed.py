"""The linear model with a random intercept, and Satterthwaite's degrees of freedom, as lmerTest has them.

The likelihood needs only each cluster's size and means and the pooled scatter within clusters, so a fit costs
the same for a hundred cells as for a million.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from spanflow.arrays import Array
from spanflow.errors import FitFailed

# Ratios of the clusters' variance to the residual one, among which the likelihood's peaks are bracketed.
_RATIOS = np.r_[0.0, np.logspace(-9, 9, 37)]


@dataclass(frozen=True)
class MixedFit:
    """`gradient` is that of `covariance` by the two variance parameters, whose own covariance is `spread`."""

    estimate: Array
    covariance: Array
    cluster_variance: float
    residual_variance: float
    log_likelihood: float
    gradient: Array
    spread: Array

    @property
    def se(self) -> Array:
        return np.asarray(np.sqrt(np.diag(self.covariance)))

    @property
    def df(self) -> Array:
        return np.array([self._df(contrast) for contrast in np.eye(len(self.estimate))])

    @property
    def p(self) -> Array:
        return np.asarray(2 * stats.t.sf(np.abs(self.estimate / self.se), self.df))

    def _df(self, contrast: Array) -> float:
        slope = self.gradient @ contrast @ contrast
        return float(2 * (contrast @ self.covariance @ contrast) ** 2 / (slope @ self.spread @ slope))

    def test(self, contrasts: Array) -> tuple[float, float]:
        """The denominator's degrees of freedom and the p-value of the F test that all these contrasts are 0."""
        variances, axes = np.linalg.eigh(contrasts @ self.covariance @ contrasts.T)
        independent = axes.T @ contrasts
        statistic = np.mean((independent @ self.estimate) ** 2 / variances)
        each = np.array([self._df(contrast) for contrast in independent])
        df = each.min()
        if df > 2:
            expected = np.sum(each / (each - 2))
            df = 2 * expected / (expected - len(each))
        return float(df), float(stats.f.sf(statistic, len(each), df))


@dataclass(frozen=True)
class _Clusters:
    """`means` and `scatter` run over the predictors and then the response. Methods take any array of ratios."""

    sizes: Array
    means: Array
    scatter: Array
    reml: bool

    @property
    def residual_df(self) -> float:
        return float(self.sizes.sum() - self.reml * (self.means.shape[1] - 1))

    def solve(self, ratio: Array | float) -> tuple[Array, Array, Array, Array]:
        """Clusters' weights, the inverse information, the estimate, and the residual sum of squares."""
        weights = self.sizes / (1 + np.multiply.outer(ratio, self.sizes))
        products = self.scatter + (self.means.T * weights[..., None, :]) @ self.means
        inverse, cross = np.linalg.inv(products[..., :-1, :-1]), products[..., :-1, -1]
        estimate = (inverse @ cross[..., None])[..., 0]
        return weights, inverse, estimate, products[..., -1, -1] - (estimate * cross).sum(axis=-1)

    def slope(self, ratio: Array | float) -> Array:
        """Of the deviance, with the residual variance at its best."""
        weights, inverse, estimate, squares = self.solve(ratio)
        x = self.means[:, :-1]
        residuals, leverage = self.means[:, -1] - estimate @ x.T, ((x @ inverse) * x).sum(axis=-1)
        pull = self.reml * leverage + self.residual_df * residuals**2 / squares[..., None]
        return np.asarray((weights - weights**2 * pull).sum(axis=-1))

    def deviance(self, ratio: float) -> float:
        _, inverse, _, squares = self.solve(ratio)
        determinants = np.log1p(ratio * self.sizes).sum() - self.reml * np.linalg.slogdet(inverse)[1]
        return float(determinants + self.residual_df * (1 + np.log(2 * np.pi * squares / self.residual_df)))


def _fit(clusters: _Clusters) -> MixedFit:
    x, count = clusters.means[:, :-1], len(clusters.sizes)
    if count < 2 or np.linalg.matrix_rank(clusters.scatter[:-1, :-1] + x.T @ x) < x.shape[1]:
        raise FitFailed("the predictors cannot be told apart")
    if clusters.scatter[-1, -1] <= 1e-12 * (clusters.sizes @ clusters.means[:, -1] ** 2):
        raise FitFailed("nothing varies within clusters")
    slopes = clusters.slope(_RATIOS)
    rising = np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] >= 0))
    peaks = [brentq(clusters.slope, *_RATIOS[i : i + 2], xtol=1e-15, rtol=1e-11) for i in rising]
    if not (peaks := peaks + [0.0] * int(slopes[0] >= 0)):
        raise FitFailed("the clusters' variance has no finite estimate")
    ratio = min(peaks, key=clusters.deviance)
    w, inverse, estimate, squares = clusters.solve(ratio)
    df = clusters.residual_df
    variance, residuals = float(squares) / df, clusters.means[:, -1] - x @ estimate
    shrink, cross = inverse @ (x.T * w**2) @ x, x.T @ (w**2 * residuals)
    # At a ratio of 0 the model is ordinary least squares, and only the residual variance is uncertain.
    spread = np.diag([0, 2 * variance**2 / df])
    if ratio > 0:
        curvature = 2 * (w**3 @ residuals**2 - cross @ inverse @ cross) / variance - (w**2).sum()
        curvature += clusters.reml * np.trace(2 * inverse @ (x.T * w**3) @ x - shrink @ shrink)
        mixed = w**2 @ residuals**2 / variance**2
        spread = 2 * np.linalg.inv([[curvature, mixed], [mixed, df / variance**2]])
    gradient = np.array([variance * shrink @ inverse, inverse])
    likelihood = -clusters.deviance(ratio) / 2
    return MixedFit(estimate, variance * inverse, ratio * variance, variance, likelihood, gradient, spread)


def fit_mixed(x: Array, y: Array, cluster: Array, reml: bool = True) -> MixedFit:
    """y ~ x + (1 | cluster), where `x` has a column for the intercept. May raise FitFailed."""
    both = np.c_[x, y].astype(float)
    _, member, sizes = np.unique(cluster, return_inverse=True, return_counts=True)
    means = np.array([np.bincount(member, column) for column in both.T]).T / sizes[:, None]
    within = both - means[member]
    return _fit(_Clusters(sizes.astype(float), means, within.T @ within, reml))


def fit_summaries(x: Array, sizes: Array, means: Array, squares: Array) -> MixedFit:
    """The REML fit where `x` has a row a cluster, from y's mean and sum of squared deviations in each."""
    if len(x) <= x.shape[1]:
        raise FitFailed("there are no more clusters than predictors")
    scatter = np.zeros((x.shape[1] + 1,) * 2)
    scatter[-1, -1] = squares.sum()
    return _fit(_Clusters(np.asarray(sizes, float), np.c_[x, means].astype(float), scatter, True))
