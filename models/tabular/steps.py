"""The time of an ar() term, counted in whole steps."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...analytic.interface import Array
from .columns import Reader
from .frames import place

_OFF_THE_STEP = 0.05
"""A time may miss a step by this share of it, as 1949.08 does February."""
_MOST_DECIMALS = 6


class Steps(NamedTuple):
    origin: float
    length: float
    in_months: bool
    """Whether dates are counted by the calendar. Other dates are counted in seconds."""

    @classmethod
    def learn(cls, column: pd.Series, reader: Reader) -> "Steps":
        """The longest step of which every gap is a multiple."""
        in_months = False
        if column.name in reader.styles:
            dates = reader.dates(column).drop_duplicates()
            in_months = bool(dates.dt.day.nunique() == 1 or dates.dt.is_month_end.all())
            in_months &= dates.dt.time.nunique() == 1
        times = np.unique(_times(column, reader, in_months))
        if len(times) < 2 or not np.isfinite(times).all():
            raise ValueError(f"ar() needs at least two times, all finite, and {column.name!r} lacks that. Correct it.")
        elapsed, gaps = times - times[0], np.diff(times)
        lengths = [np.gcd.reduce(np.rint(gaps * 10**k).astype(np.int64)) / 10**k for k in range(_MOST_DECIMALS + 1)]
        if (gaps % 1).any():
            lengths = [elapsed[-1] / np.rint(gaps / gaps.min()).sum(), *lengths]
        for length in filter(None, lengths):
            if (np.abs(elapsed / length - np.rint(elapsed / length)) < _OFF_THE_STEP).all():
                return cls(float(times[0]), float(length), in_months)
        raise ValueError(f"ar() counts time in whole steps, and {column.name!r} has no common one. Round it.")

    def elapsed(self, column: pd.Series, reader: Reader) -> Array:
        steps = (_times(column, reader, self.in_months) - self.origin) / self.length
        if (is_between := ~(np.abs(steps - np.rint(steps)) < _OFF_THE_STEP)).any():
            row = int(is_between.argmax())
            raise ValueError(
                f"{column.name!r} is {column.iloc[row]} at {place(column.index, row)}, which is no whole number of "
                f"steps of {self.in_words(column, reader)} from the fitted times. Correct it, or fit all rows again."
            )
        return np.asarray(np.rint(steps))

    def in_words(self, column: pd.Series, reader: Reader) -> str:
        if column.name not in reader.styles:
            return f"{self.length:.6g}"
        if self.in_months:
            return f"{self.length:g} month{'s' * (self.length > 1)}"
        return str(pd.Timedelta(seconds=self.length).to_pytimedelta()).removesuffix(", 0:00:00")


def _times(column: pd.Series, reader: Reader, in_months: bool) -> Array:
    if column.name not in reader.styles:
        is_declared = isinstance(column.dtype, pd.CategoricalDtype)  # Years may be a grouping too.
        return reader.numbers(column.astype(column.cat.categories.dtype) if is_declared else column)
    dates = reader.dates(column)
    if in_months:
        return np.asarray(12 * dates.dt.year + dates.dt.month, dtype=float)
    if (dates.dt.normalize() == dates).all():  # Whole days, even where a clock is put forward.
        dates = dates.dt.tz_localize(None)
    return np.asarray((dates - pd.Timestamp(0, tz=dates.dt.tz)).dt.total_seconds())
