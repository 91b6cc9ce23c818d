# What was left out, and the report.


rule exclusions:
    input:
        EXCLUSIONS,
    output:
        OUT.exclusions(),
    log:
        LOGS / "exclusions.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        mem_mb=memory(500),
        runtime=minutes(5),
    params:
        uses=uses(code=["steps.exclusions"]),
    script:
        "../workflow/scripts/exclusions.py"


if not PREDICTING:
    TARGETS.append(OUT.report)

    rule write_report:
        input:
            REPORTED,
            OUT.exclusions(),
        output:
            OUT.report,
        log:
            LOGS / "report.log",
        conda:
            "../envs/analysis.yaml"
        resources:
            mem_mb=memory(3000),
            runtime=minutes(30),
        params:
            families=FAMILIES,
            uses=uses(*config, code=["steps.report"]),
        script:
            "../workflow/scripts/report.py"
