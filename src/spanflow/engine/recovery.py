"""Picking up after a run that was killed. This needs Snakemake's own locks and marks, in .snakemake/."""

import atexit
import os
import shutil
import socket
import sys
import time
from pathlib import Path

import psutil

from spanflow.formats.ledger import PARTIAL


def claim_study(folder: Path, results: Path) -> None:
    """Note that this process works here, and clear up after any that died here: its lock, its jobs and its files.

    Snakemake's lock stands wherever someone may still be at work: on this machine, on another, or on a cluster.
    """
    state, host = folder.resolve() / ".snakemake", socket.gethostname()
    runs, locks = state / "spanflow", state / "locks"
    others = list(runs.glob("*@*"))
    dead = [run for run in others if run.name.partition("@")[2] == host and not _is_running(run)]
    if not any(locks.glob("*.lock")):
        dead = [run for run in others if run in dead or run.name.partition("@")[2] != host]
    elif others and dead == others and not _submitted_jobs(state):
        _wait_for_jobs(state)
        shutil.rmtree(locks)
    else:
        dead = []
    if dead == others and not any(locks.glob("*.lock")) and not _submitted_jobs(state):
        # A job that was killed leaves these even where Snakemake itself ended in good order.
        for partial in results.rglob(f"{PARTIAL}[0-9]*-*"):
            partial.unlink()
    for run in dead:
        run.unlink(missing_ok=True)
    own = runs / f"{os.getpid()}@{host}"
    runs.mkdir(parents=True, exist_ok=True)
    own.touch()
    atexit.register(own.unlink, missing_ok=True)


def _is_running(run: Path) -> bool:
    pid = int(run.name.partition("@")[0])
    try:
        return pid != os.getpid() and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _submitted_jobs(state: Path) -> bool:
    """Snakemake marks each unfinished output with its job's number on the cluster, or null."""
    marks = (file for file in (state / "incomplete").rglob("*") if file.is_file())
    return any('"external_jobid": "' in mark.read_text() for mark in marks)


def _wait_for_jobs(state: Path) -> None:
    """Jobs outlive a Snakemake that alone was killed. Each runs a script from this folder."""
    scripts = f"{state / 'scripts'}{os.sep}"

    def at_work() -> bool:
        commands = (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))
        return any(scripts in word for command in commands for word in command)

    if at_work():
        print("spanflow: waiting for the jobs of a run that was killed.", file=sys.stderr, flush=True)
    while at_work():
        time.sleep(1)
