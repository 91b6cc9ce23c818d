# A table a feature family, with a row a patient.

from spanflow.features.parts import learned_file, part_file

if PLAN.cell_families:

    # In a large study, these two rules do most of each family's work, and its own rule gathers the parts.
    rule learn_features:
        input:
            OUT.prepared_cells,
            lambda wildcards: other_inputs(wildcards.family)(wildcards),
        output:
            learned_file("{family}", OUT),
        log:
            LOGS / "features" / "{family}" / "learn.log",
        conda:
            "../envs/analysis.yaml"
        resources:
            mem_mb=memory(3000),
            runtime=minutes(15, per_gb=5),
        script:
            "../workflow/scripts/learn_family.py"

    rule measure_features:
        input:
            OUT.prepared_cells,
            lambda wildcards: other_inputs(wildcards.family)(wildcards),
            learned_file("{family}", OUT),
        output:
            part_file("{family}", "{part}", "{parts}", OUT),
        log:
            LOGS / "features" / "{family}" / "{part}of{parts}.log",
        benchmark:
            benchmark_of(LOGS / "features" / "{family}" / "{part}of{parts}.log")
        conda:
            "../envs/analysis.yaml"
        resources:
            mem_mb=memory(3000),
            runtime=lambda wildcards, input, attempt: minutes(15, per_gb=60 / int(wildcards.parts))(
                wildcards, input, attempt
            ),
        script:
            "../workflow/scripts/measure_part.py"


for family in PLAN.cell_families:

    rule:
        name:
            f"{family}_features"
        input:
            OUT.prepared_cells,
            other_inputs(family),
            parts=lambda wildcards, family=family: FEATURE_JOBS.parts(family),
        output:
            family_files([family]),
            OUT.exclusions(f"features/{family}"),
            directory(OUT.family_folder(family)),
        log:
            LOGS / "features" / f"{family}.log",
        benchmark:
            benchmark_of(LOGS / "features" / f"{family}.log")
        conda:
            "../envs/analysis.yaml"
        resources:
            mem_mb=memory(3000),
            runtime=minutes(15, per_gb=60),
        params:
            family=family,
        script:
            "../workflow/scripts/extract_family.py"


if STUDY.own_features:

    rule own_features:
        input:
            lambda wildcards: STUDY.own_features[wildcards.family],
        output:
            family_files(["{family}"]),
            OUT.exclusions("features/{family}"),
        log:
            LOGS / "features" / "{family}.log",
        wildcard_constraints:
            family=one_of(STUDY.own_features),
        conda:
            "../envs/analysis.yaml"
        resources:
            mem_mb=memory(1000, times_input=20),
            runtime=minutes(10),
        script:
            "../workflow/scripts/import_family.py"
