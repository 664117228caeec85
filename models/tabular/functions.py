"""The functions and operators that a term may use, and the options that each function takes."""

import ast
import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...analytic.interface import Array, listed

ELEMENTWISE: dict[str, Callable[[Array], Array]] = {
    "I": np.asarray,
    "offset": np.asarray,
    **{name: getattr(np, name) for name in ("abs", "cos", "exp", "log", "log10", "log1p", "log2", "sin", "sqrt")},
}
PAIRWISE: dict[str, Callable[[Array, Array], Array]] = {"pmin": np.minimum, "pmax": np.maximum}
STATEMENTS = {
    "cbind": (("successes", "failures"), "cbind(successes, failures) ~ x"),
    "censored": (
        ("y", "lower", "upper", "event"),
        "censored(y, lower=0, upper=100) or censored(log(time), event=dead)",
    ),
    "ar": (("time", "unit"), "y ~ x + ar(time) or ar(time, unit), with the names of columns"),
}
"""They say what the target or its noise is, and give no feature. Each has its arguments, and how it is written."""
_LIMITS = ("lower", "upper")
CALENDAR = {"year": "year", "month": "month", "weekday": "day_of_week", "hour": "hour"}
"""Parts of a date, and pandas' name for each."""
SPLINES = ("bs", "ns", "s")
BASES = ("poly", *SPLINES)
"""Transforms that give several columns."""
LEARNED = ("center", "scale", *BASES)
"""Transforms that remember the training rows."""
OUTERMOST = ("C", "offset", *BASES, *STATEMENTS)
"""Functions whose result is no single number to calculate with."""
FUNCTIONS = sorted(["C", *ELEMENTWISE, *PAIRWISE, *CALENDAR, *LEARNED, *STATEMENTS], key=str.lower)

INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
    "log1p": np.expm1,
}
LOG_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: operator.pow, ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Lt: operator.lt,
    ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip

MOST_DEGREE = 50
"""Far above any useful degree, and low enough that a slip of the keyboard cannot fill the memory."""
CUBIC = 3
_SMOOTH_SIZE = 20
"""Knots of a smooth. Its learned scale, and not their number, sets how much it bends, so more do no harm."""
_SMOOTH_SIZES = range(CUBIC + 1, 201)
_OPTION_NAMES = {
    "C": ("contrasts",), "poly": ("degree", "raw"), "bs": ("df", "degree", "knots"), "ns": ("df", "knots"), "s": ("k",),
}  # fmt: skip
_TREATMENT = ("Treatment", "contr.treatment")
_SUM = ("Sum", "contr.sum")


class NotAllowedError(ValueError):
    """Holds the reason alone. The expression adds its own name."""


class Contrast(NamedTuple):
    """How a category is coded where it must lose one column."""

    sums_to_zero: bool = False
    baseline: str | None = None


def name_of(call: ast.Call) -> str:
    return ast.unparse(call.func).removeprefix("np.")


def is_number(value: object) -> bool:
    """Python's integers can be too large for a float."""
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max


def by_of(call: ast.Call) -> ast.expr | None:
    """The g of s(x, by=g)."""
    return next((item.value for item in call.keywords if item.arg == "by" and name_of(call) == "s"), None)


def operands(call: ast.Call) -> list[ast.expr]:
    """The arguments that it calculates with."""
    if name_of(call) in STATEMENTS:
        return [node for name, node in by_name(call).items() if name not in _LIMITS]
    return call.args[: 2 if name_of(call) in PAIRWISE else 1]


def by_name(call: ast.Call) -> dict[str, ast.expr]:
    """The arguments of one of ``STATEMENTS``."""
    return dict(zip(STATEMENTS[name_of(call)][0], call.args, strict=False)) | {
        str(item.arg): item.value for item in call.keywords
    }


def limits(call: ast.expr) -> dict[str, float]:
    """Those of ``censored``."""
    assert isinstance(call, ast.Call)
    given = {name: _literal(node) for name, node in by_name(call).items() if name in _LIMITS}
    if not all(map(is_number, given.values())) or not given.get("lower", -np.inf) < given.get("upper", np.inf):
        raise NotAllowedError("the limits of censored must be numbers, with lower below upper")
    return {name: float(value) for name, value in given.items()}


def _require_well_stated(call: ast.Call) -> None:
    function, given = name_of(call), by_name(call)
    names, example = STATEMENTS[function]
    is_right = bool(call.args) and len(given) == len(call.args) + len(call.keywords) and set(given) <= set(names)
    if function == "censored":  # It has limits or an event, and not both.
        is_right &= bool(limits(call)) != ("event" in given)
    elif function == "ar":
        is_right &= all(isinstance(node, ast.Name) for node in given.values())
    if not is_right or (function == "cbind" and len(given) < 2):
        raise NotAllowedError(f"{function} is written as in {example}")


def options(call: ast.Call) -> dict[str, Any]:
    """The checked values of the other arguments, by name, with the degree's default filled in."""
    function = name_of(call)
    if function in STATEMENTS:
        _require_well_stated(call)
        return {}
    given = _option_nodes(call)
    if function == "C":
        return {"contrasts": _contrast(given["contrasts"]) if given else Contrast()}
    values = {name: _option(function, name, _literal(node)) for name, node in given.items()}
    if function == "poly":
        values.setdefault("degree", 1)
    if function == "s":
        values.setdefault("k", _SMOOTH_SIZE)
    if "df" in values and "knots" in values:
        raise NotAllowedError(f"{function} takes df or knots, not both")
    if function == "bs":
        values.setdefault("degree", CUBIC)
        if values.get("df", values["degree"]) < values["degree"]:
            raise NotAllowedError(f"the df of bs must be at least its degree, {values['degree']}")
    return values


def width(call: ast.Call) -> int:
    """How many columns a call gives."""
    if name_of(call) not in BASES:
        return 1
    values = options(call)
    if name_of(call) == "s":
        return int(values["k"]) - 2  # The other two make a straight line.
    return int(values.get("df", values.get("degree", 1) + len(values.get("knots", ()))))


def _option_nodes(call: ast.Call) -> dict[str, ast.expr]:
    if name_of(call) in PAIRWISE:
        if len(call.args) != 2 or call.keywords:
            raise NotAllowedError(f"{name_of(call)} takes two values, as in {name_of(call)}(x, 10)")
        return {}
    allowed = _OPTION_NAMES.get(name_of(call), ())
    keywords = [item for item in call.keywords if item.value is not by_of(call)]
    given = dict(zip(allowed, call.args[1:], strict=False)) | {str(item.arg): item.value for item in keywords}
    # An option that is given twice, or has no name left to take, is missing from `given`.
    all_named = len(given) == len(call.args) - 1 + len(keywords)
    if call.args and all_named and set(given) <= set(allowed):
        return given
    then = f", then {listed(allowed)}" if allowed else ""
    raise NotAllowedError(f"{name_of(call)} takes one column{then}")


def _literal(node: ast.expr) -> Any:
    """A constant or a list of constants, and None for anything else."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None


def _option(function: str, name: str, value: Any) -> Any:
    if name == "knots":
        knots = list(value) if isinstance(value, list | tuple) else [value]
        if len(knots) > MOST_DEGREE or not all(map(is_number, knots)):
            raise NotAllowedError(f"knots must be a list of up to {MOST_DEGREE} numbers, such as knots=[20, 40]")
        return sorted(map(float, knots))
    if name == "raw":
        if not isinstance(value, int):
            raise NotAllowedError("raw must be True or False")
        return bool(value)
    allowed = _SMOOTH_SIZES if name == "k" else range(1, MOST_DEGREE + 1)
    if not isinstance(value, int) or value not in allowed:
        raise NotAllowedError(f"the {name} of {function} must be a whole number from {allowed[0]} to {allowed[-1]}")
    return int(value)


def _contrast(node: ast.expr) -> Contrast:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    arguments = [_literal(argument) for argument in call.args]
    arguments += [_literal(item.value) if item.arg in ("reference", "base") else None for item in call.keywords]
    match arguments:
        case [] if name_of(call) in _SUM:
            return Contrast(sums_to_zero=True)
        case [] if name_of(call) in _TREATMENT:
            return Contrast()
        case [str() | int() | float() as level] if name_of(call) in _TREATMENT:
            return Contrast(baseline=str(level))
    raise NotAllowedError('the contrasts of C must be Sum, or Treatment("level") with the baseline in quotes')
