import json

import pandas as pd
from running import QUICK, configure, spanflow


def test_a_real_cell_table_runs_to_a_report_with_every_analysis(real_study):
    study = real_study("keren_tnbc")
    configure(study, **QUICK)
    spanflow("run", study, "--cores", 1)
    assert pd.read_parquet(study / "results" / "features" / "span.parquet").shape == (37, 1 + 3 * (36 + 630))
    performance = pd.read_csv(study / "results" / "validation" / "performance.csv").query(
        "metric == 'c_index'"
    )
    assert (performance["high"] - performance["low"] > 0.2).all(), "14 events cannot give a narrow interval"
    assert "Is there signal?" in (study / "results" / "report.html").read_text()


def test_real_images_without_an_outcome_end_at_features_although_a_core_is_corrupt(real_study):
    study = real_study("cycif_tonsil")
    configure(study, imaging={"cores_per_job": 9})
    damaged = study / "images" / "tile3" / "round1.ome.tif"
    damaged.write_bytes(damaged.read_bytes()[:5000])
    spanflow("run", study, "--cores", 1)
    excluded = pd.read_csv(study / "results" / "exclusions.csv").query("level == 'core'")
    assert list(excluded["id"][~excluded["reason"].str.contains(" only: ")]) == ["tile3"]
    assert "cell types" in json.loads((study / "results" / "viewer" / "index.json").read_text())["legends"]
    assert pd.read_parquet(study / "results" / "features" / "span.parquet").shape == (1, 1 + 3 * (9 + 36))
    assert "has no outcome" in (study / "results" / "report.html").read_text()
    assert not (study / "results" / "validation").exists()
