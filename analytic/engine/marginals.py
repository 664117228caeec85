"""The marginal posteriors of the scales, in the units that users see.

Their means and variances are sums over a rule. Their quantiles cannot be, since a few nodes along an axis make a
staircase. Those come from a fine histogram of a scale's log, or of a correlation's artanh: of the Sobol points, or of a
grid's mass, interpolated along the axis that moves that scale most. Where σ was integrated out, an sd is its value at
the node times √(df/χ²), so the histogram is convolved with the distribution of that factor's log.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.interpolate import make_interp_spline
from scipy.ndimage import distance_transform_edt

from ..arrays import TINY, Array, weighted_mean
from ..group_basis import CENTRED
from ..model import NOISE_SD
from ..posterior.distributions.histogram import Histogram
from ..posterior.distributions.scales import PointMass, ScaleBatch, inverse_chi
from .collapsed import Collapsed
from .grid import Grid
from .rule import Rule, SobolRule
from .sobol import LEVELS, SDS_BETWEEN_LEVELS
from .space import from_ratios

SPLINE_ERROR = 1e-5
"""A bound on what the bins add to the error of a quantile, in posterior sds."""
_TAIL = 1e-12
_ROOT = 4
"""A root of the mass is smoother than the mass itself, and unlike its log has no cliffs."""
_MOST_BINS = 2**17
_PRECISE = 1e-8
"""A grid with a smaller error than this is worth a histogram that is as good."""
_SMOOTHING_A_GRID = 5
_SMOOTHING_POINTS = 128
"""In bins, for a density: about a hundredth of an sd, and a quarter of one where the histogram is of a sample."""
_LEAST_LENGTH = 1e-3
"""Of a segment, in bins."""
_PINNED = 0.01
"""A far origin pins a correlation to ±1. Its tiny sd then comes from the far tail, and is no yardstick for errors."""


class _Fineness(NamedTuple):
    degree: int
    """Of the spline."""
    steps_per_node: int
    steps: int
    """Along each line of a precise grid, if that is more."""
    bins_per_sd: int


_FINE = _Fineness(degree=5, steps_per_node=24, steps=2**14, bins_per_sd=768)
_ROUGH = _Fineness(degree=4, steps_per_node=12, steps=2**13, bins_per_sd=384)
"""What the rough histogram misses bounds the error of the fine one."""


class _Segments(NamedTuple):
    """Masses that are each spread evenly between two values."""

    start: Array
    end: Array
    mass: Array


class ScaleMarginals:
    def __init__(self, collapsed: Collapsed, rule: Rule, noise: Array | None = None) -> None:
        """``noise`` is what ``collapsed`` gives at the rule's points. Sds that move with an integrated σ need it."""
        self._collapsed = collapsed
        self._space = collapsed.space
        self._model = collapsed.space.model
        self._rule = rule
        self._noise = np.ones(len(rule.mass)) if noise is None else noise
        self._uses_noise = noise is not None and collapsed.noise.is_integrated
        self._is_precise = isinstance(rule, Grid) and rule.error < _PRECISE and rule.points.shape[1] < 3
        self._found: dict[str, ScaleBatch] = {}

    def of(self, name: str) -> ScaleBatch:
        if name == NOISE_SD and not self._space.names:
            return inverse_chi(self._collapsed.noise.df, self._noise[0])
        if name not in self._found:
            self._found[name] = self._histogram(name, _FINE)
        return self._found[name]

    # The scales at the nodes

    def _scales(self, points: Array, noise: Array) -> dict[str, Array]:
        space = self._space
        points = np.clip(points, space.typical - space.reach, space.typical + space.reach)
        noise_sd = noise if self._uses_noise else np.exp(space.log_noise(points))
        return self._model.reported(from_ratios(self._model, space.ratios(points), noise_sd))

    @cached_property
    def _at_the_nodes(self) -> dict[str, Array]:
        return self._scales(self._rule.points, self._noise)

    def _is_correlation(self, name: str) -> bool:
        return name.removeprefix(CENTRED) in self._model.correlations

    def _unbounded(self, name: str, values: Array) -> Array:
        return np.asarray(np.arctanh(values) if self._is_correlation(name) else np.log(values))

    def _factor(self, name: str) -> ScaleBatch:
        """The distribution of the scale over its value at a node."""
        moves_with_noise = self._uses_noise and self._model.has_units(name.removeprefix(CENTRED))
        return self._collapsed.noise.factor if moves_with_noise else PointMass(1.0)

    def _mean_and_variance(self, name: str) -> tuple[float, float]:
        values, factor, mass = self._at_the_nodes[name], self._factor(name), self._rule.mass
        order = self._space.moments[name]
        mean = float(weighted_mean(mass, values))
        if order < 2:
            return factor.mean * mean if order else math.inf, math.inf
        between = factor.mean**2 * (mass @ (values - mean) ** 2)
        return factor.mean * mean, float(between + factor.variance * (mass @ values**2))

    # Histograms

    def _histogram(self, name: str, fineness: _Fineness) -> Histogram:
        values = self._unbounded(name, self._at_the_nodes[name])
        segments = _Segments(values, values, self._rule.mass)
        if isinstance(self._rule, Grid):
            segments = self._interpolated(name, fineness)

        factor = self._factor(name)
        lowest, low, high, highest = np.log(factor.ppf(np.array([_TAIL, 0.25, 0.75, 1 - _TAIL])))
        first, last = values.min() + lowest, values.max() + highest
        spread = math.hypot(_narrowest_half(segments), high - low)  # About 1.35 sds of the main mode.
        width = max(spread / fineness.bins_per_sd, (last - first) / _MOST_BINS, np.spacing(abs(last)))
        edges = first + width * np.arange(-1, math.ceil((last - first) / width) + 2)

        counts = _binned(segments, edges)
        if highest > lowest:
            steps = np.arange(math.floor(lowest / width), math.ceil(highest / width) + 2)
            kernel = np.diff(factor.cdf(np.exp(width * (steps - 0.5))))
            counts = _convolved(counts, kernel)[-steps[0] :][: len(counts)]
        cumulative = np.append(0.0, np.cumsum(counts))
        reach = width * (_SMOOTHING_A_GRID if isinstance(self._rule, Grid) else _SMOOTHING_POINTS)
        histogram = Histogram(
            edges, cumulative / cumulative[-1], reach, self._is_correlation(name), *self._mean_and_variance(name)
        )
        prior = self._model.bounded.get(name)
        return histogram if prior is None else histogram.within(prior.lower, prior.upper)

    @cached_property
    def _box(self) -> tuple[Array, dict[str, Array]]:
        """The mass and the scales at every node of the box around a grid. A spline needs them beyond what matters."""
        grid = self._rule
        assert isinstance(grid, Grid)
        corner = grid.index.min(axis=0)
        shape: tuple[int, ...] = tuple(np.ptp(grid.index, axis=0) + 1)
        mass = np.zeros(shape)
        mass[tuple((grid.index - corner).T)] = np.exp(grid.log_masses)

        noise: Array = np.ones(shape)
        if self._uses_noise:
            known = np.empty(len(grid.index))
            known[grid.matters] = self._noise
            known[~grid.matters] = self._collapsed.evaluate(grid.axes.position(grid.index[~grid.matters])).noise
            noise.fill(np.nan)
            noise[tuple((grid.index - corner).T)] = known
            nearest = distance_transform_edt(~np.isfinite(noise), return_distances=False, return_indices=True)
            noise = np.asarray(noise[tuple(nearest)])
        points = grid.axes.position(np.indices(shape).reshape(len(shape), -1).T + corner)
        return mass, self._scales(points, noise.ravel())

    def _interpolated(self, name: str, fineness: _Fineness) -> _Segments:
        mass, scales = self._box
        values: Array = self._unbounded(name, scales[name]).reshape(mass.shape)
        changes = [(np.abs(np.gradient(values, axis=axis)) * mass).sum() for axis in range(mass.ndim)]
        axis = int(np.argmax(changes))
        length = mass.shape[axis]
        mass = np.moveaxis(mass, axis, 0).reshape(length, -1)
        values = np.moveaxis(values, axis, 0).reshape(length, -1)
        heavy = mass.sum(axis=0) > _TAIL
        mass, values = mass[:, heavy], values[:, heavy]
        if np.allclose(values, values[:, :1], rtol=_TAIL, atol=_TAIL):  # The scale is the axis itself.
            mass, values = mass.sum(axis=1, keepdims=True), values[:, :1]

        count = max(fineness.steps_per_node * length, fineness.steps if self._is_precise else 0)
        steps = np.linspace(0, length - 1, count)
        both = np.stack([mass ** (1 / _ROOT), values], axis=1)
        root, ends = make_interp_spline(np.arange(length), both, min(fineness.degree, length - 1))(steps).swapaxes(0, 1)
        density = np.square(np.square(root))
        return _Segments(ends[:-1].ravel(), ends[1:].ravel(), (density[:-1] + density[1:]).ravel())

    # Errors

    def _least_sd(self, name: str) -> float:
        """Errors are stated in the scale's sd, or in this if it is greater."""
        return _PINNED if self._is_correlation(name) and name in self._model.centred else TINY

    def moment_error(self, points: SobolRule) -> float:
        """Of any scale's mean or sd, in its sds."""
        errors = [0.0]
        for name in self._model.sampled:
            if self._space.moments[name] == 2:
                values, factor = self._at_the_nodes[name][None], self._factor(name)
                errors.append(
                    points.moment_error(factor.mean * values, factor.variance * values**2, self._least_sd(name))
                )
        return max(errors)

    @cached_property
    def quantile_error(self) -> float:
        """Of any scale's median or 95% limits, in its sds."""
        names = self._model.sampled if self._uses_noise else self._space.names
        return max(map(self._quantile_error, names), default=0.0)

    def _quantile_error(self, name: str) -> float:
        batch = self.of(name)
        quantiles = batch.ppf(LEVELS)
        if isinstance(self._rule, Grid):
            margin = np.abs(self._histogram(name, _ROUGH).cdf(quantiles) - LEVELS) + self._rule.error
        else:
            margin = self._rule.margin(self._below(name, quantiles))
        reach = np.abs(batch.ppf(np.array([LEVELS - margin, LEVELS + margin])) - quantiles).max()
        sd = math.sqrt(batch.variance) if math.isfinite(batch.variance) else np.ptp(quantiles) / SDS_BETWEEN_LEVELS
        return float(reach / max(sd, self._least_sd(name)))

    def _below(self, name: str, quantiles: Array) -> Array:
        """The probability at each node that the scale is below each of these."""
        values, factor = self._at_the_nodes[name], self._factor(name)
        if isinstance(factor, PointMass):
            return (values <= quantiles[:, None]).astype(float)
        levels = np.linspace(_TAIL, 1 - _TAIL, _FINE.bins_per_sd)
        return np.asarray(np.interp(quantiles[:, None] / values, factor.ppf(levels), levels))


def _narrowest_half(segments: _Segments) -> float:
    """The length of the shortest interval that holds half of the mass."""
    few = slice(None, None, 1 + len(segments.mass) // _FINE.steps)
    order = np.argsort(segments.start[few])
    values, below = segments.start[few][order], np.cumsum(segments.mass[few][order])
    levels = np.linspace(0.0, 0.5, 11) * below[-1]
    return float(np.min(np.interp(levels + below[-1] / 2, below, values) - np.interp(levels, below, values)))


def _convolved(first: Array, second: Array) -> Array:
    """scipy.signal would do this, and would import scipy.stats."""
    size = next_fast_len(len(first) + len(second), real=True)
    return np.asarray(np.maximum(irfft(rfft(first, size) * rfft(second, size), size), 0.0))


def _binned(segments: _Segments, edges: Array) -> Array:
    """The mass in each of some equal bins. A segment is a step up in the density, and later a step down."""
    bins = len(edges) - 1
    start, end = ((x - edges[0]) / (edges[-1] - edges[0]) * bins for x in segments[:2])
    low = np.clip(np.minimum(start, end), 0, bins - 1)
    high = np.clip(np.maximum(start, end), low + _LEAST_LENGTH, bins - 1 + _LEAST_LENGTH)
    height = segments.mass / (high - low)

    place, change = np.append(low, high), np.append(height, -height)
    inside = place.astype(int)
    in_its_own_bin = np.bincount(inside, change * (inside + 1 - place), bins)
    in_later_bins = np.cumsum(np.bincount(inside + 1, change, bins + 1))[:bins]
    return np.asarray(np.maximum(in_its_own_bin + in_later_bins, 0.0))
