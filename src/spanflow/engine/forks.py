"""Having Snakemake start our jobs from `engine/fork_server.py`, where that is the same as starting a new Python."""

import atexit
import os
import resource
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from snakemake.script import PythonScript

from spanflow.engine.threads import THREAD_LIMITS
from spanflow.locations import WORKFLOW

_IN_A_NEW_PYTHON = PythonScript.execute_script
# Fewer jobs than this would not repay the server's imports.
_LEAST_JOBS = 4
_TEMPORARY = ("TMPDIR", "TMP", "TEMPDIR", "TEMP")


class Forks:
    """The server starts with the first job. `label` shows in its command line, and so in every job's."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._lock = threading.Lock()
        self._server: subprocess.Popen[bytes] | None = None
        self._requests, self._servers_end = socket.socketpair()

    def _start(self) -> None:
        # -P keeps the study's folder off the path of imports.
        command = [sys.executable, "-P", "-m", "spanflow.engine.fork_server", self._label]
        with self._servers_end as theirs:
            one_thread = os.environ | dict.fromkeys(THREAD_LIMITS, "1")
            self._server = subprocess.Popen(command, stdin=theirs.fileno(), env=one_thread)
        atexit.register(self.stop)

    def stop(self) -> None:
        """Waiting for the server also adds the jobs' CPU time to this process's, as `time` reports it."""
        self._requests.close()
        if self._server:
            self._server.wait()

    def run(self, script: str, environment: dict[str, str], benchmark: Any = None) -> int:
        """Returns the job's exit status, which is 1 if the server is gone."""
        began = time.monotonic()
        line, theirs = Pipe()
        with line, suppress(EOFError, ConnectionError):
            line.send((script, environment))
            with self._lock, theirs:
                if not self._server:
                    self._start()
                socket.send_fds(self._requests, [b"."], [theirs.fileno()])
            while not isinstance(news := line.recv(), int):
                if benchmark is not None:
                    _note(news, time.monotonic() - began, benchmark)
            return news
        return 1


def _note(used: resource.struct_rusage, seconds: float, benchmark: Any) -> None:
    """The kernel's count is exact and free. Snakemake would sample the job twice a second."""
    benchmark.running_time = seconds
    benchmark.cpu_time = used.ru_utime + used.ru_stime
    benchmark.cpu_usage = 100 * benchmark.cpu_time
    benchmark.max_rss = used.ru_maxrss / 2**10
    benchmark.io_in = used.ru_inblock / 2**11
    benchmark.io_out = used.ru_oublock / 2**11
    benchmark.data_collected = True


def _is_plain(script: Any) -> bool:
    """One of ours, with one thread, in this Python and this folder."""
    elsewhere = script.conda_env or script.container_img or script.env_modules or script.shadow_dir
    ours = script.is_local and Path(script.local_path).resolve().is_relative_to(WORKFLOW / "workflow")
    return bool(ours and not elsewhere and script.threads == 1)


def fork_jobs(workflow: Any) -> None:
    """Only on Linux, since macOS's own libraries do not survive a fork."""
    if sys.platform != "linux":
        return
    # A later run knows a killed one's jobs by this folder in their command lines.
    forks = Forks(f"{Path('.snakemake/scripts').resolve()}{os.sep}")

    def execute_script(script: Any, fname: str, edit: bool = False) -> None:
        worthwhile = workflow.local_exec and len(workflow.dag) >= _LEAST_JOBS
        if not (worthwhile and _is_plain(script)) or workflow.execution_settings.debug:
            _IN_A_NEW_PYTHON(script, fname, edit)
            return
        folder = script.resources.get("tmpdir")
        if status := forks.run(
            fname, dict.fromkeys(_TEMPORARY, folder) if folder else {}, script.bench_record
        ):
            raise subprocess.CalledProcessError(status, f"{sys.executable} {fname}")

    PythonScript.execute_script = execute_script
