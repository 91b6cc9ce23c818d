from spanflow.imaging.inputs import CoreInputs
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    # OpenCV reads its number of threads when it is imported.
    from spanflow.steps.segment_core import segment_core

    for core in snakemake.params.cores:
        segment_core(CoreInputs.from_state(core), job.settings, job.layout)
