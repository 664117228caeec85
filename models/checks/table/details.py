"""The columns that say more of a row than its features: its levels, its censoring and its time."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ....analytic.interface import CENSORED_AT, LIKELIHOODS, NEVER, NOISE_LEVEL, TIME, UNIT, Array, Details
from ...tabular import functions
from ...tabular.expression import Expression
from ...tabular.groups import Group

if TYPE_CHECKING:
    from ...tabular.estimator import TableRegressor

_LEADING_ZEROS = re.compile(r"(^|:)0+(?=\d)")


class OwnDetails:
    """Which levels there are, and how long a step is, are taken from the encoding's record."""

    def __init__(
        self, model: "TableRegressor", target: Expression | None, serial: Expression | None, has_offset: bool
    ) -> None:
        self._recorded, self._reader = model.encoding_.details, model.encoding_.reader
        self._noise_by, self._serial = model.first_fit.noise_by, serial
        self.trials = list(target.arguments.values()) if target and target.function == "cbind" else []
        """The successes and the failures."""
        self.event, limits = None, {}
        if target and isinstance(target.tree, ast.Call) and target.function == "censored":
            self.event = target.arguments.get("event")
            given = functions.by_name(target.tree)
            limits = {end: float(ast.unparse(given[end])) for end in given.keys() & {"lower", "upper"}}
        has_link = LIKELIHOODS.instance(model.first_fit.estimator.likelihood).link
        self.holds_offset = has_offset and bool(has_link or limits or self.event)
        levels = self._recorded.noise_by.levels if self._noise_by and self._recorded.noise_by else ()
        self.stated = Details(
            self.holds_offset, limits.get("lower"), limits.get("upper"), bool(self.event), levels, bool(serial)
        )

    def columns(
        self, frame: pd.DataFrame, y: Array | None, evaluate: Callable[[Expression, pd.DataFrame], Array]
    ) -> dict[str, Array]:
        found, recorded = {}, self._recorded
        if self.event:
            is_seen = np.ones(len(frame)) if y is None else evaluate(self.event, frame)
            found[CENSORED_AT] = np.where(is_seen, NEVER, NEVER if y is None else y)
        if self._noise_by and recorded.noise_by:
            found[NOISE_LEVEL] = level_numbers(frame, [self._noise_by], recorded.noise_by, recorded.noise_by.levels)
        if self._serial and recorded.steps:
            time, unit = self._serial.arguments["time"], self._serial.arguments.get("unit")
            origin, length, in_months = recorded.steps
            if time.label not in self._reader.styles:
                found[TIME] = np.rint((np.asarray(frame[time.label], dtype=float) - origin) / length)
            elif in_months:
                months = self._reader.dates(frame[time.label]).dt.tz_localize(None).to_numpy("datetime64[M]")
                found[TIME] = (months - np.datetime64("0000-01")).astype(float) / length + (1 - origin) / length
            else:
                found[TIME] = recorded.steps.elapsed(frame[time.label], self._reader)
            found[UNIT] = np.zeros(len(frame))
            if unit and recorded.unit:
                found[UNIT] = level_numbers(frame, unit.columns, recorded.unit, recorded.unit.levels)
            elif unit:
                found[UNIT] += np.nan
        return found


def level_numbers(frame: pd.DataFrame, columns: Sequence[str], reader: Group, levels: Sequence[str]) -> Array:
    """New levels follow the known ones. A column of numbers has lost its leading zeros, so 7 may be "007"."""
    parts = [reader.labels_of(frame[column], escaped=len(columns) > 1) for column in columns]
    numbers = {level: number for number, level in enumerate(levels)}
    if any(pd.api.types.is_numeric_dtype(frame[column]) for column in columns):
        numbers = {_LEADING_ZEROS.sub(r"\1", level): number for level, number in numbers.items()} | numbers
    new: dict[str, int] = {}
    labels = map(":".join, zip(*parts, strict=True))
    return np.array([numbers[x] if x in numbers else new.setdefault(x, len(levels) + len(new)) for x in labels])
