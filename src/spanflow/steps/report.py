"""Writing the report."""

from spanflow.layout import Layout
from spanflow.report.page import write_page
from spanflow.report.results import Results
from spanflow.report.sections import (
    adjusted,
    architecture,
    browser,
    exclusions,
    heterogeneity,
    histology,
    imaging,
    methods,
    networks,
    pathways,
    performance,
    phenes,
    published,
    quality,
    selected,
    summary,
    treatment,
)
from spanflow.study.folder import Study

# Each has `build(results) -> Section | None`.
SECTIONS = (
    *(summary, performance, published, selected, adjusted, treatment, networks, pathways),
    *(heterogeneity, architecture, phenes, histology, imaging, quality, browser, exclusions, methods),
)


def write_report(study: Study, families: list[str], layout: Layout) -> None:
    results = Results(study, layout, families)
    sections = [section for module in SECTIONS if (section := module.build(results))]
    simulated = study.file("clinical").with_name("truth.json").exists()
    write_page(study.folder.resolve().name + " (simulated)" * simulated, sections, layout.report)
