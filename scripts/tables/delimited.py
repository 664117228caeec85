"""CSV and its like. pandas reads them, and the csv module looks again wherever pandas may have hidden a fault."""

import codecs
import csv
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import TextIO

import pandas as pd

from ...models.tabular.numerals import fitting_marks, is_number
from ..text import counted
from . import layout
from .dialect import SPACE
from .sources import FORMATS, Advance, Source, rows_per_chunk

_LONGEST_CELL = 2**31 - 1
"""The most that the csv module can be told to allow on every platform."""


class Delimited(Source):
    unit = "line"
    options = ("sep", "encoding", "skip_rows")

    def _open(self, expected: Collection[str]) -> None:
        csv.field_size_limit(_LONGEST_CELL)
        with self._text() as file:
            lines = list(islice(file, layout.HEAD))
        if any("\0" in line for line in lines):
            raise ValueError(
                f"it holds NUL bytes, so it is not plain text. If it is UTF-16, pass --encoding utf-16-le. "
                f"If not, save it as {FORMATS}"
            )
        declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
        if declared:  # It is meant for Excel, and is no row.
            lines[0] = "\n"
        self._sep = self.dialect.sep or (declared[1] if declared else layout.find_separator(lines, expected))

        rows = list(layout.records(lines, self._sep))
        self._header_end = self._read_head(rows, expected)
        body = rows[self._header_end - self._skipped :]
        if layout.has_row_names(self.names, body, self._sep):
            self.names.insert(0, "")
        cells = set(chain.from_iterable(body))
        self._find_decimal(cells)
        if self.decimal is None and self._sep != ",":
            self._remark_on_points(cells)
        self._empty_lines: list[int] | None = None

    @property
    def _skipped(self) -> int:
        return self.dialect.skip_rows or 0

    @contextmanager
    def _text(self) -> Iterator[TextIO]:
        """The file, after the lines of --skip-rows."""
        encoding = codecs.lookup(self.dialect.encoding or "utf-8").name
        with self.path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
            for _ in islice(file, self._skipped):
                pass
            yield file

    def _remark_on_points(self, cells: set[str]) -> None:
        """Where commas do not separate, they may be the decimal mark, and then 1.234 is over a thousand."""
        if any("." in cell and fitting_marks(cell) == {".", ","} for cell in cells):
            self.remark(
                "Read numbers of the form 1.234 with a decimal point. If it marks thousands, pass --thousands ."
            )

    def chunks(self, text: Collection[int], advance: Advance) -> Iterator[pd.DataFrame]:
        width = len(self.names)
        missing = ["", *self.notation.missing]
        done = 0
        with self._text() as file:
            for _ in islice(layout.records(file, self._sep), self._header_end - self._skipped):
                pass
            reader = pd.read_csv(
                file,
                sep=r"\s+" if self._sep == SPACE else self._sep,
                decimal=self.decimal or ".",
                header=None,
                names=range(width + 1),  # The spare one catches a row that is too long.
                index_col=False,
                dtype=dict.fromkeys(text, "str"),
                keep_default_na=False,
                na_values={j: [""] if j in text else missing for j in range(width + 1)},
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                chunksize=rows_per_chunk(width),
            )
            while (chunk := self._next(reader)) is not None:
                if _may_hide_a_fault(chunk):
                    self._verify()
                advance(file.buffer.tell() - done)
                done = file.buffer.tell()
                chunk = chunk.drop(columns=width).set_axis(chunk.index + self._header_end + 1)
                yield chunk[~chunk.index.isin(self._empty_lines or [])]

    def _next(self, reader: Iterator[pd.DataFrame]) -> pd.DataFrame | None:
        try:
            with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
                return next(reader, None)
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            self._verify()
            raise ValueError(
                f"its rows cannot be split ({str(error).strip()}). Look for an unclosed quote or spare separators"
            ) from None

    def _verify(self) -> None:
        """Once, refuse a line that does not fit the header, and find the empty lines, which are no rows."""
        if self._empty_lines is not None:
            return
        width = len(self.names)
        named = max((j + 1 for j, name in enumerate(self.names) if name), default=0)
        empty_lines = []
        with self._text() as file:
            rows = enumerate(layout.records(file, self._sep), self._skipped + 1)
            for line, row in islice(rows, self._header_end - self._skipped, None):
                if not "".join(row).strip():
                    if len(row) <= 1 < width:  # In a table of one column, it is a missing value.
                        empty_lines.append(line)
                elif self._has_swallowed_rows(row):
                    raise ValueError(
                        f"line {line} opens a quote and does not close it, so the rows below would be read as one "
                        "cell. Close or remove that quote"
                    )
                elif len(row) < named or "".join(row[width:]).strip():
                    self._require_footer(line, row, (later for _, later in rows if "".join(later).strip()))
        self._empty_lines = empty_lines

    def _has_swallowed_rows(self, row: layout.Row) -> bool:
        """Whether a quoted cell spans lines that would each be a whole row without the quote."""
        if len(self.names) == 1 or "\n" not in "".join(row).rstrip():
            return False
        lines = [line for line in self._sep.join(row).split("\n") if line.strip()]
        return all(line.count(self._sep) + 1 in (len(self.names), len(row)) for line in lines)

    def _require_footer(self, line: int, row: layout.Row, later: Iterator[layout.Row]) -> None:
        """A line that does not fit may only be among those of --skip-footer, or a note with only notes below it."""
        if self.dialect.skip_footer is None:
            is_footer = all(len(other) == 1 and not is_number(other[0]) for other in chain([row], later))
        else:
            is_footer = len(list(islice(later, self.dialect.skip_footer))) < self.dialect.skip_footer
        if not is_footer:
            raise ValueError(
                f"line {line} has {counted(len(row), 'field')} but the header has {len(self.names)}. Correct it, "
                f"and quote any cell that holds {self._sep!r}. For a title above the header pass --skip-rows, for "
                "notes below the table --skip-footer, and for another separator --sep"
            )


def _may_hide_a_fault(chunk: pd.DataFrame) -> bool:
    """pandas pads a short row, and lets a stray quote run on over many lines."""
    last, spare = chunk.iloc[:, -2], chunk.iloc[:, -1]
    if last.isna().any() or spare.notna().any():
        return True
    return any(column.str.contains("\n", regex=False).any() for _, column in chunk.select_dtypes("str").items())
