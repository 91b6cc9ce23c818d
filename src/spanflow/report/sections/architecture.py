"""The report's architecture section."""

from spanflow.report.blocks import Section
from spanflow.report.results import Results


def build(results: Results) -> Section | None:
    return None
