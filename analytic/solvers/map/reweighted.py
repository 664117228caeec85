"""The mode under any smooth prior that is Gaussian given its scales, by expectation maximisation."""

import numpy as np

from ...arrays import Array
from ...conjugate import LeastSquares, condition
from ...priors.base import WeightPrior
from ...spectrum import Spectrum

_MOST_STEPS = 10_000
_TOLERANCE = 1e-9
"""The search ends when a step is this short, in posterior sds."""
_NEAR_ZERO = 1e-100
"""Stands in for x = 0, where the ratio that gives the local variance is 0/0."""


def reweighted_ridge(spectrum: Spectrum, prior: WeightPrior, noise_sd: float, scale: float) -> Array:
    """Alternate the conjugate mean with the local variances that it implies, 1 / E[1/v | x] = −x / score(x).

    Each step raises the posterior. Where that has several peaks, this finds the one uphill from the ridge fit.
    """
    data = LeastSquares(spectrum.singular[:, None] * spectrum.basis.T, spectrum.signal, spectrum.dof)
    zero = np.zeros(len(spectrum.basis))
    local = np.ones(len(spectrum.basis))
    u = zero
    for _ in range(_MOST_STEPS):
        conditional = condition(data, noise_sd, zero, scale**2 * local)
        step = conditional.precision_root.T @ (conditional.mean - u)
        u = conditional.mean
        if np.linalg.norm(step) < _TOLERANCE:
            break
        x = np.maximum(np.abs(u) / scale, _NEAR_ZERO)
        local = -x / prior.score(x)
    return u
