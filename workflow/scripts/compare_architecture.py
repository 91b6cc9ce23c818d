from spanflow.steps.architecture import write_architecture
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    write_architecture(job.study, job.layout)
