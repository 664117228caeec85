"""Formulas, parsed by formulaic, which also decides where a category drops its first level."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ...analytic.interface import listed
from .expression import Expression

MOST_TERMS = 5_000
_MOST_FACTORS = 6


class Factor(NamedTuple):
    expression: Expression
    reduced: bool = False
    """Whether a category's first level is left out, as the baseline."""


Block = tuple[Factor, ...]
"""All the products of one column from each factor."""


class Formula(NamedTuple):
    target: Expression | None
    terms: list[tuple[Expression, ...]]
    intercept: bool

    @classmethod
    def parse(cls, text: str, columns: Sequence[str], dot: Sequence[str] | None = None) -> "Formula":
        """``columns`` are what may be named and, unless ``dot`` is given, what ``.`` stands for."""
        import formulaic

        context = {"__formulaic_variables_available__": list(columns if dot is None else dot)}
        try:
            tree = formulaic.parser.DefaultFormulaParser().get_ast(text, context=context)
            parsed = (
                None
                if _most_terms(tree, len(columns)) > MOST_TERMS
                else formulaic.Formula.from_spec(text, context=context)
            )
        except (formulaic.errors.FormulaicError, SyntaxError, RecursionError, KeyError, IndexError, TypeError) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise ValueError(
                f"The formula {text!r} cannot be read: {cause}. Write it like 'log(y) ~ a + b * c'."
            ) from None
        if parsed is None:
            raise ValueError(
                f"The formula expands to more than the limit of {MOST_TERMS:,} terms. Use fewer interactions."
            )
        left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", parsed)
        if not isinstance(right, formulaic.SimpleFormula) or not isinstance(left, formulaic.SimpleFormula | None):
            raise ValueError(
                f"The formula {text!r} has several parts. Group effects ('|') are not supported; remove them."
            )
        targets = [_expression(factor) for term in left or () for factor in term.factors]
        if left is not None and (len(targets) != 1 or targets[0].width != 1 or targets[0].function == "C"):
            raise ValueError(f"The formula {text!r} needs one numeric target on the left of '~'. Wrap a sum in I().")
        terms = [tuple(map(_expression, term.factors)) for term in right if str(term) != "1"]
        if max(map(len, terms), default=0) > _MOST_FACTORS:
            raise ValueError(f"The formula multiplies more than the limit of {_MOST_FACTORS} factors in one term.")
        formula = cls(targets[0] if targets else None, terms, any(str(term) == "1" for term in right))
        if unknown := [name for name in formula.columns if name not in columns]:
            raise ValueError(
                f"The formula names {listed(unknown)}, but the columns are {listed(columns, 30)}. "
                "Put a name with spaces or signs in `backticks`."
            )
        return formula

    @property
    def expressions(self) -> list[Expression]:
        return list(dict.fromkeys(expression for term in self.terms for expression in term))

    @property
    def columns(self) -> list[str]:
        expressions = self.expressions + ([self.target] if self.target else [])
        return list(dict.fromkeys(name for expression in expressions for name in expression.columns))

    def blocks(self, is_category: Callable[[Expression], bool]) -> list[Block]:
        """formulaic works this out on a stand-in table, under stand-in names."""
        import formulaic

        aliases = {expression: f"f{k}" for k, expression in enumerate(self.expressions)}
        table = pd.DataFrame(
            {alias: pd.Categorical(["a", "b"]) if is_category(e) else [0.0, 1.0] for e, alias in aliases.items()}
        )
        terms = ["1"] * self.intercept + [":".join(aliases[expression] for expression in term) for term in self.terms]
        structure = formulaic.Formula(terms).get_model_matrix(table).model_spec.structure
        by_alias = {alias: expression for expression, alias in aliases.items()}
        scoped = [part.factors for term in structure for part in term.scoped_terms if part.factors]
        return [tuple(Factor(by_alias[item.factor.expr], item.reduced) for item in factors) for factors in scoped]


def _expression(factor: Any) -> Expression:
    return Expression.column(factor.expr) if factor.eval_method.value == "lookup" else Expression.parse(factor.expr)


def _most_terms(node: Any, columns: int) -> float:
    """A bound on the terms that parsing will make, found before any are made."""
    total = 0.0
    while getattr(getattr(node, "operator", None), "symbol", None) == "+" and len(node.args) == 2:
        total, node = total + _most_terms(node.args[1], columns), node.args[0]
    if not hasattr(node, "operator"):
        return total + 1
    sizes = [_most_terms(argument, columns) for argument in node.args]
    match node.operator.symbol:
        case ".":
            return total + columns
        case "**" | "^":
            power = str(node.args[1])
            return total + float(min(max(sizes[0], 2), MOST_TERMS) ** min(int(power) if power.isdecimal() else 20, 20))
        case "*":
            return total + sizes[0] * sizes[1] + sum(sizes)
        case ":":
            return total + sizes[0] * sizes[1]
    return total + sum(sizes)
