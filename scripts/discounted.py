"""The rows that heavy-tailed noise lets count for little."""

from typing import NamedTuple

import pandas as pd

from ..models.tabular.estimator import TableRegressor
from .text import counted

_LOW = 0.5
"""A row with less weight than this is called discounted."""
_MOST_NAMED = 5
_MOST_LISTED = 20


class Discounted(NamedTuple):
    weights: pd.Series
    """From the lowest, under the rows' numbers in their file."""
    among: str
    noise: str

    @property
    def in_words(self) -> str:
        return self._sentence([f"{row} ({weight:.2g})" for row, weight in self.weights.items()], _MOST_NAMED)

    @property
    def by_number(self) -> str:
        """For the report. A row's weight would tell how far it lies from the line."""
        return self._sentence(list(map(str, self.weights.index)), _MOST_LISTED)

    def _sentence(self, rows: list[str], most: int) -> str:
        if not rows:
            return f"{self.noise} noise leaves each of {self.among} at least half of an ordinary row's weight."
        return (
            f"{self.noise} noise gives {len(rows):,} of {self.among} less than half of an ordinary row's weight"
            f"{', least of all' * (len(rows) > most)}: {self.weights.index.name or 'row'} {', '.join(rows[:most])}."
        )


def of(model: TableRegressor, sample: pd.DataFrame, total: int, updated: bool) -> Discounted | None:
    """``sample`` holds some or all of the ``total`` rows that were just read. ``None`` without heavy tails."""
    if model.prior_.likelihood.is_gaussian or model.prior_.outcome:
        return None
    weights = model.row_weights(sample)
    among = counted(total, "new row" if updated else "row")
    among = f"the {among}" if len(sample) == total else f"a random {len(sample):,} of the {among}"
    return Discounted(weights[weights < _LOW].sort_values(), among, model.prior_.likelihood.title)
