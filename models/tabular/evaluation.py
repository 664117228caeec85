"""An expression's values. It is interpreted from its syntax tree, so no text is ever run as code."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...analytic.interface import Array, listed
from . import categories, functions, transforms
from .columns import Reader
from .expression import Expression, compared_with_text
from .frames import place
from .functions import CALENDAR, ELEMENTWISE, OPERATORS, PAIRWISE, NotAllowedError

State = dict[str, transforms.Constants]
"""What each learned transform remembers, by the text of its call."""


@dataclass(frozen=True)
class Evaluation:
    """An expression on the rows of one table. A transform that is not yet in ``state`` learns from these rows."""

    expression: Expression
    frame: pd.DataFrame
    reader: Reader
    state: State
    levels: Mapping[str, list[str]] = field(default_factory=dict)
    """Of each category, by its expression's label."""
    held: Mapping[str, float | str | Array] = field(default_factory=dict)
    """Values that stand in for some of the expression's ``numbers``: one for all the rows, or one for each."""

    def values(self) -> Array:
        """Shape (rows, width), and finite."""
        values = self.unchecked(self.expression.tree)
        if values.ndim == 1:
            values = values[:, None]
        if not np.isfinite(values).all():
            raise self._not_finite(int(np.isfinite(values).all(axis=1).argmin()))
        return values

    def unchecked(self, node: ast.expr) -> Array:
        """The values of any part of the tree, with nan where they do not exist."""
        with np.errstate(all="ignore"):
            return self._value(node)

    def cells(self) -> pd.Series:
        """For a category, what each row holds."""
        argument = self.expression.argument
        if isinstance(argument, ast.Call):
            return pd.Series(self._value(argument), self.frame.index, name=self.expression.label)
        return self._column(argument)

    def trials(self) -> Array:
        """Of cbind(successes, failures), whose value is the share of them that succeed."""
        assert isinstance(self.expression.tree, ast.Call)
        counts = np.array([self.unchecked(node) for node in functions.operands(self.expression.tree)])
        trials = counts.sum(axis=0)
        with np.errstate(invalid="ignore"):
            is_wrong = ((counts < 0) | (counts % 1 > 0)).any(axis=0) | (trials == 0)
        if is_wrong.any():
            row = int(is_wrong.argmax())
            raise ValueError(
                f"{self.expression.label} has {counts[0, row]:g} successes and {counts[1, row]:g} failures at "
                f"{place(self.frame.index, row)}. They must be whole numbers from 0 up, and not both 0. "
                "Correct or drop that row."
            )
        return np.asarray(trials)

    def _column(self, node: ast.expr) -> pd.Series:
        return self.frame[self.expression.column_at(node)]

    def _value(self, node: ast.expr) -> Array:
        if self.held and (name := self.expression.number_at(node)) and name in self.held:
            return np.full(len(self.frame), self.held[name])
        if test := compared_with_text(node):
            return self._has_level(*test)
        match node:
            case ast.Constant(value=int() | float() as value):
                return np.full(len(self.frame), float(value))
            case ast.Name():
                return self.reader.numbers(self._column(node))
            case ast.UnaryOp(op=op, operand=operand):
                return np.asarray(OPERATORS[type(op)](self._value(operand)))
            case ast.BinOp(left=left, op=op, right=right):
                return np.asarray(OPERATORS[type(op)](self._value(left), self._value(right)))
            case ast.Compare(left=left, ops=[comparison], comparators=[right]):
                return _compared(comparison, self._value(left), self._value(right))
        assert isinstance(node, ast.Call)
        return self._call(node)

    def _has_level(self, column: ast.Name, comparison: ast.cmpop, level: str) -> Array:
        name = self.expression.column_at(column)
        levels = self.levels[self.expression.compared_categories[name].label]
        (wanted,) = categories.positions(pd.Series([level]), levels)
        if wanted == categories.UNSEEN:
            raise ValueError(
                f"{self.expression.label!r} names {level!r}, which is no level of {name!r}. "
                f"Use one of {listed(levels, 12)}."
            )
        cells = pd.Series(self.held[name], self.frame.index) if name in self.held else self.frame[name]
        return _compared(comparison, categories.known_positions(cells, levels), wanted)

    def _call(self, call: ast.Call) -> Array:
        name = functions.name_of(call)
        if name in CALENDAR:
            dates = self.reader.dates(self._column(call.args[0]))
            return np.asarray(getattr(dates.dt, CALENDAR[name]).to_numpy(dtype=float, na_value=np.nan))
        if name in PAIRWISE:
            return PAIRWISE[name](*map(self._value, call.args))
        if name == "cbind":
            return np.asarray(self._value(call.args[0]) / self.trials())
        argument = self._value(call.args[0])
        if name in ELEMENTWISE:
            return ELEMENTWISE[name](argument)
        key = self.expression.state_key(call)
        options = functions.options(call)
        if key not in self.state:
            if not np.isfinite(argument).all():
                raise self._not_finite(int(np.isfinite(argument).argmin()))
            try:
                self.state[key] = transforms.learn(name, argument, options)
            except NotAllowedError as reason:
                raise ValueError(f"{self.expression.label!r} does not suit this table: {reason}.") from None
        return transforms.apply(name, argument, options, self.state[key])

    def _not_finite(self, row: int) -> ValueError:
        cells = ", ".join(f"{name} is {self.frame[name].iloc[row]}" for name in self.expression.columns)
        otherwise = "" if self.expression.is_column else ", or use another function"
        return ValueError(
            f"{self.expression.label!r} is not a finite number at {place(self.frame.index, row)}, "
            f"where {cells}. Correct or drop that row{otherwise}."
        )


def _compared(comparison: ast.cmpop, left: Array, right: Array) -> Array:
    """1 or 0. A missing value stays missing, where NumPy would call the comparison false."""
    return np.where(np.isnan(left) | np.isnan(right), np.nan, OPERATORS[type(comparison)](left, right))
