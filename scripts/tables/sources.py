"""A file as chunks of raw cells. Columns are numbered, and rows carry the numbers that the user sees."""

import codecs
import csv
import warnings
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ...analytic.interface import listed
from .layout import MOST_COLUMNS, SPACE, find_header, find_separator, records

CHUNK_CELLS = 2_000_000
MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
_LONGEST_LINE = 2**22

Advance = Callable[[float], None]
"""Told how many more of the file's bytes have been read."""


@dataclass(frozen=True)
class Dialect:
    sep: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    skip_rows: int = 0
    skip_footer: int = 0
    missing: tuple[str, ...] = ()

    @classmethod
    def of(cls, flags: dict[str, Any]) -> "Dialect":
        given = {field.name: flags[field.name] for field in fields(cls)}
        for name in ("sep", "decimal", "thousands"):
            given[name] = {"tab": "\t", r"\t": "\t", "space": SPACE}.get(given[name], given[name])
            if given[name] is not None and (len(given[name]) != 1 or given[name] in '"\r\n0123456789'):
                raise ValueError(f"--{name} cannot be {given[name]!r}. Pass a single character, such as ',' or ';'.")
        if given["decimal"] == given["thousands"]:
            raise ValueError("--decimal and --thousands are the same mark. For 1.234,5 pass --decimal , --thousands .")
        try:
            "".encode(given["encoding"]).decode(codecs.lookup(given["encoding"]).name)
        except LookupError:
            raise ValueError(
                f"--encoding {given['encoding']!r} is unknown. Try utf-8, cp1252, utf-16 or gbk."
            ) from None
        return cls(**given)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before whatever is wrong with it."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not text in the encoding {getattr(error, 'encoding', 'given')}. Pass the one it was saved in, "
            "such as --encoding cp1252, utf-16 or gbk, or save it as UTF-8."
        ) from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"In {path}: {str(error).strip().rstrip('.')}.") from None


class Source(ABC):
    names: list[str]
    unit = "row"

    def __init__(self, path: Path, dialect: Dialect) -> None:
        self.path, self.dialect, self.notes = path, dialect, list[str]()
        self.size = path.stat().st_size

    @property
    def chunk_rows(self) -> int:
        return max(100, CHUNK_CELLS // len(self.names))

    @abstractmethod
    def _cells(self, text: Collection[int], advance: Advance) -> Iterator[pd.DataFrame]: ...

    def chunks(self, text: Collection[int] = (), advance: Advance = lambda _: None) -> Iterator[pd.DataFrame]:
        """Without blank rows or the footer. The columns in ``text`` keep their cells as written."""
        held, footer = None, self.dialect.skip_footer
        for chunk in self._cells(text, advance):
            chunk = chunk.dropna(how="all").rename_axis(self.unit)
            if footer:
                chunk = pd.concat([held, chunk])
                chunk, held = chunk.iloc[:-footer], chunk.iloc[-footer:]
            if len(chunk):
                yield chunk


class Delimited(Source):
    unit = "line"

    def __init__(self, path: Path, dialect: Dialect) -> None:
        super().__init__(path, dialect)
        self.encoding = "utf-8-sig" if codecs.lookup(dialect.encoding).name == "utf-8" else dialect.encoding
        with self._open() as file:
            lines = list(islice(iter(lambda: file.readline(_LONGEST_LINE), ""), 60))
        if any("\0" in line for line in lines):
            raise ValueError("it holds NUL bytes, so it is not plain text. If it is UTF-16, pass --encoding utf-16-le")
        self.sep = dialect.sep or find_separator(lines)
        self.names, self.position = find_header(list(records(lines, self.sep)), dialect.skip_rows, self.sep)
        self._verified = False

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self.path.open(encoding=self.encoding) as file:
            for _ in islice(file, self.dialect.skip_rows):
                pass
            yield file

    def _cells(self, text: Collection[int], advance: Advance) -> Iterator[pd.DataFrame]:
        dialect, width, done = self.dialect, len(self.names), 0
        with self._open() as file:
            for _ in islice(records(file, self.sep), self.position - dialect.skip_rows + 1):
                pass
            reader = pd.read_csv(
                file,
                sep=r"\s+" if self.sep == SPACE else self.sep,
                decimal=dialect.decimal,
                header=None,
                names=range(width + 1),  # The spare one catches a row that is too long.
                index_col=False,
                dtype=dict.fromkeys(text, "str"),
                keep_default_na=False,
                na_values={j: ["", *(() if j in text else MISSING + dialect.missing)] for j in range(width + 1)},
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                chunksize=self.chunk_rows,
            )
            while (chunk := self._next(reader)) is not None:
                if chunk[width].notna().any() or chunk[width - 1].isna().any():
                    self._verify_lengths()
                advance(file.buffer.tell() - done)
                done = file.buffer.tell()
                yield chunk.drop(columns=width).set_axis(chunk.index + self.position + 2)

    def _next(self, reader: Any) -> pd.DataFrame | None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", pd.errors.ParserWarning)
                return next(reader, None)
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            self._verify_lengths()
            raise ValueError(
                f"its rows cannot be split ({str(error).strip()}). Look for an unclosed quote or spare separators"
            ) from None

    def _verify_lengths(self) -> None:
        """pandas pads a short row, which would move its cells under the wrong names."""
        if self._verified:
            return
        with self._open() as file:
            numbered = enumerate(records(file, self.sep), self.dialect.skip_rows + 1)
            rows = ((line, row) for line, row in numbered if line > self.position + 1 and "".join(row).strip())
            width = len(self.names)
            named = max(j for j, name in enumerate(self.names) if name) + 1
            for line, row in rows:
                if len(row) < named or "".join(row[width:]).strip():
                    if sum(1 for _ in islice(rows, self.dialect.skip_footer)) < self.dialect.skip_footer:
                        break
                    raise ValueError(
                        f"line {line} has {len(row)} fields but the header has "
                        f"{width}. Correct it, and quote any cell that "
                        f"holds {self.sep!r}. For a title above the header pass --skip-rows, for notes below the table "
                        "--skip-footer, and for another separator --sep"
                    )
        self._verified = True


class Workbook(Source):
    def __init__(self, path: Path, dialect: Dialect) -> None:
        super().__init__(path, dialect)
        try:
            book = pd.ExcelFile(path, engine="openpyxl")
        except (zipfile.BadZipFile, KeyError, SyntaxError):
            raise ValueError("it is not an xlsx workbook, or is damaged. Save it again as xlsx or CSV") from None
        with book:
            sheets = {str(k + 1): name for k, name in enumerate(book.sheet_names)} | {
                name: name for name in book.sheet_names
            }
            if (sheet := sheets.get(dialect.sheet or book.sheet_names[0])) is None:
                raise ValueError(
                    f"there is no sheet {dialect.sheet!r}. Pass one of {listed(book.sheet_names)} to --sheet"
                )
            if dialect.sheet is None and len(book.sheet_names) > 1:
                self.notes.append(f"Read the first of the sheets {listed(book.sheet_names)}. --sheet chooses another.")
            options = {"header": None, "dtype": object, "keep_default_na": False, "na_values": [""]}
            top = pd.read_excel(book, sheet, nrows=dialect.skip_rows + 60, **options).iloc[dialect.skip_rows :]
            self.names, position = find_header(top.fillna("").astype(str).to_numpy().tolist(), dialect.skip_rows)
            cells = pd.read_excel(book, sheet, **options)
        self.names += [""] * (cells.shape[1] - len(self.names))
        self.cells = cells.set_axis(cells.index + 1).iloc[position + 1 :]

    def _cells(self, text: Collection[int], advance: Advance) -> Iterator[pd.DataFrame]:
        advance(self.size)
        yield self.cells


class Parquet(Source):
    def __init__(self, path: Path, dialect: Dialect) -> None:
        super().__init__(path, dialect)
        with self._open() as file:
            # pandas stores an unnamed index under such a name.
            self.names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        if len(self.names) > MOST_COLUMNS:
            raise ValueError(
                f"there are {len(self.names):,} columns, and the limit is {MOST_COLUMNS:,}. Save only those needed"
            )
        if not self.names:
            raise ValueError("there are no columns. Save the table again")

    def _open(self) -> Any:
        from pyarrow import parquet

        return parquet.ParquetFile(self.path, buffer_size=2**20, pre_buffer=False)

    def _cells(self, text: Collection[int], advance: Advance) -> Iterator[pd.DataFrame]:
        with self._open() as file:
            start = 1
            for batch in file.iter_batches(self.chunk_rows, use_threads=False):
                chunk = batch.to_pandas(ignore_metadata=True)
                chunk = chunk.loc[:, chunk.columns.isin(self.names)].set_axis(range(len(self.names)), axis=1)
                advance(self.size * len(chunk) / file.metadata.num_rows)
                yield chunk.set_axis(range(start, start := start + len(chunk)))


def open_source(path: Path, dialect: Dialect) -> Source:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Pass the path of a CSV, TSV, Parquet or xlsx file.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".zip", ".gz", ".bz2", ".xz", ".json", ".nc"):
        raise ValueError(f"{path} is a {suffix} file, which cannot be read. Save it as CSV, TSV, Parquet or xlsx.")
    with naming(path):
        kinds: dict[str, Any] = {".xlsx": Workbook, ".xlsm": Workbook, ".parquet": Parquet, ".pq": Parquet}
        source: Source = kinds.get(suffix, Delimited)(path, dialect)
        return source
