"""The encoding that is learned from the training table, and applied unchanged to every later one."""

import math
from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...analytic.interface import INTERCEPT, Array, Details, Grouping, Terms
from . import categories, functions, transforms
from .categories import UNSEEN
from .columns import Reader
from .dates import Clock, DateStyle
from .details import TableDetails
from .doubts import Span
from .evaluation import Evaluation, State
from .expression import Expression, with_compared_categories
from .formula import Block, Factor, term_label
from .frames import require_columns
from .group_terms import as_grouping
from .groups import Effects, Group
from .products import Product

MOST_FEATURES = 5_000
MOST_GROUP_TERMS = 20
"""Effects for each level of one grouping."""
_NEW_LEVELS = ["\N{SNOWMAN} 1", "\N{SNOWMAN} 1", "\N{SNOWMAN} 2"]
"""Two rows share theirs."""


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
    groups: list[Group] = field(default_factory=list)
    reader: Reader = field(default_factory=Reader)
    products: list[Product] = field(default_factory=list)
    """Kept, and not derived from the blocks, so that a saved model keeps the prior that it was fitted with."""
    y_is_column: bool = False
    """Whether the target's column came as ``y``, apart from the table. A later ``y`` is then that column too."""
    weight_is_se: bool = False
    """Whether the column ``weight`` holds standard errors, so that the weights are 1 / its square."""
    weight_copies: list[str] | None = None
    """If the row weights came as values, apart from the table: the columns that held those values too."""
    spans: dict[str, Span] = field(default_factory=dict)
    """Of the numeric columns, over all the rows so far."""
    as_written: list[str] = field(default_factory=list)
    """The columns that the first fit was told not to doubt."""
    notes: list[str] = field(default_factory=list)
    """What was decided in learning, for the user."""
    details: TableDetails = field(default_factory=TableDetails)

    def __post_init__(self) -> None:
        for group in self.groups:
            if (width := self._width(group.blocks)) > MOST_GROUP_TERMS:
                raise ValueError(
                    f"Each level of {group.name!r} would have {width:,} effects, and the limit is {MOST_GROUP_TERMS}. "
                    "Use fewer slopes. For a category c, (1 | g) + (1 | g:c) needs only two scales."
                )
        width = self._width(self.blocks)
        if width > MOST_FEATURES:
            raise ValueError(
                f"The model would have at least {width:,} columns after expansion, and the limit is {MOST_FEATURES:,}. "
                "Use fewer columns, categories or interactions, or a lower degree."
            )

    def _width(self, blocks: list[Block]) -> int:
        return sum(math.prod(len(self.factor_names(factor)) for factor in block) for block in blocks)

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
        if not block:
            return [INTERCEPT]
        return [":".join(parts) for parts in product(*map(self.factor_names, block))]

    @cached_property
    def features(self) -> list[str]:
        return [name for block in self.blocks for name in self.names(block)]

    @cached_property
    def groupings(self) -> tuple[Grouping, ...]:
        return tuple(as_grouping(group, self.names, self.factor_names, self.is_category) for group in self.groups)

    @cached_property
    def smooths(self) -> dict[Expression, list[str]]:
        """The features of each smooth's curved part. That of s(x, by=g) has the label s(x):g."""
        return {
            replace(block[0].expression, label=term_label(block)): self.names(block)
            for block in self.blocks
            if block[0].expression.function == "s"
        }

    @cached_property
    def without_groups(self) -> "Encoding":
        return replace(self, groups=[], details=self.details.without(self.groups))

    @cached_property
    def stated_details(self) -> Details:
        return self.details.stated(bool(self.offsets))

    @property
    def has_trials(self) -> bool:
        return self.target is not None and self.target.function == "cbind"

    @property
    def target_columns(self) -> list[str]:
        """With those of any event."""
        return [name for item in (self.target, self.details.event) if item for name in item.columns]

    @cached_property
    def matrix_names(self) -> list[str]:
        """The features, the details, and then for each grouping its level's number and its terms."""
        names = [*self.features, *self.stated_details.columns]
        for grouping in self.groupings:
            names += [f"level({grouping.name})", *(f"({term}|{grouping.name})" for term in grouping.terms)]
        return names

    def terms(self, group_scale: Any) -> Terms:
        """What the estimator must know about the matrix."""
        smooths = {expression.label: names for expression, names in self.smooths.items()}
        return Terms(self.lower_terms(), smooths, self.groupings, group_scale, details=self.stated_details)

    def grown(self, frame: pd.DataFrame) -> "Encoding":
        """With the groups' levels that these rows bring."""
        if not self.groups and not self.details.labelled:
            return self
        return replace(self, groups=[group.grown(frame) for group in self.groups], details=self.details.grown(frame))

    def in_new_levels(self, frame: pd.DataFrame) -> pd.DataFrame:
        """These rows for a trial, with labels that no table has in the last few, wherever a column only groups."""
        changed = frame.copy()
        kept = {*self.term_columns, self.details.time, self.details.noise_by and self.details.noise_by.name}
        for name in set(self.columns) - kept:
            cells = frame[name].to_numpy(dtype=object, copy=True)
            cells[-len(_NEW_LEVELS) :] = _NEW_LEVELS[-len(cells) :]
            changed[name] = cells
        return changed

    @cached_property
    def expressions(self) -> list[Expression]:
        """All that a prediction evaluates, the offsets and the groups' slopes among them."""
        slopes = [block for group in self.groups for block in group.blocks]
        in_blocks = [factor.expression for block in self.blocks + slopes for factor in block]
        return with_compared_categories([*in_blocks, *self.offsets])

    @cached_property
    def term_columns(self) -> list[str]:
        """The table's columns that ``expressions`` use."""
        return list(dict.fromkeys(name for expression in self.expressions for name in expression.columns))

    @cached_property
    def columns(self) -> list[str]:
        """The table's columns that a prediction needs."""
        in_groups = [name for group in self.groups for name in group.columns]
        return list(dict.fromkeys([*self.term_columns, *in_groups, *self.details.columns]))

    def number_columns(self, *, training: bool) -> list[str]:
        """The table's columns that must be numbers: for predicting, or with the target's, for training."""
        numeric = [item for item in self.expressions if not self.is_category(item)]
        names = [name for item in numeric for name in item.number_columns]
        names += [*filter(None, [self.details.time]), *self.target_columns * training]
        return [name for name in dict.fromkeys(names) if name not in (*self.reader.styles, *self.reader.pairs)]

    @property
    def dates(self) -> list[str]:
        """The table's columns that must be dates."""
        return [name for name in self.reader.styles if name in self.columns]

    def lower_terms(self) -> dict[str, list[str]]:
        """For each feature that is a product or a power, the model's features of lower order that it is made of.

        If the model holds all such terms, moving a column's origin changes the feature only by a combination of
        them and the intercept.
        """
        return {name: list(item.lower) for item in self.products for name in item.features}

    def evaluation(self, expression: Expression, frame: pd.DataFrame) -> Evaluation:
        return Evaluation(expression, frame, self.reader, self.state, self.levels)

    def matrix(self, frame: pd.DataFrame, y: Array | None = None) -> pd.DataFrame:
        """The columns of ``matrix_names``. With the target's values ``y``, rows are censored as they were recorded.

        formulaic's ModelSpec would take several times as long on a wide table.
        """
        require_columns(frame, self.columns)
        if not len(frame):
            return pd.DataFrame(columns=self.matrix_names, dtype=float)
        result = np.empty((len(frame), len(self.matrix_names)), order="F")
        start = 0
        for values in self._runs(frame, y):
            stop = start + values.shape[1]
            result[:, start:stop] = values
            start = stop
        return pd.DataFrame(result, columns=self.matrix_names, copy=False)

    def offset(self, frame: pd.DataFrame) -> Array:
        """Per row, what is taken from the target before it is fitted, and added back to predictions."""
        return np.zeros(len(frame)) if self.details.holds_offset else self.sum_of_offsets(frame)

    def sum_of_offsets(self, frame: pd.DataFrame) -> Array:
        total = np.zeros(len(frame))
        for expression in self.offsets:
            total += self.evaluation(expression, frame).values()[:, 0]
        return total

    def _runs(self, frame: pd.DataFrame, y: Array | None) -> Iterator[Array]:
        for block in self.blocks:
            yield self._block_values(block, frame)
        if self.stated_details.offset:
            yield self.sum_of_offsets(frame)[:, None]
        for values in self.details.values(frame, self.reader, y, self.evaluation):
            yield values[:, None]
        for group in self.groups:
            yield group.numbers(frame)[:, None]
            for block in group.blocks:
                yield self._block_values(block, frame)

    def _block_values(self, block: Block, frame: pd.DataFrame) -> Array:
        if not block:
            return np.ones((len(frame), 1))
        values = self.factor_values(block[0], frame)
        for factor in block[1:]:
            products = values[:, :, None] * self.factor_values(factor, frame)[:, None, :]
            values = products.reshape(len(frame), -1)
        return values

    def factor_values(self, factor: Factor, frame: pd.DataFrame) -> Array:
        evaluation = self.evaluation(factor.expression, frame)
        if not self.is_category(factor.expression):
            return evaluation.values()
        levels = self.levels[factor.expression.label]
        codes = categories.known_positions(evaluation.cells(), levels)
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
        if group := self.details.noise_by:
            marks[group.name] = marks.get(group.name, False) | (group.numbers(frame) >= len(group.levels))
        return pd.DataFrame(marks, index=frame.index, dtype=bool)

    def beyond_splines(self, frame: pd.DataFrame, kinds: Collection[str]) -> Iterator[tuple[Expression, str, Array]]:
        """Each spline, its range in words, and how far each row lies outside that, as a share of it."""
        for expression in self.expressions:
            if expression.function in kinds:
                require_columns(frame, expression.columns)
                values = self.evaluation(expression, frame).unchecked(expression.argument)
                lowest, highest = transforms.spline_range(self.state[expression.state_key(expression.tree)])
                words = f"the range that {expression.label!r} was learned on, {lowest:g} to {highest:g}"
                yield expression, words, np.abs(values - values.clip(lowest, highest)) / (highest - lowest or 1.0)

    def cautions(self, frame: pd.DataFrame) -> list[str]:
        """Notes on predicting these rows. Their words do not depend on the rows, so batches' notes can be merged."""
        return [
            f"Some rows lie outside {words}. No data shape the spline there, so its predictions are not to be trusted."
            for _, words, shares in self.beyond_splines(frame, ["bs"])
            if (shares > 0).any()
        ]

    def to_json(self) -> dict[str, Any]:
        """Everything that was learned, so that loading decides nothing again."""
        return {
            "blocks": _blocks_to_json(self.blocks),
            "levels": deepcopy(self.levels),
            "target": asdict(self.target) if self.target else None,
            "weight": self.weight,
            "state": deepcopy(self.state),
            "offsets": [asdict(expression) for expression in self.offsets],
            "groups": list(map(_group_to_json, self.groups)),
            "dates": {name: style._asdict() for name, style in self.reader.styles.items()},
            "clock": self.reader.clock._asdict() if self.reader.clock else None,
            "booleans": list(self.reader.booleans),
            "products": [item._asdict() for item in self.products],
            "y_is_column": self.y_is_column,
            "weight_is_se": self.weight_is_se,
            "weight_copies": self.weight_copies,
            "spans": deepcopy(self.spans),
            "as_written": list(self.as_written),
            "notes": list(self.notes),
            "pairs": deepcopy(self.reader.pairs),
            "details": self.details.to_json(),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Encoding":
        reader = Reader(
            styles={name: DateStyle(**style) for name, style in stored["dates"].items()},
            clock=Clock(**stored["clock"]) if stored["clock"] else None,
            booleans=stored["booleans"],
            pairs=stored["pairs"],
        )
        return cls(
            blocks=_blocks(stored["blocks"]),
            levels=stored["levels"],
            target=Expression.from_json(stored["target"]) if stored["target"] else None,
            weight=stored["weight"],
            state=stored["state"],
            offsets=tuple(map(Expression.from_json, stored["offsets"])),
            groups=list(map(_group, stored["groups"])),
            reader=reader,
            products=[Product(**item) for item in stored["products"]],
            y_is_column=stored["y_is_column"],
            weight_is_se=stored["weight_is_se"],
            weight_copies=stored["weight_copies"],
            spans=stored["spans"],
            as_written=stored["as_written"],
            notes=stored["notes"],
            details=TableDetails.from_json(stored["details"]),
        )


def _blocks_to_json(blocks: list[Block]) -> list[list[dict[str, Any]]]:
    return [[asdict(factor.expression) | {"reduced": factor.reduced} for factor in block] for block in blocks]


def _blocks(stored: list[list[dict[str, Any]]]) -> list[Block]:
    return [tuple(Factor(Expression.from_json(item), item["reduced"]) for item in block) for block in stored]


def _group_to_json(group: Group) -> dict[str, Any]:
    effects = [{"blocks": _blocks_to_json(blocks), "correlated": correlated} for blocks, correlated in group.effects]
    return {"columns": list(group.columns), "effects": effects, "levels": list(group.levels)}


def _group(stored: dict[str, Any]) -> Group:
    effects = [Effects(_blocks(item["blocks"]), item["correlated"]) for item in stored["effects"]]
    return Group(tuple(stored["columns"]), effects, tuple(stored["levels"]))
