from spanflow.steps.freeze import freeze_models
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    freeze_models(job.settings, job.layout)
