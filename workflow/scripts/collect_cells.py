from spanflow.steps.collect import collect_cells
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    collect_cells(job.study, job.layout)
