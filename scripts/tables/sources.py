"""What every format's reader provides: chunks of raw cells, with columns by number and rows as the user counts them."""

import csv
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import pandas as pd

from ...analytic.interface import listed
from ...models.tabular.date_text import DateError, spellings_of
from ...models.tabular.doubts import DoubtError
from ...models.tabular.notation import MISSING, Notation
from ...models.tabular.numerals import decimal_mark
from . import layout
from .dialect import Dialect

CHUNK_CELLS = 2_000_000
FEWEST_CHUNK_ROWS = 100
MOST_COLUMNS = 10_000
FORMATS = "CSV, TSV, Parquet, xlsx, xls or dta"
_OTHER_MARK: dict[str | None, str] = {".": ",", ",": "."}

Advance = Callable[[float], None]
"""Told how many more of the file's bytes have been read."""


def rows_per_chunk(columns: int) -> int:
    return max(FEWEST_CHUNK_ROWS, CHUNK_CELLS // columns)


def numbered(table: pd.DataFrame, start: int) -> pd.DataFrame:
    """As a chunk, whose first row is ``start``."""
    return table.set_axis(range(table.shape[1]), axis=1).set_axis(range(start, start + len(table)))


def require_few_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise ValueError(f"there are {count:,} columns, and the limit is {MOST_COLUMNS:,}. Save only those needed")


@contextmanager
def in_flags() -> Iterator[None]:
    """Give the remedies for a doubt or for unclear dates as the command's flags."""
    try:
        yield
    except DoubtError as doubt:
        _, _, column, codes = doubt.args
        missing = " ".join(f"--missing {code:.7g}" for code in codes)
        raise ValueError(doubt.worded(f"pass {missing}", f"pass --as-written {shlex.quote(column)}")) from None
    except DateError as error:
        choice = " or ".join(f"--date-format {spelling!r}" for spelling in error.formats)
        remedy = f"Pass {choice}" if choice else "Correct the cell, or pass --date-format or --missing"
        raise ValueError(f"{error.cause}. {remedy}, or --categorical for labels.") from None


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before whatever is wrong with it."""
    try:
        with in_flags():
            yield
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not text in the encoding {getattr(error, 'encoding', 'given')}. Pass the one it was saved in, "
            "such as --encoding cp1252, utf-16 or gbk, or save it as UTF-8. If it is no text file, save it as "
            f"{FORMATS}, under that ending."
        ) from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"In {path}: {str(error).strip().rstrip('.')}.") from None


class Source(ABC):
    """``expected`` are names that the command will ask for. They help to find the sheet and the header."""

    unit: ClassVar[str] = "row"
    """What messages call a row."""
    options: ClassVar[tuple[str, ...]] = ()
    """Of the dialect's fields that only some formats have a use for, this format's."""

    def __init__(self, path: Path, dialect: Dialect, expected: Collection[str]) -> None:
        self.path = path
        self.dialect = dialect
        self.size = path.stat().st_size
        self.names: list[str] = []
        """An unnamed column is ''."""
        self.decimal: str | None = None
        """The decimal mark that the flags give, or the first rows prove."""
        self.indexes: list[str] = []
        """The columns that the file itself calls an index."""
        self.value_labels: dict[int, dict[int, str]] = {}
        """By column of numbers, the labels of the values that occur. ``chunks`` gives them as its text."""
        self.labelled: list[int] = []
        """Those columns in which every value has a label. They are categories, unless calculated with."""
        self.faults: dict[int, str] = {}
        """By column, why it cannot be used."""
        self._remarks: dict[str, dict[str, None]] = {}
        self._open(expected)

    @abstractmethod
    def _open(self, expected: Collection[str]) -> None:
        """Set ``names``, and whatever else the format knows."""

    @abstractmethod
    def chunks(self, text: Collection[int], advance: Advance) -> Iterator[pd.DataFrame]:
        """The rows below the header, blank ones included. The columns in ``text`` keep their cells as written."""

    def vet_numbers(self, j: int, is_as_written: bool) -> None:  # noqa: B027
        """Refuse a column that is to be numbers, or remark on it, by what the format knows beside its cells."""

    def _read_head(self, rows: list[layout.Row], expected: Collection[str]) -> int:
        """Find the names in the first rows, and return how many rows lie above the data."""
        require_few_columns(max(map(len, rows), default=0))
        header = layout.find_header(rows, expected, self.dialect)
        self.names = header.names
        for note in header.notes:
            self.remark(note)
        return header.end

    def _find_decimal(self, cells: Iterable[object]) -> None:
        self.decimal = self.dialect.decimal or _OTHER_MARK.get(self.dialect.thousands)
        if self.decimal is None:
            self.decimal = decimal_mark(cells)
            if self.decimal == ",":
                self.remark("Read numbers with a decimal comma.")

    @property
    def notation(self) -> Notation:
        dialect = self.dialect
        likelier_first = dialect.decimal or (",." if self.decimal == "," else ".,")
        decimals = tuple(mark for mark in likelier_first if mark != dialect.thousands)
        return Notation((*MISSING, *dialect.missing), decimals, dialect.thousands, spellings_of(dialect.date_format))

    def remark(self, note: str, column: pd.Series | None = None) -> None:
        """Say a thing once, however many chunks show it. ``{}`` stands for all the columns that it is said of."""
        columns = self._remarks.setdefault(note, {})
        if column is not None:
            columns[str(column.name)] = None

    @property
    def notes(self) -> list[str]:
        return [note.replace("{}", listed(names), 1) if names else note for note, names in self._remarks.items()]

    def spelling(self, name: str) -> str:
        """The name as this file has it, where one column alone differs from it in case."""
        if not name or name in self.names:
            return name
        matches = [other for other in self.names if other.casefold() == name.casefold()]
        if len(matches) != 1:
            return name
        self.remark(f"Took the column {matches[0]!r} for {name!r}.")
        return matches[0]
