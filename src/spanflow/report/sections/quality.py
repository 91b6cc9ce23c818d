"""The cells that went into the features: their domains, and their markers across slides."""

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from spanflow.cells.domains import DOMAINS
from spanflow.formats.cell_store import CellStore
from spanflow.formats.output import read_json
from spanflow.report.blocks import Block, Plot, Section, Table
from spanflow.report.layers import DOMAIN_COLOURS, domain_codes
from spanflow.report.results import Results
from spanflow.report.style import DIVERGING, panels
from spanflow.report.tissue import draw_cells, example_cores


def _domains_plot(store: CellStore, cores: list[str]) -> Plot:
    columns = min(3, len(cores))
    figure, axes = panels(-(-len(cores) // columns), columns, width=3.1, height=3.2)
    for axis in axes:
        axis.set_axis_off()
    for axis, name in zip(axes, cores, strict=False):
        cells = store.read(name, ["x", "y", *DOMAINS]).cells
        draw_cells(axis, cells, np.array([*DOMAIN_COLOURS.values()])[domain_codes(cells)], name)
    handles = [Patch(color=colour, label=kind) for kind, colour in DOMAIN_COLOURS.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles) if columns > 2 else 2)
    caption = "Domains, in cores from the fewest cells to the most. The two boundary colours make the epithelial-stromal domain."
    return Plot("domains", caption, figure, picture=True)


def _slides_plot(levels: pd.DataFrame) -> Plot:
    means = levels.groupby(["slide", "marker"])[["mean_before", "mean_after"]].mean()
    departures = means - means.groupby("marker").transform("mean")
    slides, markers = (levels[key].nunique() for key in ("slide", "marker"))
    figure, axes = panels(2, width=min(9, 3 + 0.3 * markers), height=min(3, 1.3 + 0.15 * slides), sharex=True)
    limit = max(departures.abs().max().max(), 0.1)
    for axis, when in zip(axes, ("before", "after"), strict=True):
        grid = departures[f"mean_{when}"].unstack()
        image = axis.imshow(grid, cmap=DIVERGING, vmin=-limit, vmax=limit, aspect="auto")
        axis.set_title(f"{when.capitalize()} normalization")
        axis.set_yticks(range(0, slides, 1 + slides // 15), grid.index[:: 1 + slides // 15])
        axis.set_xticks(range(markers), grid.columns, rotation=90, fontsize=7)
    figure.colorbar(image, ax=axes, label="log2 difference")
    return Plot(
        "slides",
        "How each slide's mean intensity departs from the others'.",
        figure,
        departures.reset_index(),
    )


def build(results: Results) -> Section | None:
    store = results.store
    if store is None:
        return None
    cores, levels, learned = results.qc("cores"), results.qc("markers"), read_json(results.layout.preparation)
    blocks: list[Block] = [
        f"{cores['cells'].sum():,} cells in {len(cores)} core(s) from {cores['patient'].nunique()} patient(s), with "
        f"{len(store.markers)} marker(s). A core has {cores['cells'].min():,} to {cores['cells'].max():,} cells. "
        + learned["normalizer"]["note"]
    ]
    if rule := learned["epithelium"]:
        how = f"whose {rule['by'].replace('_', ' ')} is {' or '.join(rule['names'])}"
        if rule["threshold"] is not None:
            how = f"where the mean log2 intensity of {' and '.join(rule['names'])} is above {rule['threshold']:.3g}"
        share = cores["epithelial"].sum() / cores["cells"].sum()
        blocks += [
            f"Epithelial cells, {share:.0%} of all, are those {how}.",
            _domains_plot(store, example_cores(cores, 6)),
        ]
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
        blocks.append(
            Table("Markers.", table.round(3).reset_index(names="Marker"), "qc/markers.csv", most=200)
        )
    blocks += [
        f"{family}: {note}"
        for family in ("span",)
        if results.ran(family)
        for note in results.record(family).notes
    ]
    return Section("Cells and domains", blocks)
