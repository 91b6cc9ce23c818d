"""log2, and the same median on every slide.

A slide's intensities are scaled before the log, which equalizes medians as a shift after it would, and keeps a
zero at zero. Values that came already transformed are shifted.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.cells.contents import Stains
from spanflow.errors import InputError, counted, some
from spanflow.formats.cell_store import CellStore, Core, marker_values
from spanflow.settings.cells import Normalization
from spanflow.stats.quantiles import row_quantiles

# A marker is matched at the first of these that is above zero on every slide.
QUANTILES = (0.5, 0.75, 0.9, 0.95, 0.99)
_MOST_CELLS_A_SLIDE = 1_000_000

Levels = list[float | None]


@dataclass
class Normalizer:
    """Lists run over `markers`. `slides` is empty if slides are not normalized, and `note` says why."""

    markers: list[str]
    log: bool
    note: str = ""
    quantiles: Levels = field(default_factory=list)
    targets: Levels = field(default_factory=list)
    control_targets: Levels = field(default_factory=list)
    # Per slide, the term that is added to each marker, in log units if `log`.
    slides: dict[str, list[float]] = field(default_factory=dict)
    # Per slide, digests of its cores, by which it is known again under any name.
    fingerprints: dict[str, list[str]] = field(default_factory=dict)
    # In a new cohort, the terms of the cores that were trained on.
    cores: dict[str, list[float]] = field(default_factory=dict)

    def anonymous(self) -> "Normalizer":
        """With the slides numbered, since their names may hold patients' IDs."""
        order = dict(enumerate(sorted(self.slides, key=self.fingerprints.__getitem__), 1))
        slides = {str(number): self.slides[name] for number, name in order.items()}
        fingerprints = {str(number): self.fingerprints[name] for number, name in order.items()}
        return replace(self, note="", slides=slides, fingerprints=fingerprints)

    def apply(self, core: Core) -> Array:
        """Cells x markers, normalized."""
        return self.transform(marker_values(core.cells, self.markers, np.float32), self.shift(core))

    def shift(self, core: Core) -> Array | None:
        """None if slides are not normalized."""
        if not (self.slides or self.cores):
            return None
        return np.array(self.cores.get(core.name) or self.slides[core.slide])

    def transform(self, measured: Array, shift: Array | None) -> Array:
        """Of cells x markers. The result is float64."""
        if not self.log:
            return np.asarray(np.add(measured, 0.0 if shift is None else shift, dtype=float))
        values: Array = np.maximum(measured, 0, dtype=float)
        if shift is not None:
            values *= 2**shift
        values += 1
        return np.log2(values, out=values)


def _levels(stains: Stains, cores: pd.Index, log: bool) -> Array:
    """Quantiles x markers over these cores' cells, in log units. With `log`, a zero is NaN."""
    stride = 1 + int(stains.store.index["cells"][cores].sum()) // _MOST_CELLS_A_SLIDE
    values = np.hstack([np.ascontiguousarray(stains.values(core)[::stride].T) for core in cores])
    levels = row_quantiles(values, np.array(QUANTILES))
    if np.isnan(values).any():  # frozen models' targets were rounded so, and their risks must not move
        levels = levels.astype(np.float32).astype(float)
    return np.log2(np.where(levels > 0, levels, np.nan)) if log else np.where(levels == 0, np.nan, levels)


def _at(levels: Array, quantiles: Levels) -> Array:
    return np.array([levels[QUANTILES.index(q), m] if q else np.nan for m, q in enumerate(quantiles)])


def _fingerprints(stains: Stains, cores: pd.Index) -> list[str]:
    return sorted(digest for core in cores for digest in stains.digests(core)[:1])


def _listed(values: Array) -> Levels:
    return [None if np.isnan(value) else float(value) for value in values]


def _slides(store: CellStore) -> dict[str, tuple[pd.Index, pd.Index, int]]:
    """Each slide that has a patient: its patients' cores, its control cores and its number of patients."""
    slides = {}
    for slide, cores in store.index.groupby("slide"):
        patients = cores["patient"][cores["patient"] != ""]
        if len(patients):
            slides[slide] = (patients.index, cores.index.difference(patients.index), patients.nunique())
    return slides


def fit_normalizer(stains: Stains, settings: Normalization) -> Normalizer:
    store = stains.store
    log = not store.description.transformed if settings.log is None else settings.log
    markers = stains.markers
    slides = _slides(store)
    small = [slide for slide, (_, _, patients) in slides.items() if patients < settings.min_patients]
    by_controls = bool(small) and all(len(controls) for _, controls, _ in slides.values())
    reason = ""
    if not markers:
        reason = "the cells have no intensities"
    elif not settings.slides:
        reason = "`normalization.slides` is off"
    elif "" in slides:
        reason = "cores.csv does not give every core's slide"
    elif len(slides) == 1 and small:
        reason = f"the one slide has fewer than {settings.min_patients} patients"
    elif small and not by_controls:
        reason = (
            f"{some(small)} {'has' if len(small) == 1 else 'have'} fewer than {settings.min_patients} "
            "patients, whose differences it would erase, and not every slide has control cores"
        )
    if reason:
        return Normalizer(markers, log, f"Slides were not normalized: {reason}.")

    controls = {slide: _levels(stains, c, log) for slide, (_, c, _) in slides.items() if len(c)}
    patients = {slide: _levels(stains, cores, log) for slide, (cores, _, _) in slides.items()}
    basis = controls if by_controls else patients
    usable: Array = np.isfinite(np.array([*basis.values()])).all(axis=0)
    quantiles: Levels = [QUANTILES[column.argmax()] if column.any() else None for column in usable.T]
    target = np.median([_at(levels, quantiles) for levels in basis.values()], axis=0)
    shifts = {slide: np.nan_to_num(target - _at(levels, quantiles)) for slide, levels in basis.items()}

    def normalized_level(levels: dict[str, Array]) -> Levels:
        shifted = [_at(level, quantiles) + shifts[slide] for slide, level in levels.items()]
        return _listed(pd.DataFrame(shifted).median().to_numpy())

    note = f"Each marker was matched across {counted(len(slides), 'slide')} by the "
    note += "control cores." if by_controls else "patients' cells."
    if unmatched := [marker for marker, quantile in zip(markers, quantiles, strict=True) if not quantile]:
        note += f" Left as they are, being zero or missing nearly throughout a slide: {some(unmatched)}."
    return Normalizer(
        markers,
        log,
        note,
        quantiles,
        targets=normalized_level(patients),
        control_targets=normalized_level(controls) if controls else [],
        slides={slide: shift.tolist() for slide, shift in shifts.items()},
        fingerprints={slide: _fingerprints(stains, own.union(c)) for slide, (own, c, _) in slides.items()},
    )


def carry_over(frozen: Normalizer, stains: Stains, settings: Normalization) -> Normalizer:
    """The frozen normalizer, extended to a new cohort's slides. It refuses a slide that it cannot normalize."""
    if not frozen.slides:
        return frozen
    markers, log = frozen.markers, frozen.log
    shifts, notes = {}, []
    slide_of = {digest: slide for slide, digests in frozen.fingerprints.items() for digest in digests}
    known = {
        core: slide_of[digest]
        for core in stains.store.index.index
        for digest in stains.digests(core)
        if digest in slide_of
    }
    for slide, (cores, controls, patients) in _slides(stains.store).items():
        if cores.isin(list(known)).all():
            continue
        enough = bool(slide) and patients >= settings.min_patients
        by_controls = bool(slide and len(controls) and frozen.control_targets)
        trained = {known[core] for core in cores.union(controls) if core in known}
        if slide and len(trained) == 1:
            shifts[slide] = frozen.slides[trained.pop()]
            notes.append(f"'{slide}' holds cores of a training slide, and is normalized as that was")
        elif enough or by_controls:
            basis, targets = (cores, frozen.targets) if enough else (controls, frozen.control_targets)
            levels = _at(_levels(stains, basis, log), frozen.quantiles)
            shift = np.array(targets, float) - levels
            if lost := [
                m for m, q, s in zip(markers, frozen.quantiles, shift, strict=True) if q and np.isnan(s)
            ]:
                cause = f"slide '{slide}' cannot be normalized: too few of its cells have any {some(lost)}."
                raise InputError("cores.csv", cause, "Check the stain, or leave the slide out.")
            shifts[slide] = np.nan_to_num(shift).tolist()
            by = "patients, so each one's risk depends a little on the others" if enough else "control cores"
            notes.append(f"'{slide}' is matched by its {by}")
        else:
            where = (
                f"slide '{slide}' is new and has {counted(patients, 'patient')}"
                if slide
                else "a core has no slide"
            )
            raise InputError(
                "cores.csv",
                f"the model was trained on normalized slides, but {where}, so it cannot be normalized.",
                f"A slide, named in the column `slide`, needs at least {settings.min_patients} patients or the "
                "training cohort's control tissues. If it is a training slide, add a core that was trained on.",
            )
    if known:
        notes.append(f"{counted(len(known), 'core')} from training kept the same normalization")
    shifts_of_known = {core: frozen.slides[slide] for core, slide in known.items()}
    note = f"Slides: {'; '.join(notes)}."
    return Normalizer(markers, log, note, frozen.quantiles, slides=shifts, cores=shifts_of_known)
