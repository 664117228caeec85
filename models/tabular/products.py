"""Which features are products or powers, and which features of lower order each is made of.

Moving the origin of x by c turns x·z into x·z + c·z, and x² into x² + 2c·x + c². In general a polynomial changes by
multiples of the monomials that divide its own. So each feature is written as a set of monomials, without their
coefficients. Their variables are numeric columns, whole categories, and whatever is no polynomial, such as log(x).
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from . import functions
from .expression import Expression, is_constant
from .formula import Block, Factor

Monomial = tuple[str, ...]
"""Its variables, sorted, each as often as its power."""
Polynomial = frozenset[Monomial]

_CONSTANT: Polynomial = frozenset({()})
_AFFINE = ("I", "center", "scale")
"""Functions that at most move and stretch their argument."""
_POWERS = range(functions.MOST_DEGREE + 1)
_MOST_MONOMIALS = 1_000
"""A longer expansion, such as that of (a + b + c + d)**50, counts as one variable."""


class Product(NamedTuple):
    features: list[str]
    lower: list[str]
    """What each of those features is made of."""


class _Group(NamedTuple):
    """Features that have the same monomials, such as all the columns of one category."""

    features: list[str]
    monomials: Polynomial

    @property
    def degree(self) -> int:
        return max(map(len, self.monomials))


def find_products(
    blocks: list[Block], names: Callable[[Factor], list[str]], is_category: Callable[[Expression], bool]
) -> list[Product]:
    """``names`` gives the names of a factor's columns."""
    if all(len(block) == 1 and block[0].expression.is_column for block in blocks):
        return []
    groups: list[_Group] = []
    wanted: list[_Group] = []
    for block in blocks:
        for group in _block_groups(block, names, is_category):
            groups.append(group)
            if group.degree > 1 and not _is_orthogonal(block):
                wanted.append(group)

    # A lower term has no variable that the product lacks, so filing it under any one of its own will find it.
    filed: dict[str, list[int]] = defaultdict(list)
    for position, group in enumerate(groups):
        filed[min(_variables(group), default="")].append(position)
    degrees = [group.degree for group in groups]

    products = []
    for group in wanted:
        degree = group.degree
        candidates = sorted(k for variable in _variables(group) for k in filed[variable] if degrees[k] < degree)
        lower = [name for k in candidates if _is_lower(groups[k], group) for name in groups[k].features]
        products.append(Product(group.features, lower))
    return products


def _variables(group: _Group) -> set[str]:
    return {variable for monomial in group.monomials for variable in monomial}


def _is_lower(part: _Group, whole: _Group) -> bool:
    return all(any(_divides(small, large) for large in whole.monomials) for small in part.monomials)


def _divides(small: Monomial, large: Monomial) -> bool:
    return len(small) < len(large) and set(small) <= set(large) and Counter(small) <= Counter(large)


def _is_orthogonal(block: Block) -> bool:
    """An orthogonal polynomial on its own has no origin to move."""
    match block:
        case [Factor(expression=Expression(function="poly", tree=ast.Call() as call))]:
            return not functions.options(call).get("raw")
    return False


def _block_groups(
    block: Block, names: Callable[[Factor], list[str]], is_category: Callable[[Expression], bool]
) -> Iterator[_Group]:
    choices = [_factor_groups(factor.expression, names(factor), is_category(factor.expression)) for factor in block]
    for parts in product(*choices):
        features = [":".join(pieces) for pieces in product(*(part.features for part in parts))]
        monomials = _times([part.monomials for part in parts])
        yield _Group(features, monomials or _variable(repr(features)))


def _factor_groups(expression: Expression, names: list[str], is_category: bool) -> list[_Group]:
    if is_category:
        return [_Group(names, _variable(f"levels of {expression.spelled(expression.argument)}"))]
    if expression.function != "poly":
        return [_Group(names, _polynomial(expression.tree, expression))]
    base = _polynomial(expression.argument, expression)
    return [_Group([name], _times([base] * power) or _variable(name)) for power, name in enumerate(names, start=1)]


def _polynomial(node: ast.expr, expression: Expression) -> Polynomial:
    expanded: Polynomial | None = None
    match node:
        case ast.Constant():
            expanded = _CONSTANT
        case ast.UnaryOp(operand=operand):
            expanded = _polynomial(operand, expression)
        case ast.Call(args=[argument]) if functions.name_of(node) in _AFFINE:
            expanded = _polynomial(argument, expression)
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub(), right=right):
            expanded = _polynomial(left, expression) | _polynomial(right, expression)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            expanded = _times([_polynomial(left, expression), _polynomial(right, expression)])
        case ast.BinOp(left=left, op=ast.Div(), right=right) if is_constant(right):
            expanded = _polynomial(left, expression)
        case ast.BinOp(left=left, op=ast.Pow(), right=ast.Constant(value=int() | float() as power)) if power in _POWERS:
            expanded = _times([_polynomial(left, expression)] * int(power))
        case _ if is_constant(node):
            expanded = _CONSTANT
    return expanded or _variable(expression.spelled(node))


def _times(factors: list[Polynomial]) -> Polynomial | None:
    """None if the product is too long."""
    result = _CONSTANT
    for factor in factors:
        result = frozenset(tuple(sorted(first + second)) for first in result for second in factor)
        if len(result) > _MOST_MONOMIALS:
            return None
    return result


def _variable(name: str) -> Polynomial:
    return frozenset({(name,)})
