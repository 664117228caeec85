"""Rows that are sums of the other rows, and no observations."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from ...analytic.interface import Array, listed
from .doubts import DoubtError
from .frames import place

TOTAL_WORDS = "(?:grand |sub-?)?totals?|totale|sum|summe|gesamt|合计|总计|合計"
ROUNDING = 2e-3
"""How far a stated total may lie from the sum of rounded cells, relative to it."""
FEWEST_SUMMED = 3
"""Of fewer cells, a cell is too often the sum by chance."""
_LABEL = re.compile(rf"\b(?:{TOTAL_WORDS})\b|^\W*all\W*$", re.IGNORECASE)
_LAYERS = (1, 2, 3)
"""How often the totals may count each row: subtotals and a grand total count it twice, and two margins add one more."""
_FEWEST_UNLABELLED = 8
"""Rows. Without a label, a total must be that of so many, in two columns."""


class Totals:
    """Sums of a table's numbers, a chunk at a time: of all rows, and of those that are labelled as totals."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = list(names)
        self._all, self._labelled, self._size, self._nonzero, self._largest = np.zeros((5, len(names)))
        self._largest_at = np.full(len(names), "", dtype=object)
        self._rows = self._labelled_rows = 0
        self._first_label: tuple[str, str] | None = None
        """Its text, and where it is."""

    def add(self, numbers: Mapping[str, Array], text: pd.DataFrame) -> None:
        """``text`` holds any columns of the same rows that may label them. So may its index."""
        is_labelled = np.zeros(len(text), dtype=bool)
        in_index = map(text.index.get_level_values, range(text.index.nlevels))
        for cells in [*(column for _, column in text.items()), *in_index]:
            if found := _labels_in(cells):
                here = np.asarray(cells.astype("str").isin(found))
                is_labelled |= here
                self._first_label = self._first_label or (found[0], place(text.index, int(here.argmax())))
        self._rows += len(text)
        self._labelled_rows += int(is_labelled.sum())
        for j, name in enumerate(self._names if len(text) else ()):
            values = np.where(np.isfinite(numbers[name]), numbers[name], 0.0)
            self._all[j] += values.sum()
            self._labelled[j] += values[is_labelled].sum()
            self._nonzero[j] += np.count_nonzero(values[~is_labelled])
            sizes = np.abs(values)
            self._size[j] += sizes.sum()
            if sizes.max() > self._largest[j]:
                self._largest[j] = sizes.max()
                self._largest_at[j] = place(text.index, int(sizes.argmax()))

    def require_none(self, as_written: Collection[str]) -> None:
        others = self._rows - self._labelled_rows
        for layers in _LAYERS:
            # Each total sums two rows or more. A category that is merely called "All" has as many rows as the next.
            if self._first_label and 2 * self._labelled_rows <= layers * others:
                label, where = self._first_label
                summed = _is_sum(self._labelled, layers * (self._all - self._labelled)) & (
                    self._nonzero >= FEWEST_SUMMED
                )
                self._refuse(f"The rows with labels such as {label!r}, at {where}, hold", summed, as_written)
        # Without a label only sizes count, since numbers of both signs can add up to anything.
        summed = _is_sum(self._largest, self._size - self._largest) & (self._nonzero > _FEWEST_UNLABELLED)
        for where in self._largest_at[summed]:
            if (here := summed & (self._largest_at == where)).sum() > 1:
                self._refuse(f"The numbers at {where} are", here, as_written)

    def _refuse(self, subject: str, summed: Array, as_written: Collection[str]) -> None:
        names = [name for name, is_summed in zip(self._names, summed, strict=True) if is_summed]
        if names and not set(names) & set(as_written):
            cause = f"{subject} the sums of the other rows in {listed(names)}"
            raise DoubtError(cause, "Remove totals, as they are no observations", names[0])


def _is_sum(stated: Array, sums: Array) -> Array:
    return np.asarray((stated != 0) & np.isclose(sums, stated, rtol=ROUNDING, atol=0))


def _labels_in(cells: pd.Series | pd.Index) -> list[str]:
    if cells.dtype.kind not in "OU":
        return []
    if cells.dtype == object:  # Its cells may be lists, which have no hash.
        cells = cells.astype("str")
    return [cell for cell in cells.unique() if isinstance(cell, str) and _LABEL.search(cell)]
