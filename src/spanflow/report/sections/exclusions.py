"""What was left out."""

from spanflow.errors import some
from spanflow.report.blocks import Section, Table
from spanflow.report.results import Results


def build(results: Results) -> Section:
    if results.exclusions.empty:
        return Section("Exclusions", ["No patient, core or cell was left out."])
    table = results.exclusions.groupby(["level", "reason"], sort=False).agg(
        Count=("count", "sum"), Which=("id", some)
    )
    table = table.reset_index(names=["Level", "Reason"])
    return Section(
        "Exclusions",
        [
            Table(
                "Everything that was left out. For cells, their cores are named.",
                table,
                "exclusions.csv",
                most=60,
            )
        ],
    )
