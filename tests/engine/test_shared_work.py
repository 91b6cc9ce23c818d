"""Results do not depend on how cores and folds are shared among jobs."""

import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
from running import configure, spanflow, to_features

from spanflow.engine.batches import fold_runs
from spanflow.features.parts import cores_of_part, save_each
from spanflow.settings import Settings
from spanflow.simulate.studies import write_cells_study


def test_every_fold_is_in_one_run_and_large_studies_get_more_jobs():
    assert fold_runs(5, 40, False) == ["1-5"]
    assert fold_runs(5, 432, False) == ["1-3", "4-5"]
    assert fold_runs(3, 4320, False) == fold_runs(3, 40, True) == ["1", "2", "3"]


def test_parts_have_about_as_many_cells_each():
    index = pd.DataFrame({"cells": [10, 10, 10, 30, 1]}, list("abcde"))
    store = SimpleNamespace(index=index, patients_cores=list("abcde"))
    assert [cores_of_part(store, part, 2) for part in (1, 2)] == [list("abc"), list("de")]
    assert [core for part in range(1, 10) for core in cores_of_part(store, part, 9)] == list("abcde")


def test_settings_cannot_pass_unwatched_from_job_to_job(tmp_path):
    with pytest.raises(AssertionError, match="settings"):
        save_each([{"learned": Settings().span}], tmp_path / "learned")


def test_features_from_parts_are_those_of_one_job(tmp_path):
    whole = tmp_path / "whole"
    write_cells_study(whole, patients=5, cells=300)
    (whole / "clinical.csv").unlink()
    (whole / "config.yaml").write_text("seed: 1")
    # One patient's cores fall in different parts.
    pd.read_csv(whole / "cores.csv").assign(patient=list("abbba")).to_csv(whole / "cores.csv", index=False)
    shared = shutil.copytree(whole, tmp_path / "shared")
    configure(shared, feature_jobs=2)
    _, layout, families = to_features(whole)
    targets = [f"results/features/{family}.parquet" for family in families]
    spanflow("run", shared, *targets, "--cores", 2)

    assert len(list(shared.glob("results/logs/features/*/[12]of2.log"))) == 2 * len(families) == 10
    files = [layout.prepared_cells, layout.preparation, layout.qc("cores"), layout.qc("markers")]
    files += [layout.features(family) for family in families]
    files += [layout.family_record(family) for family in families]
    files += [file for family in families for file in layout.family_folder(family).glob("*.[cp]*")]
    for file in files:
        assert file.read_bytes() == (shared / file.relative_to(whole)).read_bytes(), file

    # Only the jobs that measure read this setting.
    configure(shared, span={"percentile": 50})
    due = spanflow("run", shared, *targets, "--dry-run")
    assert "span.percentile" in due
    assert "rule span_features" in due
    assert "rule phenes_features" not in due
