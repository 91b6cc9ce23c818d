"""A cohort's typed cells, as the parts of the report read them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from spanflow.cells.intensities import marker_range
from spanflow.cells.phenotyping import Phenotyping
from spanflow.formats.cell_store import CellStore
from spanflow.layout import Layout
from spanflow.randomness import stream
from spanflow.report.type_colours import NO_TYPE, type_colours
from spanflow.report.typed_cells import TypedCells
from spanflow.study.folder import Study

UNTYPED = "(no type)"
_NAMES = ("cell_type", "neighbourhood")
_SAMPLED_CELLS = 60_000
# A marker sets a type apart if it is this much of its range above the mean of the types.
_LEAST_LEAD = 0.15


@dataclass(frozen=True)
class TypedCohort:
    """`counts` has all cells by core, type and neighbourhood.

    `sample` has rows of the table of phenotypes, in random order, and `levels` the same cells' normalized markers.
    """

    study: Study
    layout: Layout
    store: CellStore
    typed: TypedCells
    phenotyping: Phenotyping
    counts: pd.Series
    sample: pd.DataFrame
    levels: pd.DataFrame

    @classmethod
    def read(cls, study: Study, layout: Layout, most_cores: int | None = None) -> Self:
        """With `most_cores`, the sample is from that many, which saves reading the markers of all."""
        store = CellStore(layout.prepared_cells)
        typed = TypedCells(store, layout)
        cores = store.patients_cores
        step = -(-len(cores) // (most_cores or len(cores)))
        share = _SAMPLED_CELLS * step / store.index["cells"].sum()
        rng = stream(study.settings.seed, "phenotype report")
        sampled = []
        levels = []
        for name in cores[::step]:
            cells = typed.read(name)
            drawn = np.flatnonzero(rng.random(len(cells)) < share)
            slide = pa.repeat(store.index["slide"][name], len(drawn))
            sampled.append(cells.take(drawn).cast(typed.schema).append_column("slide", slide))
            levels.append(store.values(name, store.markers)[drawn])
        order = rng.permutation(sum(map(len, sampled)))
        sample = _named(pa.concat_tables(sampled).take(order).to_pandas(use_threads=False))
        markers = pd.DataFrame(np.asfortranarray(np.concatenate(levels)[order]), columns=store.markers)
        counts = _named(typed.counts()).groupby(["core", "cell_type", "neighbourhood"])["count"].sum()
        return cls(study, layout, store, typed, Phenotyping.of(store), counts, sample, markers)

    def cells_of(self, core: str) -> pd.DataFrame:
        """Their positions, types and neighbourhoods."""
        cells = self.typed.read(core, ["x", "y", *_NAMES]).to_pandas(use_threads=False)
        for column in _NAMES:
            names = cells[column].cat
            cells[column] = names.set_categories(names.categories.union([UNTYPED]))
        return _named(cells)

    def tally(self, rows: str, columns: str) -> pd.DataFrame:
        """Cells by any two of `core`, `cell_type` and `neighbourhood`."""
        return self.counts.groupby([rows, columns]).sum().unstack(fill_value=0)

    @cached_property
    def colours(self) -> dict[str, str]:
        """Of the types that any cell has, in the order of a legend."""
        found = set(self.counts.index.get_level_values("cell_type"))
        lineages = self.phenotyping.typing.lineages if self.phenotyping.typing else {}
        colours = {name: colour for name, colour in type_colours(lineages).items() if name in found}
        return colours | ({UNTYPED: NO_TYPE} if UNTYPED in found else {})

    @cached_property
    def scaled(self) -> pd.DataFrame:
        """The markers that vary, from their 1st percentile (0) to their 99th (1)."""
        ranges = {marker: marker_range(self.levels[marker].to_numpy()) for marker in self.levels}
        ends = pd.DataFrame({marker: found for marker, found in ranges.items() if found}, ["low", "high"])
        low, high = ends.to_numpy(float)
        scaled = (self.levels[ends.columns].to_numpy() - low) / (high - low)
        return pd.DataFrame(scaled.clip(0, 1, out=scaled), columns=ends.columns)

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """Types x markers: the mean of `scaled`."""
        means = self.scaled.groupby(self.sample["cell_type"]).mean()
        return means.reindex([name for name in self.colours if name in means.index])

    def telling_markers(self, cell_type: str) -> list[str]:
        """Those that define the type, and those that set it above the other types.

        The commonest types' follow, which show whether a type with few markers of its own is one of those.
        """
        leads = (self.profiles - self.profiles.mean()).fillna(0)
        own = leads.loc[cell_type].sort_values(ascending=False, kind="stable")
        named = [name for name in self.commonest if self.colours[name] != NO_TYPE]
        others = leads.loc[named].idxmax(axis=1)
        ranked = ([marker for marker in own.index if marker in group] for group in self._defining(cell_type))
        defining = [marker for group in ranked for marker in group[:1]]
        return list(dict.fromkeys([*defining, *own.index[own >= _LEAST_LEAD], *others, *own.index]))

    def _defining(self, cell_type: str) -> list[list[str]]:
        """Groups of markers, of which any one will do."""
        typing = self.phenotyping.typing
        if typing and typing.gates:
            return [[term[:-1]] for term in typing.gates.rules.get(cell_type, [])]
        rules = typing.named.rules if typing and typing.named else []
        return [g for rule in rules if rule.name == cell_type for g in (*rule.defined_by, rule.confirmed_by)]

    @cached_property
    def commonest(self) -> list[str]:
        """The sample's types, from the one with the most cells."""
        return list(self.sample["cell_type"].value_counts().index)


def _named(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.fillna(dict.fromkeys(_NAMES, UNTYPED))
