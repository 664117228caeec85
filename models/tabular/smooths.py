"""The curved part of ``s(x)``: a natural cubic spline, as columns whose weights are independent.

Its k knots stand at quantiles of the distinct values. Its second derivative f″ is 0 at the outer knots, and runs
straight between its values γ at the inner ones. So the penalty ∫f″² is γᵀRγ for a tridiagonal R, however uneven the
knots are. With R = LLᵀ, the weights Lᵀγ are independent, and their columns Z follow by integrating twice. What the
penalty leaves open is a straight line, which belongs to the intercept and the column x, so Z's own best line over the
training rows is taken out. This is the spline that mgcv calls "cr".
"""

from typing import Any

import numpy as np

from ...analytic.interface import Array
from .functions import CUBIC

_DISTINCT_DIGITS = 10
"""Values that agree to this many digits of their range differ by rounding alone, as 0.1 + 0.2 and 0.3 do."""


def distinct_shares(values: Array) -> Array:
    """The distinct values in order, where the range is 0 to 1."""
    shares = (values - values.min()) / (np.ptp(values) or 1.0)
    return np.unique(shares.round(_DISTINCT_DIGITS))


def learn(values: Array, k: int) -> dict[str, Any]:
    """Z as cubic B-splines, on a range of 0 to 1: their knots, and their coefficients for each column."""
    from scipy.interpolate import make_interp_spline

    knots = np.quantile(distinct_shares(values), np.linspace(0, 1, k))
    gaps = np.diff(knots)
    penalty = np.diag(gaps[:-1] + gaps[1:]) / 3 + (np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)) / 6
    at_inner_knots = np.linalg.inv(np.linalg.cholesky(penalty)).T
    curves = make_interp_spline(knots, np.pad(at_inner_knots, ((1, 1), (0, 0))), k=1).antiderivative(2)

    shares = (values - values.min()) / np.ptp(values)
    return {
        "lower_bound": values.min(),
        "upper_bound": values.max(),
        "knots": curves.t,
        "coefficients": curves.c[: k + 2],
        "line": np.linalg.lstsq(_straight(shares), curves(shares))[0],
    }


def apply(values: Array, constants: dict[str, Any]) -> Array:
    """Beyond the training rows, Z follows its tangent."""
    from scipy.interpolate import BSpline

    curves = BSpline(constants["knots"], constants["coefficients"], CUBIC)
    shares = (values - constants["lower_bound"]) / (constants["upper_bound"] - constants["lower_bound"])
    inside = shares.clip(0, 1)
    extended = curves(inside) + (shares - inside)[:, None] * curves(inside, nu=1)
    return np.asarray(extended - _straight(shares) @ np.array(constants["line"]))


def _straight(shares: Array) -> Array:
    return np.column_stack([np.ones(len(shares)), shares])
