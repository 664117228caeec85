"""The algebra of a formula's right side: from formulaic's syntax tree to a list of terms.

formulaic can do this itself, but with no limit on its work: it makes 3¹² products for (a + b + c)**12. It also says
nothing where a**2 is just a, or where ``. - typo`` removes no term. Guarding those would replace its operators anyway.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from .expression import Expression
from .quoting import Aliases

MOST_TERMS = 5_000

Term = tuple[Expression, ...]
"""A product of distinct expressions."""
INTERCEPT: Term = ()


def is_leaf(node: Any) -> bool:
    return not hasattr(node, "operator")


def expression_at(leaf: Any, aliases: Aliases) -> Expression:
    written = aliases.restore(leaf.token)
    if leaf.kind.value == "name":
        return Expression.column(aliases.column(leaf.token))
    if leaf.kind.value == "python":
        return Expression.parse(written)
    raise ValueError(
        f"The formula has {written} where a term belongs. Wrap arithmetic in I(), as in I(x / 2), "
        "and put the name of a column in `backticks`."
    )


class Expansion:
    """One walk over a tree. ``dot`` is the columns that ``.`` stands for, or ``None`` in a group term."""

    def __init__(self, aliases: Aliases, dot: Sequence[str] | None) -> None:
        self._aliases = aliases
        self._dot = dot
        self._has_dot = False
        self.removed: list[str] = []
        """The columns in what was subtracted."""
        self.notes: list[str] = []

    def terms(self, node: Any) -> list[Term]:
        if is_leaf(node):
            return [INTERCEPT] if node.token == "1" else [(expression_at(node, self._aliases),)]
        if _is_sum(node):
            return self._sum(node)
        match node.operator.symbol, node.args:
            case ".", _:
                if self._dot is None:
                    raise ValueError("A group term cannot hold a '.'. Name its columns, as in (1 + x | g).")
                self._has_dot = True
                return [(Expression.column(name),) for name in self._dot]
            case "+", [operand]:
                return self.terms(operand)
            case "-", [operand]:
                return self._without([], self.terms(operand))
            case "**", [base, exponent]:
                return self._power(base, _exponent(exponent))
            case (":" | "*") as symbol, [left, right]:
                return self._crossed(left, right, main_effects=symbol == "*")
            case ("/", [outer, inner]) | ("in", [inner, outer]):
                return _nested(self.terms(outer), self.terms(inner))
        raise ValueError(f"The formula has several parts. Remove the {node.operator.symbol!r} from its right side.")

    def _sum(self, node: Any) -> list[Term]:
        """A loop, since a sum of a thousand terms is a tree too deep for recursion."""
        steps = []
        while _is_sum(node):
            steps.append(node)
            node = node.args[0]
        terms = self.terms(node)
        for step in reversed(steps):
            operand = self.terms(step.args[1])
            if step.operator.symbol == "+":
                terms += operand
            else:
                terms = self._without(terms, operand)
        return _distinct(terms)

    def _without(self, terms: list[Term], unwanted: list[Term]) -> list[Term]:
        keys = set(map(frozenset, unwanted))
        kept = [term for term in terms if frozenset(term) not in keys]
        columns = [name for term in unwanted for expression in term for name in expression.columns]
        self.removed += columns
        # In "y ~ . - w", the weights w were never part of the dot. The user has what was asked for.
        outside_dot = self._has_dot and not set(columns) <= set(self._dot or ())
        if columns and len(kept) == len(terms) and not outside_dot:
            name = ":".join(expression.written for expression in unwanted[-1])
            self.notes.append(
                f"Subtracting {name} changes nothing, as no term before it is written that way. "
                "For a difference of columns, write I(a - b)."
            )
        return kept

    def _crossed(self, left_node: Any, right_node: Any, main_effects: bool) -> list[Term]:
        left, right = self.terms(left_node), self.terms(right_node)
        if left == right:
            _refuse_lost_power(left_node, left, 2)
        products = _products(left, right)
        return _distinct(chain(left, right, products)) if main_effects else products

    def _power(self, node: Any, exponent: float) -> list[Term]:
        """All products of up to ``exponent`` of the terms."""
        terms = base = self.terms(node)
        if exponent > 1:
            _refuse_lost_power(node, base, exponent)
        for _ in range(int(min(exponent, len(base))) - 1):
            terms = _products(terms, base)
        return terms


def _refuse_lost_power(node: Any, base: list[Term], exponent: float) -> None:
    """A dot may stand for a single column, and still mean its interactions."""
    terms = [term for term in base if term != INTERCEPT]
    if len(terms) == 1 and not _holds_dot(node):
        name = ":".join(expression.written for expression in terms[0])
        example = terms[0][0].written
        raise ValueError(
            f"In a formula, {name} crossed with itself is just {name}, and no power. For a power, put the arithmetic "
            f"in I(), as in I({example}**{exponent:g}). Otherwise write {name} alone."
        )


def _holds_dot(node: Any) -> bool:
    return not is_leaf(node) and (node.operator.symbol == "." or any(map(_holds_dot, node.args)))


def _is_sum(node: Any) -> bool:
    return not is_leaf(node) and node.operator.symbol in ("+", "-") and len(node.args) == 2


def _exponent(node: Any) -> float:
    """A float, which any number of digits can become."""
    if not is_leaf(node) or not node.token.isdecimal() or float(node.token) < 1:
        raise ValueError(
            "In a formula, ** and ^ cross terms, and take a whole number from 1 up. "
            "For a power of a column, write it like I(x**0.5)."
        )
    return float(node.token)


def _product(*terms: Term) -> Term:
    return tuple(dict.fromkeys(chain(*terms)))


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(_product(first, second) for first in left for second in right)


def _nested(outer: list[Term], inner: list[Term]) -> list[Term]:
    return _distinct(outer + _products([_product(*outer)], inner))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """In order, with a:b and b:a as one term. It stops at the limit, before the rest are made."""
    found: dict[frozenset[Expression], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        if len(found) > MOST_TERMS + 1:  # The intercept does not count.
            raise ValueError(
                f"The formula expands to more than the limit of {MOST_TERMS:,} terms. Use fewer interactions."
            )
    return list(found.values())
