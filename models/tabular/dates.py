"""A model's columns of dates: reading later rows as the first were read, and counting them as a trend."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...analytic.interface import Array
from . import date_text
from .categories import labels

_OR = " or "
_UNITS = {"years": pd.Timedelta(days=365.25), "days": pd.Timedelta(days=1), "hours": pd.Timedelta(hours=1)}
_FEWEST_UNITS = 3
"""A trend takes the largest unit of which the dates span this many, so that its weight is of a readable size."""


class DateStyle(NamedTuple):
    """How the training table gave a column of dates."""

    spelling: str = "ISO8601"
    """That in which text is read. It names several if the training rows, such as 01/01/2020, left the order open."""
    zone: str | None = None

    @classmethod
    def learn(cls, column: pd.Series) -> tuple["DateStyle", list[str]]:
        """The style, and notes on what was inferred."""
        column = _undeclared(column)
        if has_date_cells(column):
            return cls(zone=_zone(_from_cells(column))), []
        dates, spellings = _from_text(column, date_text.SPELLINGS)
        notes = [note.format(repr(column.name)) for note in date_text.remarks(dates, spellings[0])]
        return cls(_OR.join(spellings), _zone(dates)), notes

    def read(self, column: pd.Series) -> pd.Series:
        column = _undeclared(column)
        if has_date_cells(column) or column.isna().all():
            dates = _from_cells(column)
        else:
            dates, _ = _from_text(column, self.spelling.split(_OR))
            if _zone(dates) and self.zone and self.zone.startswith("UTC"):  # A fixed offset, such as UTC+01:00.
                dates = dates.dt.tz_convert(self.zone)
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


def has_date_cells(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or pd.api.types.infer_dtype(column) in ("date", "datetime", "datetime64", "period")


def _undeclared(column: pd.Series) -> pd.Series:
    return column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column


def _from_cells(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    try:
        return pd.to_datetime(column)
    except ValueError as error:
        raise ValueError(
            f"The column {column.name!r} cannot be read as dates of one time zone. "
            "Convert it with pandas.to_datetime(…, utc=True)."
        ) from error


def _from_text(column: pd.Series, spellings: list[str]) -> tuple[pd.Series, list[str]]:
    """ISO text has one meaning, so it is read whatever the spellings."""
    if pd.api.types.is_numeric_dtype(column):
        raise ValueError(
            f"The column {column.name!r} must hold dates, not numbers. Convert it with pandas.to_datetime."
        )
    present = column.notna().to_numpy()
    dates, fitting = date_text.read(labels(column[present]), [*spellings, date_text.ISO], spellings)
    by_position = dates.set_axis(np.flatnonzero(present))  # The index may repeat itself.
    return by_position.reindex(range(len(column))).set_axis(column.index), fitting


def _zone(dates: pd.Series) -> str | None:
    return None if dates.dt.tz is None else str(dates.dt.tz)


def _instants(dates: pd.Series) -> pd.Series:
    """In UTC, where no hour is skipped or repeated, and in microseconds, which reach across any span of years."""
    if dates.dt.tz is not None:
        dates = dates.dt.tz_convert(None)
    return dates.astype("datetime64[us]")
