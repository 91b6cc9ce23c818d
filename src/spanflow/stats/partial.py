"""Partial correlations."""

import numpy as np

from spanflow.arrays import Array


def partial_correlations(correlations: Array, shrinkage: float) -> Array:
    """For one correlation matrix or a stack of them. A missing correlation stays missing.

    Each is shrunk towards the identity by `shrinkage`, and by more if pairwise estimates made it indefinite.
    """
    identity = np.eye(correlations.shape[-1])
    known = np.where(identity == 1, 1.0, np.nan_to_num(correlations))
    deficit = _deficit(known)
    weight = (shrinkage + deficit) / (1 + deficit)  # leaves the least eigenvalue at `shrinkage` or more
    precision = np.linalg.inv((1 - weight) * known + weight * identity)
    scale = np.sqrt(np.diagonal(precision, axis1=-2, axis2=-1))
    partial = 2 * identity - precision / (scale[..., :, None] * scale[..., None, :])
    return np.where(np.isnan(correlations), np.nan, partial)


def _deficit(matrices: Array) -> Array:
    """How far each one's least eigenvalue is below 0. Mostly none is, which Cholesky's factors show sooner."""
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return np.asarray(np.maximum(-np.linalg.eigvalsh(matrices)[..., :1, None], 0))
    return np.zeros(1)
