"""Rows that are sums or averages of the other rows, and no observations."""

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
AVERAGE = re.compile(r"^\W*(mean|average|avg)\W*$", re.IGNORECASE)
_ROUNDED_MEAN = 1e-2
"""How far a stated average may lie from that of rounded cells, relative to their mean size."""
FEWEST_SUMMED = 3
"""Of fewer cells, a cell is too often the sum by chance."""
_LABEL = re.compile(rf"\b(?:{TOTAL_WORDS})\b|^\W*all\W*$", re.IGNORECASE)
_LAYERS = (1, 2, 3)
"""How often the totals may count each row: subtotals and a grand total count it twice, and two margins add one more."""
_FEWEST_UNLABELLED = 8
"""Rows. Without a label, a total must be that of so many, in two columns."""


class Sums:
    """Of each column's finite numbers, over the rows added so far."""

    def __init__(self, width: int) -> None:
        self.total, self.size, self.count, self.nonzero = np.zeros((4, width))

    def add(self, j: int, values: Array) -> None:
        values = values[np.isfinite(values)]
        self.total[j] += values.sum()
        self.size[j] += np.abs(values).sum()
        self.count[j] += len(values)
        self.nonzero[j] += np.count_nonzero(values)

    def have_mean(self, stated: Array) -> Array:
        return np.asarray(np.abs(self.total - stated * self.count) <= _ROUNDED_MEAN * self.size)


class _Labelled(Sums):
    """Over the rows that one kind of word labels."""

    def __init__(self, pattern: re.Pattern[str], width: int) -> None:
        super().__init__(width)
        self._pattern = pattern
        self.rows = 0
        self.first = ""
        """The first label, and where it is."""

    def find(self, text: pd.DataFrame) -> Array:
        """Which of these further rows are among them."""
        is_labelled = np.zeros(len(text), dtype=bool)
        in_index = map(text.index.get_level_values, range(text.index.nlevels))
        for cells in [*(column for _, column in text.items()), *in_index]:
            if found := [word for word in _words_in(cells) if self._pattern.search(word)]:
                here = np.asarray(cells.isin(found))
                is_labelled |= here
                self.first = self.first or f"{found[0]!r}, at {place(text.index, int(here.argmax()))}"
        self.rows += int(is_labelled.sum())
        return is_labelled


class Totals:
    """Sums of a table's numbers, a chunk at a time: of all rows, and of those labelled as totals or averages."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = list(names)
        self._rows = 0
        self._totals = _Labelled(_LABEL, len(names))
        self._others = Sums(len(names))
        self._averages = _Labelled(AVERAGE, len(names))
        """They are among the others, whose mean they leave as it is."""
        self._largest = np.zeros(len(names))
        self._largest_at = np.full(len(names), "", dtype=object)

    def add(self, numbers: Mapping[str, Array], text: pd.DataFrame) -> None:
        """``text`` holds any columns of the same rows that may label them. So may its index."""
        is_total = self._totals.find(text)
        is_average = self._averages.find(text)
        self._rows += len(text)
        for j, name in enumerate(self._names if len(text) else ()):
            values = numbers[name]
            self._totals.add(j, values[is_total])
            self._others.add(j, values[~is_total])
            self._averages.add(j, values[is_average])
            sizes = np.where(np.isfinite(values), np.abs(values), 0.0)
            if sizes.max() > self._largest[j]:
                self._largest[j] = sizes.max()
                self._largest_at[j] = place(text.index, int(sizes.argmax()))

    def require_none(self, as_written: Collection[str]) -> None:
        totals, others, averages = self._totals, self._others, self._averages
        for layers in _LAYERS:
            # Each total sums two rows or more. A category that is merely called "All" has as many rows as the next.
            if totals.rows and 2 * totals.rows <= layers * (self._rows - totals.rows):
                summed = _is_sum(totals.total, layers * others.total) & (others.nonzero >= FEWEST_SUMMED)
                self._refuse(f"The rows with labels such as {totals.first}, hold the sums", summed, as_written)

        # Without a label only sizes count, since numbers of both signs can add up to anything.
        rest = totals.size + others.size - self._largest
        summed = _is_sum(self._largest, rest) & (others.nonzero > _FEWEST_UNLABELLED)
        for where in self._largest_at[summed]:
            if (here := summed & (self._largest_at == where)).sum() > 1:
                self._refuse(f"The numbers at {where} are the sums", here, as_written)

        telling = (averages.count > 0) & (others.nonzero > FEWEST_SUMMED)
        if averages.rows == 1 and others.have_mean(averages.total)[telling].all():  # Several rows make a category.
            self._refuse(f"The row with the label {averages.first}, holds the means", telling, as_written)

    def _refuse(self, subject: str, summed: Array, as_written: Collection[str]) -> None:
        names = [name for name, is_summed in zip(self._names, summed, strict=True) if is_summed]
        if names and not set(names) & set(as_written):
            cause = f"{subject} of the other rows in {listed(names)}"
            raise DoubtError(cause, "Remove such rows, as they are no observations", names[0])


def _is_sum(stated: Array, sums: Array) -> Array:
    return np.asarray((stated != 0) & np.isclose(sums, stated, rtol=ROUNDING, atol=0))


def _words_in(cells: pd.Series | pd.Index) -> list[str]:
    """The distinct cells that are text. Others may be lists, which have no hash."""
    if not (pd.api.types.is_string_dtype(cells.dtype) or isinstance(cells.dtype, pd.CategoricalDtype)):
        return []
    candidates = cells if cells.dtype == object else cells.unique()
    return list(dict.fromkeys(cell for cell in candidates if isinstance(cell, str)))
