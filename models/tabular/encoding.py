"""The encoding that is learned from the training table, and applied unchanged to every later one."""

import math
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...analytic.interface import Array, listed
from . import categories, functions, transforms
from .categories import UNSEEN, labels
from .columns import Reader
from .dates import Clock, DateStyle
from .expression import Evaluation, Expression, State
from .formula import Block, Factor
from .frames import place, require_columns
from .products import Product

MOST_FEATURES = 5_000


@dataclass(frozen=True)
class Encoding:
    """Turns a table into features, the numeric columns that an estimator takes. Each block gives a run of them."""

    blocks: list[Block]
    levels: dict[str, list[str]]
    """Of each category, by its expression's label. A baseline comes first."""
    target: Expression | None
    weight: str | None
    state: State = field(default_factory=dict)
    offsets: tuple[Expression, ...] = ()
    reader: Reader = field(default_factory=Reader)
    products: list[Product] = field(default_factory=list)
    """Kept, and not derived from the blocks, so that a saved model keeps the prior that it was fitted with."""
    y_is_column: bool = False
    """Whether the target's column came as ``y``, apart from the table. A later ``y`` is then that column too."""
    notes: list[str] = field(default_factory=list)
    """What was decided in learning, for the user."""

    def __post_init__(self) -> None:
        width = sum(math.prod(len(self.factor_names(factor)) for factor in block) for block in self.blocks)
        if width > MOST_FEATURES:
            raise ValueError(
                f"The model would have at least {width:,} columns after expansion, and the limit is {MOST_FEATURES:,}. "
                "Use fewer columns, categories or interactions, or a lower degree."
            )

    def is_category(self, expression: Expression) -> bool:
        return expression.label in self.levels

    def factor_names(self, factor: Factor) -> list[str]:
        expression = factor.expression
        if self.is_category(expression):
            suffixes = categories.suffixes(self.levels[expression.label], expression.contrast, factor.reduced)
            return [expression.label + suffix for suffix in suffixes]
        if expression.function in functions.BASES:
            return [f"{expression.label}[{k + 1}]" for k in range(expression.width)]
        return [expression.label]

    def names(self, block: Block) -> list[str]:
        return [":".join(parts) for parts in product(*map(self.factor_names, block))]

    @cached_property
    def features(self) -> list[str]:
        return [name for block in self.blocks for name in self.names(block)]

    @cached_property
    def expressions(self) -> list[Expression]:
        """All that a prediction evaluates, the offsets among them."""
        in_blocks = [factor.expression for block in self.blocks for factor in block]
        return list(dict.fromkeys([*in_blocks, *self.offsets]))

    @cached_property
    def columns(self) -> list[str]:
        """The table's columns that a prediction needs."""
        return list(dict.fromkeys(name for expression in self.expressions for name in expression.columns))

    @property
    def dates(self) -> list[str]:
        """The table's columns that must be dates."""
        return list(self.reader.styles)

    def lower_terms(self) -> dict[str, list[str]]:
        """For each feature that is a product or a power, the model's features of lower order that it is made of.

        If the model holds all such terms, moving a column's origin changes the feature only by a combination of
        them and the intercept.
        """
        return {name: list(item.lower) for item in self.products for name in item.features}

    def evaluation(self, expression: Expression, frame: pd.DataFrame) -> Evaluation:
        return Evaluation(expression, frame, self.reader, self.state)

    def matrix(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A column per feature. formulaic's ModelSpec would take several times as long on a wide table."""
        require_columns(frame, self.columns)
        if not len(frame):
            return pd.DataFrame(columns=self.features, dtype=float)
        result = np.empty((len(frame), len(self.features)), order="F")
        start = 0
        for block in self.blocks:
            values = self._block_values(block, frame)
            stop = start + values.shape[1]
            result[:, start:stop] = values
            start = stop
        return pd.DataFrame(result, columns=self.features, copy=False)

    def offset(self, frame: pd.DataFrame) -> Array:
        """The sum of the offsets, per row."""
        total = np.zeros(len(frame))
        for expression in self.offsets:
            total += self.evaluation(expression, frame).values()[:, 0]
        return total

    def _block_values(self, block: Block, frame: pd.DataFrame) -> Array:
        values = self._factor_values(block[0], frame)
        for factor in block[1:]:
            products = values[:, :, None] * self._factor_values(factor, frame)[:, None, :]
            values = products.reshape(len(frame), -1)
        return values

    def _factor_values(self, factor: Factor, frame: pd.DataFrame) -> Array:
        evaluation = self.evaluation(factor.expression, frame)
        if not self.is_category(factor.expression):
            return evaluation.values()
        levels = self.levels[factor.expression.label]
        cells = evaluation.cells()
        codes = categories.positions(cells, levels)
        if (codes == UNSEEN).any():
            raise _unknown_level(cells, int(np.argmax(codes == UNSEEN)), levels)
        return categories.coded(codes, len(levels), factor.expression.contrast, factor.reduced)

    def unseen(self, frame: pd.DataFrame) -> pd.DataFrame:
        """For each column that a category is made from, the cells of a level that training never saw.

        A missing cell is not among them.
        """
        marks: dict[str, Array] = {}
        for expression in filter(self.is_category, self.expressions):
            require_columns(frame, expression.columns)
            cells = self.evaluation(expression, frame).cells()
            unknown = categories.positions(cells, self.levels[expression.label]) == UNSEEN
            name = expression.columns[0]
            marks[name] = marks.get(name, False) | (unknown & cells.notna().to_numpy())
        return pd.DataFrame(marks, index=frame.index, dtype=bool)

    def cautions(self, frame: pd.DataFrame) -> list[str]:
        """Notes on predicting these rows. Their words do not depend on the rows, so batches' notes can be merged."""
        notes = []
        for expression in self.expressions:
            if expression.function != "bs":
                continue
            require_columns(frame, expression.columns)
            values = self.evaluation(expression, frame).unchecked(expression.argument)
            lowest, highest = transforms.spline_range(self.state[expression.state_key(expression.tree)])
            if ((values < lowest) | (values > highest)).any():
                notes.append(
                    f"Some rows lie outside the range that {expression.label!r} was learned on, {lowest:g} to "
                    f"{highest:g}. There the spline goes on as a polynomial, and its predictions are not to be trusted."
                )
        return notes

    def to_json(self) -> dict[str, Any]:
        """Everything that was learned, so that loading decides nothing again."""
        return {
            "blocks": [
                [asdict(factor.expression) | {"reduced": factor.reduced} for factor in block] for block in self.blocks
            ],
            "levels": deepcopy(self.levels),
            "target": asdict(self.target) if self.target else None,
            "weight": self.weight,
            "state": deepcopy(self.state),
            "offsets": [asdict(expression) for expression in self.offsets],
            "dates": {name: style._asdict() for name, style in self.reader.styles.items()},
            "clock": self.reader.clock._asdict() if self.reader.clock else None,
            "booleans": list(self.reader.booleans),
            "products": [item._asdict() for item in self.products],
            "y_is_column": self.y_is_column,
            "notes": list(self.notes),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Encoding":
        reader = Reader(
            styles={name: DateStyle(**style) for name, style in stored["dates"].items()},
            clock=Clock(**stored["clock"]) if stored["clock"] else None,
            booleans=stored["booleans"],
        )
        return cls(
            blocks=[tuple(Factor(_expression(item), item["reduced"]) for item in block) for block in stored["blocks"]],
            levels=stored["levels"],
            target=_expression(stored["target"]) if stored["target"] else None,
            weight=stored["weight"],
            state=stored["state"],
            offsets=tuple(map(_expression, stored["offsets"])),
            reader=reader,
            products=[Product(**item) for item in stored["products"]],
            y_is_column=stored["y_is_column"],
            notes=stored["notes"],
        )


def _expression(stored: dict[str, Any]) -> Expression:
    return Expression(stored["label"], stored["source"], tuple(stored["columns"]))


def _unknown_level(cells: pd.Series, row: int, levels: list[str]) -> ValueError:
    where = place(cells.index, row)
    if pd.isna(cells.iloc[row]):
        return ValueError(f"The column {cells.name!r} has a missing value at {where}. Fill it in, or drop that row.")
    level = labels(cells.iloc[[row]]).iloc[0]
    return ValueError(
        f"The column {cells.name!r} has the category {level!r} at {where}, which training never saw. "
        f"Use one of {listed(levels, 12)}, or fit again on all rows."
    )
