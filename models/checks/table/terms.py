"""A formula's terms, by formulaic's own algebra. Only the syntax of a single factor is read by our code."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from formulaic import Formula
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Operator, OrderedSet, Token

from ...tabular.expression import Expression
from ...tabular.formula import MOST_FACTORS, Block, Factor
from ...tabular.quoting import Aliases
from ...tabular.terms import Term, expression_at

_GROUP = "_group_"
"""Stands in for a group term, which formulaic cannot read. No column keeps such a name under its alias."""


class Side(NamedTuple):
    """What stands to the right of '~', or to the left of a group term's bar."""

    terms: list[Term]
    intercept: bool

    def blocks(self, is_category: Callable[[Expression], bool]) -> list[Block]:
        """formulaic decides where a category loses a column. Only terms that share a factor with one can matter."""
        coded = [term for term in self.terms if term[0].function != "s"]  # Every level keeps its curve.
        near = {factor for term in coded if any(map(is_category, term)) for factor in term}
        blocks = [tuple(map(Factor, term)) for term in self.terms if not near.issuperset(term)]
        names = {factor: f"f{k}" for k, factor in enumerate(near)}
        if not names:
            return blocks
        table = pd.DataFrame({name: ["a", "b"] if is_category(factor) else [0, 1] for factor, name in names.items()})
        terms = [":".join(map(names.__getitem__, term)) for term in self.terms if near.issuperset(term)]
        factors = dict(zip(names.values(), names, strict=True))
        for term in Formula(["1"] * self.intercept + terms).get_model_matrix(table).model_spec.structure:
            blocks += [tuple(Factor(factors[f.factor.expr], f.reduced) for f in s.factors) for s in term.scoped_terms]
        return list(filter(None, blocks))


class GroupTerm(NamedTuple):
    columns: tuple[str, ...]
    effects: Side
    correlated: bool


class Stated(NamedTuple):
    target: Expression | None
    common: Side
    offsets: list[Expression]
    groups: list[GroupTerm]
    serial: Expression | None = None


class _Resolver(DefaultOperatorResolver):  # type: ignore[misc]
    """formulaic's own power would make all 3¹² products of (a + b + c)**12 before it drops any."""

    @property
    def operators(self) -> list[Operator]:
        power = Operator("**", arity=2, precedence=500, associativity="right", to_terms=self._power)
        return [power, *(operator for operator in super().operators if operator.symbol != "**")]

    @staticmethod
    def _power(base: Any, exponent: Any) -> Any:
        terms = base
        for _ in range(min(int(str(*exponent)), MOST_FACTORS) - 1):
            terms = OrderedSet(first * second for first in terms for second in base)
        return terms


def of_a_formula(text: str, columns: Sequence[str]) -> Stated:
    """``columns`` are those that the model uses. A dot stands for those that are no target and no grouping."""
    aliases = Aliases()
    left, _, right = aliases.hide(text).rpartition("~")
    target = _side(left, aliases).terms[0][0] if left.strip() else None
    groups = []
    for bracket in list(_brackets_with_a_bar(right)):
        right = right.replace(bracket, f" {_GROUP} ")
        effects, bar, grouping = re.split(r"(\|\|?)", bracket[1:-1])
        for term in _side(grouping, aliases).terms:
            groups.append(GroupTerm(tuple(factor.columns[0] for factor in term), _side(effects, aliases), bar == "|"))

    taken = {*(target.columns if target else ()), *(name for group in groups for name in group.columns)}
    side = _side(right, aliases, [name for name in columns if name not in taken])
    serial = next((term[0] for term in side.terms if term[0].function == "ar"), None)
    if serial is not None:
        side = _side(right, aliases, [name for name in columns if name not in {*taken, *serial.columns}])
    terms = [term for term in side.terms if term[0].label != _GROUP and term[0].function not in ("offset", "ar")]
    offsets = [term[0] for term in side.terms if term[0].function == "offset"]
    return Stated(target, Side(_with_straight_parts(terms), side.intercept), offsets, groups, serial)


def of_columns(columns: Sequence[str], features: Sequence[str]) -> Stated:
    """With no formula, each column is a term, and a power is what its label says: ``x^2``, or ``(x - 26.4)^2``."""
    terms: list[Term] = [(Expression.column(name),) for name in columns]
    for label in set(features) - set(columns):
        if power := re.fullmatch(r"(.+)\^(\d+)", label, re.DOTALL):
            moved = None if power[1] in columns else re.fullmatch(r"\((.+) ([-+] \S+)\)", power[1], re.DOTALL)
            name, shift = moved.groups() if moved else (power[1], "")
            terms.append((Expression(label, f"(_0 {shift}) ** {power[2]}", (name,)),))
    return Stated(None, Side(terms, intercept=True), [], [])


def _brackets_with_a_bar(text: str) -> Iterator[str]:
    opened = []
    for mark in re.finditer(r"[()]", text):
        if mark[0] == "(":
            opened.append(mark.start())
        elif "|" in (bracket := text[opened.pop() : mark.end()]):
            yield bracket


def _side(text: str, aliases: Aliases, dot: Sequence[str] = ()) -> Side:
    """formulaic sees each factor under a stand-in name, so that it runs nothing."""
    parser = DefaultFormulaParser(operator_resolver=_Resolver())
    names = {Expression.column(name): f"f{k}" for k, name in enumerate(dot)}
    context = {"__formulaic_variables_available__": list(names.values())}

    def stand_in(token: Token) -> Token:
        if token.kind not in (Token.Kind.NAME, Token.Kind.PYTHON):
            return token
        return Token(names.setdefault(expression_at(token, aliases), f"f{len(names)}"), kind="name")

    tokens = list(map(stand_in, parser.get_tokens(text, context=context)))
    context["__formulaic_variables_used_lhs__"] = []
    found = parser.get_ast_from_tokens(tokens, context=context).to_terms(context=context)
    factors = dict(zip(names.values(), names, strict=True))
    terms = [tuple(factors[factor.expr] for factor in term.factors if factor.expr != "1") for term in found]
    return Side(list(dict.fromkeys(filter(None, terms))), intercept=() in terms)


def _with_straight_parts(terms: list[Term]) -> list[Term]:
    """s(x, k=9) is x and a curved part, which is called s(x). With by=g, there are also g and x:g, and it is s(x):g."""
    written = {(factor.source, factor.columns): factor for term in terms[::-1] for factor in term[::-1]}
    as_categories = {factor.inner: factor for factor in written.values() if factor.function == "C"}
    result = {frozenset(term): term for term in terms if term[0].function != "s"}
    for term in terms:
        if term[0].function == "s":
            smooth, by = term[0].smooth_and_by
            x = written.get((smooth.inner.source, smooth.columns), smooth.inner)
            g = () if by is None else (as_categories.get(by) or written.get((by.source, by.columns), by),)
            for part in filter(None, [(x,), g, (x, *g), (replace(smooth, label=f"s({smooth.inner.written})"), *g)]):
                result.setdefault(frozenset(part), part)
    return list(result.values())
