"""The scheduler sleeps while jobs wait their turn, and still wakes when only a limit on their rate holds them back."""

import subprocess
import sys

SNAKEFILE = """
import atexit
from snakemake.scheduling.job_scheduler import JobScheduler
from spanflow.engine.scheduling import calm_the_scheduler

calm_the_scheduler()
rounds = []
select = JobScheduler.job_selector
JobScheduler.job_selector = lambda *arguments: rounds.append(1) or select(*arguments)
atexit.register(lambda: print(len(rounds)))

rule all:
    input: expand("{number}.done", number=range(6))

rule wait:
    input: "Snakefile"
    output: "{number}.done"
    shell: "sleep 0.2; touch {output}"
"""


def rounds_of_scheduling(folder, limit):
    (folder / "Snakefile").write_text(SNAKEFILE)
    flags = ["--cores=1", "--scheduler=greedy", f"--max-jobs-per-timespan={limit}"]
    command = [sys.executable, "-m", "snakemake", *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, timeout=120)
    assert len(list(folder.glob("*.done"))) == 6
    return int(done.stdout)


def test_it_chooses_once_for_each_job(tmp_path):
    assert rounds_of_scheduling(tmp_path, "100/1s") == 7


def test_jobs_that_a_limit_holds_back_still_run(tmp_path):
    assert rounds_of_scheduling(tmp_path, "3/2s") > 7
