from pathlib import Path

from spanflow.steps.features import import_family
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    import_family(snakemake.wildcards.family, Path(snakemake.input[0]), job.layout)
