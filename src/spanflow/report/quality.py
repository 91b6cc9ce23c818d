"""The cells that went into the features: their domains, and their markers across slides."""

from dataclasses import replace

import pandas as pd

from spanflow.cells.domains import DOMAINS
from spanflow.cells.phenotyping import Phenotyping
from spanflow.errors import counted
from spanflow.formats.cell_store import CellStore
from spanflow.formats.output import read_json
from spanflow.report.blocks import Block, Fold, Plot, Section, Table
from spanflow.report.layers import DOMAIN_COLOURS, domain_codes
from spanflow.report.phenotypes.cohort import TypedCohort
from spanflow.report.phenotypes.markers import types_by_markers
from spanflow.report.phenotypes.places import core_maps, example_cells, type_maps
from spanflow.report.phenotypes.sections import types_table
from spanflow.report.results import Results
from spanflow.report.style import DIVERGING, panels
from spanflow.report.tissue import example_cores
from spanflow.report.type_colours import NO_TYPE

_MAPS = 4
_SAMPLED_CORES = 30


def _domains_plot(store: CellStore, names: list[str]) -> Plot:
    cores = {name: store.read(name, ["x", "y", *DOMAINS]).cells for name in names}
    cores = {
        name: cells.assign(domain=pd.Categorical.from_codes(domain_codes(cells), list(DOMAIN_COLOURS)))
        for name, cells in cores.items()
    }
    counts = pd.DataFrame(
        {name: cells["domain"].value_counts().rename(str) for name, cells in cores.items()}
    ).T
    colours = {kind: colour for kind, colour in DOMAIN_COLOURS.items() if counts[kind].any()}
    caption = "Domains, in cores from the fewest cells to the most."
    if any("boundary" in kind for kind in colours):
        caption += " The two boundary colours make the epithelial-stromal domain."
    numbers = counts[list(DOMAIN_COLOURS)].reset_index(names="core")
    return replace(core_maps(cores, "domain", colours, caption), name="domains", numbers=numbers)


def _slides_plot(levels: pd.DataFrame) -> Plot:
    means = levels.groupby(["slide", "marker"])[["mean_before", "mean_after"]].mean()
    departures = means - means.groupby("marker").transform("mean")
    slides, markers = (levels[key].nunique() for key in ("slide", "marker"))
    figure, axes = panels(2, width=min(9, 3 + 0.3 * markers), height=min(3, 1.3 + 0.15 * slides), sharex=True)
    limit = max(departures.abs().max().max(), 0.1)
    for axis, when in zip(axes, ("before", "after"), strict=True):
        table = departures[f"mean_{when}"].unstack()
        image = axis.imshow(table, cmap=DIVERGING, vmin=-limit, vmax=limit, aspect="auto")
        axis.set_title(f"{when.capitalize()} normalization")
        axis.set_yticks(range(0, slides, 1 + slides // 15), table.index[:: 1 + slides // 15])
        axis.set_xticks(range(markers), table.columns, rotation=90, fontsize=7)
    figure.colorbar(image, ax=axes, label="log2 difference")
    caption = "How each slide's mean intensity departs from the others'."
    return Plot("slides", caption, figure, departures.reset_index())


def overview(results: Results) -> list[Block]:
    """How many cells there are, and whether their types look right."""
    store = results.store
    if store is None:
        return []
    cores = results.qc("cores")
    markers = f", with {counted(len(store.markers), 'marker')}" if store.markers else ""
    counts = (
        f"{cores['cells'].sum():,} cells in {counted(len(cores), 'core')} "
        f"from {counted(cores['patient'].nunique(), 'patient')}{markers}. "
        f"A core has {cores['cells'].min():,} to {cores['cells'].max():,} cells."
    )
    phenotyping = Phenotyping.of(store)
    if not phenotyping.typing:
        return [f"{counts} They have no types."]
    cohort = TypedCohort.read(results.study, results.layout.shared, _SAMPLED_CORES)
    types: list[Block] = [types_table(cohort, "phenotypes/cells.parquet")]
    types += [] if cohort.scaled.empty else [types_by_markers(cohort)]
    named = sum(colour != NO_TYPE for colour in cohort.colours.values())
    gist = f"{counted(named, 'type')}, with their lineages{' and markers' * (not cohort.scaled.empty)}."
    more = "To check thresholds and neighbourhoods too, use `spanflow run STUDY phenotypes`."
    maps = type_maps(cohort, example_cells(cohort, _MAPS))
    return [counts, maps, Fold("Cell types", gist, [*types, more])]


def build(results: Results) -> Section | None:
    store = results.store
    if store is None:
        return None
    cores = results.qc("cores")
    levels = results.qc("markers")
    learned = read_json(results.layout.preparation)
    blocks: list[Block] = [learned["normalizer"]["note"]]
    finding = ""
    if rule := learned["epithelium"]:
        how = f"whose {rule['by'].replace('_', ' ')} is {' or '.join(rule['names'])}"
        if rule.get("shared"):
            how = f"that {' or '.join(rule['names'])} marks as such"
        if rule["threshold"] is not None:
            how = f"where the mean log2 intensity of {' and '.join(rule['names'])} is above {rule['threshold']:.3g}"
        share = cores["epithelial"].sum() / cores["cells"].sum()
        finding = f"{share:.0%} of the cells are epithelial."
        blocks += [f"Epithelial cells are those {how}.", _domains_plot(store, example_cores(cores, _MAPS))]
    if len(learned["normalizer"]["slides"]) > 1:
        blocks.append(_slides_plot(levels))
    if store.markers:
        table = levels.groupby("marker").agg(
            **{
                "Mean, as analysed": ("mean_after", "mean"),
                "SD between cores": ("mean_after", "std"),
                "Share of cells at zero": ("zero", "mean"),
                "Share missing": ("missing", "mean"),
            }
        )
        caption = f"The quality of {counted(len(table), 'marker')}."
        blocks.append(Table(caption, table.round(3).reset_index(names="Marker"), "qc/markers.csv", most=1000))
    if results.ran("span"):
        blocks += results.record("span").notes
    return Section("Epithelium and markers", blocks, finding) if finding or store.markers else None
