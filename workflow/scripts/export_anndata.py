from spanflow.steps.export import export_anndata
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    export_anndata(job.layout)
