"""Keeping Snakemake's scheduler quiet while jobs wait their turn.

Left alone it wakes once a second for each job that has ever finished, and each time looks up the size of every waiting
job's every input. With hundreds of cores' images, that takes a processor to itself.
"""

from collections.abc import Iterable
from typing import Any

from snakemake.scheduling.job_scheduler import JobScheduler

_WAKE_LATER = JobScheduler._schedule_reevalutation


def _wake_later_if_need_be(scheduler: Any, delay: int) -> None:
    """A job that ends wakes the scheduler anyway."""
    held_back = scheduler.job_rate_limiter and not scheduler.job_rate_limiter.get_free_jobs()
    if held_back or not scheduler.running or scheduler.workflow.dag.queue_input_jobs:
        _WAKE_LATER(scheduler, delay)


async def _size_new_inputs(scheduler: Any, jobs: Iterable[Any]) -> None:
    """Sizes only decide which job goes first."""
    for path in {path for job in jobs for path in job.input} - scheduler._input_sizes.keys():
        scheduler._input_sizes[path] = await path.size() if await path.exists() else None


def calm_the_scheduler() -> None:
    JobScheduler._schedule_reevalutation = _wake_later_if_need_be
    JobScheduler.update_input_sizes = _size_new_inputs
