from pathlib import Path

import pandas as pd

from spanflow.simulate.cohort import SimulatedCohort
from spanflow.simulate.studies import write_images
from spanflow.steps.job import job_of

with job_of(snakemake) as job:
    write_images(SimulatedCohort(), snakemake.params.cores, pd.read_csv(snakemake.input.panel), Path())
