# From each core's multiplexed images to its mask and its cell table.

from dataclasses import asdict

from spanflow.steps.images import transforms_file

if STUDY.source == "images":
    PANEL = [asdict(channel) for channel in STUDY.panel]

    def images_of(job):
        """A missing image is no input: its core is recorded as bad, and reruns once the file is there."""
        return lambda wildcards: [
            path
            for core in cores_of(job)(wildcards)
            for path in sorted({channel.path(core) for channel in STUDY.panel})
            if PLAN.demo or path.exists()
        ]

    for ending, job in core_jobs(list(STUDY.cores.index)).items():

        rule:
            name:
                f"register_rounds{ending}"
            input:
                images_of(job),
            output:
                [transforms_file(OUT, core) for core in job],
            log:
                LOGS / "register_rounds" / f"{job[0]}.log",
            conda:
                "../envs/imaging.yaml"
            resources:
                mem_mb=memory(1500),
                runtime=minutes(10, per_gb=10),
            params:
                cores=cores_of(job),
                panel=PANEL,
                uses=uses("pixel_size_um", "imaging.reference_round", code=["steps.images"]),
            script:
                "../workflow/scripts/register_rounds.py"

        rule:
            name:
                f"measure_cells{ending}"
            input:
                images_of(job),
                [transforms_file(OUT, core) for core in job],
            output:
                [path(core) for core in job for path in (OUT.mask, OUT.core_cells, OUT.core_record)],
            log:
                LOGS / "measure_cells" / f"{job[0]}.log",
            conda:
                "../envs/imaging.yaml"
            resources:
                mem_mb=memory(2000),
                runtime=minutes(10, per_gb=20),
            params:
                cores=cores_of(job),
                panel=PANEL,
                uses=uses("pixel_size_um", "imaging", code=["steps.images"]),
            script:
                "../workflow/scripts/measure_cells.py"
