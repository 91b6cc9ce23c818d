from spanflow.steps.features import extract_family
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    family = snakemake.params.family
    extract_family(family, job.settings, job.layout, job.frozen and job.frozen.families[family])
