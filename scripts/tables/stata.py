"""Stata files. A column with value labels is both numbers and labels, and gives whichever the model needs."""

import struct
from collections.abc import Collection, Iterator

import pandas as pd
from pandas.api.typing import StataReader

from ...analytic.interface import listed
from ...models.tabular.doubts import codes_among
from .sources import Advance, Source, numbered, require_few_columns

_DATE_FORMATS = ("%t", "%d")
_YEAR_FORMAT = "%ty"
"""Its numbers are the years themselves."""


class Stata(Source):
    def _open(self, expected: Collection[str]) -> None:
        # pandas refuses a whole file for one column's labels or dates, so they are applied here, a column at a time.
        try:
            with StataReader(self.path, convert_categoricals=False, convert_dates=False) as reader:
                table = reader.read()
                label_sets = reader.value_labels()
                formats, label_set_names = reader._fmtlist, reader._lbllist
        except (ValueError, struct.error, LookupError) as error:
            raise ValueError(f"it cannot be read as a Stata file ({error}). Save it again, or as CSV") from None
        require_few_columns(table.shape[1])
        self.names = list(table.columns)
        self._body = numbered(table, 1)
        for j, (display, name) in enumerate(zip(formats, label_set_names, strict=True)):
            if display.startswith(_DATE_FORMATS) and not display.startswith(_YEAR_FORMAT):
                self._read_dates(j)
            elif name in label_sets:
                self._take_labels(j, label_sets[name])

    def _read_dates(self, j: int) -> None:
        try:
            dates = pd.read_stata(self.path, columns=[self.names[j]], convert_categoricals=False)
            self._body[j] = numbered(dates, 1)[0]
        except (ValueError, OverflowError):
            self.faults[j] = "has a date format, but numbers that are no dates. Correct it, or leave it out with --drop"

    def _take_labels(self, j: int, labels: dict[int, str]) -> None:
        """--missing may name a value or its label."""
        missing = self.dialect.missing
        codes = [code for code, label in labels.items() if label in missing or str(code) in missing]
        self._body[j] = self._body[j].mask(self._body[j].isin(codes))
        values = set(self._body[j].dropna().unique())
        self.value_labels[j] = {code: labels[code] for code in sorted(labels) if code in values}
        if values and len(self.value_labels[j]) == len(values):
            self.labelled.append(j)

    def chunks(self, text: Collection[int], advance: Advance) -> Iterator[pd.DataFrame]:
        advance(self.size)
        chunk = self._body.copy(deep=False)
        for j in self.value_labels.keys() & text:
            chunk[j] = self._as_labels(j)
        yield chunk

    def _as_labels(self, j: int) -> pd.Series:
        """In the order of the values. Those that share a label stay apart, as "no answer (8)" and "no answer (9)"."""
        labels = pd.Series(self.value_labels[j], dtype="str")
        labels = labels.mask(labels.duplicated(keep=False), labels + " (" + labels.index.astype("str") + ")")
        return self._body[j].astype("category").cat.rename_categories(labels.to_dict())

    def vet_numbers(self, j: int, is_as_written: bool) -> None:
        if not (labels := self.value_labels.get(j)):
            return
        column = self._body[j].rename(self.names[j])
        if not is_as_written and (codes := codes_among(list(labels), column.to_numpy(dtype=float))):
            label = labels[codes[0]]
            row = (column == codes[0]).idxmax()
            raise ValueError(
                f"the column {column.name!r} has {codes[0]}, labelled {label!r} at row {row}, "
                f"apart from its other values. If that means a missing value, pass --missing {label!r}. If it is a "
                f"number like the others, pass --as-written {column.name}"
            )
        self.remark(f"Read {{}} as its numbers, and not as labels such as {listed(labels.values())}.", column)
