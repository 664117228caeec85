"""Coordinates z in which the Gaussian twin's posterior, at given scales, is standard normal."""

import numpy as np

from .arrays import Array
from .gaussian import conditional
from .problem import Problem


class Whitening:
    """θ = m(scales) + L(scales)·z, one set of scales per row. z has the flat coefficients first.

    L is symmetric in u, so z_j stays as close to weight j as the data allow.
    """

    def __init__(self, problem: Problem, noise_sd: Array, prior_scale: Array) -> None:
        prior = problem.prior
        self.problem, self.flat = problem, len(problem.reduction.flat_factor)
        self.noise = noise_sd[:, None]
        self.scale = prior.family.standard_sd * prior.absolute_scale(noise_sd, prior_scale)[:, None]
        self.mean, variance = conditional(problem.reduction, (self.scale / self.noise)[:, 0])
        self.sd = self.noise * np.sqrt(variance)

    def _stretch(self, values: Array, power: int) -> Array:
        reduction = self.problem.reduction
        seen = (values @ reduction.basis * self.sd**power) @ reduction.basis.T
        return np.asarray(seen + self.scale**power * reduction.unseen(values))

    def units(self, z: Array) -> Array:
        """u, from the part of z that belongs to the penalised weights."""
        return np.asarray(self.mean @ self.problem.reduction.basis.T + self._stretch(z, 1))

    def theta(self, z: Array) -> Array:
        return self.problem.expand(self.units(z[:, self.flat :]), self.noise * z[:, : self.flat])

    def z(self, theta: Array) -> Array:
        u = self.problem.units(theta) - self.mean @ self.problem.reduction.basis.T
        return np.hstack([self.problem.flat_error(theta) / self.noise, self._stretch(u, -1)])

    def gradient(self, gradient: Array) -> Array:
        """A gradient with respect to θ, restated with respect to z."""
        _, penalised, flat = self.problem.project(gradient)
        return np.hstack([self.noise * flat, self._stretch(penalised, 1)])

    @property
    def log_jacobian(self) -> Array:
        """log |det L|, up to a constant."""
        unseen = len(self.problem.reduction.basis) - self.problem.reduction.rank
        return np.asarray(
            np.log(self.sd).sum(axis=1) + (self.flat * np.log(self.noise) + unseen * np.log(self.scale))[:, 0]
        )
