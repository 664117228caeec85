"""Where a file's table ends: above its notes, and above a row of totals."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...analytic.interface import Array
from ...models.tabular.numerals import is_number
from ...models.tabular.totals import AVERAGE, FEWEST_SUMMED, ROUNDING, TOTAL_WORDS, Sums
from .sources import Source

TOTAL = re.compile(rf"\W*({TOTAL_WORDS})\W*", re.IGNORECASE)
_CELLS_TRIED = 5
"""If none of a column's first cells is a number, it is not summed."""


def without_last(chunks: Iterator[pd.DataFrame], count: int) -> Iterator[pd.DataFrame]:
    """Without the last ``count`` rows that hold anything, and the blank ones around them."""
    held = None
    for chunk in chunks:
        rows = pd.concat([held, chunk])
        filled = np.flatnonzero(rows.notna().any(axis=1))
        end = filled[-count - 1] + 1 if len(filled) > count else 0
        held = rows.iloc[end:]
        yield rows.iloc[:end]


def without_summaries(chunks: Iterator[pd.DataFrame], source: Source) -> Iterator[pd.DataFrame]:
    """Without closing notes, totals and averages. The chunks must have no blank rows."""
    body = _Body(source)
    last = next(chunks, None)
    if last is None:
        return
    for chunk in chunks:
        body.add(last)
        yield last
        last = chunk
    yield _without_totals(_without_notes(last, source), body, source)


def _without_notes(chunk: pd.DataFrame, source: Source) -> pd.DataFrame:
    end = len(chunk)
    while end and len(source.names) > 1 and _is_note(chunk.iloc[end - 1]):
        end -= 1
    if end < len(chunk):
        source.remark(f"Skipped the text below the table, from {source.unit} {chunk.index[end]}.")
    return chunk.iloc[:end]


def _is_note(row: pd.Series) -> bool:
    cells = row.dropna()
    return len(cells) == 1 and isinstance(cells.iloc[0], str) and not is_number(cells.iloc[0])


def _without_totals(chunk: pd.DataFrame, body: "_Body", source: Source) -> pd.DataFrame:
    if chunk.empty:
        return chunk
    labelled = 0
    while labelled < len(chunk) and _is_labelled(chunk, -1 - labelled, TOTAL, AVERAGE):
        labelled += 1
    end = len(chunk) - max(labelled, 1)
    body.add(chunk.iloc[:end])
    where = f"{source.unit} {chunk.index[end]}"
    if all(body.is_summed_in(chunk, position, where) for position in range(end, len(chunk))):
        source.remark(f"Skipped the totals or averages at {where}. --skip-footer 0 keeps them as data.")
        return chunk.iloc[:end]
    if any(_is_labelled(chunk, position, TOTAL) for position in range(end, len(chunk))):
        source.remark(f"Kept {where}, a total by its label but not by its numbers. --skip-footer leaves it out.")
    return chunk


def _is_labelled(chunk: pd.DataFrame, position: int, *labels: re.Pattern[str]) -> bool:
    """A word that other rows hold too is a category, and no label."""
    return any(
        isinstance(cell, str) and any(label.fullmatch(cell) for label in labels) and (chunk[j] == cell).sum() == 1
        for j, cell in chunk.iloc[position].items()
    )


class _Body:
    """The rows above a possible total."""

    def __init__(self, source: Source) -> None:
        self._notation = source.notation
        self._sums = Sums(len(source.names))

    def _values(self, column: pd.Series) -> Array:
        if column.dtype.kind in "iuf":
            return np.asarray(column.astype(float))
        if any(map(is_number, column.dropna().head(_CELLS_TRIED))):
            return np.asarray(self._notation.numbers(column).values)
        return np.full(len(column), np.nan)

    @np.errstate(all="ignore")
    def add(self, chunk: pd.DataFrame) -> None:
        for j, column in chunk.items():
            self._sums.add(j, self._values(column))

    @np.errstate(all="ignore")
    def is_summed_in(self, chunk: pd.DataFrame, position: int, where: str) -> bool:
        """Whether that row holds their sums, or their means. Without a label, it takes two sums to say so."""
        row = np.concatenate([self._values(column) for _, column in chunk.iloc[[position]].items()])
        telling = np.isfinite(row) & (self._sums.nonzero >= FEWEST_SUMMED)
        is_sum = np.isclose(self._sums.total, row, rtol=ROUNDING, atol=0)[telling]
        is_average = self._sums.have_mean(row)[telling]
        if _is_labelled(chunk, position, TOTAL):
            return bool(is_sum.any())
        if _is_labelled(chunk, position, AVERAGE):
            return bool(is_average.any() and is_average.all())
        if is_sum.sum() < max(2, len(is_sum) / 2):
            return False
        if not is_sum.all():
            raise ValueError(
                f"the last row, {where}, holds the totals of some columns but not of all. "
                "Pass --skip-footer 1 to leave it out, or --skip-footer 0 if it is an observation"
            )
        return True
