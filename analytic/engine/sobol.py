"""Importance sampling on Sobol points, and the estimate of its error.

The points come from independently scrambled sequences with a fixed seed. So the result is repeatable, each sequence
gives an answer of its own, and the scatter of these replicates measures the error.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy  # It loads scipy.stats, which is slow, only if that is used.
from scipy.linalg import solve_triangular
from scipy.special import softmax

from ..arrays import EPSILON, TINY, Array, log_sum_exp, weighted_mean
from ..posterior.distributions.empirical import Empirical
from .grid import Integrand
from .modes import Mode, evaluate

REPLICATES = 16
"""Enough to estimate their scatter to within a fifth."""
STANDARD_ERRORS = 5.0
"""In a stated error. A t with 15 degrees of freedom goes beyond this once in 6,000 times."""
LEAST_EFFICIENCY = 0.1
"""Below this effective share, a few heavy points make the scatter a poor guide to the error."""
LEVELS = np.array([0.025, 0.5, 0.975])
"""The quantiles whose error is stated."""
SDS_BETWEEN_LEVELS = 3.92
"""For a Gaussian. It gives a stand-in for an sd that does not exist."""
TRUST = 10.0
"""In an adaptation, the earlier values count for this many points, so that a poor sample cannot collapse them."""

_SEED = 19820301
_HALF_CELL = 2.0**-31
"""Sobol points have 30 bits, and may be 0. This moves each to the middle of its cell."""
_FLATTENED_EFFICIENCY = 0.05
_ADAPTATIONS = 3
_WIDTH = 0.9
"""Of the proposal's t's, in the posterior's sds. Their own sd is √2 times that."""


def uniforms(count: int, dimensions: int, replicates: int = REPLICATES) -> Array:
    """So many points in all, with the replicates end to end."""
    each = count // replicates
    generators = np.random.default_rng([_SEED, count]).spawn(replicates)
    sequences = [scipy.stats.qmc.Sobol(dimensions, rng=rng).random_base2((each - 1).bit_length()) for rng in generators]
    return np.asarray(np.vstack([sequence[:each] for sequence in sequences]) + _HALF_CELL)


def efficiency(log_weight: Array) -> float:
    """Kish's effective number of points, (Σ weight)² / Σ weight², as a share of them all."""
    weight = np.exp(log_weight - log_weight.max())
    return float(weight.mean() ** 2 / (weight**2).mean())


def flattened(log_weight: Array) -> Array:
    """Masses, from weights whose largest are cut down until enough are effective. That trades noise for bias."""
    ascending = np.sort(log_weight)
    cut = 1
    while efficiency(np.minimum(log_weight, ascending[-cut])) < _FLATTENED_EFFICIENCY and 2 * cut < len(ascending):
        cut *= 2
    weight = np.exp(np.minimum(log_weight - ascending[-cut], 0.0))
    return np.asarray(weight / weight.sum())


class Proposal(NamedTuple):
    """A product of Student-t's with four degrees of freedom, turned and stretched to a covariance.

    A Gaussian's tails would be too light: the posterior of a log sd falls slowly toward 0.
    """

    centre: Array
    root: Array

    @classmethod
    def of(cls, centre: Array, covariance: Array) -> "Proposal":
        return cls(centre, _WIDTH * np.linalg.cholesky(covariance))

    def points(self, uniforms: Array) -> Array:
        """The quantile function of this t has a closed form (Shaw, 2006)."""
        root = np.sqrt(4 * uniforms * (1 - uniforms))
        size = 2 * np.sqrt(np.maximum(np.cos(np.arccos(root) / 3) / root - 1, 0.0))
        return np.asarray(self.centre + np.copysign(size, uniforms - 0.5) @ self.root.T)

    def log_density(self, points: Array) -> Array:
        t = solve_triangular(self.root, (points - self.centre).T, lower=True, check_finite=False)
        return np.asarray((np.log(3 / 8) - 5 / 2 * np.log1p(t**2 / 4)).sum(axis=0) - np.log(self.root.diagonal()).sum())

    def marginal(self, kept: Array) -> "Proposal":
        """For the coordinates in this mask."""
        return Proposal(self.centre[kept], np.linalg.cholesky(self.root[kept] @ self.root[kept].T))

    def moved_toward(self, points: Array, mass: Array, trust: float = TRUST) -> "Proposal":
        """To their mean, and toward their covariance as far as their effective number warrants."""
        effective = 1 / float(mass @ mass)
        deviations = points - mass @ points
        found = (mass * deviations.T) @ deviations
        earlier = self.root @ self.root.T / _WIDTH**2
        return Proposal.of(mass @ points, (effective * found + trust * earlier) / (effective + trust))


def adapted(integrand: Integrand, mode: Mode, count: int) -> Proposal:
    """Start from the mode's curvature, and adapt to a few rounds of so many points.

    A scale's variance can lie far out in its tail. So the points' weights mix the posterior with its products with the
    integrand's further factors, for which the proposal must serve as well.
    """
    proposal = Proposal.of(mode.point, mode.covariance)
    pilot = uniforms(count, len(mode.point), replicates=1)
    for _ in range(_ADAPTATIONS):
        points = proposal.points(pilot)
        values = evaluate(integrand, points)
        log_weight = values[:, 0] - proposal.log_density(points)
        tilted = np.vstack([log_weight, log_weight + np.where(np.isfinite(log_weight), values[:, 1:].T, 0.0)])
        shares = np.exp(tilted - log_sum_exp(tilted)[:, None])
        mass = shares[0] + shares[1:].max(axis=0, initial=0.0)
        proposal = proposal.moved_toward(points, mass / mass.sum())
    return proposal


class Sample:
    """Weighted points. Arrays of values have a row for each quantity, and a column for each point that is ``kept``."""

    def __init__(
        self, log_weight: Array, replicate: Array | None = None, intended: int = 0, inherited_error: float = 0.0
    ) -> None:
        """Without ``replicate``, the replicates lie end to end.

        ``intended`` is how many would be effective under a perfect proposal, if that is fewer than all.
        ``inherited_error`` is a standard error, in sds, that all replicates share, and that so shows in no scatter.
        """
        count = len(log_weight)
        self.is_bounded = efficiency(log_weight) * count >= LEAST_EFFICIENCY * (intended or count)
        mass = softmax(log_weight) if self.is_bounded else flattened(log_weight)
        self.kept = np.flatnonzero(mass > EPSILON / count)
        self.mass = mass[self.kept]
        self.replicate = self.kept * REPLICATES // count if replicate is None else replicate[self.kept]
        self.log_total = float(log_sum_exp(log_weight)) - math.log(count)
        self.effective = 1 / float(self.mass @ self.mass)
        self._inherited_error = inherited_error

    def margin_of_sum(self, shares: Array) -> Array:
        """A bound on the error of a sum, from the replicates' shares in it, along the last axis."""
        unseen = 1 / len(self.mass)  # A region that no point reached shows no scatter.
        return np.asarray(STANDARD_ERRORS * (shares.std(axis=-1, ddof=1) * math.sqrt(REPLICATES) + unseen))

    def margin(self, values: Array) -> Array:
        """The same for each quantity's mean."""
        deviations = values - (values @ self.mass)[:, None]
        by_replicate = np.where(self.replicate[:, None] == np.arange(REPLICATES), self.mass[:, None], 0.0)
        margin = self.margin_of_sum(deviations @ by_replicate)
        if self._inherited_error:
            margin += STANDARD_ERRORS * self._inherited_error * np.sqrt(deviations**2 @ self.mass)
        return margin

    @property
    def log_total_error(self) -> float:
        return float(self.margin_of_sum(np.bincount(self.replicate, self.mass, REPLICATES)))

    def moment_error(self, means: Array, variances: Array | float = 0.0, least_sds: Array | float = TINY) -> float:
        """Of the worst mean or sd, in sds, for quantities that have these means and variances at each point."""
        deviations = means - weighted_mean(self.mass, means.T)[:, None]
        squares = deviations**2 + variances
        sds = np.maximum(np.sqrt(squares @ self.mass), TINY)
        errors = np.maximum(self.margin(deviations / sds[:, None]), self.margin(squares / sds[:, None] ** 2 / 2))
        return float((errors * sds / np.maximum(sds, least_sds)).max(initial=0.0))

    def quantile_error(self, values: Array, has_sd: Array) -> float:
        """Of the worst, in sds: how far it moves when its level moves by the error of the cdf there."""
        distribution = Empirical(values, self.mass)
        levels = np.tile(LEVELS[:, None], len(values))
        quantiles = distribution.ppf(levels)
        margins = np.array([self.margin((values <= x[:, None]).astype(float)) for x in quantiles])
        moved = np.maximum(
            quantiles - distribution.ppf(levels - margins), distribution.ppf(levels + margins) - quantiles
        )
        units = np.where(has_sd, np.sqrt(distribution.variances), np.ptp(quantiles, axis=0) / SDS_BETWEEN_LEVELS)
        return float((moved / np.maximum(units, TINY)).max())
