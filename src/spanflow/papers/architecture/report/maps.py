"""Voronoi maps of typical cores, and the classes of all."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from spanflow.arrays import Array
from spanflow.errors import counted
from spanflow.formats.cell_store import CellStore
from spanflow.papers.architecture.features.classes import CLASSES
from spanflow.papers.architecture.features.tables import CELLS
from spanflow.papers.architecture.report.view import LEAST_DOTS, View
from spanflow.report.blocks import Block, Heading, Plot
from spanflow.report.style import BLUE, GREY, VERMILION, draw_dots, panels, short
from spanflow.report.tissue import example_cores, scale_bar
from spanflow.stats.nearest import Nearest

_PIXELS = 420
_WIDEST_UM = 1200.0
# A cell's tile ends here, so that empty space stays empty.
_TILE_UM = 16.0
_IN_LEGEND = 16


def _draw_voronoi(axis: Any, cells: pd.DataFrame, palette: Array, kinds: Array, title: str) -> None:
    """A large image is cut to the part around its middle cell. Black lines divide the compartments."""
    xy = cells[["x", "y"]].to_numpy()
    side = min(np.ptp(xy, axis=0).max() + 2 * _TILE_UM, _WIDEST_UM)
    centre = (xy.min(axis=0) + xy.max(axis=0)) / 2
    if side == _WIDEST_UM:
        centre = xy[np.hypot(*(xy - np.median(xy, axis=0)).T).argmin()]
        title = f"{title} (part)"
    steps = np.linspace(-side / 2, side / 2, _PIXELS)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1)
    near = np.flatnonzero((np.abs(xy - centre) <= side / 2 + _TILE_UM).all(axis=1))
    apart, nearest = Nearest(xy[near]).neighbours((grid + centre).reshape(-1, 2), 1)
    tile = np.where(apart < _TILE_UM, nearest, len(near)).reshape(_PIXELS, _PIXELS)
    edge = (tile != np.roll(tile, 1, axis=0)) | (tile != np.roll(tile, 1, axis=1))
    plain = np.r_[palette[kinds[near]], [[1, 1, 1]]]
    shades = (255 * np.r_[plain, plain + 0.3 * (1 - plain)]).astype(np.uint8)
    extent = (-side / 2, side / 2, side / 2, -side / 2)
    axis.imshow(shades.take(tile + len(plain) * edge, axis=0), extent=extent, interpolation="none")
    distance = np.ma.masked_invalid(np.r_[cells["boundary_distance_um"].iloc[near], np.nan][tile])
    if distance.count() and distance.min() < 0 < distance.max():
        axis.contour(steps, steps, np.sign(distance), [0], colors="black", linewidths=1)
    scale_bar(axis, -side / 2, 0.54 * side, side)
    axis.set(title=title, ylim=(0.57 * side, -side / 2))
    axis.set_axis_off()


def _voronoi_maps(view: View, cores: pd.DataFrame) -> Plot:
    if view.definitions.has_classes and cores["class"].notna().any():
        ranked = cores.sort_values(["mixing_score", "core"]).groupby("class")["core"]
        examples = {own.iloc[len(own) // 2]: f"{name.capitalize()}: " for name, own in ranked}
        caption = "The core with the middle mixing score of each class."
    else:
        examples = dict.fromkeys(example_cores(cores, 3), "")
        caption = "Cores of few, middling and many cells."
    store = CellStore(view.results.layout.family_folder("architecture") / CELLS)
    figure, axes = panels(1, len(examples), width=max(3.2, 4.6 / len(examples)), height=4.2)
    palette = to_rgba_array(list(view.type_colours.values()))[:, :3]
    shown = {
        core: store.read(core, ["x", "y", "cell_type", "boundary_distance_um"]).cells for core in examples
    }
    for axis, (core, cells) in zip(axes, shown.items(), strict=True):
        kinds = pd.Index(view.type_colours).get_indexer(cells["cell_type"])
        _draw_voronoi(axis, cells, palette, kinds, examples[core] + short(core, 20))
    counts = pd.concat(
        {core: cells["cell_type"].value_counts() for core, cells in shown.items()}, names=["core"]
    )
    common = counts.groupby("cell_type").sum().nlargest(_IN_LEGEND).index
    named = [name for name in view.definitions.typing.types if name in common]
    patches = [Patch(color=view.type_colours[name], label=short(name)) for name in named]
    figure.legend(handles=patches, loc="outside lower center", ncols=1 + len(examples), fontsize=8)
    caption += " Each tile is the space nearest to one cell."
    if any(cells["boundary_distance_um"].notna().any() for cells in shown.values()):
        caption += " A black line is the tumour–immune boundary."
    return Plot("architecture_voronoi", caption, figure, counts.reset_index(name="cells"))


def _classes(view: View, cores: pd.DataFrame) -> list[Block]:
    counts = cores["class"].value_counts().reindex(CLASSES, fill_value=0)
    rules = view.settings.classes
    rule = (
        f"A core with under {rules.hot_cells} immune cells a mm² is cold. Of the others, one is compartmentalized if its "
        f"tumour cells form nests and its mixing score is under {rules.mixing_score:g}, and hot if not."
        if rules.by == "contacts"
        else "A core is compartmentalized if the spatial entropy of its tumour and immune cells is above "
        f"{view.definitions.entropy_cut or 0:.2f}. Of the others, one with under {rules.hot_cells} immune cells a mm² is cold."
    )
    found: list[Block] = [
        f"Cores by class: {', '.join(f'{count} {name}' for name, count in counts.items())}. "
        f"The mixing score is the immune cells' tumour neighbours over their immune neighbours, within "
        f"{view.settings.radius_um:g} µm. {rule}"
    ]
    if unclassed := cores["class"].isna().sum():
        found.append(f"There is too little tissue to class {counted(unclassed, 'core')}.")
    scored = cores.dropna(subset="mixing_score")
    scored = scored.assign(immune_cells_per_mm2=scored["immune_cells"] / scored["area_mm2"])
    if len(scored) >= LEAST_DOTS:
        figure, axes = panels(1, 2, height=2.8)
        for name, colour in zip(CLASSES, (BLUE, VERMILION, GREY), strict=True):
            own = scored[scored["class"] == name]
            for axis, column in zip(axes, ("immune_cells_per_mm2", "entropy_tumour_and_immune"), strict=True):
                draw_dots(axis, own["compartmentalization"], own[column], 16, colour, label=name)
        for axis, label in zip(
            axes, ("Immune cells a mm²", "Spatial entropy, tumour and immune"), strict=True
        ):
            axis.set(xlabel="Compartmentalization: 1 / (1 + mixing score)", ylabel=label, xlim=(-0.02, 1.02))
        axes[0].legend()
        columns = ["core", "class", "compartmentalization", "immune_cells", "immune_cells_per_mm2"]
        columns += ["entropy_tumour_and_immune"]
        caption = "A dot a core, for those with both tumour and immune cells."
        found.append(Plot("architecture_classes", caption, figure, scored[columns]))
    return found


def blocks(view: View) -> list[Block]:
    cores = view.table("cores")
    classes = _classes(view, cores) if view.definitions.has_classes else []
    return [Heading("The layout of cores"), *classes, _voronoi_maps(view, cores)]
