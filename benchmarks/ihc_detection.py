"""How well a run of the IHC demo found what was planted.

spanflow demo STUDY --kind ihc && spanflow run STUDY && python benchmarks/ihc_detection.py STUDY
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

CELL_UM, GLAND_UM = 5, 10


def matched(truth, found, within_um):
    """Twice the pairs that are each other's nearest, and the number of both."""
    truth, found = (table[["x", "y"]].to_numpy() for table in (truth, found))
    if not (len(truth) and len(found)):
        return np.array([0, len(truth) + len(found)])
    distance, nearest = KDTree(found).query(truth)
    mutual = KDTree(truth).query(found)[1][nearest] == np.arange(len(truth))
    return np.array([2 * (mutual & (distance <= within_um)).sum(), len(truth) + len(found)])


def detection_f1(study):
    """In the reference section's frame, so that errors of registration count too."""
    totals, glands = defaultdict(int), pd.read_csv(study / "truth/glands.csv")
    for core, truth in pd.read_csv(study / "truth/cells.csv").groupby("core"):
        cells, file = (
            pd.read_parquet(study / f"results/cells/{core}.parquet"),
            f"results/sections/{core}/glands.csv",
        )
        cells = cells.reindex(columns=["x", "y", "cell_type"]).astype({"cell_type": str})
        for marker, drawn in truth.groupby("marker"):
            name = marker if marker == "negative" else f"{marker}+"
            totals[marker] += matched(
                drawn, cells[cells["cell_type"].str.contains(name, regex=False)], CELL_UM
            )
        found = pd.read_csv(study / file) if (study / file).exists() else glands[:0]
        for kind, name in ((True, "cancerous glands"), (False, "healthy glands")):
            drawn = glands[(glands["core"] == core) & (glands["cancerous"] == kind)]
            totals[name] += matched(drawn, found[found["cancerous"] == kind], GLAND_UM)
    return {name: hits / total for name, (hits, total) in totals.items()}


def main(study):
    print("F1:", ", ".join(f"{name} {f1:.3f}" for name, f1 in detection_f1(study).items()))
    planted, ranking = (
        json.loads((study / "truth.json").read_text())["phene"],
        pd.read_csv(study / "results/phenes/ranking.csv"),
    )
    print(f"Planted: {planted}, at rank {(ranking.index[ranking['phene'] == planted] + 1).tolist()}")
    print(ranking[["phene", "left_out_accuracy", "top5_share", "permutation_p"]][:5].to_string())
    performance = pd.read_csv(study / "results/validation/performance.csv")
    print(performance[performance["metric"] == "c_index"].round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
