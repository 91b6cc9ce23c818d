"""What every script of the workflow runs inside: its log, its threads, its settings and its records."""

import ctypes
import gc
import logging
import os
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanflow.engine.basis import Basis, job_file
from spanflow.engine.endpoints import endpoint_of
from spanflow.engine.watch import Watch, loaded_modules
from spanflow.errors import InputError
from spanflow.formats.ledger import SUFFIX, Ledger
from spanflow.formats.output import write_json
from spanflow.layout import Layout
from spanflow.locations import WORKFLOW
from spanflow.settings import Settings

if TYPE_CHECKING:
    from spanflow.study.folder import Study
    from spanflow.validation.frozen import FrozenModel

log = logging.getLogger("spanflow")
# In a job's log, this comes before a traceback.
BUG = "The job failed."
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

# Importing makes hundreds of thousands of objects and no garbage, so the collector may look far less often.
gc.set_threshold(50_000)


@dataclass(frozen=True)
class Job:
    settings: Settings
    layout: Layout

    @cached_property
    def study(self) -> "Study":
        from spanflow.study.folder import Study

        return Study(Path(), self.settings)

    @cached_property
    def frozen(self) -> "FrozenModel | None":
        """The model that is being applied, if one is."""
        if not self.settings.frozen_model:
            return None
        from spanflow.validation.frozen import FrozenModel

        return FrozenModel.load(Path(self.settings.frozen_model))


def _limit_threads(threads: int) -> None:
    # Snakemake limits the other libraries' threads. Only OpenCV may have read its variable by now.
    for name in ("OPENCV_FOR_THREADS_NUM", "TIFFFILE_NUM_THREADS", "ZARR_THREADING__MAX_WORKERS"):
        os.environ[name] = str(threads)
    if opencv := sys.modules.get("cv2"):
        opencv.setNumThreads(threads)


def keep_freed_memory() -> None:
    """glibc hands freed arrays back to the system, which then has to clear every page again for the next ones."""
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in ((_M_MMAP_THRESHOLD, 32), (_M_TRIM_THRESHOLD, 128)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def _start_log(file: str) -> None:
    logging.basicConfig(filename=file, filemode="w", encoding="utf-8", format="%(asctime)s %(message)s")
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


def _script() -> list[Path]:
    """Snakemake runs a copy of the script, and gives it the original's name."""
    file = Path(getattr(sys.modules["__main__"], "__file__", "")).resolve()
    return [file] if file.is_relative_to(WORKFLOW / "workflow") else []


@contextmanager
def _recorded(snakemake: Any, job: Job) -> Iterator[None]:
    """List what the job writes. If it ends well, also note what it made that from."""
    outputs = list(map(Path, snakemake.output))
    logs = [Path(snakemake.log[0]), benchmark_of(Path(snakemake.log[0]))]
    basis_file = job_file(outputs[0], ".basis", job.layout)
    basis_file.unlink(missing_ok=True)
    basis = Basis.declared(snakemake.input, snakemake.params, job.layout)
    ledger = Ledger(job_file(outputs[0], SUFFIX, job.layout), job.layout.ledger)
    ledger.claim(*outputs, *logs)  # the run has made sure that they are free
    _start_log(snakemake.log[0])
    Ledger.active = ledger
    watch = Watch(job.settings)
    try:
        yield
        if "batch" in snakemake.wildcards.keys():  # noqa: SIM118
            # It differs each time, or Snakemake would find the next step's input unchanged.
            write_json({"finished": time.time()}, outputs[0])
    finally:
        watch.stop()
        Ledger.active = None
        wrote = ledger.close(still_open=logs)
    basis = basis.with_files(watch.files, [*loaded_modules(), *_script()], job.settings, job.layout)
    replace(basis.with_settings(watch.settings, job.settings), wrote=wrote).save(basis_file)


def benchmark_of(log_file: Path) -> Path:
    """Where Snakemake notes a job's time and memory."""
    return log_file.with_suffix(".tsv")


@contextmanager
def job_of(snakemake: Any) -> Iterator[Job]:
    """Bad input ends the job with its message. A bug keeps its traceback, in the log too."""
    _limit_threads(snakemake.threads)
    keep_freed_memory()
    endpoint = endpoint_of(snakemake.wildcards)
    settings = Settings.model_validate(snakemake.config).for_endpoint(endpoint)
    job = Job(settings, Layout(predicting=bool(settings.frozen_model), endpoint=endpoint))
    try:
        with _recorded(snakemake, job):
            yield job
    except InputError as error:
        log.error("%s", error)
        sys.exit(f"\nspanflow: {error}\n")
    except Exception:
        log.exception(BUG)
        raise
    total = time.process_time()
    in_other_threads = total - time.thread_time()
    log.info(
        "%s took %.1f CPU seconds, %.1f of them in other threads.", snakemake.rule, total, in_other_threads
    )
    gc.freeze()  # spares Python a search of them all as it exits
