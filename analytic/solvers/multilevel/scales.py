"""The marginal posteriors of a multilevel model's scales, in the units that users see.

Their means and variances are sums over the rule. Their quantiles cannot be, since a few nodes along an axis make a
staircase, and a group's sd is σ times a coordinate. Those come from weighted Sobol points.
"""

import math
from functools import cached_property

import numpy as np
from scipy.special import gammainccinv, ndtr, ndtri, poch

from ...arrays import Array, log_sum_exp
from ...existence import finite_moments
from ...model import NOISE_SD
from ...posterior.distributions.empirical import EmpiricalScale
from ...posterior.distributions.scales import InverseChi, ScaleBatch
from . import sobol
from .rule import Rule
from .space import Space

_POINTS = 2**15
_KNOTS = 257
"""χ²'s quantile function is dear, so it is interpolated between this many normal scores."""
_LEVELS = np.array([[0.025], [0.5], [0.975]])
_STANDARD_ERRORS = 5.0


class ScalePosterior:
    def __init__(self, space: Space, rule: Rule, kept: Array, noise: Array) -> None:
        """``noise`` is what ``Space.evaluate`` gave at the nodes that were ``kept``."""
        self._space = space
        self._rule = rule
        self._kept = kept
        self._noise = noise
        self._mass = np.exp(rule.log_mass[kept] - log_sum_exp(rule.log_mass[kept]))
        self._orders = finite_moments(space.regression)
        self._names = space.regression.model.sampled

    def _at_the_nodes(self, name: str) -> tuple[Array, Array]:
        """The scale's mean and variance at each node. They differ from its value there only if it moves with σ."""
        space = self._space
        ratios = space.ratios(self._rule.points[self._kept])
        if not space.conjugate:
            return space.scales(ratios, self._noise)[name], np.zeros(len(self._noise))
        mean = space.scales(ratios, self._noise * math.sqrt(space.df / 2) * poch(space.df / 2, -0.5))[name]
        root_mean_square = space.scales(ratios, self._noise / math.sqrt(1 - 2 / space.df))[name]
        return mean, root_mean_square**2 - mean**2

    def conditional_moments(self) -> tuple[Array, Array]:
        """Those of all the scales that have a variance: shape (nodes, scales)."""
        moments = [self._at_the_nodes(name) for name in self._names if self._orders[name] == 2]
        table: Array = np.reshape(moments, (-1, 2, len(self._mass)))
        return table[:, 0].T, table[:, 1].T

    def _mean_and_variance(self, name: str) -> tuple[float, float]:
        means, variances = self._at_the_nodes(name)
        mean = float(self._mass @ means)
        variance = float(self._mass @ ((means - mean) ** 2 + variances))
        return mean if self._orders[name] > 0 else math.inf, variance if self._orders[name] > 1 else math.inf

    @cached_property
    def _sample(self) -> tuple[dict[str, Array], Array]:
        """The scales at Sobol's replicates, end to end, and their masses."""
        space, rule = self._space, self._rule
        count = _POINTS if rule.grid else len(rule.points)
        uniforms = sobol.uniforms(count, len(space.names) + 1)
        if rule.grid:
            proposal = sobol.Proposal.of(*sobol.moments(rule.points, rule.log_mass))
            points = proposal.points(uniforms[:, :-1])
            mass = rule.grid.density(points) / np.exp(proposal.log_density(points))
            points[mass == 0] = proposal.centre
            log_noise = np.log(space.evaluate(rule.points).noise)
            log_noise[~np.isfinite(log_noise)] = np.log(self._noise).mean()
            noise = np.exp(rule.grid.interpolate(log_noise, points, outside="nearest"))
        else:
            mass, noise = np.zeros(count), np.ones(count)
            mass[self._kept], noise[self._kept] = self._mass, self._noise
            points = np.where(mass[:, None] > 0, rule.points, space.typical)
        noise_sd = noise * _inverse_chi(space.df, uniforms[:, -1]) if space.conjugate else space.noise_sd(points)
        return space.scales(space.ratios(points), noise_sd), mass / mass.sum()

    def marginal(self, name: str) -> ScaleBatch:
        if name == NOISE_SD and not self._space.names:
            return InverseChi(self._space.df, self._space.df * self._noise[0] ** 2)
        scales, mass = self._sample
        batch = EmpiricalScale(scales[name][mass > 0], mass[mass > 0], self._orders[name])
        batch.mean, batch.variance = self._mean_and_variance(name)
        return batch

    @cached_property
    def quantile_error(self) -> float:
        """Of any scale's median or 95% limits, in its sds: five standard errors, and the interpolation's error."""
        scales, mass = self._sample
        worst = 0.0
        for name in self._names:
            batch = self.marginal(name)
            quantiles = batch.ppf(_LEVELS)
            shares = (
                (mass * ((scales[name] <= quantiles) - _LEVELS)).reshape(len(_LEVELS), sobol.REPLICATES, -1).sum(axis=2)
            )
            margin = _STANDARD_ERRORS * shares.std(axis=1, ddof=1, keepdims=True) * math.sqrt(sobol.REPLICATES)
            margin += self._rule.grid.interpolation_error / 4 if self._rule.grid else 0.0
            reach = max(
                np.abs(batch.ppf(np.clip(_LEVELS + side * margin, 1e-9, 1 - 1e-9)) - quantiles).max()
                for side in (-1, 1)
            )
            sd = math.sqrt(batch.variance) if math.isfinite(batch.variance) else float(np.ptp(quantiles)) / 3.92
            worst = max(worst, reach / sd)
        return float(worst)


def _inverse_chi(df: float, uniforms: Array) -> Array:
    """Quantiles of √(df / χ²(df))."""
    scores = np.linspace(-6.5, 6.5, _KNOTS)
    logs = np.log(df / (2 * gammainccinv(df / 2, ndtr(scores)))) / 2
    return np.asarray(np.exp(np.interp(ndtri(uniforms), scores, logs)))
