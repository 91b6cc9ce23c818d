from pathlib import Path

from spanflow.steps.exclusions import gather_exclusions
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    gather_exclusions(map(Path, snakemake.input), job.layout)
