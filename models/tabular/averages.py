"""A model's features, averaged over a table's rows while variables are held at values, raised or differentiated.

The line is linear in its weights, so every average of it is one of these averages times the weights. The mean of y
need not be, as under a link. So an average can also give its rows, which mean_response.py then averages.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...analytic.interface import Array, listed, warn
from . import categories
from .encoding import Encoding
from .evaluation import Evaluation
from .expression import Expression
from .formula import Block, Factor
from .slopes import slopes
from .variables import Kind, Variable

Held = Mapping[Variable, float | str | Array]
"""For each variable a number, a number for each row, or a category's level."""
_MOST_CELLS = 200


class Lines(NamedTuple):
    """Each row's features, and last its offset."""

    rows: Array
    shares: Array
    slopes: Array | None = None
    """Of the same, along a number, if the average is one of slopes."""


Source = Callable[[], Iterator[Lines]]


class Average(NamedTuple):
    """Of the line, it is features·weights + offset."""

    features: Array
    offset: float
    parts: tuple[tuple[float, Source], ...] = ()
    """It is the sum of these multiples of averages over rows."""

    def less(self, other: "Average") -> "Average":
        return Average(self.features - other.features, self.offset - other.offset, self.parts + other.times(-1).parts)

    def times(self, factor: float) -> "Average":
        parts = tuple((factor * own, source) for own, source in self.parts)
        return Average(factor * self.features, factor * self.offset, parts)


class Averages:
    def __init__(self, encoding: Encoding, frame: pd.DataFrame, counts: Array) -> None:
        self.encoding = encoding
        self.frame = frame
        self.shares = counts / counts.sum()
        self._as_they_are: dict[Factor, Array] = {}

    @cached_property
    def places(self) -> dict[Block, Array]:
        """Of each block's features among all."""
        widths = [len(self.encoding.names(block)) for block in self.encoding.blocks]
        ends = np.cumsum(widths)
        return {
            block: np.arange(end - width, end)
            for block, width, end in zip(self.encoding.blocks, widths, ends, strict=True)
        }

    def values(self, variable: Variable) -> Array:
        """Each row's number, or the place of its level."""
        if variable.kind is Kind.CATEGORY:
            in_model = filter(self.encoding.is_category, self.encoding.expressions)
            category = next(item for item in in_model if variable.name in item.numbers)
            return categories.positions(self.encoding.evaluation(category, self.frame).cells(), variable.levels)
        expression = next(item for item in variable.expressions if not self.encoding.is_category(item))
        evaluation = self.encoding.evaluation(expression, self.frame)
        return evaluation.unchecked(expression.numbers.get(variable.name, expression.tree))

    def sd(self, values: Array) -> float:
        return float(np.sqrt(self.shares @ (values - self.shares @ values) ** 2))

    def at(self, held: Held, balanced: Collection[Variable] = ()) -> Average:
        """The average, if every row had these values, and each level of the ``balanced`` variables equally often.

        A term is averaged over the levels of its own variables alone, so the grid of them all is never made.
        """
        features = self._plain_means.copy()
        for block in dict.fromkeys(block for variable in (*held, *balanced) for block in variable.blocks):
            grid = points([item for item in balanced if block in item.blocks], held)
            means = (_mean_product([self._held(factor, point) for factor in block], self.shares) for point in grid)
            features[self.places[block]] = np.ravel(sum(means)) / len(grid)
        offset = 0.0
        for expression in self.encoding.offsets:
            grid = points([item for item in balanced if item.name in expression.numbers], held)
            values = sum(self._evaluation(expression, point).values()[:, 0] for point in grid) / len(grid)
            offset += float(np.sum(self.shares * values))
        return Average(features, offset, ((1.0, partial(self._lines, held, balanced)),))

    def _lines(self, held: Held, balanced: Collection[Variable]) -> Iterator[Lines]:
        cells = math.prod(len(variable.settings) for variable in balanced)
        if cells > _MOST_CELLS:
            raise ValueError(
                f"A balanced mean of this outcome needs all {cells:,} combinations of the other categories' levels, "
                f"and the limit is {_MOST_CELLS:,}. Leave balanced out."
            )
        for point in points(list(balanced), held):
            yield Lines(self._rows(point), self.shares / cells)

    def _rows(self, held: Held) -> Array:
        rows = self._plain_rows.copy()
        for block in dict.fromkeys(block for variable in held for block in variable.blocks):
            rows[:, self.places[block]] = _flat(_product([self._held(factor, held) for factor in block]))
        rows[:, -1] = sum(self._evaluation(item, held).values()[:, 0] for item in self.encoding.offsets)
        return rows

    @cached_property
    def _plain_rows(self) -> Array:
        blocks = [_flat(_product(list(map(self._own, block)))) for block in self.encoding.blocks]
        return np.column_stack([*blocks, self.encoding.sum_of_offsets(self.frame)])

    def rise(self, steps: Mapping[Variable, float]) -> Average:
        """The average change if every row's numbers rose by these steps, over the rows where that can be predicted."""
        held = {variable: self.values(variable) + step for variable, step in steps.items()}
        changing = [item for variable in steps if variable.kind is Kind.NUMBER for item in variable.expressions]
        exists = np.ones(len(self.frame), dtype=bool)
        for item in dict.fromkeys([*changing, *self.encoding.offsets]):
            values = self._evaluation(item, held).unchecked(item.tree)
            exists &= np.isfinite(values).reshape(len(values), -1).all(axis=1)
        if exists.all():
            return self.at(held).less(self.at({variable: self.values(variable) for variable in steps}))
        names = listed(variable.name for variable in steps)
        warn(
            f"The formula has no value after a rise of {names} at {np.sum(~exists):,} of the rows, which are left out."
        )
        if not exists.any():
            return Average(np.zeros(len(self.encoding.features)), np.nan)
        return Averages(self.encoding, self.frame[exists], self.shares[exists]).rise(steps)

    def slope(self, variable: Variable) -> Average:
        """The average derivative along a number, over the rows where it exists."""
        name = variable.name
        along = {
            item: slopes(self.encoding.evaluation(item, self.frame), name)
            for item in (*variable.expressions, *self.encoding.offsets)
        }
        exists = np.all([np.isfinite(values).all(axis=1) for values in along.values()], axis=0)
        if not exists.all():
            warn(f"The slope of {name!r} is infinite at {np.sum(~exists):,} of the rows, which its average leaves out.")
            along = {item: np.where(exists[:, None], values, 0.0) for item, values in along.items()}
        shares = self.shares * exists / (self.shares @ exists or 1.0)

        by_the_product_rule = [
            (self.places[block], [along[f.expression] if f is moving else self._own(f) for f in block])
            for block in variable.blocks
            for moving in block
            if moving.expression in variable.expressions
        ]
        of_offsets = sum((along[offset][:, 0] for offset in self.encoding.offsets), np.zeros(len(shares)))

        def lines() -> Iterator[Lines]:
            of_rows = np.zeros(self._plain_rows.shape)
            of_rows[:, -1] = of_offsets
            for places, factors in by_the_product_rule:
                of_rows[:, places] += _flat(_product(factors))
            yield Lines(self._plain_rows, shares, of_rows)

        features = np.zeros(len(self.encoding.features))
        for places, factors in by_the_product_rule:
            features[places] += _mean_product(factors, shares).ravel()
        return Average(features, float(shares @ of_offsets), ((1.0, lines),))

    def deviations(self, parts: Sequence[Collection[Expression]]) -> tuple[Array, Array]:
        """Each row's features that involve all the parts, with each part less its mean over the rows; and their places.

        One part gives all that its expressions add to the line. Several give what their interaction adds.
        """
        involved = [(block, {factor.expression for factor in block}) for block in self.encoding.blocks]
        blocks = [block for block, own in involved if all(own.intersection(part) for part in parts)]
        in_parts = {expression for part in parts for expression in part}
        fixed = np.ones((len(self.frame), 1))
        columns = []
        for block in blocks:
            # Each product keeps a length of 1 along the others' axes, so that they broadcast to the whole block.
            deviation = _product([fixed if factor.expression in in_parts else self._own(factor) for factor in block])
            for part in parts:
                moving = _product([self._own(factor) if factor.expression in part else fixed for factor in block])
                deviation = deviation * (moving - np.tensordot(self.shares, moving, 1))
            columns.append(deviation.reshape(len(self.frame), -1))
        return np.hstack(columns), np.concatenate([self.places[block] for block in blocks])

    @cached_property
    def _plain_means(self) -> Array:
        means = [_mean_product(list(map(self._own, block)), self.shares).ravel() for block in self.encoding.blocks]
        return np.concatenate(means)

    def _own(self, factor: Factor) -> Array:
        if factor not in self._as_they_are:
            self._as_they_are[factor] = self.encoding.factor_values(factor, self.frame)
        return self._as_they_are[factor]

    def _held(self, factor: Factor, held: Held) -> Array:
        """A factor that comes out the same in every row has only one."""
        expression = factor.expression
        owners = [variable for variable in held if expression in variable.expressions]
        if not owners:
            return self._own(factor)
        for variable in owners:
            value = held[variable]
            if self.encoding.is_category(expression):
                return self._coded(factor, value)
            if expression.is_step and variable.name == expression.label:
                return np.reshape(value, (-1, 1))
        return self._evaluation(expression, held).values()

    def _coded(self, factor: Factor, value: float | str | Array) -> Array:
        """A category at a level. For a switch, that is the straight line through its levels 0 and 1."""
        levels = self.encoding.levels[factor.expression.label]
        cells = pd.Series([value] if isinstance(value, str) else [0, 1])
        places = categories.positions(cells, levels)
        coded = categories.coded(places, len(levels), factor.expression.contrast, factor.reduced)
        return coded if isinstance(value, str) else coded[0] + np.outer(value, coded[1] - coded[0])

    def _evaluation(self, expression: Expression, held: Held) -> Evaluation:
        numbers = {
            item.name: value if item.name in expression.compared_categories else self._number(item.name, value)
            for item, value in held.items()
            if item.name in expression.numbers
        }
        is_alike = len(numbers) == len(expression.numbers) and not any(map(np.ndim, numbers.values()))
        return replace(
            self.encoding.evaluation(expression, self.frame.iloc[:1] if is_alike else self.frame), held=numbers
        )

    def _number(self, name: str, level: float | str | Array) -> float | Array:
        """What a level stands for, in a term that calculates with its column."""
        reader = self.encoding.reader
        if not isinstance(level, str):
            return level
        if name in reader.styles or name in reader.booleans:
            return float(reader.numbers(pd.Series([level], name=name))[0])
        return float(level)


def points(variables: Sequence[Variable], held: Held) -> list[Held]:
    """Each combination of these variables' levels, beside what is ``held``."""
    combinations = product(*(variable.settings.values() for variable in variables))
    return [{**held, **dict(zip(variables, values, strict=True))} for values in combinations]


def _product(factors: Sequence[Array]) -> Array:
    """Shape (rows, the first's width, the second's width, …)."""
    operands = [part for axis, values in enumerate(factors, 1) for part in (values, [0, axis])]
    return np.asarray(np.einsum(*operands, range(len(factors) + 1)))


def _flat(product: Array) -> Array:
    return product.reshape(len(product), -1)


def _mean_product(factors: Sequence[Array], shares: Array) -> Array:
    """The mean of ``_product`` over the rows, without making it. A factor with one row stands for all."""
    operands: list[Any] = [shares, [0]]
    for axis, values in enumerate(factors, 1):
        operands += [values[0], [axis]] if len(values) == 1 else [values, [0, axis]]
    return np.asarray(np.einsum(*operands, range(1, len(factors) + 1), optimize=len(factors) > 1))
