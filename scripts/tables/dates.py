"""Dates as people write them. pandas does the parsing, and this lists the spellings that are tried."""

import re

import pandas as pd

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


def readings(cells: pd.Series, spellings: list[str]) -> dict[str, pd.Series]:
    """The text under each spelling: a name from ``SPELLINGS``, or a strftime format. NaT where it does not fit."""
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


def format_of(spelling: str, cell: str) -> str:
    """What to pass to --date-format so that ``cell`` is read under this spelling."""
    parts = _DAY_AND_TIME.fullmatch(cell)
    assert parts is not None
    mark = next((character for character in parts["day"] if not character.isalnum()), " ")
    return _ORDERS.get(spelling, spelling).replace(" ", mark)


def spellings_of(formats: tuple[str, ...]) -> list[str]:
    """The formats that were asked for, and the orders that they state, which allow for times and other marks."""
    stated = [" ".join(re.findall("%[dmbYy]", spelling)) for spelling in formats]
    return [*formats, *(name for name, order in _ORDERS.items() if order in stated)]
