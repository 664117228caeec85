"""One or more files as a stream of typed chunks."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from ...analytic.interface import listed
from ...models import progress
from ...models.tabular.categories import labels
from ...models.tabular.totals import Totals
from . import footer, sources
from .cells import Cells
from .delimited import Delimited
from .dialect import Dialect
from .parquet import Parquet
from .sources import FORMATS, Advance, Source, naming
from .stata import Stata
from .workbook import Workbook

_READERS: dict[str, type[Source]] = {
    ".xlsx": Workbook,
    ".xlsm": Workbook,
    ".xls": Workbook,
    ".parquet": Parquet,
    ".pq": Parquet,
    ".dta": Stata,
}
_TEXT_ENDINGS = ("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".data")
_OTHER_FORMATS = (".json", ".jsonl", ".xml", ".html", ".pdf", ".gz", ".bz2", ".xz", ".rds", ".rda", ".rdata", ".pkl")
"""Those that may have no NUL among their first bytes, by which the rest are known."""
_FIRST_BYTES = 1024
_BYTES_WORTH_A_BAR = 2**20


@dataclass(frozen=True)
class Schema:
    numbers: Sequence[str]
    categories: Mapping[str, Collection[str]]
    """For each, the cells that are levels just as they are written, even if they are a word for a missing value."""
    dates: Sequence[str] = ()
    booleans: Collection[str] = ()
    """The numbers that held only 0 and 1 in training."""
    copied: Sequence[str] = ()
    """Columns that are passed through as written, under the name ``(name,)``."""
    groupings: Collection[str] = ()
    """The categories that only group terms use."""
    positive: Collection[str] = ()
    """The numbers that say how precise a row is, and cannot be 0."""
    as_written: Collection[str] = ()
    """The columns that the model's first fit was told not to doubt."""

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.dates, *self.categories]))


def _open_source(path: Path, dialect: Dialect, expected: Collection[str]) -> Source:
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Pass the files in it, as in {path / '*.parquet'}")
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Pass the path of a {FORMATS} file.")
    ending = path.suffix.lower()
    if ending not in (*_READERS, *_TEXT_ENDINGS):
        with path.open("rb") as file:
            is_binary = dialect.encoding is None and b"\0" in file.read(_FIRST_BYTES)
        if is_binary or ending in _OTHER_FORMATS:
            raise ValueError(f"{path} is a {ending} file, a format that is not supported. Save it as {FORMATS}.")
    with naming(path):
        return _READERS.get(ending, Delimited)(path, dialect, expected)


class Table:
    def __init__(self, paths: Sequence[Path], dialect: Dialect, expected: Collection[str]) -> None:
        """``expected`` are names that the command will ask for."""
        if repeated := [path for path, count in Counter(path.resolve() for path in paths).items() if count > 1]:
            raise ValueError(f"{repeated[0].name} is given twice, so its rows would count twice. Give it once.")
        self.dialect = dialect
        self.sources = [_open_source(path, dialect, expected) for path in paths]
        self.names = [name for name in self.sources[0].names if name]
        self.as_written = [*self.places(dialect.as_written), *map(self.sources[0].spelling, dialect.as_written)]

    @property
    def notes(self) -> list[str]:
        """What has been inferred so far. Among several files, a note names those that it is about."""
        files: dict[str, list[str]] = {}
        for source in self.sources:
            for note in source.notes:
                files.setdefault(note, []).append(source.path.name)
        return [
            note if len(names) == len(self.sources) else f"In {listed(names)}: {note}" for note, names in files.items()
        ]

    def places(self, names: Collection[str], source: Source | None = None) -> dict[str, int]:
        """The number of each of these columns in a file, by default the first."""
        source = source or self.sources[0]
        spellings = {name: source.spelling(name) for name in names}
        counts = Counter(filter(None, source.names))
        asked = Counter(spellings.values())
        absent = [
            name for name, found in spellings.items() if not counts[found] or (found != name and asked[found] > 1)
        ]
        if absent:
            raise ValueError(
                f"{source.path} has no column {listed(absent)}. Its columns are {listed(counts, 30)}. "
                "If those are not its names, add a header, or pass --skip-rows or --sep. " + " ".join(source.notes)
            )
        if repeated := [found for found in spellings.values() if counts[found] > 1]:
            raise ValueError(f"{source.path} has several columns called {listed(repeated)}. Rename them.")
        numbers = {name: j for j, name in enumerate(source.names)}
        return {name: numbers[found] for name, found in spellings.items()}

    def usable_places(self, names: Collection[str], source: Source | None = None) -> dict[str, int]:
        """``places``, for columns whose cells will be read."""
        source = source or self.sources[0]
        places = self.places(names, source)
        with naming(source.path):
            _require_no_faults(source, places)
        return places

    @cached_property
    def first_chunk(self) -> pd.DataFrame:
        """Raw, with the columns numbered."""
        source = self.sources[0]
        with naming(source.path):
            for chunk in _raw_chunks(source, text=source.labelled, advance=lambda _: None, every_row=False):
                return chunk
            raise ValueError("there are no rows below the header. Pass a table with data")

    def declared_levels(self, name: str) -> list[str]:
        """A column's categories in the order that the first file gives them, if its format has such a thing."""
        if not isinstance(self.sources[0], Parquet | Stata):
            return []
        column = self.first_chunk[self.places([name])[name]]
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return []
        return list(labels(pd.Series(column.cat.categories)).unique())

    def chunks(self, schema: Schema, description: str, *, every_row: bool) -> Iterator[tuple[Path, pd.DataFrame]]:
        """Blank rows and totals are no observations, but a prediction for ``every_row`` must keep their places."""
        all_places = [self.usable_places([*schema.names, *schema.copied], source) for source in self.sources]
        size = sum(source.size for source in self.sources)
        with progress.bar(description, size, progress.wanted("auto") and size > _BYTES_WORTH_A_BAR) as advance:
            for source, places in zip(self.sources, all_places, strict=True):
                cells = Cells(source)
                text = {places[name] for name in (*schema.categories, *schema.dates, *schema.copied)}
                text -= {places[name] for name in schema.numbers if places[name] in source.value_labels}
                may_hold_totals = not every_row and self.dialect.skip_footer != 0
                totals = Totals(schema.numbers)
                as_written = [*self.as_written, *schema.as_written]
                with naming(source.path):
                    for name in schema.numbers:
                        source.vet_numbers(places[name], name in as_written)
                    for raw in _raw_chunks(source, text, advance, every_row):
                        _require_no_faults(source, places)  # Some show only as the cells are read.
                        columns = {name: raw[j].rename(name) for name, j in places.items()}
                        typed = pd.DataFrame(_typed(columns, cells, schema), index=raw.index)
                        if may_hold_totals:
                            totals.add({name: typed[name].to_numpy() for name in schema.numbers}, raw)
                        yield source.path, typed
                    totals.require_none(as_written)


def _require_no_faults(source: Source, places: Mapping[str, int]) -> None:
    for name, j in places.items():
        if j in source.faults:
            raise ValueError(f"the column {name!r} {source.faults[j]}")


def _raw_chunks(source: Source, text: Collection[int], advance: Advance, every_row: bool) -> Iterator[pd.DataFrame]:
    chunks = (chunk.rename_axis(source.unit) for chunk in source.chunks(text, advance))
    if not every_row:
        chunks = (chunk.dropna(how="all") for chunk in chunks)
    if source.dialect.skip_footer:
        return filter(len, footer.without_last(chunks, source.dialect.skip_footer))
    if source.dialect.skip_footer is None and not every_row:
        return filter(len, footer.without_summaries(filter(len, chunks), source))
    return filter(len, chunks)


def _typed(raw: dict[str, pd.Series], cells: Cells, schema: Schema) -> dict[object, pd.Series]:
    typed: dict[object, pd.Series] = {}
    for name in schema.numbers:
        typed[name] = cells.numbers(raw[name], is_boolean=name in schema.booleans)
    for name in schema.positive:
        if (wrong := typed[name] <= 0).any():
            raise ValueError(
                f"{name!r} says how precise a row is, but is not above 0 at {wrong.index.name} {wrong.idxmax()}. "
                "Correct the cell, or empty it to leave the row out"
            )
    for name in schema.dates:
        typed[name] = cells.dates(raw[name])
    for name, keep in schema.categories.items():
        typed[name] = cells.labels(raw[name], keep)
    for name in schema.copied:
        typed[(name,)] = raw[name]
    return typed


def pieces(chunk: pd.DataFrame, features: int) -> Iterator[pd.DataFrame]:
    """Runs of rows that stay a modest size when a few columns expand into many."""
    step = 2 * max(features, sources.CHUNK_CELLS // max(features, 1))
    return (chunk.iloc[start : start + step] for start in range(0, len(chunk), step))
