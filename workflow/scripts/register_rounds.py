from spanflow.imaging.channels import Channel
from spanflow.steps.images import register_core
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    panel = [Channel(**channel) for channel in snakemake.params.panel]
    for core in snakemake.params.cores:
        register_core(core, panel, job.settings, job.layout)
