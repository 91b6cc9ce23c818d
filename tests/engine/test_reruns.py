"""What an image study does again after a change, a failure or a kill."""

import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import tifffile
from running import configure, spanflow

from spanflow import sources
from spanflow.engine.basis import Basis, stamp
from spanflow.engine.batches import Batches
from spanflow.engine.recovery import claim_study
from spanflow.locations import SNAKEFILE
from spanflow.simulate.studies import write_multiplex_study

TABLE = "results/qc/rounds.csv"
STEPS = ["register_rounds", "segment_cells", "measure_cells"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Measured, in three batches, but for the last of its cores."""
    study = tmp_path_factory.mktemp("reruns") / "study"
    write_multiplex_study(study, patients=30, cells=100)
    configure(study, imaging={"cores_per_job": 10})
    shutil.copy(study / "cores.csv", study / "all cores")
    pd.read_csv(study / "cores.csv")[:-1].to_csv(study / "cores.csv", index=False)
    spanflow("run", study, TABLE, "--cores", 1)
    return study


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


def planned(study, target=TABLE):
    """The jobs of a dry run, as (rule, batch)."""
    jobs = re.findall(
        r"rule (\w+):.*?(?:wildcards: batch=(\S+)|\n\n)", spanflow("run", study, target, "-n"), re.DOTALL
    )
    return set(jobs)


def test_a_new_core_reruns_its_batch_alone(study):
    shutil.copy(study / "all cores", study / "cores.csv")
    batch = Batches(list(pd.read_csv(study / "cores.csv")["core"]), 10).of_core["core030"]
    assert planned(study) == {*((rule, batch) for rule in STEPS), ("summarize_rounds", "")}


@pytest.mark.parametrize(
    ("settings", "first_step"),
    [({"dark_level": 3}, 2), ({"cell_expansion_um": 1}, 1), ({"registered": True}, 0)],
)
def test_a_setting_reruns_the_steps_from_the_one_that_reads_it(study, settings, first_step):
    configure(study, imaging=settings)
    assert {rule for rule, _ in planned(study)} == {*STEPS[first_step:], "summarize_rounds"}


def test_one_cores_file_is_a_target_and_is_made_again_if_deleted(study):
    mask = study / "results" / "masks" / "core015.ome.tif"
    before = mask.read_bytes()
    mask.unlink()
    told = spanflow("run", study, mask.relative_to(study), "--cores", 1, "--printshellcmds")
    assert re.findall(r"rule (\w+):", told) == ["segment_cells", "core_file"]
    assert tifffile.imread(mask).tolist() == tifffile.imread(io.BytesIO(before)).tolist()
    # The masks are new, so what follows from them is due, although this run did not get to it.
    assert planned(study) == {("measure_cells", "core011+9"), ("summarize_rounds", "")}


def test_a_users_own_mask_is_neither_used_nor_replaced(study):
    mask = study / "results" / "masks" / "core015.ome.tif"
    mask.write_text("corrected by hand")
    assert "core015.ome.tif: spanflow did not write this" in spanflow("run", study, TABLE, succeeds=False)
    assert mask.read_text() == "corrected by hand"


def test_resources_can_be_set_by_the_steps_name(study):
    told = spanflow(
        "run",
        study,
        TABLE,
        "-n",
        "--forcerun",
        "segment_cells",
        "--set-resources",
        "segment_cells:mem_mb=4321",
    )
    assert len(re.findall(r"resources: .*mem_mb=4321", told)) == 3
    assert "rule register_rounds" not in told


def test_a_dry_run_writes_nothing(study):
    def listing():
        files = (file for file in study.rglob("*") if file.is_file())
        # Snakemake keeps a log and a cache of file times for itself.
        return {f: f.stat().st_mtime_ns for f in files if f.parent.name not in ("log", "iocache")}

    (study / TABLE).unlink()
    before = listing()
    assert planned(study) == {("summarize_rounds", "")}
    assert listing() == before


def test_results_without_snakemakes_records_are_still_judged(study):
    shutil.rmtree(study / ".snakemake")
    assert not planned(study)
    configure(study, imaging={"dark_level": 3})
    assert {rule for rule, _ in planned(study)} == {"measure_cells", "summarize_rounds"}


def test_snakemakes_database_is_refused(study):
    assert "Leave this option out" in spanflow("run", study, "--persistence-backend", "db", succeeds=False)


def test_an_edited_outcome_reruns_no_image_step(study):
    pd.read_csv(study / "clinical.csv").eval("time = time + 1").to_csv(study / "clinical.csv", index=False)
    assert "Nothing to be done" in spanflow("run", study, TABLE, "--dry-run")


def test_a_failed_job_leaves_nothing_of_the_old_settings(study):
    cells = study / "results" / "cells"
    before = {core: pd.read_parquet(cells / f"{core}.parquet")["CD8"] for core in ("core001", "core029")}
    configure(study, imaging={"min_quality": 0.999})
    obstacle = cells / "core020.parquet"
    obstacle.unlink()
    obstacle.mkdir()
    spanflow("run", study, TABLE, "-c1", succeeds=False)
    obstacle.rmdir()
    spanflow("run", study, TABLE, "--cores", 1)
    for core, old in before.items():
        assert not pd.read_parquet(cells / f"{core}.parquet")["CD8"].equals(old)


def test_the_empty_log_of_a_job_that_was_stopped_as_it_began_is_no_obstacle(study):
    (study / "results" / "logs" / "collect_cells.log").touch()
    assert ("collect_cells", "") in planned(study, "results/work/collected_cells.parquet")


def test_a_killed_run_needs_no_unlocking(study):
    configure(study, imaging={"dark_level": 0})
    command = [sys.executable, "-c", "from spanflow.cli import main; main()", "run", study, TABLE, "-c1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(study.glob(".snakemake/scripts/*.py")):
            time.sleep(0.02)
        process.kill()
    assert any(study.glob(".snakemake/locks/*"))
    spanflow("run", study, TABLE, "--cores", 1)
    assert len(list(study.glob("results/cells/*"))) == 29


@pytest.mark.parametrize(
    ("owner", "on_cluster", "released"),
    [
        ("{dead}@{host}", False, True),
        ("{dead}@{host}", True, False),
        ("{alive}@{host}", False, False),
        ("{dead}@elsewhere", False, False),
        ("no run of ours", False, False),
    ],
)
def test_a_lock_is_released_only_if_nobody_can_be_at_work(tmp_path, owner, on_cluster, released):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        owner = owner.format(dead=ended.pid, alive=os.getppid(), host=socket.gethostname())
    lock, partial = tmp_path / ".snakemake/locks/0.output.lock", tmp_path / "results/masks/.partial-1-a.tif"
    mark = tmp_path / ".snakemake/incomplete/output"
    for file in (lock, partial, mark, tmp_path / ".snakemake/spanflow" / owner):
        file.parent.mkdir(parents=True)
        file.touch()
    mark.write_text(json.dumps({"external_jobid": "17" if on_cluster else None}))
    claim_study(tmp_path, tmp_path / "results")
    assert lock.exists() == partial.exists() == (not released)


@pytest.mark.parametrize("other_run", [False, True])
def test_a_killed_jobs_unfinished_file_goes_although_no_lock_was_left(tmp_path, other_run):
    ours, users = tmp_path / "results/.partial-1-a.tif", tmp_path / "results/.partial-notes.txt"
    unlocked = tmp_path / ".snakemake/spanflow" / f"{os.getppid()}@{socket.gethostname()}"
    for file in (ours, users, *[unlocked] * other_run):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    claim_study(tmp_path, tmp_path / "results")
    assert users.exists()
    assert ours.exists() == other_run


@pytest.mark.parametrize("seed", range(5))
def test_batches_follow_the_images_and_a_new_core_disturbs_few(seed):
    rng = np.random.default_rng(seed)
    cores = [f"s{seed}c{number:03}" for number in range(700)]
    sizes = dict.fromkeys(cores, 5.5) | {cores[18]: 400}
    batches = Batches(cores, None, sizes.get)
    members = list(map(batches.members, batches.names))
    assert [core for batch in members for core in batch] == cores
    assert [cores[18]] in members
    assert max(map(len, members)) == 9
    assert len(members) < 120
    fewer = Batches([core for core in cores if core != cores[300]], None, sizes.get)
    assert len(set(batches.names) - set(fewer.names)) <= 12
    size = int(rng.integers(1, 40))
    assert {len(Batches(cores, size).members(name)) for name in Batches(cores, size).names[:-1]} == {size}
    assert Batches(cores[:2], None).names == [f"{cores[0]}+0", f"{cores[1]}+0"]


def test_the_rule_graph_of_7000_cores_is_that_of_7(study):
    def rule_graph(count):
        names = [f"c{number}" for number in range(count)]
        pd.DataFrame({"core": names, "patient": names}).to_csv(study / "cores.csv", index=False)
        command = ["-m", "snakemake", "-s", SNAKEFILE, "-d", study, "--rulegraph"]
        graph = subprocess.check_output([sys.executable, *command], text=True)
        labels = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
        return {(labels[start], labels[end]) for start, end in re.findall(r"(\d+) -> (\d+)", graph)}

    shutil.rmtree(study / "results")
    (study / "clinical.csv").unlink()
    configure(study, covariates=[], imaging={"cores_per_job": None})
    (study / "panel.csv").write_text("marker,file,role\nDAPI,{core}.tif,nuclear\n")
    tifffile.imwrite(study / "c0.tif", np.ones((8, 8), "u2"))
    for number in range(1, 7000):
        os.link(study / "c0.tif", study / f"c{number}.tif")
    assert ("segment_cells", "measure_cells") in rule_graph(7) == rule_graph(7000)


def test_a_step_rests_on_the_packages_that_it_imports_and_on_no_others(finished):
    ledger = finished / "results" / ".spanflow"
    packages = Basis.load(ledger / "work/batches/masks/core001+9.json.basis").packages
    assert {"protobuf", "imagecodecs", "opencv-python-headless", "numpy"} <= set(packages)
    assert not {"matplotlib", "scikit-learn", "statsmodels"} & set(packages)
    assert packages["numpy"] == np.__version__
    every = sources.imported_packages(sources.PACKAGE.rglob("*.py"))
    optional = {"torch", "timm", "safetensors", "huggingface_hub", "onnx"}
    assert {name for name in every if sources.package_version(name) == "absent"} <= optional


def test_an_unknown_module_is_an_error():
    with pytest.raises(ModuleNotFoundError):
        sources.code_digest("spanflow.stats.moved_elsewhere")


def test_a_folder_changes_with_anything_in_it(tmp_path):
    chunk = tmp_path / "a.zarr" / "0" / "c" / "1" / "0"
    chunk.parent.mkdir(parents=True)
    stamps = []
    for change in (lambda: None, lambda: chunk.write_bytes(b"1"), lambda: os.utime(chunk, (1e9, 1e9))):
        change()
        stamps.append(stamp.__wrapped__(tmp_path / "a.zarr"))
    assert len(set(stamps)) == 3


def test_an_upgraded_package_reruns_the_steps_that_import_it(study, tmp_path, monkeypatch):
    def planned_with_new(package):
        record = tmp_path / package / f"{package}-999.dist-info" / "METADATA"
        record.parent.mkdir(parents=True)
        record.write_text(f"Name: {package}\nVersion: 999\n")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / package), prepend=os.pathsep)
        return set(re.findall(r"rule ([a-z]+)_", spanflow("run", study, TABLE, "--dry-run")))

    assert not planned_with_new("matplotlib")
    assert planned_with_new("protobuf") == {"segment", "measure", "summarize"}
