"""Cell tables that users bring: one file or many, surveyed first and then read a core at a time."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanflow.errors import InputError, Problems, choices, some
from spanflow.formats.cell_files import NOT_MARKERS, CellFile, Place, own_column
from spanflow.formats.cell_geometry import Geometry, separating_columns
from spanflow.formats.cell_store import TEXT_COLUMNS, marker_values
from spanflow.formats.core_names import name_cores
from spanflow.formats.dialects.base import Dialect
from spanflow.formats.dialects.trained import Trained
from spanflow.formats.grids import commonest_spellings
from spanflow.formats.marker_evidence import MarkerEvidence
from spanflow.formats.raw_tables import reading
from spanflow.formats.table_files import cell_files
from spanflow.settings.inputs import CellTable

__all__ = ["NOT_MARKERS", "Survey", "read_cells", "survey_files"]

MOST_CELLS_A_CORE = 20_000_000
_COST_OF_A_FILE, _MOST_HEADERS = 300_000, 20
# If more of a file's names are each given to several cores, all its cores take longer names.
_FEW_AMBIGUOUS = 0.2


@dataclass
class FileSurvey:
    """`cores` counts cells by the name that the file gives their core, which is "" if it gives none."""

    path: Path
    markers: list[str] = field(default_factory=list)
    cores: Counter[str] = field(default_factory=Counter)
    places: dict[Place, str] = field(default_factory=dict)  # the core that each place belongs to
    patients: dict[str, set[str]] = field(default_factory=dict)
    slides: dict[str, set[str]] = field(default_factory=dict)
    source: CellFile | None = None  # kept if it is small or an example, and so need not be opened again
    counted: bool = False
    fault: InputError | None = None


@dataclass
class Survey:
    """What some cell tables hold. `complete` is false if there was no time to go through every row."""

    settings: CellTable
    trained: Trained | None = None
    files: list[FileSurvey] = field(default_factory=list)
    # Each marker's region and statistic.
    markers: dict[str, str] = field(default_factory=dict)
    calls: set[str] = field(default_factory=set)
    columns: set[str] = field(default_factory=set)
    # How many cells have each cell type and compartment, as spelled.
    counts: dict[str, Counter[str]] = field(default_factory=lambda: {key: Counter() for key in TEXT_COLUMNS})
    # The first file of each kind and unit.
    examples: dict[tuple[str, str | None], CellFile] = field(default_factory=dict)
    complete: bool = True
    knows_cores: bool = True
    # Rows that are no cells, such as QuPath's annotations.
    skipped: Counter[str] = field(default_factory=Counter)

    @property
    def dialects(self) -> list[Dialect]:
        return [example.dialect for example in self.examples.values()]

    @cached_property
    def _spellings(self) -> dict[str, dict[str, str]]:
        spellings = {key: commonest_spellings(counts) for key, counts in self.counts.items()}
        if not self.format_1:
            spellings["cell_type"] = _in_one_order(spellings["cell_type"], self.counts["cell_type"])
        return spellings

    @property
    def format_1(self) -> bool:
        return bool(self.trained and self.trained.format_1)

    @property
    def values(self) -> dict[str, set[str]]:
        """The cell types and the compartments."""
        return {key: set(spellings.values()) for key, spellings in self._spellings.items()}

    def respelled(self, cells: pd.DataFrame) -> pd.DataFrame:
        """'TUMOR' and 'Tumor' are one class, under the commoner spelling."""
        changes = {key: {a: b for a, b in names.items() if a != b} for key, names in self._spellings.items()}
        return cells.replace(changes) if any(changes.values()) else cells

    def core_names(self, listed: Collection[str] = ()) -> dict[tuple[Path, str], str]:
        for file in [] if self.format_1 else self.files:
            self._check_patients(file)
        return name_cores({file.path: file.cores for file in self.files}, listed)

    def _check_patients(self, file: FileSurvey) -> None:
        for core, patients in file.patients.items():
            if len(patients) > 1:
                cause = f"the core '{core or file.path.name}' has cells of several patients: {some(sorted(patients))}."
                columns = self.open(file).columns_of("patient", "core")
                remedy = f"If each patient's cores are numbered anew, set `cell_table: {{core: {columns}}}`."
                raise InputError(file.path, cause, remedy)

    def open(self, file: FileSurvey) -> CellFile:
        return file.source or CellFile(file.path, self.settings, self.trained)

    def evidence(self, markers: list[str]) -> MarkerEvidence:
        """Markers that the user has listed or renamed, and those of a frozen model, are never doubted."""
        certain = {*self.settings.rename.values(), *(self.trained.markers if self.trained else ())}
        return MarkerEvidence(markers, certain if self.settings.markers is None else markers)

    def cores(
        self,
        names: dict[tuple[Path, str], str],
        pixel_size_um: float | None,
        geometry: Geometry | None = None,
    ) -> Iterator[tuple[str, pd.DataFrame | InputError]]:
        """Each core's cells, or the fault in the file that is its alone. Only unfinished cores are held.

        The index counts the cells of the file.
        """
        for file in self.files:
            for given, cells in self._cores_of(file, pixel_size_um):
                name = names[file.path, given]
                if geometry and not isinstance(cells, InputError):
                    search = partial(self._separating, file, given, pixel_size_um)
                    cells = geometry.admit(file.path, name, cells, search)
                yield name, cells

    def _cores_of(
        self, file: FileSurvey, pixel_size_um: float | None
    ) -> Iterator[tuple[str, pd.DataFrame | InputError]]:
        only = next(iter(file.cores), "")
        if file.fault:
            yield only, file.fault
            return
        try:
            batches = self.open(file).cells(pixel_size_um, file.places)
            yield from _by_core((self.respelled(b.to_pandas(use_threads=False)) for b in batches), file)
        except InputError as fault:
            if len(file.cores) > 1 or len(self.files) == 1:
                raise
            yield only, fault

    def _separating(
        self, file: FileSurvey, core: str, pixel_size_um: float | None
    ) -> tuple[list[str], list[str]]:
        """The columns that name this core, and those that would part it into separate images."""
        source = self.open(file)
        named_by = source.columns_of("core")
        spare = {*source.unused, *source.columns_of("patient", "slide", "batch", "field"), *source.markers}
        spare -= set(source.table.variables)
        columns = [c for c in source.table.columns if c in spare and c not in named_by and _groups(source, c)]
        if not columns:
            return named_by, []
        parts = []
        for batch in source.cells(pixel_size_um, file.places, columns):
            parts.append(batch.filter(pc.equal(batch["core"], core)))
            if sum(map(len, parts)) >= file.cores[core]:
                break
        cells = pa.concat_tables(parts).to_pandas(use_threads=False)
        others = cells[list(map(own_column, columns))].fillna("").set_axis(columns, axis=1)
        return named_by, separating_columns(cells, others)


def _groups(source: CellFile, column: str) -> bool:
    """Whether, by its first values, the column may sort cells into groups."""
    values = source.table.examples(column)
    return len(set(values)) < len(values) and not any(
        re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", v) for v in values
    )


def _in_one_order(spellings: dict[str, str], counts: Counter[str]) -> dict[str, str]:
    """QuPath's 'CD8: PD1' and 'PD1: CD8' are one class."""
    commonest: dict[frozenset[str], str] = {}
    for name in sorted(set(spellings.values()), key=lambda name: (-counts[name], name)):
        commonest.setdefault(frozenset(name.split(": ")), name)
    return {given: commonest[frozenset(name.split(": "))] for given, name in spellings.items()}


def _by_core(batches: Iterator[pd.DataFrame], file: FileSurvey) -> Iterator[tuple[str, pd.DataFrame]]:
    held: dict[str, list[pd.DataFrame]] = {}
    counts: Counter[str] = Counter()

    def finished(core: str) -> tuple[str, pd.DataFrame]:
        parts = held.pop(core)
        return core, pd.concat(parts) if len(parts) > 1 else parts[0]

    for batch in batches:
        batch.index += counts.total()
        codes, cores = pd.factorize(batch.pop("core"))
        if (np.diff(codes) < 0).any():
            batch = batch.take(np.argsort(codes, kind="stable"))
        sizes = np.bincount(codes).tolist()
        for core, size, end in zip(cores, sizes, np.cumsum(sizes), strict=True):
            held.setdefault(core, []).append(batch.iloc[end - size : end])
            counts[core] += size
            if core not in file.cores:
                raise InputError(file.path, "some cells have no core and no position.", "Remove those rows.")
            if counts[core] > MOST_CELLS_A_CORE:
                raise _too_many(file.path, core)
            if file.counted and len(file.cores) > 1 and counts[core] == file.cores[core]:
                yield finished(core)
    for core in list(held):
        yield finished(core)


def _too_many(path: Path, core: str) -> InputError:
    cause = f"the core '{core or path.stem}' has more than the limit of {MOST_CELLS_A_CORE:,} cells."
    return InputError(
        path, cause, "Name the column that parts images in `cell_table.core`, or split the image."
    )


def survey_files(
    files: Sequence[Path], settings: CellTable, budget: float = math.inf, trained: Trained | None = None
) -> Survey:
    """Every header is read, and the names in about `budget` bytes of rows. Of many files, one may be faulty."""
    survey = Survey(settings, trained)
    spelled = set[str]()
    by_first_line: dict[bytes, CellFile] = {}
    for path in files:
        survey.files.append(file := FileSurvey(path))
        try:
            line = _first_line(path)
            # Once time is short, a file that starts as an earlier one did is taken to be like it.
            source = (budget <= 0 and by_first_line.get(line)) or CellFile(path, settings, trained)
            if len(by_first_line) < _MOST_HEADERS:
                by_first_line[line] = source
            if source.names and budget > 0:
                budget -= _count(source, file, survey, budget)
            budget -= _COST_OF_A_FILE
        except InputError as fault:
            if len({place.core for place in file.places}) > 1:
                raise
            file.fault = fault
            continue
        survey.complete &= file.counted or not source.names
        survey.knows_cores &= file.counted or not source.columns_of("core", "slide", "batch", "field")
        file.markers = list(source.markers)
        file.cores = file.cores or Counter({"": 0})
        survey.columns.update(source.columns)
        survey.calls.update(source.calls)
        example = survey.examples.setdefault((source.dialect.kind, source.unit), source)
        file.source = source if source.path == path and (source.table.is_light or source is example) else None
        spelled.update(source.table.columns, (measure.marker for measure in source.dialect.measures))
        for marker, measure in source.markers.items():
            basis = f"{measure.region} {measure.statistic}"
            if survey.markers.setdefault(marker, basis) != basis:
                cause = (
                    f"has '{marker}' as a {basis}, and an earlier file has it as a {survey.markers[marker]}."
                )
                raise InputError(
                    path, cause, "Set `region` and `statistic` under `cell_table` to what all files have."
                )
    if not survey.examples:
        raise Problems([file.fault for file in survey.files[:5] if file.fault])
    _check_names(survey, spelled)
    return survey


def _first_line(path: Path) -> bytes:
    if path.is_dir():
        return bytes(path)
    with reading(path, "a table"), path.open("rb") as opened:
        return opened.readline(100_000)


def _count(source: CellFile, file: FileSurvey, survey: Survey, budget: float) -> int:
    """Note the names in a file's rows. Returns the cost."""
    spent = 0
    sizes = Counter[Place]()
    patients: dict[Place, set[str]] = {}
    for labels, cost in source.labels():
        if spent > budget:
            break
        spent += cost
        for names, size in labels:
            if names["skip"]:
                survey.skipped[names["skip"]] += size
                continue
            sizes[place := Place.of(names)] += size
            file.places[place] = place.core
            patients.setdefault(place, set()).add(names["patient"])
            if sizes[place] > MOST_CELLS_A_CORE:
                raise _too_many(file.path, place.core)
            for key in filter(names.get, TEXT_COLUMNS):
                survey.counts[key][names[key]] += size
    else:
        file.counted = True
    if not survey.settings.core:
        file.places = _cores_of_places(list(sizes), source.dialect.named_by_file and file.counted)
    for place, core in file.places.items():
        file.cores[core] += sizes[place]
        file.patients.setdefault(core, set()).update(patients[place] - {""})
        file.slides.setdefault(core, set()).update(filter(None, [place.slide]))
    return spent


def _cores_of_places(places: list[Place], named_by_file: bool) -> dict[Place, str]:
    """A name that is found on several slides, or with several fields, is that of several cores."""
    if named_by_file and len(places) == 1:
        return {places[0]: ""}
    names = {place: [place.core] for place in places}
    for part in ("slide", "field"):
        found: dict[tuple[str, ...], set[str]] = {}
        for place, name in names.items():
            found.setdefault(tuple(name), set()).update(filter(None, [getattr(place, part)]))
        ambiguous = {name for name, values in found.items() if len(values) > 1}
        for place, name in names.items():
            if tuple(name) in ambiguous or len(ambiguous) > _FEW_AMBIGUOUS * len(found):
                name.insert(0 if part == "slide" else len(name), getattr(place, part))
    # Cells with a blank core among named ones stay so, and are refused.
    named = any(place.core for place in places)
    return {p: "_".join(filter(None, name)) if p.core or not named else "" for p, name in names.items()}


def _check_names(survey: Survey, spelled: set[str]) -> None:
    settings = survey.settings
    problems = []
    for key, names in (
        ("markers", settings.markers or []),
        ("ignore", settings.ignore),
        ("rename", settings.rename),
    ):
        for name in (name for name in names if name not in spelled and name not in survey.markers):
            cause, place = f"the cell tables have no '{name}'.", f"setting `cell_table.{key}`"
            problems.append(InputError("config.yaml", cause, choices(name, sorted(spelled)), place))
    spellings: dict[str, list[str]] = {}
    for marker in survey.markers:
        spellings.setdefault(re.sub(r"[\s_.-]", "", marker.casefold()), []).append(marker)
    for twins in (twins for twins in spellings.values() if len(twins) > 1):
        if not any(set(twins) <= set(file.markers) for file in survey.files):
            path = next(file.path for file in survey.files if twins[1] in file.markers)
            remedy = "Give them one name with `cell_table.rename` in config.yaml."
            problems.append(
                InputError(path, f"the files spell a marker in several ways: {some(twins)}.", remedy)
            )
    if problems:
        raise Problems(problems)


def read_cells(path: str | Path, pixel_size_um: float | None = None, **options: object) -> pd.DataFrame:
    """Any known export, or a folder of them, with its rows in the files' order.

    The columns are `core`, `x` and `y` in µm, `cell_type` and `compartment` where the export has them, and a
    column a marker. `pixel_size_um` is needed for tables in pixels. `options` are the settings of `cell_table`.
    """
    path = Path(path)
    settings = CellTable.model_validate(options)
    if pixel_size_um is not None and not 0 < pixel_size_um < math.inf:
        raise InputError(path, f"a pixel cannot be {pixel_size_um} µm wide.", "Give a positive size.")
    files = cell_files([path], settings)
    if not files:
        raise InputError(
            path, "holds no cell tables.", "Name a table, or a folder with CSV, Parquet or h5ad files."
        )
    survey = survey_files(files, settings)
    if faults := [file.fault for file in survey.files if file.fault]:
        raise Problems(faults)
    cells, markers = _checked_cells(survey, path, pixel_size_um)
    labelled = [key for key in TEXT_COLUMNS if survey.values[key]]
    return cells[["core", "x", "y", *labelled, *markers]].astype(dict.fromkeys(markers, float), copy=False)


def _checked_cells(survey: Survey, path: Path, pixel_size_um: float | None) -> tuple[pd.DataFrame, list[str]]:
    names = survey.core_names()
    files = {name: file for (file, _), name in names.items()}
    geometry = Geometry()
    evidence = survey.evidence(list(survey.markers))
    parts: dict[Path, list[pd.DataFrame]] = {}
    for name, cells in survey.cores(names, pixel_size_um, geometry):
        if isinstance(cells, InputError):
            raise cells
        evidence.add(cells, marker_values(cells, evidence.markers))
        parts.setdefault(files[name], []).append(cells.assign(core=name))
    if not parts:
        raise InputError(path, "holds no cells.", "Export it again.")
    geometry.check_areas(path)
    cells = pd.concat((pd.concat(cores).sort_index() for cores in parts.values()), ignore_index=True)
    if cells["x"].isna().all():
        raise InputError(path, "no row has a position.", "Give the table of cells, not a summary of it.")
    rejected = evidence.rejected()
    return cells, [marker for marker in survey.markers if marker not in rejected]
