"""Marker heterogeneity: areas under the curves of each marker's conditional mean and variance."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import BinaryIO, NamedTuple, Self

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.cells.cell_types import called_types, typing_obstacle
from spanflow.cells.epithelium import choose_rule
from spanflow.cells.phenotyping import Phenotyping
from spanflow.cells.window import tissue_window
from spanflow.errors import InputError, Skipped, choices
from spanflow.features.base import ByCore, FamilyJob, Features, pool_by_patient
from spanflow.formats.cell_order import order_by
from spanflow.formats.cell_store import CALLED_TYPE, CellsDescription, Core, marker_values, positions
from spanflow.formats.exclusions import Exclusion
from spanflow.formats.output import whole, write_parquet
from spanflow.papers.heterogeneity.features.independence import independence_test
from spanflow.papers.heterogeneity.features.names import PLAIN, SPATIAL, features_by_marker
from spanflow.randomness import stream
from spanflow.settings import Settings
from spanflow.settings.heterogeneity import Heterogeneity
from spanflow.stats.marks import area_under, mark_curves

BY_CORE = "cores.parquet"
# For each row of that table, the curves of the mean and the variance.
CURVES = "curves.npy"
# Enough for curves within 1e-4 SD of the exact sum.
_NODES_A_BANDWIDTH = 4
_LEAST_VARIANCE = 1e-3


def _names(markers: list[str], d_max: Array) -> list[str]:
    indices = [*PLAIN, *(f"{index}({d})" for index in SPATIAL for d in d_max)]
    return [f"{index}:{marker}" for marker in markers for index in indices]


def _for_combined(table: pd.DataFrame, markers: list[str], d_max: Array) -> tuple[pd.DataFrame, list[str]]:
    """Three well-spaced d_max stand for all. Variances are skewed, so the table gains their logs."""
    spaced = np.unique(np.geomspace(d_max[0], d_max[-1], 3).round().astype(int))
    offered = features_by_marker(_names(markers, spaced)).values()
    means = [name for own in offered for name in (*own["mean"], *own["AUcMean"])]
    variances = [name for own in offered for name in (*own["variance"], *own["AUcVar"])]
    logs = np.log(table[variances] + _LEAST_VARIANCE).add_prefix("log_")
    return pd.concat([table, logs], axis=1), [*means, *logs]


@dataclass(frozen=True)
class Population:
    """The cells that are measured, and their markers. It freezes with a model.

    The types are the table's own or, if `called`, those that were named, gated, taught or clustered.
    """

    domain: str
    cell_types: list[str]
    markers: list[str]
    called: bool = False

    @classmethod
    def choose(cls, description: CellsDescription, settings: Settings) -> Self:
        own = settings.heterogeneity
        called = bool(called_types(own.cell_types, description, settings))
        types = description.cell_types
        if called:
            # Before the cells are typed, the check of the types tells a wrong name.
            typing = Phenotyping.from_state(description.phenotyping).typing
            pending = not (description.phenotyping or typing_obstacle(description, settings))
            types = own.cell_types if pending else typing.types if typing else []
        for key, known in (("markers", description.markers), ("cell_types", types)):
            for name in getattr(own, key):
                if name not in known:
                    place = f"setting `heterogeneity.{key}`"
                    raise InputError(
                        "config.yaml", f"the cells have no '{name}'.", choices(name, known), place
                    )
        cancer = choose_rule(description, settings.epithelium) and not own.cell_types
        markers = [marker for marker in description.markers if marker in (own.markers or description.markers)]
        return cls(own.population or ("epithelial" if cancer else "all"), own.cell_types, markers, called)

    @property
    def label(self) -> str:
        kind = "cells" if self.domain == "all" else f"{self.domain.replace('_', '-')} cells"
        return f"{kind} of type {' or '.join(self.cell_types)}" if self.cell_types else kind

    def includes(self, cells: pd.DataFrame) -> Array:
        kept = np.ones(len(cells), bool) if self.domain == "all" else cells[self.domain].to_numpy(bool)
        if self.cell_types:
            column = CALLED_TYPE if self.called else "cell_type"
            kept = kept & (cells[column].isin(self.cell_types).to_numpy() if column in cells else False)
        return kept

    def rows(self, cells: pd.DataFrame) -> Array:
        """In order of position, so that nothing depends on the order of a file's rows."""
        kept = self.includes(cells)
        x, y = cells["x"].to_numpy(), cells["y"].to_numpy()
        rows = np.flatnonzero(kept)[order_by(x[kept], y[kept])]
        same = np.flatnonzero((np.diff(x[rows]) == 0) & (np.diff(y[rows]) == 0))
        if len(same):  # cells in one place go by their marks
            places = np.union1d(same, same + 1)
            tied = rows[places]
            total = np.nansum(cells.take(tied)[self.markers], axis=1)
            rows[places] = tied[np.lexsort((total, y[tied], x[tied]))]
        return np.asarray(rows)


def _indices(marks: Array, curves: Array, d_max: Array, logged: bool) -> Array:
    """Markers x indices, in the order of `_names`, from markers x cells. Every marker has values."""
    known = ~np.isnan(marks)
    counts = np.count_nonzero(known, axis=1)

    def total(values: Array) -> Array:
        return np.asarray(values.sum(axis=1, where=True if known.all() else known))

    # Measured from the largest mark, a constant marker's variance is exactly 0.
    top = np.fmax.reduce(marks, axis=1)
    below = marks - top[:, None]
    shift = total(below) / counts
    intensity = np.log2(total(np.exp2(below)) / counts) if logged else shift
    below -= shift[:, None]
    variance = total(np.square(below, out=below)) / (counts - 1)
    areas = [area_under(np.arange(len(curve)), curve, d_max) for curve in curves]
    return np.vstack([top + intensity, top + shift, variance, *areas]).T


def obstacle(description: CellsDescription, settings: Settings) -> str | None:
    if not description.markers:
        return "the cells have no marker intensities"
    if not settings.frozen_model:
        Population.choose(description, settings)  # refuses a marker or a type that the cells lack
    if settings.heterogeneity.population not in (None, "all") and not choose_rule(
        description, settings.epithelium
    ):
        return "nothing says which cells are epithelial; set `epithelium` in config.yaml"
    return None


def feature_names(description: CellsDescription, settings: Settings) -> list[str]:
    markers = Population.choose(description, settings).markers
    d_max = _d_max(settings.heterogeneity)
    return list(_for_combined(pd.DataFrame(columns=_names(markers, d_max), dtype=float), markers, d_max)[0])


class _Measured(NamedTuple):
    """Of one core. `record` has its part of each column of the table by core.

    `curves` is markers x (mean, variance) x each µm from 0, and `exclusions` says why the core has no indices.
    """

    patient: str
    indices: Array
    record: dict[str, Array]
    curves: Array
    exclusions: list[Exclusion]


def _d_max(own: Heterogeneity) -> Array:
    return np.arange(own.smallest_d_max_um, own.largest_d_max_um + 1)


def _population(job: FamilyJob) -> Population:
    return Population(**job.frozen) if job.frozen else Population.choose(job.store.description, job.settings)


def _measure(job: FamilyJob, population: Population, cores: Iterable[Core]) -> Iterator[_Measured]:
    own = job.settings.heterogeneity
    markers = population.markers
    d_max = _d_max(own)
    log = job.settings.normalization.log
    logged = not job.store.description.transformed if log is None else log
    r = np.arange(own.largest_d_max_um + 1.0)
    for core in cores:
        rows = population.rows(core.cells)
        everywhere = positions(core.cells)
        xy = everywhere.take(rows, axis=0)
        marks = marker_values(core.cells, markers, np.float32).T.take(rows, axis=1).astype(float)
        counts = np.count_nonzero(~np.isnan(marks), axis=1)
        enough = counts >= own.min_cells
        indices = np.full((len(markers), len(PLAIN) + len(SPATIAL) * len(d_max)), np.nan)
        p_values = np.full(len(markers), np.nan)
        curves = np.full((2, len(r), len(markers)), np.nan)
        reason = f"fewer than {own.min_cells} measured {population.label}"
        if enough.any():
            # The tissue is what all the core's cells outline.
            window = tissue_window(everywhere) if own.edge_correction else None
            curves[:] = mark_curves(xy, marks.T, r, own.bandwidth_um, window, None, _NODES_A_BANDWIDTH)
            indices[enough] = _indices(marks[enough], curves[:, :, enough], d_max, logged)
            reason = f"no two {population.label} within {own.largest_d_max_um} µm"
        measured = ~np.isnan(indices).any(axis=1)
        indices[~measured] = np.nan
        exclusions = []
        if not measured.any():
            exclusions.append(Exclusion("core", core.name, 1, f"heterogeneity only: {reason}"))
        elif own.permutations and not job.frozen:
            rng = stream(job.settings.seed, "independence", core.name)
            p_values[measured] = independence_test(
                xy, marks[measured].T, own.largest_d_max_um, own.permutations, rng
            )
        record = {
            "core": np.full(len(markers), core.name, object),
            "patient": np.full(len(markers), core.patient, object),
            "marker": np.array(markers, object),
            "cells": counts,
            "mean": indices[:, 1].copy(),
            "variance": indices[:, 2].copy(),
            "p": p_values,
        }
        yield _Measured(core.patient, indices.ravel(), record, curves.transpose(2, 0, 1).copy(), exclusions)


def _gather(job: FamilyJob, population: Population, cores: Iterable[_Measured]) -> Features:
    own = job.settings.heterogeneity
    markers = population.markers
    d_max = _d_max(own)
    exclusions: list[Exclusion] = []
    records = []
    # All cores' curves take as much memory as the features do, so each goes straight to the file.
    shape = (len(job.store.patients_cores) * len(markers), 2, own.largest_d_max_um + 1)

    def by_core(curves: BinaryIO) -> Iterator[tuple[str, Array, float]]:
        for core in cores:
            exclusions.extend(core.exclusions)
            records.append(core.record)
            curves.write(core.curves.tobytes())
            yield core.patient, core.indices, 1.0

    with whole(job.folder / CURVES) as partial, partial.open("wb") as file:
        header = {"descr": np.dtype(float).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        table = pool_by_patient(by_core(file), _names(markers, d_max))
        if len(exclusions) == len(records) and not job.frozen:
            raise Skipped(f"no core has {own.min_cells} measured {population.label} with neighbours")
    columns = {name: np.concatenate([record[name] for record in records]) for name in records[0]}
    write_parquet(pd.DataFrame(columns), job.folder / BY_CORE)
    table, offered = _for_combined(table, markers, d_max)
    note = f"Markers are measured among {'all ' * (population.label == 'cells')}{population.label}"
    if own.population is None and population.label == "cells":
        note += ", because nothing says which are cancer cells; set `epithelium` in config.yaml to measure only those"
    return Features(table, asdict(population), offered, [f"{note}."], exclusions)


extract = ByCore(_population, _measure, _gather)
