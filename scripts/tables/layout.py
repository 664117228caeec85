"""Where a file's table lies: its separator and its header."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MOST_COLUMNS = 10_000
SPACE = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACE)
"""The comma is late because it also marks decimals, and the space is last because names contain it."""


class Header(NamedTuple):
    names: list[str]
    """An unnamed column is ''."""
    position: int
    """How many rows lie above it."""


def records(lines: Iterable[str], sep: str) -> Iterator[list[str]]:
    return csv.reader((line.strip() for line in lines) if sep == SPACE else lines, delimiter=sep, skipinitialspace=True)


def _usual_length(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of fields, and the share of rows that have it."""
    lengths = Counter(len(row) for row in rows if any(row))
    length, count = max(lengths.items(), key=lambda item: item[::-1], default=(0, 0))
    return length, count / max(lengths.total(), 1)


def find_separator(lines: list[str]) -> str:
    """The first that splits most lines into the same number of fields."""
    tables = {sep: [row for row in records(lines, sep) if any(row)] for sep in _SEPARATORS}
    for sep, rows in tables.items():
        length, share = _usual_length(rows)
        if length > 1 and share >= 0.5 and (sep != SPACE or len(rows[0]) > 1):
            return sep
    return max(_SEPARATORS[-2::-1], key=lambda sep: len(tables[sep][0]) if tables[sep] else 0)


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("+-").replace(".", "").replace(",", "").isdecimal()


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: list[list[str]], skipped: int, sep: str | None = None) -> Header:
    """From the first rows after the ``skipped`` ones. Blank rows may lie above the header, but a title may not."""
    filled = [(k, row) for k, row in enumerate(rows) if _filled(row)]
    if not filled:
        raise ValueError("there are no rows. The table needs a header, and data below it")
    (position, header), body = filled[0], [row for _, row in filled[1:]]
    if len(header) > MOST_COLUMNS:
        raise ValueError(
            f"there are {len(header):,} columns, and the limit is {MOST_COLUMNS:,}. Save only those needed"
        )
    names, length = [" ".join(name.strip().splitlines()) for name in header], _usual_length(body)[0]
    fullest = sorted(map(_filled, body))[len(body) * 3 // 4] if body else 0
    if _filled(header) < fullest - 1 or _filled(header) == 1 < fullest:
        later = next((k for k, row in filled[1:] if _filled(row) >= max(2, fullest - 1)), position)
        if any(map(_is_number, rows[later])) and not all(map(_is_number, rows[later][1:])) and later != filled[1][0]:
            later = filled[1][0]
        if _filled(header) == 1 or not all(_is_number(cell) or not cell for cell in rows[later][1:]):
            raise ValueError(
                f"line {skipped + position + 1} ({next(filter(None, names))!r}) "
                "looks like a title above the header, as it "
                f"names {_filled(header)} of {fullest} columns. If so, pass "
                f"--skip-rows {skipped + later}; if not, check --sep"
            )
    if length == len(names) + 1 and all(row[-1].strip() for row in body[:1]):
        # R writes no name above its row names. Among commas, the extra field could be a decimal comma.
        firsts = [row[0] for row in body]
        if len(set(firsts)) == len(firsts) and (sep != "," or not any(map(_is_number, firsts))):
            names.insert(0, "")
    return Header(["" if name.startswith("Unnamed: ") else name for name in names], skipped + position)
