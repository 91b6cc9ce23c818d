"""A small simulated image study, and whether two runs of it agree. The other checks are built on this.

python checks/compare.py write STUDY
python checks/compare.py same STUDY OTHER
"""

import sys
from pathlib import Path

import pandas as pd
import yaml

from spanflow.simulate.studies import write_multiplex_study

TABLES = ("cells/*.parquet", "features/*.parquet", "validation/*.csv", "networks/*.csv", "exclusions.csv")


def write(study):
    write_multiplex_study(study, patients=36, cells=200)
    config = yaml.safe_load((study / "config.yaml").read_text())
    config["imaging"]["cores_per_job"] = 36
    config |= {"analyses": ["span"], "bootstraps": 20, "validation": {"folds": 2, "repeats": 1}}
    (study / "config.yaml").write_text(yaml.safe_dump(config))


def same(study, other):
    files = [file for pattern in TABLES for file in (study / "results").glob(pattern)]
    assert files
    assert (other / "results" / "report.html").exists()
    for file in files:
        read = pd.read_csv if file.suffix == ".csv" else pd.read_parquet
        pd.testing.assert_frame_equal(
            read(other / file.relative_to(study)), read(file), atol=1e-6, obj=file.name
        )
    print(f"{len(files)} tables agree")


if __name__ == "__main__":
    {"write": write, "same": same}[sys.argv[1]](*map(Path, sys.argv[2:]))
