"""A model in its user's terms: the variables that its features are made from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from ...analytic.interface import listed
from .encoding import Encoding
from .expression import Expression, with_compared_categories
from .formula import Block


class Kind(Enum):
    NUMBER = auto()
    """A numeric column, a date as a trend, or a part of a date such as ``month(day)``. Its effect is a slope."""
    SWITCH = auto()
    """A column of 0 and 1, or a step such as ``I(x > 3)``. Its effect is that of 1 in place of 0."""
    CATEGORY = auto()
    """Each level's effect is against the baseline, even where another term calculates with the column."""


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    kind: Kind
    levels: list[str] = field(default_factory=list)
    """A category's, the baseline first."""
    expressions: list[Expression] = field(default_factory=list)
    """Those that change with it."""
    blocks: list[Block] = field(default_factory=list)
    """Those that hold one of the expressions."""

    @property
    def effect_names(self) -> list[str]:
        """Its rows in ``effects``. A column that only enters through steps has none, as they have their own."""
        if self.kind is not Kind.SWITCH and all(expression.is_step for expression in self.expressions):
            return []
        return [f"{self.name}[T.{level}]" for level in self.levels[1:]] if self.kind is Kind.CATEGORY else [self.name]

    @property
    def settings(self) -> dict[str, str | float]:
        """By label, the values at which a category or a switch can be held."""
        return {"0": 0.0, "1": 1.0} if self.kind is Kind.SWITCH else {level: level for level in self.levels}

    @property
    def is_straight(self) -> bool:
        """Whether, with the other variables held still, it enters only as itself."""
        return self.kind is not Kind.NUMBER or all(item.number_at(item.tree) for item in self.expressions)

    @property
    def interacts(self) -> bool:
        in_products = any(len(block) > 1 for block in self.blocks)
        return in_products or any(len(expression.numbers) > 1 for expression in self.expressions)

    @property
    def is_plain(self) -> bool:
        """Whether its weights are its effects."""
        return self.is_straight and not self.interacts and len(self.blocks) == 1


def variables_of(encoding: Encoding) -> dict[str, Variable]:
    """Those that have weights, in the formula's order. A grouping or an offset alone makes none."""
    in_blocks = dict.fromkeys(factor.expression for block in encoding.blocks for factor in block)
    numbers = {name for item in in_blocks if not encoding.is_category(item) for name in item.numbers}
    # In x * z + C(x):w, x is one variable, which can only take the values that are levels.
    levels = {
        name: encoding.levels[item.label]
        for item in reversed(with_compared_categories(in_blocks))
        if encoding.is_category(item)
        for name in item.numbers
        if name not in numbers or name not in encoding.reader.booleans
    }
    variables: dict[str, Variable] = {}
    owners: dict[Expression, list[Variable]] = {}
    for expression in in_blocks:
        owners[expression] = [variables.setdefault(new.name, new) for new in _made_of(expression, encoding, levels)]
        for variable in owners[expression]:
            variable.expressions.append(expression)
    for block in encoding.blocks:
        for variable in dict.fromkeys(variable for factor in block for variable in owners[factor.expression]):
            variable.blocks.append(block)
    return variables


def named(variables: Mapping[str, Variable], name: str) -> Variable:
    if name not in variables:
        raise ValueError(
            f"The model has no weights for {name!r}. Choose among {listed(variables, 30) or 'none'}. "
            "A grouping has group_effects and plot_groups."
        )
    return variables[name]


def interactions_of(encoding: Encoding) -> dict[str, list[set[Expression]]]:
    """By a name such as ``a:b``, the expressions of each of its columns. So x:g and log(x):g are one interaction."""
    of_a_column: dict[str, set[Expression]] = {}
    found: dict[frozenset[str], list[str]] = {}
    for block in encoding.blocks:
        names = [next(iter(item.numbers)) if len(item.numbers) == 1 else item.label for item, _ in block]
        for name, factor in zip(names, block, strict=True):
            of_a_column.setdefault(name, set()).add(factor.expression)
        if len(set(names)) > 1 and encoding.names(block):
            found.setdefault(frozenset(names), list(dict.fromkeys(names)))
    return {":".join(names): [of_a_column[name] for name in names] for names in found.values()}


def _made_of(expression: Expression, encoding: Encoding, levels: dict[str, list[str]]) -> Iterator[Variable]:
    for name in expression.numbers:
        if name not in levels:
            yield Variable(name, Kind.SWITCH if name in encoding.reader.booleans else Kind.NUMBER)
        elif len(levels[name]) > 1:
            yield Variable(name, Kind.CATEGORY, levels[name])
    if expression.is_step:
        yield Variable(expression.label, Kind.SWITCH)
