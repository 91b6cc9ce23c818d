"""Every measure of one core."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from spanflow.arrays import Array
from spanflow.cells.neighbourhoods import Neighbourhoods
from spanflow.cells.thresholds import Thresholds
from spanflow.formats.cell_order import order_by
from spanflow.formats.cell_store import marker_values
from spanflow.papers.architecture.features.boundary import ZONES, Boundary, profiles, zones_of
from spanflow.papers.architecture.features.classes import CLASSES, Contacts, classify
from spanflow.papers.architecture.features.definitions import Definitions
from spanflow.papers.architecture.features.entropy import distance_sums, spatial_entropy
from spanflow.papers.architecture.features.measures import Measures
from spanflow.papers.architecture.features.populations import GROUPS, ROLES, nearest_distances, risk_scores
from spanflow.papers.architecture.features.proximity import TypedGraph
from spanflow.papers.architecture.features.tables import Columns
from spanflow.settings.architecture import Architecture

ALL_TUMOUR = "(all tumour)"
_LEAST_BINS = 5
# A core has the neighbourhoods that hold at least this share of its cells.
_PRESENT_SHARE = 0.05


@dataclass
class TypedCore:
    """A core's typed cells, in order of position, and what has been measured of them so far.

    They are these `rows` of `cells`, and `kind` numbers each one's type. `summary` is the core's row of cores.csv.
    """

    cells: pd.DataFrame
    rows: Array
    definitions: Definitions
    settings: Architecture
    xy: Array
    kind: Array
    intensities: Array
    measures: Measures
    summary: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, cells: pd.DataFrame, definitions: Definitions, settings: Architecture) -> Self:
        kind = definitions.typing.apply(cells).codes
        x, y = (cells[axis].to_numpy(float) for axis in "xy")
        # Cells that coincide are in order of type.
        rows = np.argsort(kind, kind="stable")[np.count_nonzero(kind < 0) :]
        rows = rows[order_by(x[rows], y[rows])]
        xy = np.column_stack([x[rows], y[rows]])
        stored = marker_values(cells, definitions.markers, np.float32)
        intensities = np.ascontiguousarray(stored).take(rows, axis=0)
        measures = Measures(settings.min_cells)
        return cls(cells, rows, definitions, settings, xy, kind[rows].astype(int), intensities, measures)

    @property
    def types(self) -> list[str]:
        return self.definitions.typing.types

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.kind, minlength=len(self.types))

    def table(self, lineages: Sequence[str]) -> Array:
        """Types x these lineages, as flags."""
        members = self.definitions.lineages
        types = self.types
        flags = [[name in members.get(lineage, ()) for lineage in lineages] for name in types]
        return np.array(flags, bool).reshape(len(types), len(lineages))

    def of_lineage(self, lineage: str) -> Array:
        return np.asarray(self.table([lineage])[:, 0][self.kind])

    def _levels(self, markers: Sequence[str]) -> Array:
        """Cells x markers."""
        columns = [self.cells[marker].to_numpy(float)[self.rows] for marker in markers]
        return np.array(columns).reshape(len(markers), len(self.rows)).T

    def _split(self, role: str) -> tuple[Array, Array]:
        population = self.definitions.populations[role]
        of_types = np.array([name in population.types for name in self.types])
        return population.split(of_types[self.kind], self._levels(list(population.cuts)))

    def composition(self, area_mm2: float) -> None:
        lineages = self.definitions.lineages
        counts = self.counts
        names = [f"type:{name}" for name in self.types] + [f"lineage:{name}" for name in lineages]
        every = np.r_[counts, counts @ self.table(list(lineages))]
        self.measures.add_shares((f"share:{name}" for name in names), every, len(self.kind))
        self.measures.add((f"density:{name}" for name in names), every / area_mm2, area_mm2)
        for lineage, types in lineages.items():
            if len(types) > 1:
                own = counts[self.table([lineage])[:, 0]]
                self.measures.add_shares((f"share:within:{lineage}:{name}" for name in types), own, own.sum())
        means = [[f"mean:{name}:{marker}" for marker in self.definitions.markers] for name in self.types]
        self.measures.add_means(means, self.intensities, self.kind, per_cell=False)
        self.summary |= {"cells": len(self.kind), "area_mm2": area_mm2}

    def states(self, thresholds: Thresholds) -> None:
        """The share of each type's cells that are positive, such as the Ki67+ share of CD8 T cells."""
        markers = self.definitions.states
        columns = [thresholds.positive(self.cells, marker, "")[self.rows] for marker in markers]
        positive = np.array(columns).reshape(len(markers), len(self.rows)).T
        names = [[f"state:{name}:{marker}" for marker in markers] for name in self.types]
        self.measures.add_means(names, positive, self.kind, per_cell=False)

    def entropies(self) -> None:
        each = np.eye(len(self.types), dtype=bool)
        counts = self.counts
        classes = {"all": each}
        for lineage, types in self.definitions.lineages.items():
            if len(types) > 1:
                classes[lineage] = each[:, self.table([lineage])[:, 0]]
        if self.definitions.has_classes:
            classes["tumour_and_immune"] = self.table(["tumour", "immune"])
        sums = distance_sums(self.xy, self.kind, len(counts))
        for name, flags in classes.items():
            cells = (counts @ flags).sum()
            entropy = spatial_entropy(sums, counts, flags) if cells >= self.settings.min_cells else np.nan
            self.measures.add([f"entropy:{name}"], entropy, cells)
            self.summary[f"entropy_{name}"] = entropy

    def core_class(self, graph: TypedGraph) -> str | None:
        """After `composition` and `entropies`. None without both tumour and immune types, or in too little tissue."""
        if not self.definitions.has_classes:
            return None
        contacts = Contacts.of(graph.pairs, self.counts, self.table(["immune", "tumour"]))
        score = contacts.mixing_score(self.settings.min_cells)
        cut = self.definitions.entropy_cut
        above = cut is not None and self.summary["entropy_tumour_and_immune"] > cut
        area = self.summary["area_mm2"]
        found = classify(contacts, area, above, self.settings.classes, self.definitions.classes_by_density)
        weight = contacts.immune_immune + contacts.immune_tumour
        self.measures.add(["mixing:compartmentalization"], 1 / (1 + score), weight)
        flags = np.array(CLASSES) == found if found else np.nan
        self.measures.add((f"mixing:class:{name}" for name in CLASSES), flags, 1)
        self.summary |= contacts._asdict() | {"mixing_score": score}
        self.summary |= {"compartmentalization": 1 / (1 + score), "class": found}
        return found

    def proximities(self, graph: TypedGraph, thresholds: Thresholds) -> None:
        lineages = list(self.definitions.lineages)
        markers = self.definitions.markers
        cuts = thresholds.on("")
        # An array of cuts keeps the comparison in double precision.
        positive = self.intensities > np.array([cuts.get(marker, np.nan) for marker in markers], float)
        for column, marker in enumerate(markers):
            if marker in thresholds.called:
                positive[:, column] = thresholds.positive(self.cells, marker, "")[self.rows] == 1
        least = self.settings.min_cells
        for what, names, scores in (
            ("types", self.types, graph.group_proximity(np.eye(len(self.types)), least)),
            ("lineages", lineages, graph.group_proximity(self.table(lineages), least)),
            ("markers", markers, graph.proximity(positive, ~np.isnan(self.intensities), least)),
        ):
            pairs = (f"proximity_{what}:{a}~{b}" for a, b in combinations_with_replacement(names, 2))
            self.measures.add(pairs, scores[np.triu_indices(len(names))], len(self.kind))

    def neighbourhoods(self, neighbourhoods: Neighbourhoods) -> None:
        counts = np.bincount(neighbourhoods.assign(self.xy, self.kind), minlength=len(neighbourhoods.names))
        names = (f"neighbourhood:{name}" for name in neighbourhoods.names)
        self.measures.add_shares(names, counts, len(self.kind))
        self.summary["neighbourhoods"] = int((counts >= _PRESENT_SHARE * len(self.kind)).sum())

    def zones(self, distance: Array) -> None:
        """`distance` is NaN throughout a core that has no boundary."""
        zone = np.where(np.isnan(distance), -1, zones_of(distance, self.settings.boundary.close_um))
        for lineage in self.definitions.lineages:
            counts = np.bincount(zone[self.of_lineage(lineage) & (zone >= 0)], minlength=len(ZONES))
            names = [f"infiltration:{lineage}:{name}" for name in ZONES]
            self.measures.add_shares(names, counts, counts.sum())
        populations = {lineage: self.of_lineage(lineage) for lineage in ("tumour", "immune")}
        if self.definitions.populations["target"].types:
            populations["target"] = self._split("target")[0]
        for population, members in populations.items():
            means = [[f"zone:{name}:{population}:{m}" for m in self.definitions.markers] for name in ZONES]
            self.measures.add_means(means, self.intensities, np.where(members, zone, -1))

    def infiltration(self, boundary: Boundary | None, distance: Array) -> dict[str, Columns]:
        """The profiles, and the correlations of each pair of them."""
        names = np.array([*self.types, ALL_TUMOUR], object)
        tables = {}
        with_tumour = np.full(len(names), np.nan)
        if boundary:
            members = np.c_[self.kind[:, None] == np.arange(len(self.types)), self.of_lineage("tumour")]
            bins, profile = profiles(distance, members, boundary.length_um, self.settings.boundary.bin_um)
            tables["infiltration_profiles"] = {
                "cell_type": np.repeat(names[:-1], len(bins)),
                "distance_um": np.tile(bins, len(self.types)),
                "cells_per_mm": profile[:, :-1].T.ravel(),
            }
            cells = np.round(profile.sum(axis=0) * boundary.length_um / 1000)
            usable = np.flatnonzero((cells >= self.settings.min_cells) & (profile != profile[:1]).any(axis=0))
            if len(bins) >= _LEAST_BINS and len(usable) > 1:
                first, second = usable[np.array(np.triu_indices(len(usable), 1))]
                # No p-value: neighbouring bins are not independent.
                r = stats.pearsonr(profile[:, first], profile[:, second], axis=0).statistic
                pairs = {"first": names[first], "second": names[second], "bins": np.full(len(r), len(bins))}
                tables["infiltration_correlations"] = pairs | {"r": r}
                with_tumour[first[second == len(self.types)]] = r[second == len(self.types)]
        immune = np.flatnonzero(self.table(["immune"]))
        self.measures.add(
            (f"infiltration:with_tumour:{name}" for name in names[immune]), with_tumour[immune], 1
        )
        return tables

    def risk_score(self, scored: bool) -> Array:
        """Each cell's score, or NaN. In a core that is not `scored`, every one is NaN."""
        score = np.full(len(self.kind), np.nan)
        limits = self.settings.risk_score
        if scored:
            target, *others = (self._split(role)[0] for role in ROLES)
            score[target] = risk_scores(self.xy, target, *others)
        group = np.where(np.isnan(score), -1, (score >= limits.low) * 1 + (score > limits.high))
        counts = np.bincount(group[group >= 0], minlength=len(GROUPS))
        counts *= counts.sum() >= self.settings.min_cells
        self.measures.add_means([["risk_score:mean"]], score[:, None], np.zeros_like(group))
        self.measures.add_shares((f"risk_score:share:{name}" for name in GROUPS), counts, counts.sum())
        if marker := self.definitions.risk_marker:
            names = [[f"risk_score:level:{name}:{marker}"] for name in GROUPS]
            self.measures.add_means(names, self._levels([marker]), group)
        return score

    def nearest(self) -> None:
        """From the suppressors to each other type, and from the rest of their types if markers narrow them."""
        population = self.definitions.populations["suppressor"]
        members, rest = self._split("suppressor")
        others = {name: self.kind == n for n, name in enumerate(self.types) if name not in population.types}
        either = members | rest
        distances = np.array([nearest_distances(self.xy, either, other) for other in others.values()])
        distances = distances.reshape(len(others), either.sum()).T
        parts = ("suppressor", "rest") if population.cuts else ("suppressor",)
        names = [[f"nearest:{part}:{name}" for name in others] for part in parts]
        self.measures.add_means(names, distances, rest[either].astype(int))
        if population.cuts:
            self.measures.add_shares(["share:suppressor"], np.array([members.sum()]), either.sum())
