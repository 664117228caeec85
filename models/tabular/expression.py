"""Arithmetic on a table's columns. It is interpreted from its syntax tree, so no text is ever run as code."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...analytic.interface import Array, listed

_ELEMENTWISE: dict[str, Callable[[Array], Array]] = {
    "I": np.asarray,
    **{name: getattr(np, name) for name in ("abs", "cos", "exp", "log", "log10", "log1p", "log2", "sin", "sqrt")},
}
_LEARNED = {"center": (), "scale": (), "poly": ("degree", "raw"), "bs": ("df", "degree")}
"""formulaic's transforms that remember the training data, with the options that they may be given."""
FUNCTIONS = sorted(["C", *_ELEMENTWISE, *_LEARNED], key=str.lower)
_INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
    "log1p": np.expm1,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: operator.pow, ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Lt: operator.lt,
    ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip
MOST_DEGREE = 50
_LONGEST = 500

State = dict[str, dict[str, Any]]
"""What each learned transform remembers, by the text of its call."""


def _tree(source: str, label: str) -> ast.expr:
    try:
        if len(source) <= _LONGEST:
            return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    raise ValueError(f"{label!r} is not an expression of up to {_LONGEST} characters. Put odd names in `backticks`.")


def _function(call: ast.Call) -> str:
    return ast.unparse(call.func).removeprefix("np.")


@dataclass(frozen=True)
class Expression:
    label: str
    source: str
    """In Python's syntax, with ``_0``, ``_1``, … for the columns."""
    columns: tuple[str, ...]

    @classmethod
    def column(cls, name: str) -> "Expression":
        return cls(name, "_0", (name,))

    @classmethod
    def parse(cls, text: str) -> "Expression":
        quoted = {name: f"_quoted_{k}_" for k, name in enumerate(re.findall("`([^`]*)`", text))}
        tree = _tree(re.sub("`([^`]*)`", lambda match: quoted[match[1]], text), text)
        originals, columns = {alias: name for name, alias in quoted.items()}, dict[str, int]()
        functions = {id(part) for node in ast.walk(tree) if isinstance(node, ast.Call) for part in ast.walk(node.func)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and id(node) not in functions:
                node.id = f"_{columns.setdefault(originals.get(node.id, node.id), len(columns))}"
        return cls(text, ast.unparse(tree), tuple(columns))

    def __post_init__(self) -> None:
        self._vet(self._root, top=True)
        if not self.columns:
            raise ValueError(f"{self.label!r} uses no column. Remove it from the formula.")

    @cached_property
    def _root(self) -> ast.expr:
        return _tree(self.source, self.label)

    @cached_property
    def function(self) -> str | None:
        """The outermost function, if there is one."""
        return _function(self._root) if isinstance(self._root, ast.Call) else None

    @property
    def inverse(self) -> Callable[[Array], Array] | None:
        """For the logarithm of a column, the way back to its own units."""
        plain = isinstance(self._root, ast.Call) and isinstance(self._root.args[0], ast.Name)
        return _INVERSES.get(self.function or "") if plain else None

    @property
    def width(self) -> int:
        if not isinstance(self._root, ast.Call) or self.function not in ("poly", "bs"):
            return 1
        options = self._options(self._root)
        return int(options.get("df") or options.get("degree") or (1 if self.function == "poly" else 3))

    def _refuse(self, reason: str) -> ValueError:
        return ValueError(
            f"{self.label!r} is not allowed in a formula: {reason}. A term may use columns, numbers, "
            f"+ - * / **, comparisons, and the functions {', '.join(FUNCTIONS)}."
        )

    def _options(self, call: ast.Call) -> dict[str, int]:
        allowed = _LEARNED.get(_function(call), ())
        given = dict(zip(allowed, call.args[1:], strict=False)) | {str(k.arg): k.value for k in call.keywords}
        if not 1 <= len(call.args) <= 1 + len(allowed) or set(given) - set(allowed):
            raise self._refuse(f"{_function(call)} takes one column" + f", then {listed(allowed)}" * bool(allowed))
        values = {name: node.value if isinstance(node, ast.Constant) else None for name, node in given.items()}
        if not all(isinstance(v, int) and (name != "raw") <= v <= MOST_DEGREE for name, v in values.items()):
            raise self._refuse(f"the options of {_function(call)} must be whole numbers from 1 to {MOST_DEGREE}")
        return {name: value for name, value in values.items() if isinstance(value, int)}

    def _vet(self, node: ast.expr, top: bool = False) -> None:
        match node:
            case ast.Constant(value=int() | float()):
                pass
            case ast.Name(id=name) if name[1:].isdecimal() and int(name[1:]) < len(self.columns):
                pass
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                self._vet(operand)
            case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]) if (
                type(op) in _OPERATORS
            ):
                self._vet(left)
                self._vet(right)
            case ast.Call() if _function(node) in FUNCTIONS:
                self._options(node)
                if _function(node) in ("C", "poly", "bs") and not top:
                    raise self._refuse(f"{_function(node)} cannot stand inside another expression")
                if _function(node) == "C" and not isinstance(node.args[0], ast.Name):
                    raise self._refuse("C takes the name of a column")
                self._vet(node.args[0])
            case ast.Call():
                raise self._refuse(f"{_function(node)!r} is not one of the listed functions")
            case _:
                raise self._refuse("it holds something other than arithmetic")

    def evaluate(self, frame: pd.DataFrame, state: State) -> Array:
        """Shape (rows, width). A transform that is not yet in ``state`` learns from these rows."""
        columns = [_numbers(frame[name]) for name in self.columns]
        with np.errstate(all="ignore"):
            values = self._value(self._root, columns, state).reshape(len(frame), -1)
        self._require_finite(values, frame)
        return values

    def _require_finite(self, values: Array, frame: pd.DataFrame) -> None:
        if not np.isfinite(values).all():
            row = int(np.argmin(np.isfinite(values).all(axis=1)))
            cells = ", ".join(f"{name} is {frame[name].iloc[row]}" for name in self.columns)
            raise ValueError(
                f"{self.label!r} is not a finite number at {frame.index.name or 'row'} {frame.index[row]}, "
                f"where {cells}. Correct or drop that row" + ", or use another function." * (self.source != "_0")
            )

    def _value(self, node: ast.expr, columns: list[Array], state: State) -> Array:
        match node:
            case ast.Constant(value=int() | float() as value):
                return np.full(len(columns[0]), float(value))
            case ast.Name(id=name):
                return columns[int(name[1:])]
            case ast.UnaryOp(op=op, operand=operand):
                return np.asarray(_OPERATORS[type(op)](self._value(operand, columns, state)))
            case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]):
                sides = self._value(left, columns, state), self._value(right, columns, state)
                return np.asarray(_OPERATORS[type(op)](*sides), dtype=float)
        assert isinstance(node, ast.Call)
        name, argument = _function(node), self._value(node.args[0], columns, state)
        if name in _ELEMENTWISE:
            return _ELEMENTWISE[name](argument)
        if not np.isfinite(argument).all():
            return argument
        from formulaic.transforms import TRANSFORMS

        options: dict[str, Any] = self._options(node) | ({"extrapolation": "extend"} if name == "bs" else {})
        result = TRANSFORMS[name](
            argument, _state=state.setdefault(f"{ast.unparse(node)} of {self.columns}", {}), **options
        )
        return np.column_stack(list(result.values())) if name == "bs" else np.asarray(result, dtype=float)


def _numbers(column: pd.Series) -> Array:
    if not pd.api.types.is_numeric_dtype(column := column.infer_objects()):
        raise ValueError(f"The column {column.name!r} must hold numbers, but its type is {column.dtype}. Convert it.")
    return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))
