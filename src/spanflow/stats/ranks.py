"""Dunn's pairwise tests, which follow a Kruskal-Wallis test."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from spanflow.stats.multiplicity import adjust


def dunn(values: pd.Series, groups: pd.Series) -> pd.DataFrame:
    """`first`, `second`, `z` (positive if the second ranks higher), `p` and `holm`, corrected for ties."""
    ranks = values.rank()
    mean, size = ranks.groupby(groups).mean(), ranks.groupby(groups).size()
    rows = [
        (a, b, (mean[b] - mean[a]) / np.sqrt(ranks.var() * (1 / size[a] + 1 / size[b])))
        for a, b in combinations(mean.index, 2)
    ]
    tests = pd.DataFrame(rows, columns=["first", "second", "z"])
    tests["p"] = 2 * special.ndtr(-tests["z"].abs().astype(float))
    return tests.assign(holm=adjust(tests["p"], "holm"))
