"""How well found labels agree with annotated ones."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from spanflow.arrays import Array
from spanflow.imaging.nuclei import segment_nuclei
from spanflow.imaging.training.examples import Example


def matches(truth: Array, found: Array) -> tuple[int, int, int]:
    """The numbers of pairs with an IoU above 0.5, of true objects and of found ones."""
    truth, found = truth.ravel().astype(np.int64), found.ravel().astype(np.int64)
    true_area, found_area = np.bincount(truth), np.bincount(found)
    both = (truth > 0) & (found > 0)
    pairs, shared = np.unique(truth[both] * len(found_area) + found[both], return_counts=True)
    union = true_area[pairs // len(found_area)] + found_area[pairs % len(found_area)] - shared
    return int((2 * shared > union).sum()), int((true_area[1:] > 0).sum()), int((found_area[1:] > 0).sum())


def f1_score(examples: Iterable[Example], weights: Path) -> float:
    """F1 at IoU 0.5, over all the examples' nuclei together."""
    counts = [matches(e.labels, segment_nuclei(e.image, e.pixel_size_um, weights)) for e in examples]
    pairs, true, found = np.sum(counts, axis=0)
    return float(2 * pairs / (true + found))
