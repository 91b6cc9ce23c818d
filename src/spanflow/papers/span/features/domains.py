"""SpAn's features: in each spatial domain, every marker's mean expression and every pair's Kendall tau."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from spanflow.arrays import Array
from spanflow.cells.domains import DOMAINS
from spanflow.cells.epithelium import choose_rule
from spanflow.features.base import ByCore, FamilyJob, Features, pool_by_patient
from spanflow.formats.cell_store import CellsDescription, CellStore, Core, marker_values
from spanflow.jit import kernel
from spanflow.settings import Settings
from spanflow.settings.modelling import Span
from spanflow.stats.kendall import kendall_matrix
from spanflow.stats.quantiles import row_quantiles

WHOLE = "whole"  # the domain of all cells


def feature_markers(domain: str, markers: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """A domain's features in order, each with the one or two markers that it is about."""
    means: dict[str, tuple[str, ...]] = {f"{domain}:mean:{marker}": (marker,) for marker in markers}
    return means | {f"{domain}:tau:{a}~{b}": (a, b) for a, b in combinations(markers, 2)}


@kernel
def _expression(by_marker: Array, thresholds: Array, means: Array) -> None:
    for marker in range(len(by_marker)):
        threshold = thresholds[marker]
        total = 0.0
        count = 0
        for cell in range(by_marker.shape[1]):
            value = by_marker[marker, cell]
            total += value if value > threshold else 0.0
            count += value > threshold
        # Where no cell expresses, the threshold says so; an imputed value would make the patient look typical.
        means[marker] = total / count if count else threshold


def domain_features(values: Array, thresholds: Array, settings: Span) -> tuple[Array, Array]:
    """The features of one domain's cells x markers, and the number of cells that each was measured on."""
    measured = ~np.isnan(values)
    means = np.empty(len(thresholds))
    _expression(np.ascontiguousarray(values.T, float), thresholds, means)
    tied = settings.pairs == "tied"
    ranked = np.maximum(values, thresholds) if tied else np.where(values > thresholds, values, np.nan)
    pairs = np.triu_indices(values.shape[1], 1)
    cells = np.full(len(means) + len(pairs[0]), float(len(values)))
    if not measured.all():
        cells = np.r_[measured.sum(axis=0), (measured.T.astype(float) @ measured)[pairs]]
    features = np.r_[means, kendall_matrix(ranked)[pairs]]
    return np.where(cells >= settings.min_cells, features, np.nan), cells


def core_features(
    job: FamilyJob, domains: Sequence[str], cores: Iterable[Core]
) -> Iterator[tuple[str, Array, Array]]:
    """Each core's patient, its features, and the number of cells that each was measured on."""
    settings = job.settings.span
    for core in cores:
        by_marker = marker_values(core.cells, job.store.markers).T
        thresholds = np.full(len(by_marker), -np.inf)
        if settings.percentile > 0:
            thresholds = row_quantiles(by_marker, settings.percentile / 100)
        parts = []
        for domain in domains:
            own = by_marker if domain == WHOLE else by_marker.compress(core.cells[domain].to_numpy(), axis=1)
            parts.append(domain_features(own.T, thresholds, settings))
        features, cells = np.concatenate(parts, axis=1)
        yield core.patient, features, cells


def columns_read(store: CellStore) -> list[str]:
    return [column for column in store.columns if column in {*store.markers, *DOMAINS}]


def obstacle(description: CellsDescription, settings: Settings) -> str | None:
    if not description.markers:
        return "the cells have no marker intensities"
    if choose_rule(description, settings.epithelium) is None:
        return "nothing says which cells are epithelial; set `epithelium` in config.yaml"
    return None


def feature_names(description: CellsDescription, settings: Settings) -> list[str]:
    return [name for domain in DOMAINS for name in feature_markers(domain, description.markers)]


def _gather(job: FamilyJob, domains: Sequence[str], cores: Iterable[tuple[str, Array, Array]]) -> Features:
    table = pool_by_patient(cores, feature_names(job.store.description, job.settings))
    missing = table.isna().to_numpy().mean()
    note = (
        f"{missing:.1%} of SpAn's feature values are missing, because a domain had fewer than "
        f"{job.settings.span.min_cells} measured cells or, for a pair, none that expressed one of the markers."
    )
    return Features(table, {"markers": job.store.markers}, notes=[note] if missing >= 0.0005 else [])


extract = ByCore(lambda job: DOMAINS, core_features, _gather, columns_read)
