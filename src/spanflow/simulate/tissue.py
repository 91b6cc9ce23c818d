"""Simulated tissue: glands of crowded epithelial cells around a lumen, in looser stroma."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from spanflow.arrays import Array

# The mean area that a cell takes, lumina included.
AREA_A_CELL_UM2 = 75.0
STROMAL_TYPES = {
    "Fibroblast": 0.4,
    "CD8+ T cell": 0.18,
    "CD4+ T cell": 0.17,
    "Macrophage": 0.17,
    "B cell": 0.08,
}


def simulate_tissue(diameter_um: float, rng: np.random.Generator) -> pd.DataFrame:
    """`x`, `y`, `cell_type` and `compartment` for a round core, centred at (diameter / 2, diameter / 2)."""
    radius = diameter_um / 2
    # A jittered hexagonal lattice keeps nuclei from lying on each other, as real ones do.
    xy = _lattice(radius, 7.8, 0.9, rng)
    xy = xy[np.hypot(*xy.T) < radius]
    centres = _lattice(radius + 60, rng.uniform(80, 95), 9, rng)
    # The tumour has a front, past which there is only stroma, so that the three domains hold different cells.
    direction = rng.normal(size=2)
    centres = centres[centres @ direction / np.hypot(*direction) < rng.uniform(0, 0.4) * radius]
    size = rng.uniform(40, 62, len(centres))
    distance, gland = KDTree(centres).query(xy)
    angle = np.arctan2(*(xy - centres[gland]).T)
    depth = distance / (size[gland] * (1 + 0.15 * np.sin(2 * angle + gland) + 0.08 * np.sin(3 * angle)))
    epithelial = depth < 1
    kept = np.where(epithelial, depth > 0.2, rng.random(len(xy)) < 0.4)
    stromal_type = rng.choice(
        list(STROMAL_TYPES), len(xy), p=rng.dirichlet(40 * np.array([*STROMAL_TYPES.values()]))
    )
    cells = {
        "x": xy[:, 0] + radius,
        "y": xy[:, 1] + radius,
        "cell_type": np.where(epithelial, "Tumor", stromal_type),
        "compartment": np.where(epithelial, "epithelium", "stroma"),
    }
    return pd.DataFrame(cells)[kept].reset_index(drop=True)


def _lattice(reach: float, spacing: float, jitter: float, rng: np.random.Generator) -> Array:
    steps = np.arange(-int(2 * reach / spacing) - 1, int(2 * reach / spacing) + 2)
    points = (steps[:, None] + rng.random() + (steps + rng.random()) * np.exp(1j * np.pi / 3)).ravel()
    points = points * spacing * np.exp(2j * np.pi * rng.random())
    points = points[np.abs(points) < reach + spacing]
    return np.asarray(rng.normal(np.c_[points.real, points.imag], jitter))
