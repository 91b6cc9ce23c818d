from spanflow.engine.job import job_of
from spanflow.engine.threads import own_threads
from spanflow.steps.collect import collect_cells

with job_of(snakemake) as job:
    collect_cells(job.study, job.layout, own_threads(snakemake))
