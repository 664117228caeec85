"""The syntax of one factor of a term: arithmetic on a table's columns. evaluation.py gives its values."""

import ast
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...analytic.interface import Array
from . import functions, r_spellings
from .functions import CALENDAR, FUNCTIONS, OPERATORS, Contrast, NotAllowedError
from .quoting import Aliases, quoted

_LONGEST = 500
"""Characters. It keeps the depth of a tree within Python's limit on recursion."""
_STRING_OR_COLUMN = re.compile(r"""'(?:\\.|[^'])*'|"[^"]*"|\b_(\d+)\b""")


@dataclass(frozen=True)
class Expression:
    """One factor of a term, such as ``x``, ``log(x + 1)`` or ``C(g)``. Making one checks that it is allowed."""

    label: str
    source: str
    """In Python's syntax, with ``_0``, ``_1``, … for the columns."""
    columns: tuple[str, ...]

    @classmethod
    def column(cls, name: str) -> "Expression":
        return cls(name, "_0", (name,))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Expression":
        return cls(stored["label"], stored["source"], tuple(stored["columns"]))

    @classmethod
    def parse(cls, text: str) -> "Expression":
        aliases = Aliases()
        try:
            tree = r_spellings.AsOurs().visit(_tree(aliases.hide(text), text))
        except NotAllowedError as reason:
            raise _refusal(text, reason) from None
        numbers: dict[str, int] = {}
        for node in _column_nodes(tree):
            number = numbers.setdefault(aliases.column(node.id), len(numbers))
            node.id = f"_{number}"
        return cls(text, aliases.restore(ast.unparse(tree)), tuple(numbers))

    def __post_init__(self) -> None:
        try:
            self._vet(self.tree)
        except NotAllowedError as reason:
            raise _refusal(self.label, reason) from None
        if not self.columns:
            raise ValueError(f"{self.label!r} uses no column. Remove it from the formula.")

    @cached_property
    def tree(self) -> ast.expr:
        return _tree(self.source, self.label)

    @property
    def is_column(self) -> bool:
        return self.source == "_0"

    @cached_property
    def function(self) -> str | None:
        """The outermost function, if there is one."""
        return functions.name_of(self.tree) if isinstance(self.tree, ast.Call) else None

    @property
    def argument(self) -> ast.expr:
        """What the outermost function is applied to, or else the whole tree."""
        return self.tree.args[0] if isinstance(self.tree, ast.Call) else self.tree

    @property
    def inner(self) -> "Expression":
        """``argument``, as a term of its own."""
        if isinstance(self.argument, ast.Name):
            return Expression.column(self.columns[0])
        source = ast.unparse(self.argument)
        if not isinstance(self.argument, ast.Call):
            source = f"I({source})"
        return Expression(self._with_columns(source, quoted), source, self.columns)

    @property
    def smooth_and_by(self) -> "tuple[Expression, Expression | None]":
        """Of a smooth. For s(x, by=g), they are s(x) and g."""
        assert isinstance(self.tree, ast.Call)
        if (by := functions.by_of(self.tree)) is None:
            return self, None
        options = [item for item in self.tree.keywords if item.value is not by]
        return self._part(ast.Call(self.tree.func, self.tree.args, options)), self._part(by)

    @cached_property
    def arguments(self) -> "dict[str, Expression]":
        """Of cbind, censored or ar: those that use columns, by name."""
        assert isinstance(self.tree, ast.Call)
        operands = functions.operands(self.tree)
        return {name: self._part(node) for name, node in functions.by_name(self.tree).items() if node in operands}

    def _part(self, node: ast.expr) -> "Expression":
        if isinstance(node, ast.Name):
            return Expression.column(self.column_at(node))
        return Expression.parse(self._with_columns(ast.unparse(node), quoted))

    def _with_columns(self, source: str, spelling: Callable[[str], str]) -> str:
        return _STRING_OR_COLUMN.sub(lambda hit: spelling(self.columns[int(hit[1])]) if hit[1] else hit[0], source)

    @property
    def written(self) -> str:
        """As a formula would have it."""
        return quoted(self.columns[0]) if self.is_column else self.label

    @property
    def inverse(self) -> Callable[[Array], Array] | None:
        """For the logarithm of a column, the way back to its own units."""
        match self.tree:
            case ast.Call(args=[ast.Name()]) as call:
                return functions.INVERSES.get(functions.name_of(call))
        return None

    @property
    def log_base(self) -> float | None:
        """If it is a logarithm, so that a change in it is a factor. That of y + 1 is no factor of y."""
        return functions.LOG_BASES.get(self.function or "") if _is_amount(self.argument) else None

    @property
    def width(self) -> int:
        return functions.width(self.tree) if isinstance(self.tree, ast.Call) else 1

    @cached_property
    def contrast(self) -> Contrast:
        match self.tree:
            case ast.Call() as call if self.function == "C":
                contrast: Contrast = functions.options(call)["contrasts"]
                return contrast
        return Contrast()

    @cached_property
    def date_columns(self) -> list[str]:
        """The columns of which it takes the year, month, weekday or hour."""
        return list(dict.fromkeys(map(self.column_at, _date_nodes(self.tree))))

    @cached_property
    def compared_categories(self) -> "dict[str, Expression]":
        """C(g), by the name of each column g that it compares with a level, as ``g == "a"`` does."""
        names = [self.column_at(test[0]) for test in map(compared_with_text, ast.walk(self.tree)) if test]
        return {name: Expression(f"C({quoted(name)})", "C(_0)", (name,)) for name in names}

    @property
    def number_columns(self) -> list[str]:
        """The columns that it uses whole, and not as labels. There a date is a trend."""
        if not self.reads_dates and not self.compared_categories:
            return list(self.columns)
        others = [*_date_nodes(self.tree), *(test[0] for test in map(compared_with_text, ast.walk(self.tree)) if test)]
        return list(dict.fromkeys(self.column_at(node) for node in _column_nodes(self.tree) if node not in others))

    @property
    def reads_dates(self) -> bool:
        return bool(self.date_columns)

    @property
    def is_step(self) -> bool:
        """Whether it is a comparison as a whole, such as ``I(x > 3)``."""
        return self.function in (None, "I") and isinstance(self.argument, ast.Compare)

    @cached_property
    def numbers(self) -> dict[str, ast.expr]:
        """What it calculates with, by name: whole columns, and parts of dates."""
        in_calendar = _date_nodes(self.tree)
        nodes: list[ast.expr] = [node for node in _column_nodes(self.tree) if node not in in_calendar]
        nodes += [node for node in ast.walk(self.tree) if isinstance(node, ast.Call) and _is_calendar_call(node)]
        return {str(self.number_at(node)): node for node in nodes}

    def number_at(self, node: ast.expr) -> str | None:
        """Its name among ``numbers``, if the node is one."""
        if isinstance(node, ast.Call) and _is_calendar_call(node):
            return f"{functions.name_of(node)}({quoted(self.column_at(node.args[0]))})"
        return self.column_at(node) if isinstance(node, ast.Name) else None

    def column_at(self, node: ast.expr) -> str:
        """The column that a name in ``tree`` stands for."""
        assert isinstance(node, ast.Name)
        return self.columns[int(node.id[1:])]

    def spelled(self, node: ast.expr) -> str:
        """With the columns' own names, so that log(x) is the same text in every expression that holds it."""
        return self._with_columns(ast.unparse(node).replace("np.", ""), repr)

    def state_key(self, call: ast.expr) -> str:
        """Saved models hold these keys."""
        return f"{ast.unparse(call)} of {self.columns}"

    def _vet(self, node: ast.expr) -> None:
        match node:
            case _ if test := compared_with_text(node):
                self._vet(test[0])
            case ast.Constant(value=str()):
                raise NotAllowedError('text can only be compared with a column, as in g == "a" or g != "a"')
            case ast.Constant(value=int() | float() as value):
                if not functions.is_number(value):
                    raise NotAllowedError("it holds a number that is too large to calculate with")
            case ast.Name(id=name) if name[1:].isdecimal() and int(name[1:]) < len(self.columns):
                pass
            case ast.UnaryOp(op=op, operand=operand) if type(op) in OPERATORS:
                self._vet(operand)
            case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]) if (
                type(op) in OPERATORS
            ):
                self._vet(left)
                self._vet(right)
            case ast.Call():
                self._vet_call(node)
            case _:
                raise NotAllowedError("it holds something other than arithmetic")

    def _vet_call(self, call: ast.Call) -> None:
        name = functions.name_of(call)
        if advice := r_spellings.advice(name):
            raise ValueError(f"{self.label!r} is not allowed in a formula. {advice}")
        if name not in FUNCTIONS:
            raise NotAllowedError(f"{name!r} is not one of the listed functions")
        functions.options(call)
        argument = call.args[0]
        if name in functions.OUTERMOST and call is not self.tree:
            raise NotAllowedError(f"{name} cannot stand inside another expression")
        if name in CALENDAR and not isinstance(argument, ast.Name):
            raise NotAllowedError(f"{name} takes the name of a column of dates")
        if name == "C" and not isinstance(argument, ast.Name) and not _is_calendar_call(argument):
            raise NotAllowedError("C takes the name of a column, or a part of a date such as month(day)")
        match functions.by_of(call):
            case None | ast.Name() | ast.Call(func=ast.Name(id="C")):
                pass
            case _:
                raise NotAllowedError("by takes the name of a column, or C(column)")
        for operand in functions.operands(call):
            self._vet(operand)


def _refusal(label: str, reason: NotAllowedError) -> ValueError:
    return ValueError(
        f"{label!r} is not allowed in a formula: {reason}. A term may use columns, numbers, "
        f"+ - * / **, comparisons, and the functions {', '.join(FUNCTIONS)}."
    )


def compared_with_text(node: ast.AST) -> tuple[ast.Name, ast.cmpop, str] | None:
    """The column, the operator and the level, if the node is such as ``g == "a"`` or ``"a" != g``."""
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq):
        match [node.left, *node.comparators]:
            case [ast.Name() as name, ast.Constant(str() as level)] | [
                ast.Constant(str() as level),
                ast.Name() as name,
            ]:
                return name, node.ops[0], level
    return None


def _tree(source: str, label: str) -> ast.expr:
    try:
        if len(source) <= _LONGEST:
            return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    raise ValueError(f"{label!r} is not an expression of up to {_LONGEST} characters. Put odd names in `backticks`.")


def with_compared_categories(expressions: Iterable[Expression]) -> list[Expression]:
    """Each once, and then the categories that they compare with a level. Those have levels, if no weights."""
    own = list(expressions)
    return list(dict.fromkeys([*own, *(item for each in own for item in each.compared_categories.values())]))


def is_constant(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) and part.id.startswith("_") for part in ast.walk(node))


def _is_amount(node: ast.expr) -> bool:
    """Whether it is a column, or a multiple, a ratio or a sum of such, so that a percentage of it has a meaning."""
    match node:
        case ast.Call(args=[argument]):
            return functions.name_of(node) == "I" and _is_amount(argument)
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub(), right=right):
            return _is_amount(left) and _is_amount(right)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return _is_amount(left) or _is_amount(right)
        case ast.BinOp(left=left, op=ast.Div()):
            return _is_amount(left)
    return isinstance(node, ast.Name)


def _is_calendar_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and functions.name_of(node) in CALENDAR


def _date_nodes(tree: ast.AST) -> list[ast.expr]:
    return [node.args[0] for node in ast.walk(tree) if isinstance(node, ast.Call) and _is_calendar_call(node)]


def _column_nodes(tree: ast.AST) -> list[ast.Name]:
    """The names that are neither a function nor part of an option."""
    others: set[ast.AST] = set()
    for call in ast.walk(tree):
        if isinstance(call, ast.Call):
            with_columns = [*functions.operands(call), functions.by_of(call)]
            for part in (call.func, *call.args, *(item.value for item in call.keywords)):
                others.update(() if part in with_columns else ast.walk(part))
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in others]
