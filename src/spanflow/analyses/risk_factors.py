"""How out-of-fold risk groups go with known risk factors."""

import numpy as np
import pandas as pd
from scipy import special, stats

from spanflow.validation.intervals import INFLATION

COLUMNS = ["covariate", "level", "patients", "spearman", "p"]
_MOST_LEVELS = 20


def associations(groups: pd.Series, covariates: pd.DataFrame) -> pd.DataFrame:
    """Spearman's correlation of the rising groups with each number, and with each category against the rest."""
    rows = []
    for name, column in covariates.items():
        known = column.notna() & groups.notna()
        values, rank = column[known], groups[known].cat.codes
        measures = {"": values}
        if column.dtype == object:
            levels = sorted(values.unique()) if values.nunique() <= _MOST_LEVELS else []
            measures = {level: values == level for level in (levels[1:] if len(levels) == 2 else levels)}
        for level, measure in measures.items():
            if measure.nunique() > 1 and rank.nunique() > 1:
                rho = stats.spearmanr(rank, measure).statistic
                z = rho * np.sqrt(len(rank) - 1) / INFLATION
                rows.append((name, level, len(rank), rho, 2 * special.ndtr(-abs(z))))
    return pd.DataFrame(rows, columns=COLUMNS)
