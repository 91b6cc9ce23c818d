"""Settings that say where a study's files are and how to read them."""

from typing import Literal

from pydantic import Field

from spanflow.settings.base import Section


class Files(Section):
    clinical: str = Field("clinical.csv", description="A row a patient.")
    cores: str = Field("cores.csv", description="A row a core.")
    panel: str = Field("panel.csv", description="A row a channel.")
    cells: str | None = Field(None, description="With null: cells.parquet, cells.csv or cells/.")
    features: str = Field("features", description="A folder of your own feature tables.")
    sections: str = Field("sections.csv", description="A row a serial IHC slide.")
    slides: str = Field("slides.csv", description="A row an H&E slide.")


class OutcomeColumns(Section):
    time: str = Field("time", description="The column with the time to the event or to censoring.")
    event: str = Field("event", description="The column that says who had the event.")
    unit: Literal["days", "months", "years"] | None = Field(
        None, description="days, months or years. With null, months."
    )
    horizon: float | None = Field(
        None, gt=0, description="When the AUC is taken, in that unit. With null, five years."
    )
    response: str | None = Field(
        None, description="A yes/no column to predict, in place of time and event. Yes is the good outcome."
    )


class CellTable(Section):
    pass


class Export(Section):
    pass
