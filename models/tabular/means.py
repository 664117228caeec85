"""Marginal means, which are average predictions with a category set to each level, and their pairwise contrasts."""

import math
from collections.abc import Mapping
from itertools import combinations

import pandas as pd

from .averages import Average, points
from .effects import Effects, notes_on
from .variables import Kind, Variable, named

_MOST_ROWS = 5000
"""Of a table of contrasts, whose length grows with the square of the levels. Each row holds all the features."""


def chosen(variables: Mapping[str, Variable], column: str, by: str | None) -> list[Variable]:
    """The variables to hold at each of their levels: any ``by``, and then the column."""
    if by == column:
        raise ValueError(f"The levels of {column!r} cannot be compared within themselves. Name another column as by.")
    held = [named(variables, name) for name in (by, column) if name is not None]
    for variable in held:
        if variable.kind is Kind.NUMBER:
            raise ValueError(
                f"{variable.name!r} is a number, so it has no levels. Make it a category, with C() in the formula, "
                "or read its slope among the effects."
            )
    return held


def require_few_pairs(held: list[Variable]) -> None:
    *by, column = held
    count = math.comb(len(column.settings), 2) * math.prod(len(variable.settings) for variable in by)
    if count > _MOST_ROWS:
        raise ValueError(
            f"The levels of {column.name!r} make {count:,} contrasts, and the limit is {_MOST_ROWS:,}. "
            "Merge some levels, or read the effects, which compare each level with the baseline."
        )


def row_names(table: pd.DataFrame) -> list[str]:
    """Such as "b - a", or with ``by``, "b - a, where dose is low"."""
    if table.index.nlevels == 1:
        return list(table.index)
    return [f"{label}, where {table.index.names[0]} is {level}" for level, label in table.index]


def notes(table: pd.DataFrame) -> list[str]:
    return notes_on(row_names(table[table["median"].isna()]))


class Means:
    """Of one column, within each level of any ``by``."""

    def __init__(self, effects: Effects, column: str, by: str | None, balanced: bool) -> None:
        self._effects = effects
        self._held = chosen(effects.variables, column, by)
        # A step such as I(x > 3) follows its column, so it has no levels of its own to balance.
        steps = {item.label for item in effects.averages.encoding.expressions if item.is_step}
        others = [item for item in effects.variables.values() if item not in self._held and item.name not in steps]
        evened = [item for item in others if balanced and item.settings]
        *outer, inner = self._held
        self._levels = list(inner.settings)
        self._averages = [
            [effects.averages.at(point, evened) for point in points([inner], within)] for within in points(outer, {})
        ]

    def table(self, prob: float) -> pd.DataFrame:
        means = [average for within in self._averages for average in within]
        return self._labelled(means, self._levels, prob, intercept=1.0)

    def contrasts(self, prob: float) -> pd.DataFrame:
        """Each later level, less each earlier one."""
        require_few_pairs(self._held)
        changes = [later.less(earlier) for within in self._averages for earlier, later in combinations(within, 2)]
        labels = [f"{later} - {earlier}" for earlier, later in combinations(self._levels, 2)]
        return self._labelled(changes, labels, prob, intercept=0.0)

    def _labelled(self, averages: list[Average], labels: list[str], prob: float, intercept: float) -> pd.DataFrame:
        *by, column = self._held
        index = pd.Index(labels, name=column.name)
        if by:
            index = pd.MultiIndex.from_product([pd.Index(list(by[0].settings), name=by[0].name), index])
        return self._effects.summary(averages, prob, intercept).set_axis(index)
