import io
import logging
from pathlib import Path

import pandas as pd
import pytest
from rich.console import Console
from snakemake_interface_logger_plugins.common import LogEvent

from spanflow.engine.job import BUG
from spanflow.errors import InputError
from spanflow.formats.output import write_csv
from spanflow.layout import Layout
from spanflow.locations import SNAKEFILE, WORKFLOW
from spanflow.terminal.ending import ending
from spanflow.terminal.failures import Failure
from spanflow.terminal.launch import OWN_OUTPUT, parse
from spanflow.terminal.logger import Watcher
from spanflow.terminal.stages import Stages
from spanflow.validation.verdict import Verdict

PLACE = ["--snakefile", str(SNAKEFILE), "--cores", "1"]
STAMP = "2026-01-02 03:04:05,678"


@pytest.mark.parametrize("flag", ["-n", "--dag", "--verbose", "--quiet", "--touch", "--no-such-flag"])
def test_snakemake_speaks_for_itself_when_asked(flag):
    assert parse([*PLACE, flag]) is None


def test_a_run_on_slurm_gets_the_terminal():
    _, options = parse([*PLACE, "--profile", str(WORKFLOW / "profiles" / "slurm")])
    assert options.executor == "slurm"
    assert set(OWN_OUTPUT) < set(vars(options))


def test_the_time_left_allows_for_each_rules_pace_and_for_jobs_side_by_side():
    stages = Stages({"validate_fold": 8, "write_report": 1, "all": 1, "total": 10}, now=0)
    assert stages.totals == {"Validation": 8, "Report": 1}
    for job in (1, 2):
        stages.start(job, "validate_fold", 0)
    assert stages.seconds_left(5) is None
    for job in (1, 2):
        assert stages.finish(job, 10) is None
    assert stages.seconds_left(10, "Validation") == 30
    assert stages.seconds_left(10, "Report") == 10


def test_a_rule_that_is_split_into_many_jobs_is_not_expected_to_take_that_many_times_as_long():
    stages = Stages({"collect_cells": 1, "measure_features": 40}, now=0)
    stages.start(1, "collect_cells", 0)
    stages.finish(1, 10)
    assert stages.seconds_left(10) == 10


def test_piped_a_stage_is_a_line_and_a_retry_mends_a_failure():
    watcher = Watcher(Path("study"), Console(file=(printed := io.StringIO()), force_terminal=False))
    job = {"jobid": 3, "rule_name": "collect_cells", "log": ["a.log"]}

    def hear(event, **fields):
        watcher.hear(logging.makeLogRecord({"levelno": logging.INFO, "event": event, **fields}))

    hear(LogEvent.RUN_INFO, stats={"collect_cells": 1, "total": 1})
    hear(LogEvent.JOB_INFO, **job)
    hear(LogEvent.GROUP_ERROR, job_error_info=[job], aux_logs=["slurm.log"])
    assert watcher.failures == {3: Failure("collect_cells", [Path("study/a.log"), Path("study/slurm.log")])}
    hear(LogEvent.JOB_INFO, **job)
    hear(LogEvent.JOB_FINISHED, job_id=3)
    assert not watcher.failures
    assert [line.partition(" after")[0] for line in printed.getvalue().splitlines()] == [
        "Running 1 job.",
        "Cells: done",
    ]


def test_a_failure_is_told_without_its_traceback(tmp_path):
    def told(last):
        log.write_text(f"{STAMP} A note.\n{STAMP} {last}\n")
        return Failure("cohort", [log]).explain(Path("snakemake.log"))

    log = tmp_path / "cohort.log"
    error = InputError("clinical.csv", "is wrong.", "Mend it.")
    assert told(error) == str(error)
    bug = told(f'{BUG}\nTraceback (most recent call last):\n  File "a.py", line 1\n    a["b"]\nKeyError: b')
    assert "cohort failed: KeyError: b\n" in bug
    assert bug.endswith(str(log))
    assert "Traceback" not in bug
    assert "without giving a cause" in told("Another note.")


def test_each_endpoints_verdict_is_told_unless_it_may_be_out_of_date(tmp_path):
    row = {"model": "combined", "metric": "c_index", "estimate": 0.71, "low": 0.62, "high": 0.8}
    for endpoint, p in ((None, 0.001), ("relapse", 0.4)):
        layout = Layout(tmp_path / "results", endpoint=endpoint)
        Verdict(p < 0.05, None, p, None, ["[bold]Few[/] events."]).save(layout)
        write_csv(pd.DataFrame([row]), layout.validation("performance"))

    def told(*current):
        return "\n".join(line.plain for line in ending(tmp_path, Layout(), ["relapse"], current))

    first, second = told(Layout().verdict, Layout(endpoint="relapse").verdict).split("Endpoint relapse")
    assert "predicts the outcome (p = 0.001)" in first
    assert "C-index of 0.71 (0.62 to 0.80)" in first
    assert "Caution: [bold]Few[/] events." in first
    assert "No evidence of signal (p = 0.4)" in second
    assert told(Layout().phenotype_report) == f"Report on cell types: {tmp_path / Layout().phenotype_report}"
