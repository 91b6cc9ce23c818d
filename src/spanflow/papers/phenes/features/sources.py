"""Where a cohort's regions and cell populations come from: serial sections, a cell table, or drawings."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import shapely
import tifffile

from spanflow.arrays import Array
from spanflow.cells.cell_types import CellTyping
from spanflow.cells.neighbourhoods import typing_columns
from spanflow.cells.nests import nests
from spanflow.cells.phenotyping import typed_phenotyping
from spanflow.cells.window import TissueWindow, tissue_window
from spanflow.errors import InputError, choices, some
from spanflow.features.base import FamilyJob
from spanflow.formats.cell_store import CALLED_TYPE, Core, positions
from spanflow.formats.core_records import StackRecord
from spanflow.formats.geojson_regions import read_regions, region_files
from spanflow.formats.output import read_csv, read_json
from spanflow.ihc import stack_files
from spanflow.papers.phenes.features import regions as parts
from spanflow.papers.phenes.features.names import region_name
from spanflow.papers.phenes.features.regions import (
    AROUND_TUMOUR,
    HEALTHY,
    STROMA,
    TISSUE,
    TUMOUR,
    CoreRegions,
)

_MOST_DRAWN = 12
_NO_GLANDS = np.zeros((0, 4))


def require_types(names: list[str], known: list[str], setting: str) -> None:
    for name in names:
        if name not in known:
            place = f"setting `phenes.{setting}`"
            raise InputError("config.yaml", f"the cells have no '{name}'.", choices(name, known), place)


def _region_names(tumour: bool, healthy: bool) -> list[str]:
    return [TISSUE, *([TUMOUR, *[HEALTHY] * healthy, STROMA, *AROUND_TUMOUR] if tumour else [])]


class TableSource:
    """Each cell has one type, and nests of epithelial cells stand in for glands."""

    def __init__(self, job: FamilyJob) -> None:
        self.settings = job.settings.phenes
        self.pixel_size_um = job.settings.pixel_size_um
        if job.frozen:
            self.typing = CellTyping.restore(job.frozen["typing"], job.store)
        else:
            self.typing = typed_phenotyping(job.store, job.settings)[0]
            require_types(self.settings.healthy_cell_types, self.typing.types, "healthy_cell_types")
        # Models of format 1 took any tissue outside the nests for stroma.
        self.strict = not job.frozen or "absent" in job.frozen["catalogue"]
        self.populations = self.typing.types
        self.regions = _region_names(
            "epithelial" in job.store.columns, bool(self.settings.healthy_cell_types)
        )
        self.state: dict[str, Any] | None = self.typing.to_state()

    def members(self, core: Core, populations: list[str]) -> Array:
        """Cells x populations."""
        kind = self.typing.apply(core.cells).codes
        return np.array([kind == self.typing.types.index(name) for name in populations]).T

    def pixel_size(self, core: str) -> float | None:
        return self.pixel_size_um

    def regions_of(self, core: Core) -> CoreRegions:
        xy = positions(core.cells)
        window = tissue_window(xy, pixel_um=stack_files.TISSUE_MAP_UM)
        if TUMOUR not in self.regions:
            return CoreRegions(window, {TISSUE: window.mask}, _NO_GLANDS)
        normal = np.zeros(len(xy), bool)
        if self.settings.healthy_cell_types:
            normal |= self.members(core, self.settings.healthy_cell_types).any(axis=1)
        epithelial = core.cells["epithelial"].to_numpy(bool)
        cancerous, healthy = nests(window, xy, epithelial & ~normal, normal)
        glands = np.r_[parts.nest_table(window, cancerous, True), parts.nest_table(window, healthy, False)]
        cells = (xy, core.cells["stromal"].to_numpy(bool), epithelial & ~normal) if self.strict else None
        masks = parts.from_glands(window, cancerous, healthy, self.settings.band_um, cells)
        return CoreRegions(window, masks, glands)


class SectionSource:
    """A population is all that is positive for a marker, so a CD3+CD8+ cell is in two."""

    state = None

    def __init__(self, job: FamilyJob) -> None:
        self.layout = job.layout
        self.band_um = job.settings.phenes.band_um
        record = self._record(job.store.index.index[0])  # all stacks have the same markers
        self.populations = sorted(record["populations"])
        self.regions = _region_names(record["glands"], record["basal"])

    def _record(self, core: str) -> StackRecord:
        return cast(StackRecord, read_json(self.layout.core_record(core)))

    def members(self, core: Core, populations: list[str]) -> Array:
        types = self._record(core.name)["populations"]
        return np.column_stack([core.cells["cell_type"].isin(types[name]) for name in populations])

    def pixel_size(self, core: str) -> float | None:
        return float(self._record(core)["reference_pixel_um"])

    def regions_of(self, core: Core) -> CoreRegions:
        files = stack_files.StackFiles(self.layout, core.name)
        pixel_um = stack_files.TISSUE_MAP_UM
        tissue = np.pad(tifffile.imread(files.tissue), 1)
        window = TissueWindow(tissue != stack_files.GLASS, np.full(2, -pixel_um), pixel_um)
        if TUMOUR not in self.regions:
            return CoreRegions(window, {TISSUE: window.mask}, _NO_GLANDS)
        cancerous, healthy = tissue == stack_files.CANCEROUS, tissue == stack_files.HEALTHY
        glands = read_csv(files.glands)[["x", "y", "area_um2", "cancerous"]].to_numpy(float)
        return CoreRegions(window, parts.from_glands(window, cancerous, healthy, self.band_um), glands)


Source = TableSource | SectionSource


class Drawings:
    """The user's regions. Class names are matched whatever their letter case, and Tumor is the tumour."""

    def __init__(self, job: FamilyJob, source: Source) -> None:
        self.folder = job.layout.results.parent / str(job.settings.phenes.regions)
        self.files = region_files(self.folder)
        self.source = source
        self.band_um = job.settings.phenes.band_um
        self.cores = [
            core for core, patient in job.store.index["patient"].items() if patient and core in self.files
        ]
        if not self.cores:
            remedy = f"Name each file after its core, such as {job.store.index.index[0]}.geojson."
            raise InputError(self.folder, "has no file for any core.", remedy)
        classes = sorted({name for core in self.cores for name in self._drawn(core)})
        if len(classes) > _MOST_DRAWN:
            cause = f"has {len(classes)} classes of region ({some(classes)}), and the limit is {_MOST_DRAWN}."
            raise InputError(self.folder, cause, "Give the annotations classes, not a name each.")
        self.regions = list(
            dict.fromkeys([TISSUE, *classes, STROMA, *(AROUND_TUMOUR if TUMOUR in classes else ())])
        )

    def _drawn(self, core: str) -> dict[str, Any]:
        areas: dict[str, Any] = {}
        for given, area in read_regions(self.files[core], self.source.pixel_size(core)).items():
            name = region_name(given.casefold())
            name = TUMOUR if name == "tumor" else name
            areas[name] = shapely.union(areas[name], area) if name in areas else area
        return areas

    def redraw(self, core: Core, ours: CoreRegions) -> CoreRegions:
        """An area drawn as `tissue` limits what is measured."""
        drawn = self._drawn(core.name)
        window = ours.window
        if TISSUE in drawn:
            outline = {"outline": drawn.pop(TISSUE)}
            window = replace(window, mask=parts.from_drawing(window, outline, self.band_um)["outline"])
        return CoreRegions(window, parts.from_drawing(window, drawn, self.band_um), ours.glands)


def commonest(job: FamilyJob, source: Source) -> list[str]:
    """The populations, the most numerous first."""
    called = isinstance(source, TableSource) and CALLED_TYPE in job.store.columns
    cores = job.store.cores([CALLED_TYPE] if called else typing_columns(job.store))
    counts = np.sum([source.members(core, source.populations).sum(axis=0) for core in cores], 0)
    return [name for _, name in sorted(zip(-counts, source.populations, strict=True))]
