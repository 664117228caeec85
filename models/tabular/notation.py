"""How a table's text spells its numbers, dates and missing values, and a column's cells under that notation."""

import math
import sys
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from .categories import labels, truth_values
from .numerals import Numeral

MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
TRUTH = ("true", "false")
_NO_NUMBER = (".", "?", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!")
"""How SAS, Stata, the UCI repository and spreadsheets write that there is no number. Among labels they are labels."""


class Numbers(NamedTuple):
    values: pd.Series
    """nan where a cell is missing, or is no number."""
    text: pd.Series
    """The cells that are text, and not missing."""
    numerals: dict[str, Numeral]
    """Of the text that has the shape of a number."""
    decimal: str
    unclear: pd.Series
    """The cells of text that the other decimal mark would read as well, but differently."""


@dataclass(frozen=True)
class Notation:
    """The defaults allow every usual spelling. The command narrows them, by its flags and a file's first rows."""

    missing: tuple[str, ...] = MISSING
    decimals: tuple[str, ...] = (".", ",")
    """The decimal marks that are allowed, the likelier first."""
    thousands: str | None = None
    date_spellings: tuple[str, ...] = ()
    """Those that were asked for."""

    def text(self, column: pd.Series) -> pd.Series:
        """Stripped, and without the missing cells."""
        text = labels(column.dropna().infer_objects())
        return text[~text.isin({"", *self.missing})]

    def numbers(self, column: pd.Series) -> Numbers:
        """As many as there are, under the decimal mark that fits most cells."""
        if pd.api.types.is_numeric_dtype(column):
            no_text = pd.Series(dtype="str")
            return Numbers(column.astype(float), no_text, {}, self.decimals[0], no_text)
        stored = _stored_numbers(column)
        text = self.text(column[stored.isna()])
        text = text[~text.isin(_NO_NUMBER)]
        if text.str.lower().isin(TRUTH).any() and truth_values(self.text(column)).notna().all():
            return self.numbers(stored.fillna(truth_values(text)))
        numerals = {cell: numeral for cell in text.unique() if (numeral := Numeral.of(cell))}
        readings = {
            mark: text.map({cell: item.value(mark, self.thousands) for cell, item in numerals.items()})
            for mark in self.decimals
        }
        decimal = max(self.decimals, key=lambda mark: readings[mark].count())
        rival = readings[self.decimals[-1]]
        unclear = text[rival.notna().all() & (rival != readings[decimal])]
        return Numbers(stored.fillna(readings[decimal].astype(float)), text, numerals, decimal, unclear)


def _stored_numbers(column: pd.Series) -> pd.Series:
    """The cells that a workbook, say, holds as numbers among its text."""
    if column.dtype != object and not isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(math.nan, column.index)
    cells = column.astype(object)
    return cells.where(cells.map(_fits_a_float)).astype(float)


def _fits_a_float(cell: object) -> bool:
    return abs(cell) <= sys.float_info.max if isinstance(cell, int) else bool(pd.api.types.is_number(cell))
