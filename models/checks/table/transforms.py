"""The functions that learn from the training rows, learned again from their definitions in docs/formulas.md."""

from collections.abc import Callable
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS
from scipy.interpolate import BSpline, PPoly

from ....analytic.interface import Array

Transform = Callable[[Array], Array]

_DISTINCT_DIGITS = 10
"""Values that agree to this many digits of their range are one value."""


def learned(function: str, x: Array, options: dict[str, Any]) -> Transform:
    if function == "bs":
        return _b_splines(x, **options)
    if function == "ns":
        return _natural_splines(x, **options)
    if function == "s":
        return _smooth(x, **options)
    constants: dict[str, Any] = {}
    TRANSFORMS[function](x, _state=constants, **options)
    return lambda new: np.asarray(TRANSFORMS[function](new, _state=constants, **options))


def _with_tangents(curves: Any, x: Array) -> Transform:
    def values(new: Array) -> Array:
        inside = new.clip(x.min(), x.max())
        return np.asarray(curves(inside) + (new - inside)[:, None] * curves(inside, nu=1))

    return values


def _b_splines(x: Array, degree: int, df: int | None = None, knots: Any = ()) -> Transform:
    return _with_tangents(_basis(x, degree, None if df is None else df - degree, knots), x)


def _basis(x: Array, degree: int, inner_knots: int | None, knots: Any) -> BSpline:
    if inner_knots is not None:
        levels = np.linspace(0, 1, inner_knots + 2)
        is_tied = not np.diff(np.quantile(x, levels)).all()
        knots = np.quantile(np.unique(x) if is_tied else x, levels[1:-1])
    all_but_the_first = np.eye(len(knots) + degree + 1)[:, 1:]
    return BSpline(np.pad([x.min(), *knots, x.max()], degree, mode="edge"), all_but_the_first, degree)


def _natural_splines(x: Array, df: int | None = None, knots: Any = ()) -> Transform:
    """A Householder reflection for each end gathers the curvature there in the first spline, which is then dropped."""
    basis = _basis(x, 3, None if df is None else df - 1, knots)
    coefficients = basis.c
    for end in (x.min(), x.max()):
        normal = BSpline(basis.t, coefficients, 3)(end, nu=2)
        normal[0] += np.copysign(np.linalg.norm(normal), normal[0])
        coefficients = (coefficients - 2 * np.outer(coefficients @ normal, normal) / (normal @ normal))[:, 1:]
    return _with_tangents(BSpline(basis.t, coefficients, 3), x)


def _smooth(x: Array, k: int) -> Transform:
    """Natural cubic splines with orthonormal second derivatives, each less its best line. The range counts as 1."""

    def shares(values: Array) -> Array:
        return np.asarray((values - x.min()) / np.ptp(x))

    knots = np.quantile(np.unique(shares(x).round(_DISTINCT_DIGITS)), np.linspace(0, 1, k))
    gaps = np.diff(knots)[:, None]
    hats = np.eye(k)[:, 1:-1]
    ends, middles = (hats[:-1], hats[1:]), (hats[:-1] + hats[1:]) / 2
    simpson = (sum(end.T @ (gaps * end) for end in ends) + 4 * middles.T @ (gaps * middles)) / 6
    at_knots = np.linalg.solve(np.linalg.cholesky(simpson), hats.T).T
    second_derivatives = PPoly(np.stack([np.diff(at_knots, axis=0) / gaps, at_knots[:-1]]), knots)
    curves = _with_tangents(second_derivatives.antiderivative(2), shares(x))
    slope, level = np.polyfit(shares(x), curves(shares(x)), 1)
    return lambda new: curves(shares(new)) - level - np.outer(shares(new), slope)
