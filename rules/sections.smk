# From each stack of serial IHC slides to its cell table, glands and maps.

if STUDY.source == "sections":
    from dataclasses import asdict

    from spanflow.histology.stack_files import StackFiles
    from spanflow.study.sections import read_stacks

    STACKS = read_stacks(STUDY.file("sections"))
    EXCLUSIONS.append(OUT.exclusions("sections"))
    REPORTED.append(OUT.qc("sections"))
    TARGETS.append(OUT.qc("sections"))

    def stacks_of(job):
        """A job's own rows of the sheet, so that a change to one stack reruns no other."""
        return lambda wildcards: {
            core: [asdict(section) for section in STACKS[core]] for core in cores_of(job)(wildcards)
        }

    def section_files(job):
        """A missing slide is no input: its stack is recorded as bad, and reruns once the file is there."""
        return lambda wildcards: [
            file
            for core in cores_of(job)(wildcards)
            for section in STACKS[core]
            for file in section.files
            if os.path.exists(file)
        ]

    def section_stamps(job):
        return lambda wildcards: file_stamps(*section_files(job)(wildcards))

    for ending, job in core_jobs(list(STACKS)).items():

        rule:
            name:
                f"process_sections{ending}"
            input:
                section_files(job),
            output:
                [path(core) for core in job for path in (OUT.core_cells, OUT.core_record)],
                [directory(StackFiles(OUT, core).folder) for core in job],
            log:
                LOGS / "process_sections" / f"{job[0]}.log",
            conda:
                "../envs/imaging.yaml"
            resources:
                mem_mb=memory(4000),
                runtime=minutes(30, per_gb=60),
            params:
                stacks=stacks_of(job),
                given=section_stamps(job),
                uses=uses("pixel_size_um", "sections", code=["steps.sections"]),
            script:
                "../workflow/scripts/process_sections.py"

    rule summarize_sections:
        input:
            [OUT.core_record(core) for core in STACKS],
        output:
            OUT.qc("sections"),
            OUT.exclusions("sections"),
        log:
            LOGS / "summarize_sections.log",
        conda:
            "../envs/analysis.yaml"
        resources:
            mem_mb=memory(1000),
            runtime=minutes(10),
        params:
            uses=uses(code=["steps.section_summary"]),
        script:
            "../workflow/scripts/summarize_sections.py"
