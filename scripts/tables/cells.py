"""One file's raw cells as numbers, dates or labels. A column that can be read in two ways is refused."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...models.tabular import date_text
from ...models.tabular.categories import require_exact, spells_booleans, truth_values
from ...models.tabular.frames import LONGEST_SHOWN, first_cell
from ...models.tabular.notation import MISSING, Numbers
from ...models.tabular.numerals import CLOCKS, Numeral
from .sources import Source


class Cells:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._dialect = source.dialect
        self._notation = source.notation
        self._spellings: dict[object, Sequence[str]] = {}
        """By column, the spellings that all its dates so far have fitted."""

    def labels(self, column: pd.Series, keep: Collection[str]) -> pd.Series:
        """The cells among ``keep`` stay as written, even a usual word for a missing value.

        In the others, spaces and line breaks that look alike are made alike.
        """
        require_exact(column.infer_objects())
        missing = (*self._dialect.missing, *(word for word in MISSING if word not in keep))
        text = replace(self._notation, missing=missing).text(column)
        alike = text.str.replace("\xa0", " ").str.replace("\r\n", "\n")
        for word in sorted(set(column.drop(text.index).dropna()) & set(MISSING) - set(self._dialect.missing)):
            self._source.remark(f"Read {word!r} in {{}} as missing. If it is a category, pass --categorical.", column)
        return alike.mask(text.isin(keep), text).reindex(column.index)

    def numbers(self, column: pd.Series, *, is_boolean: bool = False) -> pd.Series:
        """A column that ``is_boolean`` may also be spelled yes and no, or T and F."""
        if column.dtype.kind in "iuf" and not self._dialect.missing:
            return column.astype(float)
        if is_boolean and not pd.api.types.is_numeric_dtype(column):
            text = self._notation.text(column)
            if spells_booleans(text):
                return truth_values(text).reindex(column.index)
        found = self._notation.numbers(column)
        if len(found.text):
            self._require_numbers(column, found)
            self._remark_on_numbers(column, found)
        return found.values.mask(found.values.isin(self._missing_codes(column, found.decimal)))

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
            odd = self._notation.text(column[units.index[units != units.mode().iloc[0]]])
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
        text = self._notation.text(column)
        if text.empty:
            return pd.Series(pd.NaT, column.index)
        asked = self._notation.date_spellings
        allowed = [*asked, date_text.ISO] if asked else date_text.SPELLINGS
        dates, fitting = date_text.read(text, self._spellings.get(column.name, allowed), asked)
        self._spellings[column.name] = fitting
        for note in date_text.remarks(dates, fitting[0]):
            self._source.remark(note, column)
        return dates.reindex(column.index)


def _refusal(column: pd.Series, fault: str, cells: pd.Series, remedy: str) -> ValueError:
    return ValueError(f"the column {column.name!r} {fault} {first_cell(cells)}. {remedy}")


def _remedy(cell: str, name: object) -> str:
    if cell == name:
        return "The header is repeated there. Remove that line"
    if re.match(r"\d+:\d\d|\d+ days?\b", cell):
        return "Write a time or a duration as a number, or like 14:05, or leave the column out with --drop"
    if Numeral.of(cell):
        return "Its marks do not fit the other cells', or --decimal and --thousands. Correct it, or pass --categorical"
    return (
        f"Correct the cell, or pass --missing {cell[:LONGEST_SHOWN]!r} if it means a missing value, --categorical "
        "if the column holds categories, or --drop to leave a predictor out"
    )
