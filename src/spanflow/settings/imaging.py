"""Settings for the per-core image steps."""

from pydantic import Field

from spanflow.settings.base import Section


class Imaging(Section):
    cores_per_job: int = Field(1, ge=1, description="Raise it for small images, to start fewer jobs.")
    reference_round: int | None = Field(
        None, description="The round that the others are registered to. With null, the first stained one."
    )
    dark_level: float = Field(0, ge=0, description="What the camera reads without light.")
    exposure_ms: float = Field(100, gt=0, description="The common exposure that intensities are scaled to.")
    cell_expansion_um: float = Field(3, ge=0, le=20, description="How far a cell reaches past its nucleus.")
    min_quality: float = Field(0.9, ge=-1, le=1, description="A cell fails a round below this quality index.")
