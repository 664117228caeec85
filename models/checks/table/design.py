"""The model matrix, made again from the raw table and the formula's text. Each column is made with its label.

models/tabular makes it too. The repetition is deliberate, as in statement.py. What is shared is the syntax of a
factor, how a cell is read as a date or a label, and the record of which columns are categories, with which levels.
"""

import ast
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ....analytic.interface import INTERCEPT, OFFSET, Array
from ...tabular import categories, functions
from ...tabular.expression import Expression
from ...tabular.formula import Block, Factor
from ...tabular.transforms import apply as as_recorded
from . import terms, transforms
from .details import OwnDetails, level_numbers

if TYPE_CHECKING:
    from ...tabular.estimator import TableRegressor

_UFUNCS = {
    "Add": "add", "Sub": "subtract", "Mult": "multiply", "Div": "divide", "Pow": "power", "USub": "negative",
    "UAdd": "positive", "Lt": "less", "LtE": "less_equal", "Gt": "greater", "GtE": "greater_equal", "Eq": "equal",
    "NotEq": "not_equal", "I": "positive", "offset": "positive", "pmin": "minimum", "pmax": "maximum",
}  # fmt: skip
"""NumPy's name for each operator, and for each function that it does not know by its own."""


class Values(NamedTuple):
    """What some rows hold, by the name of a column or of a part of a date. Effects replace some of them."""

    rows: int
    numbers: Mapping[str, Array]
    labels: Mapping[str, Array]
    compared: Mapping[str, Array] | None = None
    """The numbers that comparisons see, where a slope is to leave their steps out."""


class Part(NamedTuple):
    """One column of a factor: ``(factor's values) @ coding`` for a category, whose values are its indicators."""

    expression: Expression
    column: int | Array


Feature = tuple[Part, ...]
"""The product of these."""


class Group(NamedTuple):
    columns: tuple[str, ...]
    sets: list[tuple[list[Block], bool]]
    """The blocks of each of its group terms, and whether their effects are correlated. The intercept's is empty."""


class Design:
    def __init__(self, model: "TableRegressor", training: pd.DataFrame | None) -> None:
        """``training`` is the rows that the encoding learned from. Without them, the recorded constants serve."""
        self.first, self.encoding = model.first_fit, model.encoding_
        formula, columns = self.first.formula, self.encoding.columns
        stated = terms.of_a_formula(formula, columns) if formula else terms.of_columns(columns, self.encoding.features)
        self.target = stated.target or self.encoding.target
        self.offsets = stated.offsets
        self.details = OwnDetails(model, stated.target, stated.serial, bool(self.offsets))
        if self.target and self.target.function == "censored":
            self.target = self.target.arguments["y"]
        self.intercept = stated.common.intercept and bool(self.first.estimator.fit_intercept)
        self.blocks = stated.common._replace(intercept=self.intercept).blocks(self.is_category)
        self.features = self.named(self.blocks)

        self.groups: dict[str, Group] = {}
        spellings: dict[frozenset[str], str] = {}
        for names, effects, correlated in stated.groups:
            group = self.groups.setdefault(spellings.setdefault(frozenset(names), ":".join(names)), Group(names, []))
            group.sets.append(([()] * effects.intercept + effects.blocks(self.is_category), correlated))
        slopes = [block for group in self.groups.values() for blocks, _ in group.sets for block in blocks]
        self.expressions = list(dict.fromkeys(f.expression for block in self.blocks + slopes for f in block))
        self._training = training
        self._transforms: dict[str, transforms.Transform] = {}

    def is_category(self, expression: Expression) -> bool:
        return expression.label in self.first.levels

    @property
    def counts_from_the_first_day(self) -> bool:
        """Of the rows that were learned from, wherever dates are a trend."""
        reader, rows = self.encoding.reader, self._training
        if rows is None or reader.clock is None:
            return True
        numeric = [item for item in (*self.expressions, *self.offsets) if not self.is_category(item)]
        trends = {name for item in numeric for name in item.number_columns if name in reader.styles}
        first = min(pd.to_datetime(reader.dates(rows[name]), utc=True).min() for name in trends)
        return bool(reader.clock.origin == first.date().isoformat())

    def levels(self, expression: Expression) -> list[str]:
        """The baseline first."""
        levels = self.first.levels[expression.label]
        if (asked := expression.contrast.baseline) is None:
            return levels
        (baseline,) = _labels(pd.Series([asked]), levels)
        return sorted(levels, key=lambda level: level != baseline)

    # Columns and their labels

    def named(self, blocks: Iterable[Block], *, even: bool = False) -> dict[str, Feature]:
        """``even`` gives the columns that the prior lies on, which treat a category's levels alike."""
        choices = (product(*(self._parts(factor, even).items() for factor in block)) for block in blocks)
        return {
            ":".join(label for label, _ in chosen) or INTERCEPT: tuple(part for _, part in chosen)
            for of_a_block in choices
            for chosen in of_a_block
        }

    def _parts(self, factor: Factor, even: bool) -> dict[str, Part]:
        expression = factor.expression
        columns: dict[str, Any] = {"": 0}
        if self.is_category(expression):
            columns = self._codings(factor, even)
        elif expression.function in functions.BASES:
            columns = {f"[{k + 1}]": k for k in range(expression.width)}
        return {expression.label + suffix: Part(expression, column) for suffix, column in columns.items()}

    def _codings(self, factor: Factor, even: bool) -> dict[str, Array]:
        levels = self.levels(factor.expression)
        is_at = dict(zip(levels, np.eye(len(levels)), strict=True))
        if not factor.reduced:
            return {f"[{level}]": is_at[level] for level in levels}
        if even and len(levels) > 2:
            return {f"[{level}]": (is_at[level] - 1 / len(levels)) / np.sqrt(2) for level in levels}
        if factor.expression.contrast.sums_to_zero:
            return {f"[S.{level}]": (is_at[level] - is_at[levels[-1]]) / (1 + even) for level in levels[:-1]}
        return {f"[T.{level}]": is_at[level] - even / 2 for level in levels[1:]}

    # Their values

    def read(self, frame: pd.DataFrame, expressions: Iterable[Expression] | None = None) -> Values:
        numbers, labels = {}, {}
        for expression in [*self.expressions, *self.offsets] if expressions is None else expressions:
            for name, node in expression.numbers.items():
                category = expression.compared_categories.get(name, expression)
                if not self.is_category(category):
                    numbers[name] = self._numbers(frame, expression, node)
                    continue
                cells = self._numbers(frame, expression, node) if isinstance(node, ast.Call) else frame[name]
                labels[name] = _labels(pd.Series(cells), self.first.levels[category.label])
        return Values(len(frame), numbers, labels)

    def _numbers(self, frame: pd.DataFrame, expression: Expression, node: ast.expr) -> Array:
        if isinstance(node, ast.Call):
            dates = self.encoding.reader.dates(frame[expression.column_at(node.args[0])])
            return np.asarray(getattr(dates.dt, functions.name_of(node)), dtype=float)
        cells = frame[expression.column_at(node)]
        if pair := self.encoding.reader.pairs.get(str(cells.name)):
            return np.asarray(_labels(cells, pair) == pair[1], dtype=float)
        is_plain = pd.api.types.is_numeric_dtype(cells) and cells.name not in self.encoding.dates
        return np.asarray(cells, dtype=float) if is_plain else self.encoding.reader.numbers(cells)

    def number_of(self, name: str, level: str) -> float:
        """What a level stands for, in a term that calculates with its column."""
        reader = self.encoding.reader
        is_text = name in reader.styles or name in reader.booleans
        return float(reader.numbers(pd.Series([level], name=name))[0] if is_text else level)

    def evaluate(self, expression: Expression, frame: pd.DataFrame) -> Array:
        return self.value(expression, self.read(frame, [expression]))

    def value(self, expression: Expression, values: Values) -> Array:
        return self._value(expression, expression.tree, values)

    def offset(self, values: Values) -> Array:
        return np.asarray(sum((self.value(item, values) for item in self.offsets), np.zeros(values.rows)))

    def matrix(self, features: Sequence[Feature], values: Values) -> Array:
        factors: dict[Expression, Array] = {}
        result = np.ones((len(features), values.rows))
        for row, feature in zip(result, features, strict=True):
            for expression, column in feature:
                if expression not in factors:
                    factors[expression] = self._factor(expression, values)
                row *= factors[expression][:, column] if isinstance(column, int) else column[factors[expression]]
        return result.T

    def _factor(self, expression: Expression, values: Values) -> Array:
        """Its columns; or for a category, the place of each row's level."""
        if self.is_category(expression):
            (name,) = expression.numbers
            levels, labels = (pd.Index(text, dtype=object) for text in (self.levels(expression), values.labels[name]))
            return np.asarray(levels.get_indexer(labels))
        if expression.is_step and expression.label in values.numbers:
            return values.numbers[expression.label][:, None]
        return self.value(expression, values).reshape(values.rows, -1)

    @np.errstate(all="ignore")
    def _value(self, expression: Expression, node: Any, values: Values) -> Array:
        value = partial(self._value, expression, values=values)
        if (name := expression.number_at(node)) is not None:
            return values.numbers[name]
        match node:
            case ast.Constant():
                return np.full(values.rows, float(node.value))  # type: ignore[arg-type]
            case (
                ast.Compare(left=ast.Constant(str() as level), comparators=[column])
                | ast.Compare(left=column, comparators=[ast.Constant(str() as level)])
            ):
                name = expression.column_at(column)
                spelled = _labels(pd.Series([level]), self.levels(expression.compared_categories[name]))
                return np.asarray((values.labels[name] == spelled) == isinstance(node.ops[0], ast.Eq), dtype=float)
            case ast.Compare():
                value = partial(value, values=values._replace(numbers=values.compared or values.numbers))
                name, operands = type(node.ops[0]).__name__, [node.left, *node.comparators]
            case ast.Call() if functions.name_of(node) in functions.LEARNED:
                return self._transform(expression, node)(value(node.args[0]))
            case ast.Call() if functions.name_of(node) == "cbind":
                successes, failures = map(value, functions.by_name(node).values())
                return np.asarray(successes / (successes + failures))
            case ast.Call():
                name, operands = functions.name_of(node), node.args
            case _:
                name = type(node.op).__name__
                operands = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        return np.asarray(getattr(np, _UFUNCS.get(name, name))(*map(value, operands)), dtype=float)

    def _transform(self, expression: Expression, call: ast.Call) -> transforms.Transform:
        key, function, options = expression.state_key(call), functions.name_of(call), functions.options(call)
        if self._training is None:
            return lambda x: as_recorded(function, x, options, self.first.constants[key])
        if key not in self._transforms:
            x = self._value(expression, call.args[0], self.read(self._training, [expression]))
            self._transforms[key] = transforms.learned(function, x, options)
        return self._transforms[key]

    # The whole matrix, as the estimator takes it

    def columns(self, frame: pd.DataFrame, levels: Mapping[str, Sequence[str]], y: Array | None = None) -> pd.DataFrame:
        """By label. ``levels`` are those of each grouping, in the order of the draws. Rows with a y may be censored."""
        features = dict(self.features)
        for name, group in self.groups.items():
            of_terms = self.named(block for blocks, _ in group.sets for block in blocks)
            features |= {f"({term}|{name})": feature for term, feature in of_terms.items()}
        result = pd.DataFrame(self.matrix(list(features.values()), self.read(frame)), columns=list(features))
        further = self.details.columns(frame, y, self.evaluate)
        if self.details.holds_offset:
            further[OFFSET] = self.offset(self.read(frame, self.offsets))
        for reader in self.encoding.groups:
            name = reader.name
            further[f"level({name})"] = level_numbers(frame, self.groups[name].columns, reader, levels[name])
        return result.assign(**further)

    def taken_from_y(self, frame: pd.DataFrame) -> Array:
        return self.offset(self.read(frame, self.offsets)) * (not self.details.holds_offset)


def _labels(cells: pd.Series, levels: list[str]) -> Array:
    """The level of each cell. Only for a cell that is spelled unlike any does the encoding's own code find it."""
    codes, distinct = pd.factorize(cells)
    found = np.array(list(map(str, distinct)), dtype=object)
    if (unlike := ~np.isin(found, levels)).any():
        found[unlike] = np.array([*levels, None])[categories.positions(pd.Series(distinct[unlike]), levels)]
    return np.asarray(found[codes])
