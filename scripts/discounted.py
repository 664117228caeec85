"""The rows that Student-t noise lets count for little."""

from typing import NamedTuple

import pandas as pd

from ..models.tabular.estimator import TableRegressor
from .text import counted

_LOW = 0.5
"""A row with less weight than this is called discounted."""
_MOST_NAMED = 5
_MOST_LISTED = 20


class Discounted(NamedTuple):
    rows: pd.DataFrame
    """Their target, prediction and weight, lowest weight first, under their numbers in their file."""
    among: str

    @property
    def in_words(self) -> str:
        if self.rows.empty:
            return f"Student-t noise leaves each of {self.among} at least half of an ordinary row's weight."
        named = ", ".join(f"{row} ({weight:.2g})" for row, weight in self.rows["weight"].head(_MOST_NAMED).items())
        return (
            f"Student-t noise gives {len(self.rows):,} of {self.among} less than half of an ordinary row's weight"
            f"{', least of all' * (len(self.rows) > _MOST_NAMED)}: {self.rows.index.name or 'row'} {named}."
        )

    @property
    def table(self) -> pd.DataFrame:
        rows = self.rows.head(_MOST_LISTED)
        cells = rows.map("{:,.5g}".format).assign(weight=rows["weight"].map("{:.2g}".format))
        return cells.set_axis([f"{rows.index.name or 'row'} {row}" for row in rows.index])


def of(model: TableRegressor, sample: pd.DataFrame, total: int, updated: bool) -> Discounted | None:
    """``sample`` holds some or all of the ``total`` rows that were just read. ``None`` under normal noise."""
    if not model.prior_.likelihood.needs_rows:
        return None
    weights = model.row_weights(sample).to_numpy()
    rows = pd.DataFrame(
        {"observed": model.target_values(sample), "predicted": model.predict(sample), "weight": weights}, sample.index
    )
    among = counted(total, "new row" if updated else "row")
    among = f"the {among}" if len(sample) == total else f"a random {len(sample):,} of the {among}"
    return Discounted(rows[weights < _LOW].sort_values("weight"), among)
