"""The Laplace prior: p(x) = exp(−|x|) / 2. Its PyMC form is in models/priors/laplace.py."""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .base import WeightPrior


@dataclass(frozen=True)
class Laplace(WeightPrior):
    """p(w_j) = exp(−|w_j − mean_j| / scale_j) / (2 scale_j). Its mode is the lasso.

    ``mean`` and ``scale`` take the same values as in ``Gaussian``.
    """

    name = "laplace"
    in_words = "a Laplace prior, as in the lasso, which pulls small ones harder than large ones"
    standard_sd = math.sqrt(2)

    def log_density(self, x: Array) -> Array:
        return np.asarray(-np.abs(x) - math.log(2))

    def score(self, x: Array) -> Array:
        return np.asarray(-np.sign(x))

    def local_variances(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """A Gaussian whose variance is exponential, with mean 2, is Laplace (Andrews and Mallows, 1974)."""
        return rng.exponential(2.0, shape)

    def redrawn_variances(self, x: Array, rng: np.random.Generator) -> Array:
        """1/v given x is inverse-Gaussian, with mean 1/|x| and shape 1 (Park and Casella, 2008)."""
        half = rng.standard_normal(x.shape) ** 2 / 2
        distance = np.abs(x)
        root = distance + half + np.sqrt(half * (half + 2 * distance))
        return np.asarray(np.where(rng.uniform(size=x.shape) * (root + distance) <= root, root, distance**2 / root))

    def standard_draws(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.laplace(size=shape)
