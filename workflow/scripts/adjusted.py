from spanflow.steps.adjusted import write_adjusted
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    write_adjusted(job.settings, job.layout)
