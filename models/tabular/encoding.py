"""The encoding that is learned from the training table, and applied unchanged to every later one."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np
import pandas as pd

from ...analytic.interface import Array, listed
from .expression import Expression, State
from .formula import Block, Factor, Formula

MOST_CATEGORIES = 500
MOST_FEATURES = 5_000


def labels(column: pd.Series) -> pd.Series:
    """A category's cells as text, so that 3, 3.0 and " 3" are one level, as are two encodings of an accent."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    text = column.map("{:.15g}".format) if pd.api.types.is_float_dtype(column) else column
    return text.astype("str").str.strip().str.normalize("NFC")


def require_few_categories(name: str, count: int) -> None:
    if count > MOST_CATEGORIES:
        raise ValueError(
            f"The column {name!r} has more than the limit of {MOST_CATEGORIES} categories. Drop it, or merge rare ones."
        )


def require_columns(frame: pd.DataFrame, needed: Iterable[str]) -> None:
    if missing := [name for name in needed if name not in frame.columns]:
        raise ValueError(f"The table has no column {listed(missing)}. Its columns are {listed(frame.columns, 30)}.")


def _levels(column: pd.Series) -> list[str]:
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    distinct = pd.Series(column.cat.categories if declared else column.unique())
    require_few_categories(str(column.name), len(distinct))
    if not declared:
        distinct = (distinct if pd.api.types.is_numeric_dtype(distinct) else labels(distinct)).sort_values()
    return list(dict.fromkeys(labels(distinct)))


def _positions(found: pd.Series, levels: list[str]) -> Array:
    """Of each label among the levels, or −1. A number also matches another spelling of itself, such as 1 and 1.0."""
    positions: Array = pd.Index(levels).get_indexer(found)
    numbers = pd.to_numeric(pd.Series(levels), errors="coerce").dropna().drop_duplicates(keep=False)
    by_value = pd.to_numeric(found, errors="coerce").map(dict(zip(numbers, numbers.index, strict=True)))
    return np.where(positions < 0, np.asarray(by_value.fillna(-1), dtype=int), positions)


def _is_text(column: pd.Series) -> bool:
    if column.dtype.kind in "mM" or pd.api.types.infer_dtype(column) in ("date", "datetime", "time", "period"):
        raise ValueError(
            f"The column {column.name!r} holds dates or times. Convert it to a number, such as days, or drop it."
        )
    if pd.api.types.is_numeric_dtype(column.infer_objects()):
        return False
    if not isinstance(column.dtype, pd.CategoricalDtype):
        distinct = column.drop_duplicates()
        numeric = pd.to_numeric(distinct, errors="coerce").notna().to_numpy()
        if numeric.mean() > 0.5:
            raise ValueError(
                f"The column {column.name!r} is mostly numbers, but holds the "
                f"text {distinct.iloc[numeric.argmin()]!r}. "
                "Convert it with pandas.to_numeric, or mark it as categories with .astype('category')."
            )
    return True


def _powers(column: pd.Series, degree: int) -> list[Expression]:
    """Powers of the distance from a round number near the mean, up to as many as the values can tell apart."""
    name, degree = str(column.name), min(degree, column.nunique() - 1) if degree > 1 else 1
    if degree < 2:
        return [Expression.column(name)]
    centre = round(float(column.mean()), 1 - math.floor(math.log10(column.std())))
    base = f"({name} {'-' if centre > 0 else '+'} {abs(centre):.15g})" if centre else name
    higher = [Expression(f"{base}^{k}", f"(_0 - {centre!r}) ** {k}", (name,)) for k in range(2, degree + 1)]
    return [Expression.column(name), *higher]


@dataclass(frozen=True)
class Encoding:
    blocks: list[Block]
    levels: dict[str, list[str]]
    """Of each category, by its expression's label."""
    target: Expression | None
    weight: str | None
    state: State = field(default_factory=dict)

    @classmethod
    def learn(cls, frame: pd.DataFrame, formula: Formula, weight: str | None, degree: int | None) -> "Encoding":
        """``degree`` is given for a plain list of columns, and ``None`` for a formula that was written out."""
        levels = {
            expression.label: _levels(frame[expression.columns[0]])
            for expression in formula.expressions
            if expression.function == "C" or (expression.source == "_0" and _is_text(frame[expression.columns[0]]))
        }
        if degree is None:
            blocks = formula.blocks(lambda expression: expression.label in levels)
        else:
            whole = None if formula.intercept else next(iter(levels), None)
            every = (
                (Factor(part, column.label != whole),)
                for column in formula.expressions
                for part in ([column] if column.label in levels else _powers(frame[column.label], degree))
            )
            blocks = list(islice(every, 2 * MOST_FEATURES))  # Enough to be refused, without making the rest.
        encoding = cls(blocks, levels, formula.target, weight)
        if len(set(encoding.features)) < len(encoding.features):
            repeated = pd.Index(encoding.features)[pd.Index(encoding.features).duplicated()]
            raise ValueError(f"Two terms would both be called {listed(repeated)}. Rename a column.")
        for expression in [*formula.expressions, formula.target]:
            if expression and expression.label not in levels and expression.source != "_0":
                expression.evaluate(frame, encoding.state)
        return encoding

    def __post_init__(self) -> None:
        width = sum(math.prod(len(self._names(factor)) for factor in block) for block in self.blocks)
        if width > MOST_FEATURES:
            raise ValueError(
                f"The model would have at least {width:,} columns after expansion, and the limit is {MOST_FEATURES:,}. "
                "Use fewer columns, categories or interactions, or a lower degree."
            )
        if not width:
            raise ValueError("The model has no predictors. It needs a numeric column, or a category with two levels.")

    def _names(self, factor: Factor) -> list[str]:
        label, width = factor.expression.label, factor.expression.width
        if label in self.levels:
            return [f"{label}[{'T.' * factor.reduced}{level}]" for level in self.levels[label][factor.reduced :]]
        return [f"{label}[{k + 1}]" for k in range(width)] if factor.expression.function in ("poly", "bs") else [label]

    def names(self, block: Block) -> list[str]:
        return [":".join(parts) for parts in product(*map(self._names, block))]

    @cached_property
    def features(self) -> list[str]:
        return [name for block in self.blocks for name in self.names(block)]

    @cached_property
    def expressions(self) -> list[Expression]:
        return list(dict.fromkeys(factor.expression for block in self.blocks for factor in block))

    @cached_property
    def columns(self) -> list[str]:
        """The table's columns that the predictors are made from."""
        return list(dict.fromkeys(name for expression in self.expressions for name in expression.columns))

    def _values(self, factor: Factor, frame: pd.DataFrame) -> Array:
        if factor.expression.label not in self.levels:
            return factor.expression.evaluate(frame, self.state)
        levels, column = self.levels[factor.expression.label], frame[factor.expression.columns[0]]
        codes, distinct = pd.factorize(column)
        codes = np.append(_positions(labels(pd.Series(distinct)), levels), -1)[codes]
        if (codes < 0).any():
            row = int(np.argmin(codes))
            raise ValueError(
                f"The column {column.name!r} has the category {str(column.iloc[row])!r} at {frame.index.name or 'row'} "
                f"{frame.index[row]}, which training never saw. Use one of "
                f"{listed(levels, 12)}, or fit again on all rows."
            )
        return np.asarray(codes[:, None] == np.arange(factor.reduced, len(levels)), dtype=float)

    def matrix(self, frame: pd.DataFrame) -> pd.DataFrame:
        require_columns(frame, self.columns)
        result, start = np.empty((len(frame), len(self.features)), order="F"), 0
        for block in self.blocks if len(frame) else ():
            values = self._values(block[0], frame)
            for factor in block[1:]:
                values = (values[:, :, None] * self._values(factor, frame)[:, None, :]).reshape(len(frame), -1)
            result[:, start : (start := start + values.shape[1])] = values
        return pd.DataFrame(result, columns=self.features, copy=False)

    def to_json(self) -> dict[str, Any]:
        blocks = [
            [asdict(factor.expression) | {"reduced": factor.reduced} for factor in block] for block in self.blocks
        ]
        target = asdict(self.target) if self.target else None
        return {"blocks": blocks, "levels": self.levels, "target": target, "weight": self.weight, "state": self.state}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Encoding":
        def expression(item: dict[str, Any]) -> Expression:
            return Expression(item["label"], item["source"], tuple(item["columns"]))

        def restored(value: Any) -> Any:  # JSON turns the integer keys of poly's state into text.
            return {int(key): item for key, item in value.items()} if isinstance(value, dict) else value

        blocks = [
            tuple(Factor(expression(item), bool(item["reduced"])) for item in block) for block in stored["blocks"]
        ]
        state = {
            call: {key: restored(value) for key, value in items.items()} for call, items in stored["state"].items()
        }
        return cls(blocks, stored["levels"], stored["target"] and expression(stored["target"]), stored["weight"], state)
