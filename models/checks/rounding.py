"""How much of a difference rounding can explain."""

import numpy as np

from ...analytic.interface import Array, Regression

EXACT = 1e-6
"""What counts as equal, in log density or posterior sds: far above ordinary rounding, and far below any real error."""
OPERATIONS = 16
"""A fitted value passes through a few sums and a QR, so it may be off by this many roundings."""
_USELESS = 0.1
"""A comparison that must allow this much for rounding can neither pass nor fail in earnest."""
_CLEAR = 100.0
"""Residuals are trusted where they are this many times their rounding."""


def of_residuals(regression: Regression, theta: Array, noise_sd: Array | float) -> Array:
    """How far rounding can move the vector of all residuals, in noise sds. The intercept's prior has one too."""
    error = OPERATIONS * regression.resolution(theta)
    if (prior := regression.model.intercept_prior) is None:
        return np.asarray(error / noise_sd)
    return np.asarray(error / noise_sd + error / (prior.sd * np.sqrt(regression.data.weight)))


def least_noise(regression: Regression, centre: Array) -> float:
    """The noise sd below which the residuals of a draw near ``centre`` are mostly rounding."""
    return _CLEAR * float(regression.resolution(centre))


def usable(limit: float) -> float:
    """An infinite limit makes the verdict inconclusive."""
    return float(limit if limit < _USELESS else np.inf)
