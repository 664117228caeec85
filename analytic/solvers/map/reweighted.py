"""The mode under any smooth prior that is Gaussian given its scales, by expectation maximisation."""

import numpy as np

from ...arrays import Array
from ...conjugate import Dense, GaussianPrior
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
    gram = spectrum.gram[None]
    local = np.ones(len(spectrum.basis))
    u = np.zeros(len(spectrum.basis))
    for _ in range(_MOST_STEPS):
        conditional = Dense(gram, GaussianPrior.independent(scale / noise_sd * np.sqrt(local)[None]))
        earlier, u = u, conditional.draw()[0]
        if np.linalg.norm((u - earlier) @ conditional.root[0]) < _TOLERANCE * noise_sd:
            break
        x = np.maximum(np.abs(u) / scale, _NEAR_ZERO)
        local = -x / prior.score(x)
    return u
