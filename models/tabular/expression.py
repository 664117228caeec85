"""Arithmetic on a table's columns. It is interpreted from its syntax tree, so no text is ever run as code."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ...analytic.interface import Array
from . import functions, transforms
from .columns import Reader
from .frames import place
from .functions import CALENDAR, ELEMENTWISE, FUNCTIONS, OPERATORS, Contrast, NotAllowedError
from .quoting import Aliases, quoted

_LONGEST = 500
"""Characters. It keeps the depth of a tree within Python's limit on recursion."""

State = dict[str, transforms.Constants]
"""What each learned transform remembers, by the text of its call."""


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
    def parse(cls, text: str) -> "Expression":
        aliases = Aliases()
        tree = _tree(aliases.hide(text), text)
        numbers: dict[str, int] = {}
        for node in _column_nodes(tree):
            number = numbers.setdefault(aliases.column(node.id), len(numbers))
            node.id = f"_{number}"
        return cls(text, aliases.restore(ast.unparse(tree)), tuple(numbers))

    def __post_init__(self) -> None:
        try:
            self._vet(self.tree)
        except NotAllowedError as reason:
            raise ValueError(
                f"{self.label!r} is not allowed in a formula: {reason}. A term may use columns, numbers, "
                f"+ - * / **, comparisons, and the functions {', '.join(FUNCTIONS)}."
            ) from None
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
        label = re.sub(r"\b_(\d+)\b", lambda match: quoted(self.columns[int(match[1])]), source)
        return Expression(label, source, self.columns)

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

    @property
    def number_columns(self) -> list[str]:
        """The columns that it uses whole. There a date is a trend."""
        if not self.reads_dates:
            return list(self.columns)
        in_calendar = _date_nodes(self.tree)
        return list(dict.fromkeys(self.column_at(node) for node in _column_nodes(self.tree) if node not in in_calendar))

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
        text = ast.unparse(node).replace("np.", "")
        return re.sub(r"\b_(\d+)\b", lambda match: repr(self.columns[int(match[1])]), text)

    def state_key(self, call: ast.expr) -> str:
        """Saved models hold these keys."""
        return f"{ast.unparse(call)} of {self.columns}"

    def _vet(self, node: ast.expr) -> None:
        match node:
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
        self._vet(argument)


@dataclass(frozen=True)
class Evaluation:
    """An expression on the rows of one table. A transform that is not yet in ``state`` learns from these rows."""

    expression: Expression
    frame: pd.DataFrame
    reader: Reader
    state: State
    held: Mapping[str, float | Array] = field(default_factory=dict)
    """Values that stand in for some of the expression's ``numbers``: one for all the rows, or one for each."""

    def values(self) -> Array:
        """Shape (rows, width), and finite."""
        values = self.unchecked(self.expression.tree)
        if values.ndim == 1:
            values = values[:, None]
        if not np.isfinite(values).all():
            raise self._not_finite(int(np.isfinite(values).all(axis=1).argmin()))
        return values

    def unchecked(self, node: ast.expr) -> Array:
        """The values of any part of the tree, with nan where they do not exist."""
        with np.errstate(all="ignore"):
            return self._value(node)

    def cells(self) -> pd.Series:
        """For a category, what each row holds."""
        argument = self.expression.argument
        if isinstance(argument, ast.Call):
            return pd.Series(self._value(argument), self.frame.index, name=self.expression.label)
        return self._column(argument)

    def _column(self, node: ast.expr) -> pd.Series:
        return self.frame[self.expression.column_at(node)]

    def _value(self, node: ast.expr) -> Array:
        if self.held and (name := self.expression.number_at(node)) and name in self.held:
            return np.full(len(self.frame), self.held[name])
        match node:
            case ast.Constant(value=int() | float() as value):
                return np.full(len(self.frame), float(value))
            case ast.Name():
                return self.reader.numbers(self._column(node))
            case ast.UnaryOp(op=op, operand=operand):
                return np.asarray(OPERATORS[type(op)](self._value(operand)))
            case ast.BinOp(left=left, op=op, right=right):
                return np.asarray(OPERATORS[type(op)](self._value(left), self._value(right)))
            case ast.Compare(left=left, ops=[comparison], comparators=[right]):
                return _compared(comparison, self._value(left), self._value(right))
        assert isinstance(node, ast.Call)
        return self._call(node)

    def _call(self, call: ast.Call) -> Array:
        name = functions.name_of(call)
        if name in CALENDAR:
            dates = self.reader.dates(self._column(call.args[0]))
            return np.asarray(getattr(dates.dt, CALENDAR[name]).to_numpy(dtype=float, na_value=np.nan))
        argument = self._value(call.args[0])
        if name in ELEMENTWISE:
            return ELEMENTWISE[name](argument)
        key = self.expression.state_key(call)
        options = functions.options(call)
        if key not in self.state:
            if not np.isfinite(argument).all():
                raise self._not_finite(int(np.isfinite(argument).argmin()))
            try:
                self.state[key] = transforms.learn(name, argument, options)
            except NotAllowedError as reason:
                raise ValueError(f"{self.expression.label!r} does not suit this table: {reason}.") from None
        return transforms.apply(name, argument, options, self.state[key])

    def _not_finite(self, row: int) -> ValueError:
        cells = ", ".join(f"{name} is {self.frame[name].iloc[row]}" for name in self.expression.columns)
        otherwise = "" if self.expression.is_column else ", or use another function"
        return ValueError(
            f"{self.expression.label!r} is not a finite number at {place(self.frame.index, row)}, "
            f"where {cells}. Correct or drop that row{otherwise}."
        )


def _compared(comparison: ast.cmpop, left: Array, right: Array) -> Array:
    """1 or 0. A missing value stays missing, where NumPy would call the comparison false."""
    return np.where(np.isnan(left) | np.isnan(right), np.nan, OPERATORS[type(comparison)](left, right))


def _tree(source: str, label: str) -> ast.expr:
    try:
        if len(source) <= _LONGEST:
            return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    raise ValueError(f"{label!r} is not an expression of up to {_LONGEST} characters. Put odd names in `backticks`.")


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
            for part in (call.func, *call.args[1:], *call.keywords):
                others.update(ast.walk(part))
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in others]
