"""One file's raw cells as numbers, dates or labels. A column that can be read in two ways is refused."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...models.tabular.categories import labels, spells_booleans, truth_values
from . import dates
from .dialect import MISSING
from .numbers import CLOCKS, Numeral
from .sources import Source

_NO_NUMBER = [".", "?", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"]
"""How SAS, Stata, the UCI repository and spreadsheets write that there is no number. Among labels they are labels."""
_TRUTH = ["true", "false"]
_LONGEST_SHOWN = 60
_HALF_A_CENTURY = pd.Timedelta(days=50 * 365)
"""Years of two digits that seem to span more have probably been split between the wrong centuries."""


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


class Cells:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._dialect = source.dialect
        self._asked_spellings = dates.spellings_of(self._dialect.date_format)
        self._allowed_spellings = [*self._asked_spellings, dates.ISO] if self._asked_spellings else dates.SPELLINGS
        self._spellings: dict[object, list[str]] = {}
        """By column, the spellings that all its dates so far have fitted."""

    def text(self, column: pd.Series, keep: Collection[str] = ()) -> pd.Series:
        """Stripped, and without the missing cells. A usual word for one is spared if it is among ``keep``."""
        text = labels(column.dropna().infer_objects())
        return text[~text.isin({"", *self._dialect.missing, *(set(MISSING) - set(keep))})]

    def labels(self, column: pd.Series, keep: Collection[str]) -> pd.Series:
        """Spaces and line breaks that look alike are made alike, except in the cells among ``keep``."""
        text = self.text(column, keep)
        alike = text.str.replace("\xa0", " ").str.replace("\r\n", "\n")
        for word in sorted(set(column.drop(text.index).dropna()) & set(MISSING) - set(self._dialect.missing)):
            self._source.remark(f"Read {word!r} in {{}} as missing. If it is a category, pass --categorical.", column)
        return alike.mask(text.isin(keep), text).reindex(column.index)

    def numbers(self, column: pd.Series, *, is_boolean: bool = False) -> pd.Series:
        """A column that ``is_boolean`` may also be spelled yes and no, or T and F."""
        if column.dtype.kind in "iuf" and not self._dialect.missing:
            return column.astype(float)
        if is_boolean and not pd.api.types.is_numeric_dtype(column):
            text = self.text(column)
            if spells_booleans(text):
                return truth_values(text).reindex(column.index)
        found = self.find_numbers(column)
        if len(found.text):
            self._require_numbers(column, found)
            self._remark_on_numbers(column, found)
        return found.values.mask(found.values.isin(self._missing_codes(column, found.decimal)))

    def find_numbers(self, column: pd.Series) -> Numbers:
        """As many as there are, under the decimal mark that fits most cells."""
        marks = self._decimal_marks()
        if pd.api.types.is_numeric_dtype(column):
            no_text = pd.Series(dtype="str")
            return Numbers(column.astype(float), no_text, {}, marks[0], no_text)
        stored = _stored_numbers(column)
        text = self.text(column[stored.isna()])
        text = text[~text.isin(_NO_NUMBER)]
        if text.str.lower().isin(_TRUTH).any() and truth_values(self.text(column)).notna().all():
            return self.find_numbers(stored.fillna(truth_values(text)))
        numerals = {cell: numeral for cell in text.unique() if (numeral := Numeral.of(cell))}
        readings = {
            mark: text.map({cell: item.value(mark, self._dialect.thousands) for cell, item in numerals.items()})
            for mark in marks
        }
        decimal = max(marks, key=lambda mark: readings[mark].count())
        rival = readings[marks[-1]]
        unclear = text[rival.notna().all() & (rival != readings[decimal])]
        return Numbers(stored.fillna(readings[decimal].astype(float)), text, numerals, decimal, unclear)

    def _decimal_marks(self) -> list[str]:
        """Those that the flags allow, the likelier first."""
        if self._dialect.decimal:
            return [self._dialect.decimal]
        likelier_first = ",." if self._source.decimal == "," else ".,"
        return [mark for mark in likelier_first if mark != self._dialect.thousands]

    def _missing_codes(self, column: pd.Series, decimal: str) -> list[float]:
        """In the column's own precision: a float32 does not hold −99.9 as a float64 does."""
        codes = pd.to_numeric([code.replace(decimal, ".") for code in self._dialect.missing], errors="coerce")
        return list(np.asarray(codes, dtype=column.dtype if column.dtype.kind == "f" else float).astype(float))

    def _require_numbers(self, column: pd.Series, found: Numbers) -> None:
        stray = found.text[found.values[found.text.index].isna()]
        if len(stray):
            raise _refusal(column, "should hold numbers, but has", stray, _remedy(stray.iloc[0], column.name))
        units = found.text.map({cell: numeral.unit for cell, numeral in found.numerals.items()})
        units = units.reindex(found.values.dropna().index, fill_value="")
        if units.nunique() > 1:
            odd = self.text(column[units.index[units != units.mode().iloc[0]]])
            remedy = "Give all its cells one currency sign or unit, or none. For categories, pass --categorical"
            raise _refusal(column, "mixes ways of writing its numbers, as with", odd, remedy)
        with_comma = found.unclear[found.unclear.str.contains(",")]
        if len(with_comma) and self._source.decimal is None:
            remedy = "For a decimal comma pass --decimal , and for a mark between thousands pass --thousands ,"
            raise _refusal(column, "can be read in two ways, as it has", with_comma, remedy)

    def _remark_on_numbers(self, column: pd.Series, found: Numbers) -> None:
        numerals = found.numerals.values()
        unit = next(iter(numerals)).unit
        if unit in CLOCKS:
            self._source.remark("Read the times in {} as numbers, so that 1:30 is 1.5.", column)
        elif unit:
            self._source.remark(f"Read {{}} as the numbers beside the {unit!r}.", column)
        if any(numeral.has_accountants_minus for numeral in numerals):
            self._source.remark("Read brackets, or a minus at the end, in {} as negative numbers.", column)
        if self._dialect.decimal or self._dialect.thousands:
            return
        marks = {mark for numeral in numerals for mark in numeral.digits if mark in ".,' "}
        if found.decimal == "," and "," in marks and self._source.decimal != ",":
            self._source.remark("Read {} with a decimal comma.", column)
        for mark in sorted(marks - {found.decimal}):
            self._source.remark(f"Read {mark!r} in {{}} as a mark between thousands.", column)

    def dates(self, column: pd.Series) -> pd.Series:
        if column.dtype.kind == "M":
            return column
        text = self.text(column)
        if text.empty:
            return pd.Series(pd.NaT, column.index)
        distinct = text.drop_duplicates()
        readings = self.find_dates(distinct, self._spellings.get(column.name, self._allowed_spellings))
        spelling, best = next(iter(readings.items()))
        self._require_dates(column, distinct, readings)
        self._spellings[column.name] = list(readings)
        if spelling in dates.SPELLINGS and spelling != dates.ISO:
            century = ", with yy from 1969 to 2068" if "yy" in spelling else ""
            self._source.remark(f"Read the dates in {{}} as {spelling}{century}.", column)
        if best.dt.tz is not None:
            self._source.remark("Converted the times in {} to UTC.", column)
        return best.set_axis(distinct).reindex(text).set_axis(text.index).reindex(column.index)

    def find_dates(self, distinct: pd.Series, spellings: list[str] | None = None) -> dict[str, pd.Series]:
        """The text under the spellings that fit most of it. Those of --date-format win a tie."""
        readings = dates.readings(distinct, spellings or [*self._asked_spellings, *dates.SPELLINGS])
        most = max(reading.count() for reading in readings.values())
        fitting = [spelling for spelling, reading in readings.items() if reading.count() == most]
        preferred = [spelling for spelling in fitting if spelling in self._asked_spellings]
        return {spelling: readings[spelling] for spelling in preferred or fitting}

    def _require_dates(self, column: pd.Series, distinct: pd.Series, readings: dict[str, pd.Series]) -> None:
        spelling, best = next(iter(readings.items()))
        if best.isna().any():
            remedy = "Correct the cell, or pass --date-format, --missing or --categorical"
            raise _refusal(column, "should hold dates, all spelled alike, but has", distinct[best.isna()], remedy)
        for other, reading in readings.items():
            unclear = distinct[reading != best]
            if len(unclear):
                first, second = (dates.format_of(name, unclear.iloc[0]) for name in (spelling, other))
                remedy = f"Pass --date-format {first!r} or --date-format {second!r}, or --categorical for labels"
                raise _refusal(column, "has dates that can be read in two orders, such as", unclear, remedy)
        if ("yy" in spelling or "%y" in spelling) and best.max() - best.min() > _HALF_A_CENTURY:
            latest = distinct[best == best.max()]
            raise _refusal(column, "has dates whose century is unclear, such as", latest, "Write the years in full")


def _stored_numbers(column: pd.Series) -> pd.Series:
    """The cells that a workbook, say, holds as numbers among its text."""
    if column.dtype != object and not isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(math.nan, column.index)
    cells = column.astype(object)
    return cells.where(cells.map(pd.api.types.is_number)).astype(float)


def _refusal(column: pd.Series, fault: str, cells: pd.Series, remedy: str) -> ValueError:
    where = f"{cells.iloc[0][:_LONGEST_SHOWN]!r} at {column.index.name} {cells.index[0]}"
    return ValueError(f"the column {column.name!r} {fault} {where}. {remedy}")


def _remedy(cell: str, name: object) -> str:
    if cell == name:
        return "The header is repeated there. Remove that line"
    if re.match(r"\d+:\d\d|\d+ days?\b", cell):
        return "Write a time or a duration as a number, or like 14:05, or leave the column out with --drop"
    if Numeral.of(cell):
        return "Its marks do not fit the other cells', or --decimal and --thousands. Correct it, or pass --categorical"
    return (
        f"Correct the cell, or pass --missing {cell[:_LONGEST_SHOWN]!r} if it means a missing value, --categorical "
        "if the column holds categories, or --drop to leave a predictor out"
    )
