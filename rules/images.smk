# From each core's multiplexed images to its masks and its cell table.

from dataclasses import replace

from spanflow.imaging.paths import tma_record
from spanflow.steps.core_step import MEASURE, REGISTER, SEGMENT, megapixels
from spanflow.study.core_inputs import core_inputs
from spanflow.study.tma import corrected_grid, tma_maps

if STUDY.source == "images":
    IMAGE_CORES = core_inputs(STUDY)
    TMA_MAPS = {path.stem: path for path in tma_maps(STUDY.folder, SETTINGS)}
    # Outputs are kept for the step to see which cores of a job are up to date, unless a rerun is forced.
    FORCED = workflow.dag_settings and (workflow.dag_settings.forceall or workflow.dag_settings.forcerun)

    def existing(files):
        """A missing image is no input: its core is recorded as bad, and reruns once the file is there."""
        return [file for file in files if PLAN.demo or file.exists()]

    def step_cores(step, job, wildcards):
        return [step.part(IMAGE_CORES[name]) for name in cores_of(job)(wildcards)]

    def step_params(step, job):
        return lambda wildcards: [core.to_state() for core in step_cores(step, job, wildcards)]

    def step_stamps(step, job):
        def stamps(wildcards):
            cores = step_cores(step, job, wildcards)
            files = [file for core in cores for file in (*core.files, *step.weights(core, SETTINGS))]
            return [] if PLAN.demo else file_stamps(*dict.fromkeys(files))

        return stamps

    def step_inputs(step, job):
        def files(wildcards):
            for core in step_cores(step, job, wildcards):
                yield from existing(core.files) + step.weights(core, SETTINGS)
                yield from (path(OUT, core.name) for path in step.after)
                yield from [tma_record(OUT, core.slide)] if core.slide else []

        return lambda wildcards: list(dict.fromkeys(files(wildcards)))

    def step_outputs(step, job):
        files = [str(path(OUT, core)) for core in job for path in step.outputs]
        return files if FORCED else [update(file) for file in files]

    def by_size(job, base, per_megapixel, together=max):
        """A resource that grows with the images, by their headers, and on each retry."""

        def amount(wildcards, attempt):
            sizes = [megapixels(IMAGE_CORES[name], OUT) for name in cores_of(job)(wildcards)]
            return int(attempt * (base + per_megapixel * together(sizes)))

        return amount

    def slide_core(wildcards):
        core = next(core for core in IMAGE_CORES.values() if core.slide == wildcards.slide)
        return replace(core.for_registration(), name="")

    def slide_inputs(wildcards):
        tma_map = TMA_MAPS[wildcards.slide]
        return existing([*slide_core(wildcards).files, tma_map, corrected_grid(tma_map)])

    rule find_cores:
        input:
            slide_inputs,
        output:
            tma_record(OUT, "{slide}"),
        log:
            LOGS / "find_cores" / "{slide}.log",
        wildcard_constraints:
            slide=one_of(TMA_MAPS),
        conda:
            "../envs/imaging.yaml"
        resources:
            mem_mb=memory(3000),
            runtime=minutes(15, per_gb=2),
        params:
            core=lambda wildcards: slide_core(wildcards).to_state(),
            given=lambda wildcards: file_stamps(*slide_inputs(wildcards)),
            uses=uses("imaging.registered", code=["steps.find_cores"]),
        script:
            "../workflow/scripts/find_cores.py"

    for ending, job in core_jobs(list(IMAGE_CORES)).items():

        rule:
            name:
                f"register_rounds{ending}"
            input:
                step_inputs(REGISTER, job),
            output:
                step_outputs(REGISTER, job),
            log:
                LOGS / "register_rounds" / f"{job[0]}.log",
            conda:
                "../envs/imaging.yaml"
            resources:
                mem_mb=by_size(job, 1000, 10),
                runtime=by_size(job, 10, 0.005 * len(STUDY.panel), sum),
            params:
                cores=step_params(REGISTER, job),
                given=step_stamps(REGISTER, job),
                uses=uses(*REGISTER.settings, code=[REGISTER.module]),
            script:
                "../workflow/scripts/register_rounds.py"

        rule:
            name:
                f"segment_cells{ending}"
            input:
                step_inputs(SEGMENT, job),
            output:
                step_outputs(SEGMENT, job),
            log:
                LOGS / "segment_cells" / f"{job[0]}.log",
            conda:
                "../envs/imaging.yaml"
            resources:
                mem_mb=by_size(job, 1000, 12),
                runtime=by_size(job, 10, 0.2, sum),
            params:
                cores=step_params(SEGMENT, job),
                given=step_stamps(SEGMENT, job),
                uses=uses(*SEGMENT.settings, code=[SEGMENT.module]),
            script:
                "../workflow/scripts/segment_cells.py"

        rule:
            name:
                f"measure_cells{ending}"
            input:
                step_inputs(MEASURE, job),
            output:
                step_outputs(MEASURE, job),
            log:
                LOGS / "measure_cells" / f"{job[0]}.log",
            conda:
                "../envs/imaging.yaml"
            resources:
                mem_mb=by_size(job, 1000, 14),
                runtime=by_size(job, 10, 0.005 * len(STUDY.panel), sum),
            params:
                cores=step_params(MEASURE, job),
                given=step_stamps(MEASURE, job),
                uses=uses(*MEASURE.settings, code=[MEASURE.module]),
            script:
                "../workflow/scripts/measure_cells.py"

    EXCLUSIONS.append(OUT.exclusions("rounds"))
    REPORTED.append(OUT.qc("rounds"))

    rule summarize_rounds:
        input:
            [OUT.core_record(core) for core in IMAGE_CORES],
        output:
            OUT.qc("rounds"),
            OUT.exclusions("rounds"),
        log:
            LOGS / "summarize_rounds.log",
        conda:
            "../envs/imaging.yaml"
        resources:
            mem_mb=memory(500),
            runtime=minutes(5),
        params:
            cores=list(IMAGE_CORES),
            uses=uses(code=["steps.image_quality"]),
        script:
            "../workflow/scripts/summarize_rounds.py"
