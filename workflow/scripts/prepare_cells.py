from spanflow.engine.job import job_of
from spanflow.engine.threads import own_threads
from spanflow.steps.prepare import prepare_cells

with job_of(snakemake) as job:
    prepare_cells(job.settings, job.layout, job.frozen and job.frozen.preparation, own_threads(snakemake))
