"""Importance sampling on Sobol points, and the estimate of its error.

The points come from independently scrambled sequences with a fixed seed. So the result is repeatable, each sequence
gives an answer of its own, and the scatter of these replicates measures the error.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy  # It loads scipy.stats, which is slow, only if that is used.
from scipy.linalg import solve_triangular
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr, softmax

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
GOOD = 0.75
"""Adapting ends once this share of the points is effective."""

_SEED = 19820301
_HALF_CELL = 2.0**-31
"""Sobol points have 30 bits, and may be 0. This moves each to the middle of its cell."""
_FLATTENED_EFFICIENCY = 0.05
_MOST_ADAPTATIONS = 5
_WIDTH = 0.9
"""Of the proposal's t's, in the posterior's sds. Their own sd is √2 times that."""
_EDGES = np.concatenate([[0.0], ndtr(np.linspace(-3.0, 3.0, 121)), [1.0]])
_SMOOTHING = 6.0
"""In bins. That leaves each axis's shape about eight degrees of freedom."""
_DOUBT = 40.0
_LEAST_KEPT = 0.15
"""The t's own shares count for so many points, and for at least this much, so that its tails stay heavy."""


def uniforms(count: int, dimensions: int, replicates: int = REPLICATES, turn: int = 0) -> Array:
    """So many points in all, with the replicates end to end. Each ``turn`` has other points."""
    each = count // replicates
    generators = np.random.default_rng([_SEED + turn, count]).spawn(replicates)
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


def refitted(centre: Array, root: Array, points: Array, mass: Array, trust: float) -> tuple[Array, Array]:
    """A mean and a covariance's lower factor, moved toward the points' own as far as their effective number warrants.

    In many dimensions most of a change is noise, which James and Stein's rule takes out.
    """
    effective = 1 / float(mass @ mass)

    def shrunk(changes: Array, precision: float = effective) -> Array:
        signal = max(0.0, 1 - changes.size / precision / max(float(np.sum(changes**2)), TINY))
        return np.asarray(changes * signal * effective / (effective + trust))

    standard = solve_triangular(root, (points[mass > 0] - centre).T, lower=True, check_finite=False).T
    mass = mass[mass > 0]
    shift = mass @ standard
    covariance = (standard - shift).T * mass @ (standard - shift)
    sds = np.sqrt(np.maximum(covariance.diagonal(), EPSILON))
    identity = np.eye(len(sds))
    correlations = identity + shrunk(covariance / np.outer(sds, sds) - identity)
    stretch = np.exp(shrunk(np.log(sds), 2 * effective))[:, None] * np.linalg.cholesky(correlations)
    return centre + root @ shrunk(shift), root @ stretch


class Proposal(NamedTuple):
    """A product of Student-t's with four degrees of freedom, turned and stretched to a covariance.

    A Gaussian's tails would be too light: the posterior of a log sd falls slowly toward 0. But each t that does not fit
    its axis wastes a tenth of the points, so as in Lepage's VEGAS, their bins can be given other shares.
    """

    centre: Array
    root: Array
    shares: Array | None = None
    """Of each axis's bins, which lie between the t's quantiles at ``_EDGES``: shape (axes, bins)."""

    @classmethod
    def of(cls, centre: Array, covariance: Array) -> "Proposal":
        return cls(centre, _WIDTH * np.linalg.cholesky(covariance))

    def points(self, uniforms: Array) -> Array:
        if self.shares is not None:
            below = np.pad(np.cumsum(self.shares, axis=1), ((0, 0), (1, 0)))
            levels = [np.interp(own, knots, _EDGES) for own, knots in zip(uniforms.T, below, strict=True)]
            uniforms = np.reshape(levels, uniforms.T.shape).T.clip(EPSILON, 1 - EPSILON)
        return np.asarray(self.centre + _t_quantiles(uniforms) @ self.root.T)

    def _standard(self, points: Array) -> Array:
        """The t's, an axis to a row."""
        return np.asarray(solve_triangular(self.root, (points - self.centre).T, lower=True, check_finite=False))

    def log_density(self, points: Array) -> Array:
        t = self._standard(points)
        terms = np.log(3 / 8) - 5 / 2 * np.log1p(t**2 / 4)
        if self.shares is not None:
            terms += np.take_along_axis(np.log(self.shares / np.diff(_EDGES)), _bins(t), axis=1)
        return np.asarray(terms.sum(axis=0) - np.log(self.root.diagonal()).sum())

    def marginal(self, kept: Array) -> "Proposal":
        """For the coordinates in this mask."""
        root = np.linalg.cholesky(self.root[kept] @ self.root[kept].T)
        return Proposal(self.centre[kept], root, None if self.shares is None else self.shares[kept])

    def moved_toward(self, points: Array, mass: Array, trust: float = TRUST) -> "Proposal":
        centre, root = refitted(self.centre, self.root / _WIDTH, points, mass, trust)
        return Proposal(centre, _WIDTH * root)

    def shaped_like(self, points: Array, mass: Array) -> "Proposal":
        """With their smoothed shares in the bins, as far as their effective number warrants."""
        own = np.diff(_EDGES)
        found = np.array([np.bincount(bins, mass, len(own)) for bins in _bins(self._standard(points))])
        found = own * gaussian_filter1d(found, _SMOOTHING) / gaussian_filter1d(own, _SMOOTHING)
        kept = max(_LEAST_KEPT, _DOUBT / (_DOUBT + 1 / float(mass @ mass)))
        return self._replace(shares=kept * own + (1 - kept) * found / found.sum(axis=1, keepdims=True))


def _t_quantiles(levels: Array) -> Array:
    """With four degrees of freedom they have a closed form (Shaw, 2006)."""
    root = np.sqrt(4 * levels * (1 - levels))
    size = 2 * np.sqrt(np.maximum(np.cos(np.arccos(root) / 3) / root - 1, 0.0))
    return np.asarray(np.copysign(size, levels - 0.5))


_bins = _t_quantiles(_EDGES[1:-1]).searchsorted
"""The bin of each t."""


def adapted(integrand: Integrand, mode: Mode, count: int) -> Proposal:
    """Start from the mode's curvature, and adapt to a few rounds of so many points.

    A scale's variance can lie far out in its tail. So the points' weights mix the posterior with its products with the
    integrand's further factors, for which the proposal must serve as well.
    """
    proposal = Proposal.of(mode.point, mode.covariance)
    for turn in range(_MOST_ADAPTATIONS):
        points = proposal.points(uniforms(count, len(mode.point), replicates=1, turn=turn))
        values = evaluate(integrand, points)
        log_weight = values[:, 0] - proposal.log_density(points)
        tilted = [flattened(log_weight + np.where(np.isfinite(log_weight), own, 0.0)) for own in values[:, 1:].T]
        mass = flattened(log_weight) + np.max([np.zeros(count), *tilted], axis=0)
        mass /= mass.sum()
        proposal = proposal.moved_toward(points, mass).shaped_like(points, mass)
        if turn and efficiency(log_weight) > GOOD:
            break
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

    @property
    def by_replicate(self) -> Array:
        """Each replicate's share of the masses: shape (points, replicates)."""
        return np.where(self.replicate[:, None] == np.arange(REPLICATES), self.mass[:, None], 0.0)

    def margin(self, values: Array) -> Array:
        """The same for each quantity's mean."""
        deviations = values - (values @ self.mass)[:, None]
        margin = self.margin_of_sum(deviations @ self.by_replicate)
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
