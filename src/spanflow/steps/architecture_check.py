"""The faults in the architecture's settings and files that can be told before any job."""

from spanflow.errors import InputError
from spanflow.study.folder import Study


def _check(study: Study) -> None:
    settings, wanted = study.settings, study.settings.architecture
    if wanted.boundary.regions:
        from spanflow.features.tissue_architecture.boundary import read_compartment
        from spanflow.formats.geojson_regions import region_files

        for path in region_files(study.folder / wanted.boundary.regions).values():
            read_compartment(path, settings.pixel_size_um)
    if settings.frozen_model:
        return
    if wanted.cell_types.names:
        from spanflow.formats.sheets import read_sheet

        read_sheet(study.folder / wanted.cell_types.names, required=("cluster", "name"))
    if settings.compare:
        from spanflow.analyses.patient_groups import check_compare

        check_compare(study.clinical, settings)
    if study.source == "images":
        from spanflow.cells.cell_types import check_markers

        check_markers([channel.marker for channel in study.panel if channel.is_marker], settings)


def check_architecture(study: Study) -> list[InputError]:
    try:
        if "architecture" in study.analyses:
            _check(study)
    except InputError as error:
        return [error]
    return []
