"""What a column holds. ``TableRegressor`` and the command both decide it here.

A column that is mostly numbers or dates counts as such, so that reading it names the cells that are not.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

import pandas as pd

from .date_text import spells_dates
from .dates import has_date_cells
from .notation import Notation, Numbers
from .numerals import CLOCKS, is_number


class Content(Enum):
    NUMBER = auto()
    DATE = auto()
    CATEGORY = auto()
    NUMBERED_CATEGORY = auto()
    """Labels such as '3+' and '10 Decks', which someone could have meant as numbers."""
    GROUPING = auto()
    """Labels that only a group term uses, so that there may be any number of them."""


_BRACKET = re.compile(
    r"""(?: (?:[<>≤≥]=?|under|over|up\ to|(?:less|more)\ than) \s* \$?[\d.,]+
          | \$?[\d.,]+ \s* (?:\+|(?:-|–|to)\s*\$?[\d.,]+|(?:or|and)\ \w+)
        ) \s* [a-z%]*""",
    re.IGNORECASE | re.VERBOSE,
)
"""A label for a range: <25, 3+, 20-40, 5 or more."""
_DEBT_OR_LABEL = re.compile(r"\d+-|\(\d+\)")
"""A column of nothing but 25- or (3) holds labels, not debts."""
_NEARLY_NUMBER = re.compile(r"""['"=<>~≤≥ ]*[-+]?[\d.,]+[*"]?|[\d:]+ ?[AP]M|\d+ days?,? .*""")
"""A number with a mark beside it, a time of day, or a duration."""
_MOST_LABELS = 25
"""With more distinct values than a questionnaire offers, '<5' is a detection limit among measurements."""
_MOST_NUMBERED_LABELS = 10
"""With more distinct values, '10 kg' is a measurement."""
_MOST_STRAYS = 10
_SHARE_OF_STRAYS = 0.1
"""With more distinct words among its numbers than both allow, a column holds codes, such as those of tickets."""


def content_of(column: pd.Series, notation: Notation) -> Content:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Content.CATEGORY
    if has_date_cells(column):
        return Content.DATE
    is_numeric = holds_numbers(column)
    if is_numeric and not notation.date_spellings:
        return Content.NUMBER
    column = column.reset_index(drop=True)
    if spells_dates(notation.text(column.drop_duplicates()), notation.date_spellings, strictly=is_numeric):
        return Content.DATE
    return Content.NUMBER if is_numeric else _content_of_text(notation.numbers(column))


def holds_numbers(column: pd.Series) -> bool:
    """Whether the cells are numbers as they stand, and not text."""
    if column.dtype == object:
        kinds = ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty")
        return pd.api.types.infer_dtype(column) in kinds
    return bool(pd.api.types.is_numeric_dtype(column))


class _Tally(NamedTuple):
    """A column's cells, as plain numbers and the rest."""

    numbers: pd.Series
    words: pd.Series
    """How often each other text occurs."""
    units: dict[str, str]
    """Of the words that are a number with a unit."""

    @classmethod
    def of(cls, found: Numbers) -> "_Tally":
        units = {cell: numeral.unit for cell, numeral in found.numerals.items() if numeral.has_word}
        words = found.text[found.values[found.text.index].isna() | found.text.isin(units)]
        return cls(found.values.drop(words.index).dropna(), words.value_counts(), units)

    @property
    def rows(self) -> int:
        return int(len(self.numbers) + self.words.sum())

    @property
    def distinct(self) -> int:
        return int(self.numbers.nunique() + len(self.words))

    @property
    def unit(self) -> str | None:
        """The one unit that most of the words have."""
        units = set(self.units.values())
        return units.pop() if len(units) == 1 and len(self.units) > len(self.words) / 2 else None


def _content_of_text(found: Numbers) -> Content:
    tally = _Tally.of(found)
    if tally.words.empty and 0 < tally.rows == found.text.str.fullmatch(_DEBT_OR_LABEL).sum():
        return Content.NUMBERED_CATEGORY
    if all(map(is_number, tally.words.index)):  # There are none, or only the flags' marks do not fit them.
        return Content.NUMBER
    if _are_labels(tally):
        return Content.NUMBERED_CATEGORY if len(tally.numbers) or tally.unit else Content.CATEGORY
    return Content.NUMBER if tally.unit or _are_mostly_numbers(tally) else Content.CATEGORY


def _are_labels(tally: _Tally) -> bool:
    """Whether a few values include a range, or are repeated and mostly words."""
    if tally.distinct > _MOST_LABELS:
        return False
    if (tally.numbers % 1 == 0).all() and tally.words.index.str.fullmatch(_BRACKET).any():
        return True
    may_be_measurements = len(tally.numbers) > 0 or tally.unit not in (None, *CLOCKS)
    if may_be_measurements and tally.distinct > _MOST_NUMBERED_LABELS:
        return False
    return tally.distinct <= tally.rows / 2 and len(tally.numbers) < tally.rows / 2


def _are_mostly_numbers(tally: _Tally) -> bool:
    """By row or by distinct value. A number with a mark or a unit beside it counts as one."""
    measures = [cell for cell, unit in tally.units.items() if cell.endswith(f" {unit}") or unit in CLOCKS]
    near = tally.words[tally.words.index.str.fullmatch(_NEARLY_NUMBER) | tally.words.index.isin(measures)]
    if len(tally.words) - len(near) > max(_MOST_STRAYS, _SHARE_OF_STRAYS * tally.distinct):
        return False
    by_row = (len(tally.numbers) + near.sum()) / tally.rows
    by_value = (tally.numbers.nunique() + len(near)) / tally.distinct
    return bool(max(by_row, by_value) >= 0.5)
