from spanflow.steps.heterogeneity import write_heterogeneity
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    write_heterogeneity(job.settings, job.layout, snakemake.params.modelling)
