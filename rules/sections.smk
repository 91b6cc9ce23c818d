# From each stack of serial IHC slides to its cell table, glands and maps.

if STUDY.source == "sections":
    from spanflow.engine.section_jobs import SectionJobs
    from spanflow.study.sections import read_stacks

    SECTIONS = SectionJobs(read_stacks(STUDY.file("sections")), SETTINGS.imaging.cores_per_job or 1)
    CORE_BATCHES = SECTIONS.batches
    CELL_BATCHES = every_batch("cells", CORE_BATCHES)

    rule process_sections:
        input:
            SECTIONS.inputs,
        output:
            OUT.batch("cells", "{batch}"),
        log:
            LOGS / "process_sections" / "{batch}.log",
        benchmark:
            benchmark_of(LOGS / "process_sections" / "{batch}.log")
        conda:
            "../envs/imaging.yaml"
        resources:
            mem_mb=memory(4000),
            runtime=minutes(30, per_gb=60),
        params:
            stacks=SECTIONS.stacks,
        script:
            "../workflow/scripts/process_sections.py"

    rule summarize_sections:
        input:
            CELL_BATCHES,
        output:
            OUT.qc("sections"),
            OUT.exclusions("sections"),
        log:
            LOGS / "summarize_sections.log",
        priority: 3
        localrule: True
        conda:
            "../envs/analysis.yaml"
        resources:
            mem_mb=memory(1000),
            runtime=minutes(10),
        script:
            "../workflow/scripts/summarize_sections.py"
