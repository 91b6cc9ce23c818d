# Cells and outlines for other tools. A run makes them if `export` asks, or if they are named as targets.

from spanflow.steps.export import anndata_file, outlines_folder

if STUDY.source:
    if SETTINGS.export.anndata:
        TARGETS.append(anndata_file(OUT))
    if SETTINGS.export.outlines:
        TARGETS.append(outlines_folder(OUT))

    rule export_anndata:
        input:
            OUT.collected_cells,
            OUT.prepared_cells,
        output:
            anndata_file(OUT),
        log:
            LOGS / "export_anndata.log",
        conda:
            "../envs/analysis.yaml"
        resources:
            mem_mb=memory(2000, times_input=1),
            runtime=minutes(10, per_gb=5),
        params:
            uses=uses(code=["steps.export"]),
        script:
            "../workflow/scripts/export_anndata.py"

    rule export_outlines:
        input:
            OUT.prepared_cells,
            [OUT.mask(core) for core in STUDY.cores.index] if STUDY.source == "images" else [],
        output:
            directory(outlines_folder(OUT)),
        log:
            LOGS / "export_outlines.log",
        conda:
            "../envs/imaging.yaml"
        resources:
            mem_mb=memory(4000),
            runtime=minutes(20, per_gb=120),
        params:
            uses=uses("pixel_size_um", code=["steps.export"]),
        script:
            "../workflow/scripts/export_outlines.py"
