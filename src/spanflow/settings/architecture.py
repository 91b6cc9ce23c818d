"""Settings for tissue architecture."""

from pydantic import Field

from spanflow.settings.base import Section
from spanflow.settings.cell_types import CellTypes


class Architecture(Section):
    cell_types: CellTypes = Field(CellTypes(), description="Cell types and lineages, for phenes too.")
