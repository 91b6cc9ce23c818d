"""SpAn's features over whole cores, for the paper's model without domains."""

from collections.abc import Iterable, Sequence

from spanflow.arrays import Array
from spanflow.cells.domains import DOMAINS
from spanflow.features.base import ByCore, FamilyJob, Features, pool_by_patient
from spanflow.formats.cell_store import CellsDescription
from spanflow.papers.span.features.domains import WHOLE, columns_read, core_features, feature_markers
from spanflow.settings import Settings


def obstacle(description: CellsDescription, settings: Settings) -> str | None:
    return None if description.markers else "the cells have no marker intensities"


def feature_names(description: CellsDescription, settings: Settings) -> list[str]:
    return list(feature_markers(WHOLE, description.markers))


def _gather(job: FamilyJob, domains: Sequence[str], cores: Iterable[tuple[str, Array, Array]]) -> Features:
    # Beside the domains' features these are near copies, so `combined` gets them only in their absence.
    offered: list[str] | None = [] if DOMAINS[0] in job.store.columns else None
    table = pool_by_patient(cores, feature_names(job.store.description, job.settings))
    return Features(table, offered=offered)


extract = ByCore(lambda job: [WHOLE], core_features, _gather, columns_read)
