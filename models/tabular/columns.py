"""A DataFrame's columns as a model takes them: later tables' are read as the training table's were."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...analytic.interface import Array, listed
from .categories import UNSEEN, labels, positions, spells_booleans, truth_values
from .contents import Content, holds_numbers
from .dates import Clock, DateStyle
from .frames import place
from .notation import TRUTH


@dataclass(frozen=True)
class Reader:
    """Turns a column into numbers or dates."""

    styles: dict[str, DateStyle] = field(default_factory=dict)
    """Of each column of dates."""
    clock: Clock | None = None
    booleans: list[str] = field(default_factory=list)
    """Numeric columns that held only 0 and 1, and so may later be spelled as "TRUE" or "no"."""
    pairs: dict[str, list[str]] = field(default_factory=dict)
    """For a binomial target that is written otherwise, the labels that stand for 0 and 1."""

    def dates(self, column: pd.Series) -> pd.Series:
        return self.styles[str(column.name)].read(column)

    def numbers(self, column: pd.Series) -> Array:
        if self.clock is not None and column.name in self.styles:
            return self.clock.elapsed(self.dates(column))
        if column.name in self.pairs:
            return _zeros_and_ones(column, self.pairs[str(column.name)])
        if holds_numbers(column):
            return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))
        if column.name in self.booleans:
            text = labels(column.astype(object))
            if spells_booleans(text):
                return np.asarray(truth_values(text))
        raise ValueError(f"The column {column.name!r} must hold numbers, but its type is {column.dtype}. Convert it.")


def _zeros_and_ones(column: pd.Series, pair: list[str]) -> Array:
    places = positions(column, pair)
    if (is_other := (places == UNSEEN) & column.notna().to_numpy()).any():
        row = int(is_other.argmax())
        raise ValueError(
            f"{column.name!r} is {labels(column).iloc[row]!r} at {place(column.index, row)}, and a binomial target "
            f"must be one of its two values, {listed(pair)}. Correct that row, or use another likelihood."
        )
    return np.where(places == UNSEEN, np.nan, places)


def holds_booleans(column: pd.Series) -> bool:
    if not holds_numbers(column):
        return bool(labels(column.drop_duplicates()).str.lower().isin(TRUTH).all())
    values = column.to_numpy(dtype=float)
    if values[0] not in (0, 1):  # Spares reading most columns to their end.
        return False
    return bool(((values == 0) | (values == 1)).all())


def require_usable(column: pd.Series, content: Content) -> None:
    """Of a plain predictor. Numbers are not taken from text, as only its file can show what a mark in them means."""
    if column.dtype.kind == "m" or pd.api.types.infer_dtype(column) in ("time", "timedelta"):
        raise ValueError(
            f"The column {column.name!r} holds durations or times of day. Convert it to a number, such as hours."
        )
    if content is not Content.NUMBER or holds_numbers(column) or holds_booleans(column):
        return
    distinct = labels(column.drop_duplicates())
    words = list(distinct[pd.to_numeric(distinct, errors="coerce").isna()])
    fault = f"is mostly numbers, but holds the text {words[0]!r}" if words else "holds numbers as text"
    raise ValueError(
        f"The column {column.name!r} {fault}. Convert it, as with pandas.to_numeric or read_csv's decimal, thousands "
        "and na_values; or mark it as categories with .astype('category')."
    )
