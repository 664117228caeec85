"""The curved part of ``s(x)``: Eilers and Marx's (1996) P-spline, as columns whose weights are independent.

The k cubic B-splines B stand on even knots, and the second differences D₂·a of their weights are Gaussian. Those
differences are the weights of Z = B·pinv(D₂). What they leave open is a straight line, which belongs to the intercept
and the column x, so Z's own best line over the training rows is taken out.
"""

from typing import Any

import numpy as np

from ...analytic.interface import Array
from .functions import CUBIC


def learn(values: Array, k: int) -> dict[str, Any]:
    lowest = values.min()
    highest = values.max()
    shares = (values - lowest) / (highest - lowest)
    line = np.linalg.lstsq(_straight(shares), _curves(shares, k))[0]
    return {"lower_bound": lowest, "upper_bound": highest, "line": line}


def apply(values: Array, k: int, constants: dict[str, Any]) -> Array:
    shares = (values - constants["lower_bound"]) / (constants["upper_bound"] - constants["lower_bound"])
    return np.asarray(_curves(shares, k) - _straight(shares) @ np.array(constants["line"]))


def _straight(shares: Array) -> Array:
    return np.column_stack([np.ones(len(shares)), shares])


def _curves(shares: Array, k: int) -> Array:
    """Z, where the training rows span 0 to 1. Beyond them it follows its tangent."""
    from scipy.interpolate import BSpline

    knots = np.arange(-CUBIC, k + 1) / (k - CUBIC)
    second_differences = np.diff(np.eye(k), 2, axis=0)
    spline = BSpline(knots, np.linalg.pinv(second_differences), CUBIC)
    inside = shares.clip(0, 1)
    return np.asarray(spline(inside) + (shares - inside)[:, None] * spline(inside, nu=1))
