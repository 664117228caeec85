"""Columns of dates: recognising them, reading them, and counting them as a trend."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ...analytic.interface import Array
from .frames import place

_ISO = "ISO8601"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_WRITTEN_DATE = re.compile(
    r"""(?: \d{4}([-/.])\d\d?\1\d\d?             # 2024-03-01
          | \d\d?([-/.])\d\d?\2\d{4}             # 1/3/2024
          | \d\d?[- ][A-Za-z]{3,9}[- ]\d{4}      # 1 March 2024
          | [A-Za-z]{3,9}[ ]\d\d?,[ ]\d{4}       # March 1, 2024
        )(?:[ T]\d\d?:\d\d.*)?""",
    re.VERBOSE,
)
_UNITS = {"years": pd.Timedelta(days=365.25), "days": pd.Timedelta(days=1), "hours": pd.Timedelta(hours=1)}
_FEWEST_UNITS = 3
"""A trend takes the largest unit of which the dates span this many, so that its weight is of a readable size."""


class DateStyle(NamedTuple):
    """How the training table gave a column of dates."""

    spelling: str = _ISO
    """The format in which text is read."""
    zone: str | None = None

    @classmethod
    def learn(cls, column: pd.Series) -> "DateStyle":
        spelling = _ISO if _has_date_cells(column) else _spelling(column)
        return cls(spelling, _zone(_parsed(column, spelling)))

    def read(self, column: pd.Series) -> pd.Series:
        dates = _parsed(column, self.spelling)
        if _zone(dates) != self.zone and dates.notna().any():
            raise ValueError(
                f"The column {column.name!r} has the time zone {_zone(dates)}, but in training it had {self.zone}. "
                "Convert it with .dt.tz_convert or .dt.tz_localize."
            )
        return dates


class Clock(NamedTuple):
    """Turns dates into numbers. All of a model's columns share one, so that ``I(end - start)`` is a duration."""

    origin: str
    unit: str

    @classmethod
    def learn(cls, columns: list[pd.Series]) -> "Clock":
        instants = [_instants(column) for column in columns]
        span = max(column.max() - column.min() for column in instants)
        unit = next((name for name, length in _UNITS.items() if span >= _FEWEST_UNITS * length), "hours")
        earliest = min(column.min() for column in instants)
        return cls(earliest.date().isoformat(), unit)

    def elapsed(self, dates: pd.Series) -> Array:
        durations = _instants(dates) - pd.Timestamp(self.origin)
        return np.asarray(durations / _UNITS[self.unit], dtype=float)

    def dates(self, elapsed: Array) -> pd.DatetimeIndex:
        """The way back, to the second."""
        seconds = np.round(elapsed * _UNITS[self.unit].total_seconds()).astype("timedelta64[s]")
        return pd.DatetimeIndex(np.datetime64(self.origin) + seconds)


def holds_dates(column: pd.Series) -> bool:
    """Whether the cells are dates, or mostly text that spells a day, a month and a year of four digits."""
    if _has_date_cells(column):
        return True
    if pd.api.types.infer_dtype(column) != "string":
        return False
    distinct = pd.Series(column.unique(), dtype=object).str.strip()
    return bool(distinct.str.fullmatch(_WRITTEN_DATE).mean() > 0.5)


def _has_date_cells(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or pd.api.types.infer_dtype(column) in ("date", "datetime", "datetime64", "period")


def _spelling(column: pd.Series) -> str:
    """The one format that fits the text. If none does, the nearest, so that reading names the cell at fault."""
    distinct = pd.Series(column.unique(), dtype="str").str.strip()
    example = next(filter(_WRITTEN_DATE.fullmatch, distinct), None)
    if example is None or _ISO_DATE.match(example):
        return _ISO
    orders = [False] if example[:4].isdecimal() else [False, True]  # Nobody writes year, day, month.
    with warnings.catch_warnings(action="ignore"):  # pandas warns when the example rules out the order asked for.
        guesses = {guess_datetime_format(example, dayfirst=dayfirst) or _ISO for dayfirst in orders}
    guesses |= {guess.replace("%B", "%b") for guess in guesses}  # "May" is both a full and a short name.
    guesses |= {guess.replace("%b", "%B") for guess in guesses}
    readings = {guess: pd.to_datetime(distinct, format=guess, errors="coerce", utc=True) for guess in sorted(guesses)}
    best = max(readings, key=lambda guess: readings[guess].count())
    if any(other.notna().all() and not other.equals(readings[best]) for other in readings.values()):
        raise ValueError(
            f"The column {column.name!r} holds dates such as {example!r}, whose day could come first or second. "
            "Convert it with pandas.to_datetime and a format, or mark it as categories with .astype('category')."
        )
    return str(best)


def _parsed(column: pd.Series, spelling: str) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if pd.api.types.is_numeric_dtype(column) and column.notna().any():
        raise ValueError(
            f"The column {column.name!r} must hold dates, not numbers. Convert it with pandas.to_datetime."
        )
    try:
        if _has_date_cells(column):
            return pd.to_datetime(column)
        text = column.astype("str").str.strip()
        if spelling != _ISO and text.dropna().str.match(_ISO_DATE).all():
            spelling = _ISO  # It has one meaning, however the training table spelled its dates.
        dates = pd.to_datetime(text, format=spelling, errors="coerce")
    except ValueError as error:
        raise ValueError(
            f"The column {column.name!r} cannot be read as dates of one time zone. "
            "Convert it with pandas.to_datetime(…, utc=True)."
        ) from error
    unread = (dates.isna() & column.notna()).to_numpy()
    if unread.any():
        row = int(unread.argmax())
        raise ValueError(
            f"The column {column.name!r} holds dates, but {column.iloc[row]!r} at {place(column.index, row)} cannot be "
            "read as one. Convert it with pandas.to_datetime, or mark it as categories with .astype('category')."
        )
    return dates


def _zone(dates: pd.Series) -> str | None:
    return None if dates.dt.tz is None else str(dates.dt.tz)


def _instants(dates: pd.Series) -> pd.Series:
    """In UTC, where no hour is skipped or repeated, and in microseconds, which reach across any span of years."""
    if dates.dt.tz is not None:
        dates = dates.dt.tz_convert(None)
    return dates.astype("datetime64[us]")
