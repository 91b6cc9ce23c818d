from spanflow.steps.cohort import build_cohort
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    build_cohort(job.study, snakemake.params.families, job.layout)
