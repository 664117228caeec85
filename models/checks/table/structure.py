"""What a formula tells the prior, and the plain model takes as given: products, codings, smooths and group terms."""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from ....analytic.interface import Arguments, Terms
from ...tabular import functions
from ...tabular.expression import Expression, is_constant
from ...tabular.formula import Block
from .design import Design, Feature, Part, Values

Monomials = set[tuple[str, ...]]
"""Of a polynomial. Each has its variables in order, as often as their powers."""

_MOST_MONOMIALS = 1000
"""A longer expansion counts as one variable."""


def differences(design: Design, arguments: Arguments, values: Values) -> Iterator[tuple[str, bool]]:
    """What the estimator was told, and whether that differs from what the user asked for."""
    terms, asked = arguments.terms, design.first.estimator.arguments().parameters
    if design.details.trials:
        asked["weight_kind"] = "precision"
    yield "the target's and the noise's details", terms.details != design.details.stated
    passed_on = asked.keys() - {"fit_intercept", "unpenalized"}
    yield "the estimator's arguments", any(repr(asked[name]) != repr(arguments.parameters[name]) for name in passed_on)
    yield "group_scale", repr(terms.group_scale) != repr(design.first.group_scale)
    yield "the intercept", bool(arguments.fit_intercept) != design.intercept
    yield "unpenalized", set(arguments.unpenalized) != _unpenalized(design, asked["unpenalized"])

    smooths = {
        _label(block): list(design.named([block])) for block in design.blocks if block[0].expression.function == "s"
    }
    yield "the smooths", {name: list(columns) for name, columns in terms.smooths.items()} != smooths
    for grouping in terms.groupings:
        stated = [(list(design.named(blocks)), correlated) for blocks, correlated in design.groups[grouping.name].sets]
        correlated_terms = [own for names, correlated in stated for own in ([names] if correlated else zip(names))]
        yield f"the correlations of {grouping.name}", _sets(grouping.sets) != _sets(correlated_terms)
    if design.first.rows:  # A loaded model keeps the prior of the release that fitted it.
        unsmoothed = design.named(block for block in design.blocks if _label(block) not in smooths)
        yield "the products' lower terms", _as_sets(terms.lower) != _lower_terms(design, unsmoothed)
        yield "the categories' codings", not _codings_agree(design, terms, values)
        for grouping in terms.groupings:
            sets = [blocks for blocks, correlated in design.groups[grouping.name].sets if correlated]
            contrasts = [design.named([b]) for blocks in sets for b in blocks if any(f.reduced for f in b)]
            lower = {term: parts for blocks in sets for term, parts in _lower_group_terms(design, blocks).items()}
            is_same = _sets(grouping.contrasts) == _sets(contrasts) and _as_sets(grouping.lower) == lower
            yield f"the centring of {grouping.name}", not is_same


def _label(block: Block) -> str:
    return ":".join(factor.expression.label for factor in block)


def _sets(runs: Any) -> set[frozenset[str]]:
    return set(filter(None, map(frozenset, runs)))


def _as_sets(lower: Mapping[str, Any]) -> dict[str, set[str]]:
    return {name: set(parts) for name, parts in lower.items() if parts}


def _unpenalized(design: Design, asked: Any) -> set[Any]:
    """A term stands for all its columns."""
    blocks = {_label(block): block for block in design.blocks}
    names = [asked] if isinstance(asked, str | int) else () if asked is None else asked
    return {column for name in names for column in (design.named([blocks[name]]) if name in blocks else [name])}


def _codings_agree(design: Design, terms: Terms, values: Values) -> bool:
    """Each must make, from the features and a constant, the column that its label names."""
    even = design.named((block for block in design.blocks if any(factor.reduced for factor in block)), even=True)
    stated = {label: parts for coding in terms.codings for label, parts in coding.columns.items()}
    if stated.keys() != even.keys():
        return False
    used = list({name for parts in stated.values() for name in parts})
    features = dict(zip(used, design.matrix([design.features[name] for name in used], values).T, strict=True))
    for label, column in zip(even, design.matrix(list(even.values()), values).T, strict=True):
        summands = np.array([column, *(-share * features[name] for name, share in stated[label].items())])
        if np.ptp(summands.sum(axis=0)) > 1e-9 * np.abs(summands).max():
            return False
    return True


def _lower_group_terms(design: Design, blocks: list[Block]) -> dict[str, set[str]]:
    """In (0 + c + x | g), the levels of c make up the intercept, so they are below every other term."""
    terms = design.named(filter(None, blocks))
    lower = defaultdict(set, _lower_terms(design, terms))
    for block in blocks:
        if len(block) == 1 and design.is_category(block[0].expression) and not block[0].reduced:
            levels = design.named([block]).keys()
            for term in design.named(blocks).keys() - levels:
                lower[term] |= levels
    return _as_sets(lower)


def _lower_terms(design: Design, features: Mapping[str, Feature]) -> dict[str, set[str]]:
    """For each product or power, the features of lower degree whose monomials all divide one of its own."""
    if all(len(feature) == 1 and feature[0].expression.is_column for feature in features.values()):
        return {}
    by_monomials = defaultdict(list)
    for label, feature in features.items():
        monomials = _product([_of_a_part(design, part) for part in feature]) or {(label,)}
        by_monomials[frozenset(monomials)].append(label)
    by_variable = defaultdict(list)
    for own in by_monomials:
        by_variable[max(own, key=len)[0]].append(own)

    lower = {}
    for whole, labels in by_monomials.items():
        candidates = [own for variable in set().union(*whole) for own in by_variable[variable]]
        below = [
            own
            for own in candidates
            if max(map(len, own)) < max(map(len, whole))
            and all(any(Counter(small) <= Counter(large) for large in whole) for small in own)
        ]
        for label in labels:
            if not _is_orthogonal(features[label]):
                lower[label] = {name for own in below for name in by_monomials[own]}
    return _as_sets(lower)


def _is_orthogonal(feature: Feature) -> bool:
    tree = feature[0].expression.tree
    is_poly = len(feature) == 1 and feature[0].expression.function == "poly"
    return is_poly and isinstance(tree, ast.Call) and not functions.options(tree).get("raw")


def _of_a_part(design: Design, part: Part) -> Monomials:
    expression = part.expression
    if design.is_category(expression):
        return {(f"levels of {next(iter(expression.numbers))}",)}
    if expression.function == "poly":
        return _product([_expanded(expression, expression.argument)] * (int(part.column) + 1)) or {(repr(part),)}
    return _expanded(expression, expression.tree)


def _expanded(expression: Expression, node: ast.expr) -> Monomials:
    """What is no polynomial, such as log(x), is a variable of its own."""
    if is_constant(node):
        return {()}
    found: Monomials = set()
    match node:
        case ast.UnaryOp(operand=inner) | ast.Call(func=ast.Name(id="I" | "center" | "scale"), args=[inner]):
            found = _expanded(expression, inner)
        case ast.BinOp(left=left, op=ast.Div(), right=right) if is_constant(right):
            found = _expanded(expression, left)
        case ast.BinOp(left=left, op=ast.Pow(), right=ast.Constant(value=power)):
            if power in range(functions.MOST_DEGREE + 1):
                found = _product([_expanded(expression, left)] * int(power))  # type: ignore[arg-type]
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() | ast.Mult(), right=right):
            sides = [_expanded(expression, left), _expanded(expression, right)]
            found = _product(sides) if isinstance(node.op, ast.Mult) else sides[0] | sides[1]
    return found or {(expression.spelled(node),)}


def _product(factors: list[Monomials]) -> Monomials:
    """Empty if it is too long."""
    result: Monomials = {()}
    for factor in factors:
        result = {tuple(sorted(first + second)) for first, second in product(result, factor)}
        if len(result) > _MOST_MONOMIALS:
            return set()
    return result
