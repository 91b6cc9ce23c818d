from pathlib import Path

from spanflow.formats.gene_sets import download_wikipathways
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    pathways = job.settings.pathways
    download_wikipathways(pathways.wikipathways_url, pathways.gene_info_url, Path(snakemake.output[0]))
