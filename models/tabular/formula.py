"""Formulas. formulaic parses their text, and decides where a category loses one of its columns."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from ...analytic.interface import listed
from . import bars, r_spellings
from .expression import Expression, with_compared_categories
from .quoting import Aliases
from .terms import INTERCEPT, Expansion, Term, expression_at, is_leaf

MOST_FACTORS = 6
"""formulaic's work on a term doubles with each category in it."""
_EXAMPLE = "Write it like 'log(y) ~ a + b * c'."


class Factor(NamedTuple):
    expression: Expression
    reduced: bool = False
    """Whether a category loses a column, such as its baseline's, because other terms already span it."""


Block = tuple[Factor, ...]
"""All the products of one column from each factor."""


def term_label(block: Block) -> str:
    return ":".join(factor.expression.label for factor in block)


class GroupTerm(NamedTuple):
    """Such as ``(1 + x | g)``."""

    columns: tuple[str, ...]
    """Each combination of their labels is a level."""
    effects: "Formula"
    correlated: bool


class Formula(NamedTuple):
    target: Expression | None
    terms: list[Term]
    intercept: bool
    offsets: tuple[Expression, ...] = ()
    """Terms whose weight is 1."""
    notes: tuple[str, ...] = ()
    """Where the text may not mean what its writer thinks."""
    groups: tuple[GroupTerm, ...] = ()
    censoring: Expression | None = None
    """The whole of censored(…), whose first argument is ``target``."""
    serial: Expression | None = None
    """The term ar(…)."""

    @classmethod
    def parse(
        cls,
        text: str,
        columns: Sequence[str],
        dot: Sequence[str] | None = None,
        *,
        removable: Collection[str] | None = (),
    ) -> "Formula":
        """``columns`` are what may be named and, unless ``dot`` is given, what ``.`` stands for.

        ``removable`` are further names that may be subtracted, such as the weights'. ``None`` allows any.
        """
        aliases = Aliases()
        left, right, group_texts = _parts(text, aliases)
        target = _target(left, aliases, text)
        in_target = target.columns if target else ()
        try:
            groups = tuple(term for bar in group_texts for term in _group_terms(bar, aliases, text))
            taken = {*in_target, *(name for term in groups for name in term.columns)}
            taken |= {name for item in _calls_of_ar(right, aliases) for name in item.columns}
            expansion = Expansion(aliases, [name for name in (columns if dot is None else dot) if name not in taken])
            terms = expansion.terms(right)
        except RecursionError:
            raise ValueError(f"The formula is nested too deeply to be read. {_EXAMPLE}") from None
        notes = [*expansion.notes, *(note for term in groups for note in term.effects.notes)]
        formula = _right_side(terms, notes)._replace(target=target, groups=groups)
        if target and target.function == "censored":
            formula = formula._replace(target=_one_number(target.arguments["y"], text), censoring=target)
        named = formula.columns
        if removable is not None:
            named += [name for name in expansion.removed if name not in removable]
        _require_known(named, columns)
        formula.require_apart(formula.target.columns if formula.target else ())
        return formula

    @property
    def expressions(self) -> list[Expression]:
        """Those on the right side, the offsets and the groups' slopes among them."""
        slopes = [term for group in self.groups for term in group.effects.terms]
        return with_compared_categories(item for term in [*self.terms, self.offsets, *slopes] for item in term)

    @property
    def grouping_columns(self) -> list[str]:
        return list(dict.fromkeys(name for group in self.groups for name in group.columns))

    @property
    def predictor_columns(self) -> list[str]:
        in_terms = [name for expression in self.expressions for name in expression.columns]
        return list(dict.fromkeys([*in_terms, *self.grouping_columns]))

    @property
    def columns(self) -> list[str]:
        others = (name for item in (self.serial, self.censoring, self.target) if item for name in item.columns)
        return list(dict.fromkeys([*self.predictor_columns, *others]))

    def require_apart(self, in_target: Sequence[str]) -> None:
        """Refuse a right side that knows the target. ``I(after - before) ~ before`` does not."""
        if in_target and set(in_target) <= set(self.predictor_columns):
            raise ValueError(
                f"The target is made from {listed(in_target)}, which the predictors use too, so it would predict "
                "itself. Remove it from the right of '~'."
            )

    def blocks(self, is_category: Callable[[Expression], bool]) -> list[Block]:
        """formulaic works this out on a stand-in table, under stand-in names."""
        import formulaic

        if not self.terms:
            return []
        names = {expression: f"f{k}" for k, expression in enumerate(self.expressions)}
        table = pd.DataFrame(
            {name: pd.Categorical(["a", "b"]) if is_category(item) else [0.0, 1.0] for item, name in names.items()}
        )
        # Every level has a curve of its own, which its penalty tells from any common one.
        curves_by_level = [term for term in self.terms if len(term) > 1 and _has(term, "s")]
        terms = [":".join(names[item] for item in term) for term in self.terms if term not in curves_by_level]
        if self.intercept:
            terms.insert(0, "1")
        structure = formulaic.Formula(terms).get_model_matrix(table).model_spec.structure
        expressions = {name: expression for expression, name in names.items()}
        scoped = [part.factors for term in structure for part in term.scoped_terms if part.factors]
        blocks = [tuple(Factor(expressions[item.factor.expr], item.reduced) for item in factors) for factors in scoped]
        return blocks + [tuple(map(Factor, term)) for term in curves_by_level]


def target_of(text: str) -> Expression | None:
    """The left side alone, which needs no table."""
    aliases = Aliases()
    left, _, _ = _parts(text, aliases)
    return _target(left, aliases, text)


def _parts(text: str, aliases: Aliases) -> tuple[Any, Any, list[bars.Bar]]:
    """formulaic's trees for what stands before '~', or None, and for what stands after it; and the group terms."""
    if not isinstance(text, str):
        raise ValueError(f"The formula must be text, not {text!r}. {_EXAMPLE}")
    if not text.strip() or text.rstrip().endswith("~"):
        raise ValueError(f"The formula {text!r} has no terms. {_EXAMPLE} For the mean alone, write 'y ~ 1'.")
    hidden, group_texts = bars.split_off(aliases.hide(text))
    if advice := r_spellings.advice_on_target(hidden):
        raise ValueError(f"The formula {text!r} adds to its target with '|', as brms does. {advice}")
    if "|" in hidden:
        raise ValueError(
            f"The formula {text!r} holds a '|' that is not in a group term. Put such a term in brackets, and add it "
            "with +, as in 'y ~ x + (1 + x | g)'. There is no 'or'."
        )
    tree = _tree(hidden, aliases, text)
    if is_leaf(tree) or tree.operator.symbol != "~":
        return None, tree, group_texts
    left = tree.args[0] if len(tree.args) > 1 else None
    return left, tree.args[-1], group_texts


def _tree(hidden: str, aliases: Aliases, text: str) -> Any:
    import formulaic

    unreadable = (SyntaxError, RecursionError, MemoryError, LookupError, TypeError, ValueError)
    try:
        return formulaic.parser.DefaultFormulaParser().get_ast(hidden, context={})
    except (formulaic.errors.FormulaicError, *unreadable) as error:
        cause = aliases.restore(str(error).partition("\n")[0].rstrip("."))
        raise ValueError(f"The formula {text!r} cannot be read: {cause}. {_EXAMPLE}") from None


def _right_side(terms: list[Term], notes: list[str]) -> Formula:
    for term in terms:
        _vet_term(term)
    serial = [term[0] for term in terms if _has(term, "ar")]
    if len(serial) > 1:
        raise ValueError("The formula has ar() twice. Keep one.")
    terms = _with_linear_parts([term for term in terms if not _has(term, "ar")])
    return Formula(
        target=None,
        terms=sorted((term for term in terms if term != INTERCEPT and not _has(term, "offset")), key=len),
        intercept=INTERCEPT in terms,
        offsets=tuple(term[0] for term in terms if _has(term, "offset")),
        notes=tuple(dict.fromkeys(notes)),
        serial=serial[0] if serial else None,
    )


def _calls_of_ar(tree: Any, aliases: Aliases) -> Iterator[Expression]:
    """A dot leaves out their columns, as it does a grouping's."""
    nodes = [tree]
    for node in nodes:
        if not is_leaf(node):
            nodes += node.args
        elif node.token.startswith("ar("):
            yield expression_at(node, aliases)


def _group_terms(bar: bars.Bar, aliases: Aliases, text: str) -> list[GroupTerm]:
    """One for each grouping that the text stands for: ``a/b`` is ``a`` and ``a:b``."""
    expansion = Expansion(aliases, dot=None)
    terms = expansion.terms(_tree(bar.effects, aliases, text))
    if not terms or any(_has(term, function) for term in terms for function in ("offset", "s", "ar")):
        raise ValueError(
            f"A group term cannot have {aliases.restore(bar.effects).strip()!r} before its '|'. "
            "Give it an intercept or slopes, and no offset(), s() or ar(), as in (1 + x | g)."
        )
    groupings = [term for term in expansion.terms(_tree(bar.grouping, aliases, text)) if term != INTERCEPT]
    if not groupings or not all(expression.is_column for term in groupings for expression in term):
        raise ValueError(
            f"A group term cannot have {aliases.restore(bar.grouping).strip()!r} after its '|'. "
            "Name columns there, as in g, a:b or a/b. They are read as labels, even if they hold numbers."
        )
    effects = _right_side(terms, expansion.notes)
    return [GroupTerm(tuple(item.columns[0] for item in term), effects, bar.correlated) for term in groupings]


def _with_linear_parts(terms: list[Term]) -> list[Term]:
    """s(x) becomes x + s(x), and s(x, by=g) becomes x * g + s(x):g. There s(x) is the curved part alone."""
    written = [item for term in terms for item in term]
    present = set(map(frozenset, terms))
    curves = set()
    result: list[Term] = []
    for term in terms:
        if not _has(term, "s"):
            result.append(term)
            continue
        smooth, by = term[0].smooth_and_by
        x = _as_written(smooth.inner, written)
        curve: Term = (replace(smooth, label=f"s({smooth.inner.written})"),)  # Whatever its options are.
        straight: list[Term] = [(x,)]
        if by is not None:
            categories = [item for item in written if item.function == "C" and item.inner == by]
            by = categories[0] if categories else _as_written(by, written)
            if set(by.columns) & set(x.columns):
                raise ValueError(f"{term[0].label!r} has one column in both places. Give by another, or remove it.")
            curve += (by,)
            straight += [(by,), (x, by)]
        if (name := ":".join(item.label for item in curve)) in curves:
            raise ValueError(f"The formula has {name} twice. Remove one.")
        curves.add(name)
        result += [*(part for part in straight if frozenset(part) not in present), curve]
        present.update(map(frozenset, straight))
    return result


def _as_written(expression: Expression, written: list[Expression]) -> Expression:
    """Under the label that it has elsewhere in the formula, if it stands there."""
    alike = (item for item in written if (item.source, item.columns) == (expression.source, expression.columns))
    return next(alike, expression)


def _target(left: Any, aliases: Aliases, text: str) -> Expression | None:
    if left is None:
        return None
    return _one_number(expression_at(left, aliases) if is_leaf(left) else None, text)


def _one_number(target: Expression | None, text: str) -> Expression:
    if target and target.compared_categories:
        raise ValueError(f"The target {target.label!r} compares a column with text. Make that a column of 0 and 1.")
    if target and target.width == 1 and target.function not in ("C", "offset", "ar") and not target.reads_dates:
        return target
    raise ValueError(f"The formula {text!r} needs one numeric target on the left of '~'. Wrap arithmetic in I().")


def _has(term: Term, function: str) -> bool:
    return any(expression.function == function for expression in term)


def _vet_term(term: Term) -> None:
    if len(term) > MOST_FACTORS:
        raise ValueError(
            f"The formula multiplies more than the limit of {MOST_FACTORS} factors in one term. Use lower interactions."
        )
    if len(term) > 1 and _has(term, "s"):
        raise ValueError("A smooth cannot be part of an interaction. For a curve in each category, write s(x, by=g).")
    if len(term) > 1 and _has(term, "offset"):
        raise ValueError("An offset has no weight, so it cannot be part of an interaction. Add it with + alone.")
    if len(term) > 1 and _has(term, "ar"):
        raise ValueError("ar() describes the noise, so it cannot be part of an interaction. Add it with + alone.")
    if _has(term, "cbind") or _has(term, "censored"):
        raise ValueError("cbind() and censored() describe the target. Put them on the left of '~'.")


def _require_known(named: list[str], columns: Sequence[str]) -> None:
    known = set(columns)
    if unknown := [name for name in dict.fromkeys(named) if name not in known]:
        raise ValueError(
            f"The formula names {listed(unknown)}, but the columns are {listed(columns, 30)}. "
            "Put a name with spaces or signs in `backticks`."
        )
