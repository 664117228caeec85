"""What kind of values a column holds, and reading later tables' columns as the training table's were read."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...analytic.interface import Array
from .categories import labels, spells_booleans, truth_values
from .dates import Clock, DateStyle, holds_dates

_BRACKET = re.compile(
    r"[<>≤≥]=?\s*\d+|\d+\s*\+|\d+\s*(?:-|–|to)\s*\d+|\d+ (?:or|and) [a-z]+|(?:under|over|(?:less|more) than) \d+",
    re.IGNORECASE,
)
"""A label for a range of whole numbers: <25, 3+, 20-40, 5 or more, over 65."""
_MOST_BRACKETS = 25
"""With more distinct values than a questionnaire offers, "<5" is a detection limit among measurements."""


@dataclass(frozen=True)
class Reader:
    """Turns a column into numbers or dates."""

    styles: dict[str, DateStyle] = field(default_factory=dict)
    """Of each column of dates."""
    clock: Clock | None = None
    booleans: list[str] = field(default_factory=list)
    """Numeric columns that held only 0 and 1, and so may later be spelled as "TRUE" or "no"."""

    def dates(self, column: pd.Series) -> pd.Series:
        return self.styles[str(column.name)].read(column)

    def numbers(self, column: pd.Series) -> Array:
        if self.clock is not None and column.name in self.styles:
            return self.clock.elapsed(self.dates(column))
        if holds_numbers(column):
            return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))
        if column.name in self.booleans:
            text = labels(column.astype(object))
            if spells_booleans(text):
                return np.asarray(truth_values(text))
        raise ValueError(f"The column {column.name!r} must hold numbers, but its type is {column.dtype}. Convert it.")


def holds_numbers(column: pd.Series) -> bool:
    if column.dtype == object:
        kinds = ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty")
        return pd.api.types.infer_dtype(column) in kinds
    return bool(pd.api.types.is_numeric_dtype(column))


def holds_booleans(column: pd.Series) -> bool:
    if not holds_numbers(column):
        return False
    values = column.to_numpy(dtype=float)
    if values[0] not in (0, 1):  # Spares reading most columns to their end.
        return False
    return bool(((values == 0) | (values == 1)).all())


def holds_categories(column: pd.Series) -> bool:
    """Whether a plain predictor is a category. A column that may be faulty numbers is refused."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if holds_numbers(column) or holds_dates(column):
        return False
    if column.dtype.kind == "m" or pd.api.types.infer_dtype(column) in ("time", "timedelta"):
        raise ValueError(
            f"The column {column.name!r} holds durations or times of day. Convert it to a number, such as hours."
        )
    _refuse_faulty_numbers(column)
    return True


def _refuse_faulty_numbers(column: pd.Series) -> None:
    distinct = labels(column.drop_duplicates())
    numbers = pd.to_numeric(distinct, errors="coerce")
    words = list(distinct[numbers.isna()])
    if len(words) >= len(distinct) / 2:
        return
    few_and_whole = len(distinct) <= _MOST_BRACKETS and (numbers.dropna() % 1 == 0).all()
    if words and few_and_whole and all(map(_BRACKET.fullmatch, words)):
        return
    fault = f"is mostly numbers, but holds the text {words[0]!r}" if words else "holds numbers as text"
    raise ValueError(
        f"The column {column.name!r} {fault}. "
        "Convert it with pandas.to_numeric, or mark it as categories with .astype('category')."
    )
