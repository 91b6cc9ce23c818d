"""Settings for serial sections and phenes."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from spanflow.settings.base import Section


class Sections(Section):
    epithelial: list[str] = Field(
        ["CK18", "CK8", "CK8/18", "CK7", "CK19", "CK20", "CK", "PanCK", "AE1/AE3", "Cytokeratin", "EpCAM"],
        description="Markers that outline glands. Here and below, letter case and hyphens do not matter.",
    )
    basal: list[str] = Field(
        ["p63", "p40", "CK5", "CK5/6", "CK14", "34BE12"], description="Markers of basal cells."
    )
    vessel: list[str] = Field(
        ["CD34", "CD31", "D2-40"], description="Markers that are counted as vessel segments, not as cells."
    )
    nuclear: list[str] = Field(
        ["p63", "p40", "Ki67", "FoxP3", "ER", "PR", "AR", "p53", "ERG", "SOX10", "CDX2", "TTF1"],
        description="Markers that are measured in the nucleus. Others are measured in the whole cell.",
    )
    positive_density: float = Field(
        0.2, gt=0, le=3, description="A cell or pixel is positive from this optical density of a chromogen."
    )
    thresholds: dict[str, Annotated[float, Field(gt=0, le=3)]] = Field(
        {}, description="That density for single markers, such as {CD8: 0.3}."
    )
    min_basal_cells: int = Field(1, ge=1, description="A gland with fewer adjacent basal cells is cancerous.")
    min_gland_um2: float = Field(400, gt=0, description="Smaller patches of epithelium are not glands.")
    min_lead: float = Field(
        0.05,
        ge=-1,
        le=1,
        description="A registration fails unless its score is this far above that of any other pose.",
    )


class Phenes(Section):
    regions: str | None = Field(
        None, description="A folder with a CORE.geojson for each core, whose classes replace our regions."
    )
    healthy_cell_types: list[str] = Field([], description="In a cell table, the cells of healthy glands.")
    band_um: float = Field(
        112.5, ge=25, le=2000, description="Width of the border and of band1. band2 is twice as wide."
    )
    gland_sizes_um2: tuple[float, float] = Field(
        (2500, 10_000), description="The areas that divide small, medium and large glands."
    )
    max_types: int = Field(30, ge=1, le=100, description="So many of the commonest cell types get phenes.")
    max_paired_types: int = Field(
        8, ge=1, le=15, description="So many of the commonest get ratios and distances to each other."
    )
    paired_types: list[str] = Field([], max_length=15, description="Types to pair, before the commonest.")
    leave_out_rounds: int = Field(
        100, ge=2, description="Patients are left out one by one, or in this many groups if there are more."
    )
    max_correlation: float = Field(
        0.75, gt=0, le=1, description="A phene that correlates this much with a better one is set aside."
    )
    correction: Literal["holm", "fdr_bh"] = Field(
        "holm", description="The correction whose survivors go on to the classifiers."
    )
    alpha: float = Field(
        0.05, gt=0, lt=1, description="Level of that correction and of the permutation test."
    )
    permutations: int = Field(
        1000, ge=100, le=100_000, description="Times that the whole search is repeated on shuffled outcomes."
    )

    @model_validator(mode="after")
    def _rising_sizes(self) -> Self:
        if not 0 < self.gland_sizes_um2[0] < self.gland_sizes_um2[1]:
            raise ValueError("gland_sizes_um2 must be two rising areas")
        return self
