"""The mode under any smooth prior that is Gaussian given its scales, by expectation maximisation."""

from collections.abc import Mapping

import numpy as np

from ...arrays import Array
from ...conjugate import LeastSquares, condition
from ...model import NOISE_SD
from ...regression import Regression, repeated

_MOST_STEPS = 10_000
_TOLERANCE = 1e-9
"""The search ends when a step is this short, in posterior sds."""
_NEAR_ZERO = 1e-100
"""Stands in for x = 0, where the ratio that gives the local variance is 0/0."""


def reweighted_ridge(regression: Regression, scales: Mapping[str, float]) -> Array:
    """Alternate the conjugate mean with the local variances that it implies, 1 / E[1/v | x] = −x / score(x).

    Each step raises the posterior. Where that has several peaks, this finds the one uphill from the ridge fit.
    """
    model, spectrum = regression.model, regression.spectrum
    data = LeastSquares(spectrum.singular[:, None] * spectrum.basis.T, spectrum.signal, spectrum.dof)
    scale = model.absolute_scales(repeated(scales, 1))[0]
    zero = np.zeros(len(scale))
    local = np.ones(len(scale))
    u = zero
    for _ in range(_MOST_STEPS):
        conditional = condition(data, scales[NOISE_SD], zero, scale**2 * local)
        step = conditional.precision_root.T @ (conditional.mean - u)
        u = conditional.mean
        if np.linalg.norm(step) < _TOLERANCE:
            break
        x = np.maximum(np.abs(u) / scale, _NEAR_ZERO)
        for block in model.blocks:
            places = model.places(block)
            local[places] = -x[places] / block.prior.score(x[places])
    return u
