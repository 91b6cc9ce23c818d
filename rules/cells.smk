# From each core's cells to the cohort's, filtered, normalized and divided into domains.

from spanflow.cells.cell_types import typing_files
from spanflow.engine.feature_jobs import FeatureJobs
from spanflow.formats.dialects import registry
from spanflow.study.excluded_regions import ExcludedRegions

FEATURE_JOBS = FeatureJobs(STUDY, OUT, IMAGES if STUDY.source == "images" else None)

if STUDY.source:
    if STUDY.source == "table":
        MEASURED = [part for file in STUDY.cell_files for part in registry.parts_of(file)]
    else:
        MEASURED = CELL_BATCHES

    SHEETS = [*STUDY.core_sheets, *([STUDY.file("panel")] if STUDY.panel else [])]

    rule collect_cells:
        input:
            MEASURED,
            SHEETS,
            lambda wildcards: list(ExcludedRegions(STUDY).files.values()),
        output:
            OUT.collected_cells,
            OUT.exclusions("cells"),
        log:
            LOGS / "collect_cells.log",
        benchmark:
            benchmark_of(LOGS / "collect_cells.log")
        conda:
            "../envs/analysis.yaml"
        threads: lambda wildcards: FEATURE_JOBS.threads_before
        resources:
            mem_mb=memory(2000, times_input=2) if STUDY.source == "table" else memory(4000),
            runtime=(
                minutes(10, per_gb=10) if STUDY.source == "table" else minutes(10 + len(STUDY.cores) // 20)
            ),
        script:
            "../workflow/scripts/collect_cells.py"

    rule prepare_cells:
        input:
            OUT.collected_cells,
            typing_files(STUDY.settings),
        output:
            OUT.prepared_cells,
            OUT.preparation,
            OUT.qc("cores"),
            OUT.qc("markers"),
        log:
            LOGS / "prepare_cells.log",
        benchmark:
            benchmark_of(LOGS / "prepare_cells.log")
        conda:
            "../envs/analysis.yaml"
        threads: lambda wildcards: FEATURE_JOBS.threads_before
        resources:
            mem_mb=memory(2500),
            runtime=minutes(10, per_gb=10),
        script:
            "../workflow/scripts/prepare_cells.py"

    # Apart from `prepare_cells`, so that the features need not wait for it.
    rule list_cells:
        input:
            OUT.prepared_cells,
        output:
            OUT.phenotypes,
            OUT.neighbourhoods,
        log:
            LOGS / "list_cells.log",
        conda:
            "../envs/analysis.yaml"
        resources:
            mem_mb=memory(2500),
            runtime=minutes(10, per_gb=10),
        script:
            "../workflow/scripts/list_cells.py"


if STUDY.source in ("images", "sections"):

    # So that one core's file can be named as a target. Its batch has written it, and `update` leaves it in place.
    rule core_file:
        input:
            lambda wildcards: OUT.batch(
                wildcards.folder.replace("nuclei", "masks"), CORE_BATCHES.of_core[wildcards.core]
            ),
        output:
            update(OUT.results / "{folder}" / "{core}.{suffix}"),
        log:
            LOGS / "core_file" / "{folder}" / "{core}.{suffix}.log",
        wildcard_constraints:
            folder="cells|masks|nuclei",
            core="[^/]+",
            suffix=r"parquet|ome\.tif",
        localrule: True
        conda:
            "../envs/imaging.yaml"
        shell:
            "test -e {output:q}"
