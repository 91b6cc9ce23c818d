from pathlib import Path

from spanflow.histology.files import HistologyFiles
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    from spanflow.steps.encoder import embed_labelled_tiles

    embed_labelled_tiles(Path(), job.settings, HistologyFiles(job.layout), snakemake.threads)
