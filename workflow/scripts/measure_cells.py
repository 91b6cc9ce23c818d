from spanflow.imaging.inputs import CoreInputs
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    # OpenCV reads its number of threads when it is imported.
    from spanflow.steps.measure_core import measure_core

    for core in snakemake.params.cores:
        measure_core(CoreInputs.from_state(core), job.settings, job.layout)
