"""Which doubts are raised of the rows that a model is about to fit, or to predict."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...analytic.interface import Array
from . import doubts
from .contents import holds_numbers
from .encoding import Encoding
from .frames import place, require_columns
from .functions import SPLINES
from .totals import Totals

_FARTHEST = 0.1
"""How far beyond a spline's range a new row may lie, as a share of it. That is about two of a smooth's knots."""
_FARTHEST_OVERALL = 0.05
"""The root mean square of those shares, below which a few rows of a long tail do no harm."""


@dataclass(frozen=True)
class Screening:
    encoding: Encoding
    as_written: Collection[str]

    def admit(self, frame: pd.DataFrame, y: Array | None) -> Encoding:
        """The encoding after these complete rows, with their levels and spans. ``y`` is a target given as values."""
        numbers = self._numbers(frame, y, training=True)
        doubts.require_no_codes(self._doubted(numbers), self.encoding.spans)
        self.require_known_spellings(frame)
        return replace(self.encoding.grown(frame), spans=doubts.widened(self.encoding.spans, numbers))

    def require_predictable(self, frame: pd.DataFrame) -> None:
        require_columns(frame, self.encoding.columns)
        self.require_no_plain_codes(frame, None, training=False)
        self.require_known_spellings(frame)

    def require_no_plain_codes(self, frame: pd.DataFrame, y: Array | None, *, training: bool) -> None:
        """For rows that are not fitted. People try values such as −1 and 99 on purpose."""
        numbers = self._doubted(self._numbers(frame, y, training=training))
        doubts.require_no_codes(numbers, self.encoding.spans, plain_only=True)

    def require_known_spellings(self, frame: pd.DataFrame) -> None:
        for group in (*self.encoding.groups, *self.encoding.details.labelled):
            new = frame.loc[group.numbers(frame) >= len(group.levels), list(group.columns)]
            for name in group.columns:
                if len(new) and name not in self.as_written:
                    doubts.require_distinct_spellings(name, group.labels_of(new[name]), group.known_labels[name])

    def require_plain_levels(self, frame: pd.DataFrame) -> None:
        """Of a first fit. A grouping's are checked too, so that one batch is refused where two would be."""
        encoding = self.encoding
        levels: list[tuple[str, Collection[str]]] = [
            (item.columns[0], encoding.levels[item.label])
            for item in filter(encoding.is_category, encoding.expressions)
        ]
        levels += [
            pair for group in (*encoding.groups, *encoding.details.labelled) for pair in group.known_labels.items()
        ]
        for name, labels in levels:
            if name not in self.as_written:
                doubts.require_distinct_spellings(name, labels)
                doubts.require_no_blanks(frame[name], labels)

    def require_no_totals(self, frame: pd.DataFrame, y: Array | None) -> None:
        """Of all the rows, since a total counts the incomplete ones too."""
        numbers = self._numbers(frame, y, training=True)
        totals = Totals(numbers)
        totals.add(numbers, frame)
        totals.require_none(self.as_written)

    def require_near_splines(self, frame: pd.DataFrame) -> None:
        """For an update. The knots cannot move, so the misfit of rows far beyond them would pass for noise."""
        for spline, words, shares in self.encoding.beyond_splines(frame, SPLINES):
            is_far = shares > _FARTHEST
            if not is_far.any() or set(spline.columns) & set(self.as_written):
                continue
            if np.sqrt(np.mean(shares**2)) > _FARTHEST_OVERALL:
                raise doubts.DoubtError(
                    f"{is_far.sum():,} of the new rows, such as {place(frame.index, int(is_far.argmax()))}, lie far "
                    f"outside {words}, where the curve cannot follow them",
                    "Unless it is straight there, fit again on all the rows",
                    spline.columns[0],
                )

    def _numbers(self, frame: pd.DataFrame, y: Array | None, *, training: bool) -> dict[str, Array]:
        """Columns that are absent, or hold something else, get their own errors later."""
        names = [name for name in self.encoding.number_columns(training=training) if name in frame.columns]
        numbers = {name: self.encoding.reader.numbers(frame[name]) for name in names if holds_numbers(frame[name])}
        return numbers if y is None else {"y": y} | numbers

    def _doubted(self, numbers: dict[str, Array]) -> dict[str, Array]:
        return {name: values for name, values in numbers.items() if name not in self.as_written}
