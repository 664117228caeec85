"""What a column holds, judged on the first chunk.

A column that is mostly numbers or dates counts as such, so that reading it names the cells that are not.
"""

import re
from enum import Enum, auto

import pandas as pd

from .cells import Cells, Numbers
from .dates import SPELLINGS
from .numbers import is_number


class Kind(Enum):
    NUMBER = auto()
    DATE = auto()
    CATEGORY = auto()
    NUMBERED_CATEGORY = auto()
    """Labels such as '3+' and '10 Decks', which someone could have meant as numbers."""


_BRACKET = re.compile(
    r"""(?: (?:[<>≤≥]=?|under|over|up\ to|(?:less|more)\ than) \s* \$?[\d.,]+
          | \$?[\d.,]+ \s* (?:\+|(?:-|–|to)\s*\$?[\d.,]+|(?:or|and)\ \w+)
        ) \s* [a-z%]*""",
    re.IGNORECASE | re.VERBOSE,
)
"""A label for a range: <25, 3+, 20-40, 5 or more."""
_DEBT_OR_LABEL = re.compile(r"\d+-|\(\d+\)")
"""A column of nothing but 25- or (3) holds labels, not debts."""
_NEARLY_NUMBER = re.compile(r"""['"=<>~≤≥ ]*[-+]?[\d.,]+[*"]?|\d+(?::\d\d)+(?:\.\d+)?(?: ?[AP]M)?|\d+ days?,? .*""")
"""A number with a mark beside it, a time of day, or a duration."""
_MOST_LABELS = 25
"""With more distinct values than a questionnaire offers, '<5' is a detection limit among measurements."""
_MOST_WORDED_LABELS = 10
"""With more distinct values, '10 kg' is a measurement."""
_MOST_STRAYS = 10
"""With more distinct words among its numbers, a column holds codes, such as those of tickets."""
_DATES_TRIED = 200
"""Distinct cells. They are enough to tell dates from other text."""
_NAMES_SHARE = 0.8
"""Text that differs in a larger share of the rows names them, and cannot predict others."""
_INDEX_NAMES = {"id", "index", "idx", "row", "rownames", "row.names", "rowid", "row_id", "#"}


def kind_of(column: pd.Series, cells: Cells, has_date_format: bool) -> Kind:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Kind.CATEGORY
    if column.dtype.kind == "M":
        return Kind.DATE
    is_numeric = pd.api.types.is_numeric_dtype(column)
    if (has_date_format or not is_numeric) and _holds_dates(column, cells):
        return Kind.DATE
    return Kind.NUMBER if is_numeric else _kind_of_text(cells.find_numbers(column))


def _holds_dates(column: pd.Series, cells: Cells) -> bool:
    distinct = cells.text(column.drop_duplicates().head(_DATES_TRIED))
    if not distinct.str.contains(r"\d").any():
        return False
    spelling, reading = next(iter(cells.find_dates(distinct).items()))
    is_short = spelling in SPELLINGS and "day" not in spelling
    if is_short or pd.api.types.is_numeric_dtype(column):  # 2011-12 is a season, if 2012-13 is beside it.
        return bool(reading.notna().all())
    return bool(reading.notna().mean() >= 0.5)


def _kind_of_text(found: Numbers) -> Kind:
    units = {cell: numeral.unit for cell, numeral in found.numerals.items() if numeral.has_word}
    is_word = found.values[found.text.index].isna() | found.text.isin(units)
    words = found.text[is_word].value_counts()
    numbers = found.values.drop(found.text.index[is_word]).dropna()
    if found.text.str.fullmatch(_DEBT_OR_LABEL).sum() == found.values.count() > 0 and words.empty:
        return Kind.NUMBERED_CATEGORY
    if all(map(is_number, words.index)):  # There are none, or only the flags' marks do not fit them.
        return Kind.NUMBER

    rows = len(numbers) + words.sum()
    distinct = numbers.nunique() + len(words)
    is_repeated = distinct <= rows / 2
    all_whole = (numbers % 1 == 0).all()
    if distinct <= _MOST_LABELS and all_whole and words.index.str.fullmatch(_BRACKET).all():
        return Kind.NUMBERED_CATEGORY if len(numbers) else Kind.CATEGORY
    if len(units) > len(words) / 2 and len(set(units.values())) == 1:
        is_labels = numbers.empty and is_repeated and distinct <= _MOST_WORDED_LABELS
        return Kind.NUMBERED_CATEGORY if is_labels else Kind.NUMBER
    if numbers.empty and is_repeated and distinct <= _MOST_LABELS:
        return Kind.CATEGORY

    spaced_units = [cell for cell, unit in units.items() if cell.endswith(f" {unit}")]
    near = words[words.index.str.fullmatch(_NEARLY_NUMBER) | words.index.isin(spaced_units)]
    if len(words) - len(near) > max(_MOST_STRAYS, distinct / 10):
        return Kind.CATEGORY
    by_row = (len(numbers) + near.sum()) / rows
    by_value = (numbers.nunique() + len(near)) / distinct
    return Kind.NUMBER if max(by_row, by_value) >= 0.5 else Kind.CATEGORY


def reason_to_leave_out(column: pd.Series, kind: Kind, cells: Cells) -> str | None:
    """Why the column is no predictor, unless it is asked for by name."""
    if column.isna().all():
        return f"empty in the first {len(column):,} rows"
    if kind == Kind.NUMBER and str(column.name).lower() in _INDEX_NAMES:
        values = cells.find_numbers(column).values
        if len(values) > 2 and values.is_unique and (values % 1 == 0).all():
            return "a different name or number in nearly every row is not a predictor"
    if kind == Kind.CATEGORY and not isinstance(column.dtype, pd.CategoricalDtype):
        text = cells.text(column)
        if text.nunique() > _NAMES_SHARE * len(text):
            return "a different name or number in nearly every row is not a predictor"
    return None
