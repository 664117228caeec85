"""Gaussian noise: p(z) = exp(−z²/2) / √2π. Its PyMC form is in models/likelihoods/normal.py."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ..arrays import LOG_2PI, Array, Scales
from .base import Likelihood


@dataclass(frozen=True)
class Normal(Likelihood):
    name = "normal"
    in_a_report = "is Gaussian"
    is_gaussian = True

    def log_density(self, z: Array, scales: Scales) -> Array:
        return np.asarray(-(z**2 + LOG_2PI) / 2)

    def cdf(self, z: Array, scales: Scales) -> Array:
        return np.asarray(ndtr(z))

    def standard_draws(self, shape: tuple[int, ...], scales: Scales, rng: np.random.Generator) -> Array:
        return rng.standard_normal(shape)

    def weights(self, z: Array, scales: Scales) -> Array:
        return np.ones(z.shape)

    def variance(self, scales: Scales) -> Array:
        return np.ones(())
