"""Spellings from R, brms and mgcv: those that we take as ours, and what to write in place of the others."""

import ast
import re

from .functions import NotAllowedError, name_of

_CENSORED = "write the target as censored(y, lower=0, upper=100), or censored(log(time), event=status)"
_TENSOR = "add a smooth for each column, as in s(a) + s(b), or cross two splines, as in ns(a, 3) * ns(b, 3)"
_INSTEAD = {
    "se": "pass the standard errors as --se COLUMN, or in Python as sample_weight=1 / se**2 to an estimator with "
    "weight_kind='precision' and noise=1",
    "weights": "pass the row weights as --weight COLUMN with --weight-kind, or in Python as sample_weight",
    "trials": "write the target as cbind(successes, failures), with the binomial likelihood",
    "cens": _CENSORED,
    "Surv": _CENSORED,
    "gp": "write s(x)",
    "te": _TENSOR,
    "t2": _TENSOR,
    "mo": "write C(x), which does not hold its levels in order",
    "ordered": "write C(x)",
    "interaction": "write a:b",
    "ifelse": "calculate with the comparison, which is 1 or 0, as in I((x > 3) * z)",
}


def advice(function: str) -> str | None:
    """A sentence on what we have in place of another package's function."""
    return f"In place of {function}(), {_INSTEAD[function]}." if function in _INSTEAD else None


def advice_on_target(formula: str) -> str:
    """For what brms adds to a target, as in ``y | se(s) ~ x``. It is empty if there is nothing that we know."""
    additions = formula.rpartition("~")[0].partition("|")[2]
    return " ".join(filter(None, map(advice, re.findall(r"(\w+)\(", additions))))


class AsOurs(ast.NodeTransformer):
    """factor(g) is C(g), and relevel(g, ref="b") is C(g, Treatment("b"))."""

    def visit_Call(self, call: ast.Call) -> ast.expr:
        self.generic_visit(call)
        if name_of(call) == "factor":
            if len(call.args) != 1 or call.keywords:
                raise NotAllowedError('factor takes one column. For a baseline, write relevel(g, ref="level")')
            return _call("C", *call.args)
        return _releveled(call) if name_of(call) == "relevel" else call


def _releveled(call: ast.Call) -> ast.Call:
    """R reads a bare number as the place of a level, so only text is taken."""
    match [*call.args, *(item.value if item.arg == "ref" else None for item in call.keywords)]:
        case [ast.Call(func=ast.Name(id="C"), args=[column]) | (ast.Name() as column), ast.Constant(str()) as level]:
            return _call("C", column, _call("Treatment", level))
    raise NotAllowedError('relevel takes a column, and its baseline in quotes, as in relevel(g, ref="level")')


def _call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function), list(arguments), [])
