# Tissue architecture's tables, and the comparison of groups of patients.

if "architecture" in FAMILIES and not PREDICTING:

    rule compare_architecture:
        input:
            family_files(["architecture"]),
            OUT.family_folder("architecture"),
            [STUDY.file("clinical")] if STUDY.clinical else [],
        output:
            directory(OUT.root / "architecture"),
            OUT.work / "compared_groups.json",
            OUT.exclusions("groups"),
        log:
            LOGS / "compare_architecture.log",
        conda:
            "../envs/analysis.yaml"
        resources:
            mem_mb=memory(2000, times_input=4),
            runtime=minutes(20),
        params:
            given=file_stamps(STUDY.file("clinical")) if STUDY.clinical else [],
            uses=uses("compare", "include", "outcome", "architecture.fdr", code=["steps.architecture"]),
        script:
            "../workflow/scripts/compare_architecture.py"

    EXCLUSIONS.append(OUT.exclusions("groups"))
    REPORTED.extend(rules.compare_architecture.output)
