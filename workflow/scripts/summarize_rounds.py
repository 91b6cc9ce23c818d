from spanflow.steps.image_quality import summarize_rounds
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    summarize_rounds(snakemake.params.cores, job.layout)
