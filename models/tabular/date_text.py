"""Dates as people write them. pandas does the parsing, and this chooses the one spelling that fits."""

import re
from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from .frames import first_cell

ISO = "year-month-day"
_ORDERS = {
    ISO: "%Y %m %d",
    "day/month/year": "%d %m %Y",
    "month/day/year": "%m %d %Y",
    "day/month/yy": "%d %m %y",
    "month/day/yy": "%m %d %y",
    "yy/month/day": "%y %m %d",
    "day Month year": "%d %b %Y",
    "day Month yy": "%d %b %y",
    "Month day year": "%b %d %Y",
    "Month day yy": "%b %d %y",
    "year Month day": "%Y %b %d",
    "year-month": "%Y %m",
    "month/year": "%m %Y",
    "Month year": "%b %Y",
    "year Month": "%Y %b",
}
"""By the name that notes give it, the format of a day whose parts are set apart by single spaces."""
SPELLINGS = list(_ORDERS)

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|t?ember|ober|ust|ch|il|e|y|t)?"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_DAY_AND_TIME = re.compile(r"(?s)^(?P<day>.*?)(?:(?:T|,? +)(?P<time>\d\d?:\d\d.*))?$")
_NO_DATE = re.compile(r"[-+]?\d*[., ]?\d*|\d{4}[-/]\d")
"""2024.10 is a number, and 2024-1 may be a term or a quarter."""
_ZONE = r":\d\d.*(?:Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?)$"
_HALF_A_CENTURY = pd.Timedelta(days=50 * 365)
"""Years of two digits that seem to span more have probably been split between the wrong centuries."""
_DATES_TRIED = 200
"""Distinct cells. They are enough to tell dates from other text."""


class DateError(ValueError):
    """Its remedy is for Python. The command words its own, from ``cause`` and the ``formats`` that would fit."""

    def __init__(self, cause: str, formats: Sequence[str] = ()) -> None:
        super().__init__(cause, formats)
        self.cause = cause
        self.formats = formats

    def __str__(self) -> str:
        choice = f" and the format {' or '.join(map(repr, self.formats))}" if self.formats else ""
        return (
            f"{self.cause}. Convert it with pandas.to_datetime{choice}, "
            "or mark it as categories with .astype('category')."
        )


def spells_dates(distinct: pd.Series, asked: Collection[str], *, strictly: bool) -> bool:
    """Whether most of the text does, so that reading it names the rest; or ``strictly``, all of it."""
    distinct = distinct.head(_DATES_TRIED)
    if not distinct.str.contains(r"\d").any():
        return False
    spelling, reading = next(iter(_best_readings(distinct, [*asked, *SPELLINGS], asked).items()))
    has_no_day = spelling in SPELLINGS and "day" not in spelling  # 2011-12 is a season, if 2012-13 is beside it.
    return bool(reading.notna().mean() >= (1.0 if strictly or has_no_day else 0.5))


def read(text: pd.Series, spellings: Sequence[str], preferred: Collection[str] = ()) -> tuple[pd.Series, list[str]]:
    """The dates of text with no missing cell, and the spellings that give them. Times with zones are put in UTC."""
    distinct = text.drop_duplicates()
    readings = _best_readings(distinct, spellings, preferred)
    spelling, dates = next(iter(readings.items()))
    column = f"The column {text.name!r}"
    if dates.isna().any():
        stray = first_cell(distinct[dates.isna()])
        raise DateError(f"{column} should hold dates, all spelled alike, but {stray} cannot be read as one")
    for other, reading in readings.items():
        if len(unclear := distinct[reading != dates]):
            formats = [_format_of(name, unclear.iloc[0]) for name in (spelling, other)]
            raise DateError(
                f"{column} has dates that can be read in two orders, such as {first_cell(unclear)}", formats
            )
    if ("yy" in spelling or "%y" in spelling) and dates.max() - dates.min() > _HALF_A_CENTURY:
        latest = first_cell(distinct[dates == dates.max()])
        raise ValueError(f"{column} has dates whose century is unclear, such as {latest}. Write the years in full.")
    return dates.set_axis(distinct).reindex(text).set_axis(text.index), list(readings)


def remarks(dates: pd.Series, spelling: str) -> Iterator[str]:
    """What ``read`` inferred, with ``{}`` for the column."""
    if spelling in SPELLINGS and spelling != ISO:
        century = ", with yy from 1969 to 2068" if "yy" in spelling else ""
        yield f"Read the dates in {{}} as {spelling}{century}."
    if dates.dt.tz is not None:
        yield "Converted the times in {} to UTC."


def _best_readings(cells: pd.Series, spellings: Sequence[str], preferred: Collection[str]) -> dict[str, pd.Series]:
    """Under the spellings that fit most cells. The ``preferred`` win a tie."""
    readings = _readings(cells, spellings)
    most = max(reading.count() for reading in readings.values())
    fitting = [spelling for spelling, reading in readings.items() if reading.count() == most]
    chosen = [spelling for spelling in fitting if spelling in preferred] or fitting
    return {spelling: readings[spelling] for spelling in chosen}


def _readings(cells: pd.Series, spellings: Sequence[str]) -> dict[str, pd.Series]:
    """The text under each spelling: a name from ``SPELLINGS``, or a pandas format. NaT where it does not fit."""
    in_utc = bool(cells.str.contains(_ZONE).any())
    parts = cells.str.extract(_DAY_AND_TIME)
    days = _spaced(parts["day"])
    found = {}
    for spelling in spellings:
        if spelling in _ORDERS:
            found[spelling] = _at_times(pd.to_datetime(days, format=_ORDERS[spelling], errors="coerce"), parts, in_utc)
        else:
            found[spelling] = pd.to_datetime(cells, format=spelling, errors="coerce", utc=in_utc)
    return found


def _spaced(days: pd.Series) -> pd.Series:
    """'Fri, March 1st, 2024' as 'mar 1 2024'."""
    text = days.mask(days.str.fullmatch(_NO_DATE)).str.lower()
    text = text.str.replace(_WEEKDAY, "", regex=True)
    text = text.str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    text = text.str.replace(_MONTH, r" \1 ", regex=True)
    return text.str.replace(r"[-/.,\s年月日]+", " ", regex=True).str.strip()


def _at_times(days: pd.Series, parts: pd.DataFrame, in_utc: bool) -> pd.Series:
    if days.isna().all() or parts["time"].isna().all():
        return days
    text = days.dt.strftime("%Y-%m-%d ") + parts["time"].fillna("00:00")
    exact = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=in_utc)
    others = pd.to_datetime(text[exact.isna()], format="mixed", errors="coerce", utc=in_utc)  # Such as 3:05 PM.
    return exact.fillna(others)


def _format_of(spelling: str, cell: str) -> str:
    """The strftime format that reads the day in ``cell`` under this spelling."""
    parts = _DAY_AND_TIME.fullmatch(cell)
    assert parts is not None
    mark = next((character for character in parts["day"] if not character.isalnum()), " ")
    return _ORDERS.get(spelling, spelling).replace(" ", mark)


def spellings_of(formats: Sequence[str]) -> tuple[str, ...]:
    """The formats that were asked for, and the orders that they state, which allow for times and other marks."""
    stated = [" ".join(re.findall("%[dmbYy]", spelling)) for spelling in formats]
    return (*formats, *(name for name, order in _ORDERS.items() if order in stated))
