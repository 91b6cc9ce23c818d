"""For a step that puts its job's threads to use itself."""

import os
from typing import Any

from threadpoolctl import threadpool_limits

# Snakemake sets these to each job's threads.
THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "GOTO_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS"),
)


def own_threads(snakemake: Any) -> int:
    """Libraries, loaded or yet to be, then keep to one thread, since the order of their sums depends on the number."""
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    threadpool_limits(1)
    return int(snakemake.threads)
