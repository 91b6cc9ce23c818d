"""The histology family."""

from spanflow.formats.cell_store import CellsDescription
from spanflow.settings import Settings


def obstacle(description: CellsDescription, settings: Settings) -> str | None:
    return "this analysis is not implemented"
