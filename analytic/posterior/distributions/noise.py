"""A line that is known through draws, plus noise that is not Gaussian."""

import numpy as np
from scipy.special import ndtri

from ...arrays import Array, Scales, log_sum_exp, weighted_mean
from ...likelihoods.base import Likelihood
from .batch import Batch
from .quantiles import invert

_CELLS_PER_COMPONENT = 32
_HEAVIER = 1.2
"""Stretches a Gaussian's quantiles, for a first guess, about as far as those of a t with 4 degrees of freedom."""


class NoiseMixture(Batch):
    """``loc`` has shape (k, components). ``scale`` and the ``shapes`` broadcast against it. All k share ``mass``."""

    def __init__(self, likelihood: Likelihood, mass: Array, loc: Array, scale: Array, shapes: Scales) -> None:
        self.likelihood = likelihood
        self.mass = mass
        self.loc = loc
        self.scale = scale
        self.shapes = shapes
        self.cells = len(mass)

    def _z(self, x: Array) -> Array:
        return np.asarray((x[..., None] - self.loc) / self.scale)[..., None]

    def cdf(self, x: Array) -> Array:
        return np.asarray(self.likelihood.cdf(self._z(x), self.shapes)[..., 0] @ self.mass)

    def logpdf(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            log_densities = self.likelihood.log_density(self._z(x), self.shapes)[..., 0]
        return log_sum_exp(log_densities + np.log(self.mass / self.scale))

    def _spread(self) -> Array:
        return self.scale

    def ppf(self, q: Array) -> Array:
        centre = weighted_mean(self.mass, self.loc.T)
        between = np.sqrt((self.loc - centre[:, None]) ** 2 @ self.mass)
        width = np.hypot(np.exp(np.log(self._spread()) @ self.mass), between)
        return invert(self, q, centre, width, np.sinh(_HEAVIER * np.arcsinh(ndtri(q))))


class WithGaussian(NoiseMixture):
    """The same, with a Gaussian added to each component."""

    def __init__(self, noise: NoiseMixture, variance: Array) -> None:
        super().__init__(noise.likelihood, noise.mass, noise.loc, noise.scale, noise.shapes)
        self.variance = variance / noise.scale**2
        self.cells *= _CELLS_PER_COMPONENT

    def _with_gaussian(self, x: Array) -> tuple[Array, Array]:
        log_density, cdf = self.likelihood.with_gaussian(self._z(x), self.variance[..., None], self.shapes)
        return log_density[..., 0], cdf[..., 0]

    def cdf(self, x: Array) -> Array:
        return np.asarray(self._with_gaussian(x)[1] @ self.mass)

    def logpdf(self, x: Array) -> Array:
        return log_sum_exp(self._with_gaussian(x)[0] + np.log(self.mass / self.scale))

    def _spread(self) -> Array:
        return np.asarray(self.scale * np.sqrt(1 + self.variance))
