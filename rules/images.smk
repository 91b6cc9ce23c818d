# From each core's multiplexed images to its masks and its cell table.
#
# A job works through a batch of cores. Its output stands for their files, which the job's record of what it wrote
# lists: see "Batches" in docs/architecture.md.

from spanflow.engine.image_jobs import CoreJob, ImageJobs
from spanflow.imaging.inputs import CoreInputs
from spanflow.imaging.paths import tma_record

if STUDY.source == "images":
    IMAGES = ImageJobs(STUDY, OUT, simulated=PLAN.demo)
    REGISTERING = CoreJob(IMAGES, CoreInputs.for_registration)
    SEGMENTING = CoreJob(IMAGES, CoreInputs.for_segmentation)
    MEASURING = CoreJob(IMAGES, CoreInputs.for_measurement)
    CORE_BATCHES = IMAGES.batches
    CELL_BATCHES = every_batch("cells", CORE_BATCHES)

    rule find_cores:
        input:
            IMAGES.slide_inputs,
        output:
            tma_record(OUT, "{slide}"),
        log:
            LOGS / "find_cores" / "{slide}.log",
        benchmark:
            benchmark_of(LOGS / "find_cores" / "{slide}.log")
        wildcard_constraints:
            slide=one_of(IMAGES.maps),
        conda:
            "../envs/imaging.yaml"
        resources:
            mem_mb=memory(3000),
            runtime=minutes(15, per_gb=2),
        params:
            core=lambda wildcards: IMAGES.slide_core(wildcards).to_state(),
        script:
            "../workflow/scripts/find_cores.py"

    rule register_rounds:
        input:
            REGISTERING.images,
        output:
            OUT.batch("transforms", "{batch}"),
        log:
            LOGS / "register_rounds" / "{batch}.log",
        benchmark:
            benchmark_of(LOGS / "register_rounds" / "{batch}.log")
        group:
            "core"
        conda:
            "../envs/imaging.yaml"
        resources:
            mem_mb=REGISTERING.by_size(1000, 10),
            runtime=REGISTERING.by_size(10, 0.005 * len(STUDY.panel), sum),
        params:
            cores=REGISTERING.states,
        script:
            "../workflow/scripts/register_rounds.py"

    rule segment_cells:
        input:
            SEGMENTING.images,
            OUT.batch("transforms", "{batch}"),
            IMAGES.weights,
        output:
            OUT.batch("masks", "{batch}"),
        log:
            LOGS / "segment_cells" / "{batch}.log",
        benchmark:
            benchmark_of(LOGS / "segment_cells" / "{batch}.log")
        # A batch is finished before the next is begun, so that registration's scratch files do not pile up.
        priority: 1
        group:
            "core"
        conda:
            "../envs/imaging.yaml"
        resources:
            mem_mb=SEGMENTING.by_size(1000, 12),
            runtime=SEGMENTING.by_size(10, 0.2, sum),
        params:
            cores=SEGMENTING.states,
        script:
            "../workflow/scripts/segment_cells.py"

    rule measure_cells:
        input:
            MEASURING.images,
            OUT.batch("transforms", "{batch}"),
            OUT.batch("masks", "{batch}"),
        output:
            OUT.batch("cells", "{batch}"),
        log:
            LOGS / "measure_cells" / "{batch}.log",
        benchmark:
            benchmark_of(LOGS / "measure_cells" / "{batch}.log")
        priority: 2
        group:
            "core"
        conda:
            "../envs/imaging.yaml"
        resources:
            mem_mb=MEASURING.by_size(1000, 14),
            runtime=MEASURING.by_size(10, 0.005 * len(STUDY.panel), sum),
        params:
            cores=MEASURING.states,
        script:
            "../workflow/scripts/measure_cells.py"

    rule summarize_rounds:
        input:
            CELL_BATCHES,
        output:
            OUT.qc("rounds"),
            OUT.exclusions("rounds"),
        log:
            LOGS / "summarize_rounds.log",
        # It ends the stage "Images", and would otherwise wait for all larger jobs.
        priority: 3
        localrule: True
        conda:
            "../envs/imaging.yaml"
        resources:
            mem_mb=memory(500),
            runtime=minutes(5),
        params:
            cores=list(IMAGES.cores),
        script:
            "../workflow/scripts/summarize_rounds.py"
