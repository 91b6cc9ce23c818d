from spanflow.histology.files import HistologyFiles
from spanflow.steps.embeddings import embed_slides
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    embed_slides(
        snakemake.params.slides, job.settings.histology, HistologyFiles(job.layout), snakemake.threads
    )
