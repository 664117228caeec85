"""A likelihood's other methods must follow from its density, which density.py holds to the plain model."""

import numpy as np
from scipy.integrate import cumulative_simpson
from scipy.special import ndtr

from ...analytic.interface import Draws, Model
from .report import REPORTED, Exact

_V = np.linspace(-25.0, 25.0, 5001)
"""For quadrature in v, where z = sinh v. Even Cauchy's noise has under 1e-10 of its mass beyond."""
_TRIED = np.searchsorted(_V, [-3.0, -1.5, -0.5, 0.3, 1.0, 2.0])
_GAUSSIAN_SD = 2.0
_TOLERANCE = 1e-4
"""In probability, or as a share of the variance."""
_CLEARLY_FINITE = 2.5
"""With heavier tails than this, the quadrature misses a part of the variance."""


def compare(model: Model, draws: Draws) -> list[Exact]:
    likelihood, scales = model.additive, draws.scales
    z = np.tile(np.sinh(_V), (len(draws.theta), 1))
    density = np.exp(likelihood.log_density(z, scales)) * np.cosh(_V)
    tried = z[:, _TRIED]

    cdf = cumulative_simpson(density, x=_V, initial=0.0)[:, _TRIED]
    with_gaussian = np.trapezoid(density[:, None] * ndtr((tried[..., None] - z[:, None]) / _GAUSSIAN_SD), _V)
    errors = {
        "cdf": likelihood.cdf(tried, scales) - cdf,
        "cdf at a new level": likelihood.with_gaussian(tried, np.array(_GAUSSIAN_SD**2), scales)[1] - with_gaussian,
    }
    if model.tail_power >= _CLEARLY_FINITE:
        errors["variance"] = likelihood.variance(scales) / np.trapezoid(z**2 * density, _V) - 1
    return [Exact(REPORTED, "the noise", name, np.abs(error).max(), _TOLERANCE) for name, error in errors.items()]
