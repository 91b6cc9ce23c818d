from spanflow.steps.export import export_outlines
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    export_outlines(job.study, job.layout)
