"""The marginal posteriors of a multilevel model's scales, in the units that users see.

Their means and variances are sums over the rule. Their quantiles cannot be, since a few nodes along an axis make a
staircase. Those come from a fine histogram: of a grid's mass, interpolated along the scale's own axis, or of the Sobol
points. Where σ was integrated out, an sd is its value at the node times √(df/χ²), so their logs are convolved.
"""

import math
from functools import cached_property

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import chdtrc, chdtri, poch

from ...arrays import Array, log_sum_exp
from ...existence import finite_moments
from ...group_basis import CENTRED
from ...model import NOISE_SD
from ...posterior.distributions.histogram import Histogram
from ...posterior.distributions.scales import ScaleBatch, inverse_chi
from . import sobol
from .rule import Rule
from .space import Space

_BINS = 4096
"""A scale's range is some 40 sds at most, so a bin is a hundredth of one."""
_BINNING = 1e-5
"""What bins of that width change in a probability."""
_TAIL = 1e-12
_ROOT = 4
"""A root of the mass is smoother than the mass itself, and unlike its log has no cliffs."""
_FINE = (5, 24)
_ROUGH = (3, 8)
"""A spline's degree, and its points per node. What the rough one misses bounds the error of the fine one."""
_LEVELS = np.array([0.025, 0.5, 0.975])
_STANDARD_ERRORS = 5.0
_SDS_IN_AN_INTERVAL = 3.92
_PINNED = 0.01
"""A far origin pins a correlation to ±1. Its tiny sd then comes from the far tail, and is no yardstick for errors."""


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
        self._marginals: dict[str, ScaleBatch] = {}

    @cached_property
    def _at_kept_nodes(self) -> dict[str, Array]:
        space = self._space
        return space.regression.model.reported(space.scales(space.ratios(self._rule.points[self._kept]), self._noise))

    def _moves_with_noise(self, name: str) -> bool:
        return bool(self._space.conjugate) and not self._space.is_own_ratio(name.removeprefix(CENTRED))

    def _at_the_nodes(self, name: str) -> tuple[Array, Array]:
        """The scale's mean and variance at each node. They differ from its value there only if it moves with σ."""
        space = self._space
        values = self._at_kept_nodes[name]
        if not self._moves_with_noise(name):
            return values, np.zeros(len(values))
        mean = values * math.sqrt(space.df / 2) * poch(space.df / 2, -0.5)
        return mean, values**2 / (1 - 2 / space.df) - mean**2

    def conditional_moments(self) -> tuple[Array, Array, Array]:
        """Those of all the scales that have a variance, of shape (nodes, scales), and each one's ``_least_sd``."""
        names = [name for name in self._names if self._orders[name] == 2]
        table: Array = np.reshape([self._at_the_nodes(name) for name in names], (-1, 2, len(self._mass)))
        return table[:, 0].T, table[:, 1].T, np.array([self._least_sd(name) for name in names])

    def _least_sd(self, name: str) -> float:
        """Errors are stated in the scale's sd, or in this if it is greater."""
        return _PINNED if self._is_correlation(name) and name in self._space.regression.model.centred else 0.0

    def _mean_and_variance(self, name: str) -> tuple[float, float]:
        means, variances = self._at_the_nodes(name)
        mean = float(self._mass @ means)
        variance = float(self._mass @ ((means - mean) ** 2 + variances))
        return mean if self._orders[name] > 0 else math.inf, variance if self._orders[name] > 1 else math.inf

    @cached_property
    def _at_every_node(self) -> dict[str, Array]:
        """Each scale's log, or a correlation's artanh. A node that was not kept has almost no mass."""
        space, rule = self._space, self._rule
        noise = np.full(len(rule.points), np.median(self._noise))
        if rule.grid:  # A spline needs true values there too.
            noise = np.nan_to_num(space.evaluate(rule.points).noise, nan=noise[0], posinf=noise[0])
        noise[self._kept] = self._noise
        points = np.clip(rule.points, space.typical - space.reach, space.typical + space.reach)
        scales = space.scales(space.ratios(points), noise if space.conjugate else space.noise_sd(points))
        reported = space.regression.model.reported(scales)
        names = [name for name in reported if name.removeprefix(CENTRED) in self._names]
        return {name: (np.arctanh if self._is_correlation(name) else np.log)(reported[name]) for name in names}

    def _is_correlation(self, name: str) -> bool:
        return name.removeprefix(CENTRED) in self._space.regression.model.correlations

    def _log_chi_range(self, name: str) -> Array:
        """Of the log of the factor √(df/χ²). It is 0 for a scale that has no such factor."""
        space = self._space
        if not self._moves_with_noise(name):
            return np.zeros(2)
        return np.asarray(np.log(space.df / chdtri(space.df, [_TAIL, 1 - _TAIL])) / 2)

    def _edges(self, name: str) -> Array:
        values = self._at_every_node[name][self._kept]
        lowest, highest = np.array([values.min(), values.max()]) + self._log_chi_range(name)
        return np.linspace(lowest, highest, _BINS + 1)

    def _histogram(self, name: str, counts: Array) -> Histogram:
        """From the mass in each bin, before the factor √(df/χ²)."""
        edges = self._edges(name)
        width = edges[1] - edges[0]
        reach = math.ceil(np.abs(self._log_chi_range(name)).max() / width)
        if reach:
            df = self._space.df
            log_factors = width * (np.arange(-reach, reach + 2) - 0.5)
            kernel = np.diff(chdtrc(df, df * np.exp(-2 * log_factors)))
            counts = np.convolve(counts, kernel)[reach:-reach]
        cumulative = np.append(0.0, np.cumsum(np.maximum(counts, 0.0)))
        return Histogram(edges, cumulative / cumulative[-1], self._is_correlation(name), *self._mean_and_variance(name))

    def _counts_of_nodes(self, name: str, mass: Array) -> Array:
        """Each kept node shares its mass between the two nearest bins."""
        edges = self._edges(name)
        place = (self._at_every_node[name][self._kept] - edges[0]) / (edges[1] - edges[0]) - 0.5
        lower = np.clip(np.floor(place), 0, _BINS - 2).astype(int)
        upper_share = np.clip(place - lower, 0.0, 1.0)
        return np.bincount(lower, mass * (1 - upper_share), _BINS) + np.bincount(lower + 1, mass * upper_share, _BINS)

    def _counts_along_its_axis(self, name: str, degree: int, per_node: int) -> Array:
        """A scale rises along its own axis, so each line of the grid has a cdf of it, and those add up."""
        assert self._rule.grid
        axis = self._space.names.index(name)
        shape = [len(each.nodes) for each in self._rule.grid.axes]
        length = shape[axis]

        def lines(values: Array) -> Array:
            return np.moveaxis(values.reshape(shape), axis, 0).reshape(length, -1)

        mass = lines(np.exp(self._rule.log_mass - self._rule.log_total))
        heavy = mass.sum(axis=0) > _TAIL
        steps = np.linspace(0, length - 1, per_node * (length - 1) + 1)
        root = make_interp_spline(np.arange(length), mass[:, heavy] ** (1 / _ROOT), degree)
        cumulative = np.cumsum(np.abs(root((steps[1:] + steps[:-1]) / 2)) ** _ROOT, axis=0)
        values = make_interp_spline(np.arange(length), lines(self._at_every_node[name])[:, heavy], degree)(steps[1:])

        edges = self._edges(name)
        rising = np.maximum.accumulate(values, axis=0)
        return np.diff(sum(np.interp(edges, *line) for line in zip(rising.T, cumulative.T, strict=True)))

    def _counts(self, name: str, spline: tuple[int, int] = _FINE) -> Array:
        if self._rule.grid and name in self._space.names:
            return self._counts_along_its_axis(name, *spline)
        return self._counts_of_nodes(name, self._mass)

    def marginal(self, name: str) -> ScaleBatch:
        if name == NOISE_SD and not self._space.names:
            return inverse_chi(self._space.df, self._space.df * self._noise[0] ** 2)
        if name not in self._marginals:
            self._marginals[name] = self._histogram(name, self._counts(name))
        return self._marginals[name]

    @cached_property
    def quantile_error(self) -> float:
        """Of any scale's median or 95% limits, in its sds."""
        return max(map(self._quantile_error, self._names), default=0.0)

    def _quantile_error(self, name: str) -> float:
        batch = self.marginal(name)
        quantiles = batch.ppf(_LEVELS)
        if self._rule.grid:
            rough = self._histogram(name, self._counts(name, _ROUGH))
            margin = np.abs(rough.cdf(quantiles) - _LEVELS) + self._rule.grid.error + _BINNING
        else:
            replicate = self._kept * sobol.REPLICATES // len(self._rule.points)
            counts = [self._counts_of_nodes(name, self._mass * (replicate == k)) for k in range(sobol.REPLICATES)]
            levels = np.array([self._histogram(name, own).cdf(quantiles) for own in counts])
            margin = _STANDARD_ERRORS * levels.std(axis=0, ddof=1) / math.sqrt(sobol.REPLICATES)
        reach = np.abs(batch.ppf(np.array([_LEVELS - margin, _LEVELS + margin])) - quantiles).max()
        sd = math.sqrt(batch.variance) if math.isfinite(batch.variance) else np.ptp(quantiles) / _SDS_IN_AN_INTERVAL
        return float(reach / max(sd, self._least_sd(name)))
