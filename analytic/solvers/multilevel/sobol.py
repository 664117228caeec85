"""Integrating over any number of scales, by importance sampling on Sobol points.

The proposal is a product of Student-t's with four degrees of freedom, turned and stretched to the posterior's own
covariance. A Gaussian's tails would be too light: the posterior of a log sd falls slowly toward 0. The points are
independently scrambled sequences with a fixed seed, so the result is repeatable and their scatter measures its error.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ...arrays import Array, log_sum_exp
from .search import LogFunction, Peak

REPLICATES = 16
_SEED = 19820301
_ADAPTATIONS = 3
_WIDTH = 0.9
"""Of the t's, in the posterior's sds. Their own sd is √2 times that."""
_TRUST = 10.0
"""In an adaptation, the earlier covariance counts for this many points, so that a poor sample cannot collapse it."""


class Proposal(NamedTuple):
    centre: Array
    root: Array

    @classmethod
    def of(cls, centre: Array, covariance: Array) -> "Proposal":
        return cls(centre, _WIDTH * np.linalg.cholesky(covariance))

    def points(self, uniforms: Array) -> Array:
        """The quantile function of the t with four degrees of freedom has a closed form (Shaw, 2006)."""
        root = np.sqrt(4 * uniforms * (1 - uniforms))
        size = 2 * np.sqrt(np.maximum(np.cos(np.arccos(root) / 3) / root - 1, 0.0))
        return np.asarray(self.centre + np.copysign(size, uniforms - 0.5) @ self.root.T)

    def log_density(self, points: Array) -> Array:
        t = solve_triangular(self.root, (points - self.centre).T, lower=True, check_finite=False)
        return np.asarray((np.log(3 / 8) - 5 / 2 * np.log1p(t**2 / 4)).sum(axis=0) - np.log(self.root.diagonal()).sum())


def uniforms(count: int, dimensions: int, replicates: int = REPLICATES) -> Array:
    """The replicates end to end. ``count`` is a power of two."""
    from scipy.stats import qmc

    generators = np.random.default_rng([_SEED, count]).spawn(replicates)
    sequences = [qmc.Sobol(dimensions, rng=rng).random(count // replicates) for rng in generators]
    return np.asarray(np.vstack(sequences) + 2.0**-31)  # Sobol points have 30 bits, and may be 0.


def moments(points: Array, log_mass: Array) -> tuple[Array, Array]:
    mass = np.exp(log_mass - log_sum_exp(log_mass))
    deviations = points - mass @ points
    return mass @ points, (mass * deviations.T) @ deviations


def adapted(function: LogFunction, peak: Peak, powers: Array, count: int) -> Proposal:
    """Start from the peak's curvature, and move to the mean and covariance of so many weighted points.

    A scale's variance can lie far out in its tail. So the points' weights mix the posterior with each of its products
    with exp(power × x), for which the proposal must serve as well.
    """
    centre, covariance = peak.point, peak.covariance
    pilot = uniforms(count, len(centre), replicates=1)
    for _ in range(_ADAPTATIONS):
        proposal = Proposal.of(centre, covariance)
        points = proposal.points(pilot)
        log_mass = function(points) - proposal.log_density(points)
        tilted = log_mass + (points * powers).T
        tilted -= log_sum_exp(tilted)[:, None]
        log_mass = np.logaddexp(log_mass - log_sum_exp(log_mass), tilted.max(axis=0))
        effective = float(np.exp(2 * log_sum_exp(log_mass) - log_sum_exp(2 * log_mass)))
        centre, found = moments(points, log_mass)
        covariance = (effective * found + _TRUST * covariance) / (effective + _TRUST)
    return Proposal.of(centre, covariance)
