"""Where a file's table begins: its separator and its header."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ...models.tabular.notation import MISSING
from ...models.tabular.numbering import UNNAMED
from ...models.tabular.numerals import is_number
from .dialect import SPACE, Dialect

HEAD = 200
"""The rows that are looked at."""
_SEPARATORS = ("\t", ";", "|", ",", SPACE)
"""The comma is late because it also marks decimals, and the space is last because names contain it."""
_ROWS_COUNTED = 10
"""Those in which numbers are counted, to choose between two separators that both fit."""

Row = list[str]


class Header(NamedTuple):
    names: list[str]
    """An unnamed column is ''."""
    end: int
    """How many rows lie above the data."""
    notes: list[str]


def records(lines: Iterable[str], sep: str) -> Iterator[Row]:
    if sep == SPACE:
        lines = (line.strip().replace("\t", SPACE) for line in lines)
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _usual_rows(rows: list[Row]) -> list[Row]:
    """Those that have the commonest number of fields above one."""
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    usual = max(lengths, key=lambda length: (lengths[length], length), default=0)
    return [row for row in rows if len(row) == usual]


def _count_numbers(rows: list[Row]) -> int:
    return sum(is_number(cell) for row in rows[-_ROWS_COUNTED:] for cell in row)


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#")


def find_separator(lines: list[str], expected: Collection[str]) -> str:
    """The first that sets an expected name apart, or else that splits most lines alike.

    A later one displaces it only by finding a header and far more numbers, as spaces do beside a stray tab.
    """
    tables = {sep: [row for row in records(lines, sep) if row] for sep in _SEPARATORS}
    bodies = {sep: [row for row in rows if not _is_comment(row)] for sep, rows in tables.items()}
    usual = {sep: _usual_rows(rows) for sep, rows in bodies.items()}
    fitting = [sep for sep in _SEPARATORS if usual[sep] and len(usual[sep]) >= len(bodies[sep]) / 2]
    naming = [sep for sep, rows in tables.items() if any(len(row) > 1 and count_named(row, expected) for row in rows)]
    # A space also stands between the words of a title, or of one column's cells, so it needs both signs.
    if SPACE in fitting and SPACE not in naming and len(bodies[SPACE][0]) == 1:
        fitting.remove(SPACE)
    candidates = [sep for sep in naming if sep != SPACE or sep in fitting] or fitting
    if not candidates:
        return max(",|;\t", key=lambda sep: len(usual[sep]))
    chosen = candidates[0]
    for sep in fitting:
        has_header = not any(map(is_number, usual[sep][0]))
        if has_header and _count_numbers(usual[sep]) > 2 * _count_numbers(usual[chosen]):
            chosen = sep
    return chosen


def find_header(rows: list[Row], expected: Collection[str], dialect: Dialect) -> Header:
    """Among a file's first rows, after those skipped. ``expected`` are names that the command will ask for."""
    filled = {k: row for k, row in enumerate(rows) if _filled(row)}
    if not filled:
        raise ValueError("there are no rows. The table needs a header, and data below it")
    position = min(filled) if dialect.skip_rows is not None else _header_position(filled, expected)
    names = [" ".join(name.strip().splitlines()) for name in rows[position]]
    names = ["" if name.startswith(UNNAMED) else name for name in names]

    end = (dialect.skip_rows or 0) + position + 1
    notes = []
    if position > min(filled):
        notes.append(f"Took row {end} for the header, and skipped those above it. --skip-rows chooses another.")
    if _holds_units(rows[position + 1 : position + 3], dialect):
        end += 1
        notes.append(f"Skipped row {end}, which has words, such as units, where the next has numbers.")
    return Header(names, end, notes)


def _header_position(rows: dict[int, Row], expected: Collection[str]) -> int:
    """The row that names most of what is expected, down to the first full row with a number in it."""
    counts = {k: _filled(row) for k, row in rows.items()}
    full = sorted(counts.values())[len(counts) * 3 // 4]
    data = (k for k, row in rows.items() if counts[k] >= full and any(map(is_number, row)) and not _is_comment(row))
    first_data = next(data, max(rows))
    hits = {k: count_named(row, expected) for k, row in rows.items() if k <= first_data}
    if any(hits.values()):
        return max(hits, key=lambda k: (hits[k], not _is_comment(rows[k]), counts[k]))
    enough = min(full, max(2, full - 1))  # An index may have no name.
    return next(k for k in rows if counts[k] >= enough)


def count_named(row: Row, expected: Collection[str]) -> int:
    return len({cell.strip().casefold() for cell in row} & {name.casefold() for name in expected})


def _holds_units(rows: list[Row], dialect: Dialect) -> bool:
    """Whether the first of two rows has no number, and has different words above the second's numbers."""
    if len(rows) < 2 or any(map(is_number, rows[0])):
        return False
    words = {cell.strip() for cell, below in zip(*rows, strict=False) if is_number(below)}
    return len(words - {"", *MISSING, *dialect.missing}) > 1


def has_row_names(names: list[str], body: list[Row], sep: str) -> bool:
    """R writes no name above its row names. Among commas, the extra field could be a decimal comma."""
    rows = _usual_rows(body)
    if not rows or len(rows[0]) != len(names) + 1 or not rows[0][-1].strip():
        return False
    firsts = [row[0] for row in rows]
    return len(set(firsts)) == len(firsts) and (sep != "," or not any(map(is_number, firsts)))
