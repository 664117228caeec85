"""Derivatives of a formula's expressions, by the chain rule."""

import ast
from collections.abc import Callable

import numpy as np

from ...analytic.interface import Array
from . import functions, transforms
from .evaluation import Evaluation

_DERIVATIVES: dict[str, Callable[[Array], Array]] = {
    "I": np.ones_like,
    "offset": np.ones_like,
    "abs": np.sign,
    "cos": lambda x: -np.sin(x),
    "exp": np.exp,
    "log": lambda x: 1 / x,
    "log10": lambda x: 1 / (x * np.log(10)),
    "log1p": lambda x: 1 / (1 + x),
    "log2": lambda x: 1 / (x * np.log(2)),
    "sin": np.cos,
    "sqrt": lambda x: 1 / (2 * np.sqrt(x)),
}


def slopes(evaluation: Evaluation, name: str) -> Array:
    """Of each of the expression's columns along one of its ``numbers``: shape (rows, width).

    A comparison is level on both sides of its step, so it has no slope.
    """
    with np.errstate(all="ignore"):
        result = _slope(evaluation, evaluation.expression.tree, name)
    return result.reshape(len(result), -1)


def _slope(evaluation: Evaluation, node: ast.expr, name: str) -> Array:
    rows = len(evaluation.frame)
    if evaluation.expression.number_at(node) == name:
        return np.ones(rows)
    match node:
        case ast.UnaryOp(op=op, operand=operand):
            return np.asarray(functions.OPERATORS[type(op)](_slope(evaluation, operand, name)))
        case ast.BinOp():
            return _of_operation(evaluation, node, name)
        case ast.Call(args=[left, right]) if functions.name_of(node) in functions.PAIRWISE:
            # That of whichever is chosen. Where they tie, it is the mean of the two, as for abs.
            is_chosen = [evaluation.unchecked(side) == evaluation.unchecked(node) for side in (left, right)]
            chosen = _chained(_slope(evaluation, left, name), is_chosen[0])
            return np.asarray((chosen + _chained(_slope(evaluation, right, name), is_chosen[1])) / np.sum(is_chosen, 0))
        case ast.Call() if functions.name_of(node) not in functions.CALENDAR:
            return _of_call(evaluation, node, name)
    return np.zeros(rows)


def _of_operation(evaluation: Evaluation, node: ast.BinOp, name: str) -> Array:
    u, v = evaluation.unchecked(node.left), evaluation.unchecked(node.right)
    du, dv = _slope(evaluation, node.left, name), _slope(evaluation, node.right, name)
    match node.op:
        case ast.Add():
            return np.asarray(du + dv)
        case ast.Sub():
            return np.asarray(du - dv)
        case ast.Mult():
            return np.asarray(du * v + u * dv)
        case ast.Div():
            return np.asarray((du * v - u * dv) / v**2)
    return np.asarray(_chained(v * u ** (v - 1), du) + _chained(u**v * np.log(u), dv))


def _of_call(evaluation: Evaluation, call: ast.Call, name: str) -> Array:
    function = functions.name_of(call)
    argument = evaluation.unchecked(call.args[0])
    inner = _slope(evaluation, call.args[0], name)
    if function in _DERIVATIVES:
        return _chained(_DERIVATIVES[function](argument), inner)
    constants = evaluation.state[evaluation.expression.state_key(call)]
    outer = transforms.slope(function, argument, functions.options(call), constants)
    return _chained(outer, inner if outer.ndim == 1 else inner[:, None])


def _chained(outer: Array, inner: Array) -> Array:
    """Where the argument does not move, it does not matter that the function has no slope, as log(u) for u < 0."""
    return np.where(inner == 0, 0.0, outer * inner)
