"""The EP posterior: a mixture over a grid of scales. For one weight or orthogonal columns it is exact."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from scipy.interpolate import RBFInterpolator, make_interp_spline
from scipy.interpolate import RectBivariateSpline as Surface

from ...arrays import Array, blocks, sum_of_squares
from ...model import NOISE_SD, PRIOR_SCALE
from ...posterior.accuracy import Accuracy
from ...posterior.distributions.frozen import Pieces
from ...posterior.distributions.mixture import Mixture
from ...posterior.distributions.scales import ScaleBatch
from ...posterior.distributions.tilted import Tilted, TiltedMixture
from ...posterior.joint import Solution
from ...priors.laplace import Laplace
from ...regression import Draws, Regression
from ...spectrum import Spectrum
from ..scales.quadrature import THOROUGH, THRIFTY, Effort, Grid, LogFunction, Mode, climb, evaluate
from ..scales.space import ScaleSpace, log_landmarks
from ..spectral import gaussian
from .propagation import Approximation, Propagation, cavity


def orthogonal(spectrum: Spectrum) -> bool:
    """Whether the weights are independent given the scales."""
    if len(spectrum.basis) > max(64, 2 * spectrum.rank):
        return False
    design = spectrum.basis * spectrum.singular
    gram = design @ design.T
    return bool((np.abs(np.triu(gram, 1)) <= 1e-12 * np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))).all())


def may_have_two_modes(regression: Regression) -> bool:
    """Park and Casella's case: either the weights explain the data, or the noise does."""
    model = regression.model
    return isinstance(model.block.prior, Laplace) and NOISE_SD in model.hyperpriors and not model.block.relative


def scale_modes(regression: Regression, propagation: Propagation) -> list[Mode]:
    """EP is too dear for a search of the whole space, so it climbs from the modes of the Gaussian twin."""
    space = ScaleSpace(regression)
    function = space.log_posterior(propagation.log_likelihood)
    found = space.modes(partial(gaussian.log_likelihood, regression))
    starts = [(mode.point, 1.5 * mode.width) for mode in found if mode.log_mass > max(m.log_mass for m in found) - 50]
    if may_have_two_modes(regression):
        starts += [(np.array([mark, *found[0].point[1:]]), starts[0][1]) for mark in log_landmarks(regression)[0][:2]]
    return [climb(function, *start) for start in starts]


def scale_grid(regression: Regression, propagation: Propagation, effort: Effort) -> Grid:
    return ScaleSpace(regression).grid(propagation.log_likelihood, scale_modes(regression, propagation), effort)


def evidence_function(regression: Regression) -> Callable[[Regression], float]:
    """EP's log evidence of regressions that differ from this one only in their scales."""
    propagation = Propagation(regression.spectrum)
    return lambda variant: scale_grid(variant, propagation, THRIFTY._replace(tolerance=1e-3)).log_total


class PropagatedPosterior(Solution):
    """A single weight has EP's tilted marginal, with its kink. Other linear functions have EP's Gaussian one."""

    def __init__(self, regression: Regression) -> None:
        super().__init__(regression)
        self.exact = orthogonal(regression.spectrum)
        self.space, self.propagation = ScaleSpace(regression), Propagation(regression.spectrum)
        effort = THOROUGH._replace(stride=2, most_nodes=5_000) if self.exact else THRIFTY
        self.grid = scale_grid(regression, self.propagation, effort)
        logs = self.space.logs(self.grid.points)
        index = self.propagation.locate(logs.absolute, logs.noise)
        self.nodes, self.log_likelihood = (self.propagation.solved.take(index), self.propagation.log_likelihoods[index])
        self.mass, self.log_evidence = self.grid.mass, self.grid.log_total
        self.scale, self.noise, self.prior_scale = (np.exp(logs.absolute), np.exp(logs.noise), np.exp(logs.scale))

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy("expectation propagation" + self.grid_in_words, math.inf, math.inf, math.inf)

    @property
    def grid_in_words(self) -> str:
        return f" on a grid over {' and '.join(self.space.names)} ({len(self.mass)} nodes)" * bool(self.space.names)

    def _approximations(self) -> Iterator[tuple[slice, Approximation]]:
        """Made afresh each time: a factor per node is too much to keep for wide data."""
        for part in self.propagation.parts(len(self.mass)):
            yield part, self.propagation.approximate(self.nodes.take(part))

    @cached_property
    def _marginals(self) -> tuple[Array, Array, Array]:
        """At each node: the mean of u, and the mean and variance of the cavities."""
        parts = [(q.mean, q.cavity_precision) for _, q in self._approximations()]
        mean, precision = (np.concatenate(values) for values in zip(*parts, strict=True))
        cavities = cavity(mean, precision, self.nodes.precision, self.nodes.shift)
        return self.scale[:, None] * (Tilted(*cavities).moments[0] if self.exact else mean), *cavities

    @cached_property
    def centre(self) -> Array:
        return self.regression.expand(self.mass @ self._marginals[0])

    @cached_property
    def noise_variance(self) -> float:
        return float(self.mass @ self.noise**2)

    @cached_property
    def _unit_covariance(self) -> Array:
        means, *cavities = self._marginals
        mass, deviations = (self.mass * self.scale**2, np.sqrt(self.mass)[:, None] * (means - self.mass @ means))
        if self.exact:
            within = np.diag(mass @ Tilted(*cavities).moments[1])
        else:
            within = np.asarray(sum(q.pooled(mass[part]) for part, q in self._approximations()))
        return np.asarray(within + deviations.T @ deviations)

    def covariance(self, rows: Array) -> Array:
        _, penalised, flat = self.regression.project(rows)
        return np.asarray(penalised @ self._unit_covariance @ penalised.T + self.noise_variance * flat @ flat.T)

    def variance(self, rows: Array) -> Array:
        _, penalised, flat = self.regression.project(rows)
        spread = np.maximum(np.vecdot(penalised @ self._unit_covariance, penalised), 0.0)
        return np.asarray(spread + self.noise_variance * sum_of_squares(flat))

    def single_weights(self, rows: Array) -> Array:
        """Which linear functions involve one penalised weight and nothing else."""
        return np.asarray((np.count_nonzero(rows, axis=1) == 1) & rows[:, self.regression.penalised].any(axis=1))

    def pieces(self, rows: Array, noise: bool) -> Pieces:
        means, centres, variances = self._marginals
        single = self.single_weights(rows) & (not noise)
        for chosen in (np.flatnonzero(single), np.flatnonzero(~single)):
            for part in blocks(len(chosen), max(4 * len(self.mass), self.regression.size)):
                constant, penalised, flat = self.regression.project(rows[chosen[part]])
                if single[chosen[0]]:
                    j, factor = np.abs(penalised).argmax(axis=1), penalised.sum(axis=1, keepdims=True)
                    tilted = Tilted(np.sign(factor) * centres.T[j], variances.T[j])
                    yield (chosen[part], TiltedMixture(self.mass, constant, np.abs(factor) * self.scale, tilted))
                    continue
                within = [
                    np.hstack([q.variances(penalised[few]) for few in blocks(len(flat), q.root[..., 0].size)])
                    for _, q in self._approximations()
                ]
                variance = np.vstack(within).T * self.scale**2 + np.outer(sum_of_squares(flat) + noise, self.noise**2)
                yield (chosen[part], Mixture(self.mass, constant[:, None] + penalised @ means.T, np.sqrt(variance)))

    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        """A draw of the sites' prior and of the noise, moved to the posterior by the usual linear update."""
        spectrum, node = self.regression.spectrum, rng.choice(len(self.mass), count, p=self.mass)
        x = np.empty((count, len(spectrum.basis)))
        for g in np.unique(node):
            q, here = self.propagation.approximate(self.nodes.take(g[None])), node == g
            root, z = q.root[0], rng.standard_normal(x[here].shape)
            if q.free is None:
                x[here] = q.mean + z @ root
                continue
            z *= np.sqrt(q.free)
            errors = rng.standard_normal((len(z), spectrum.rank)) * self.noise[g] / (self.scale[g] * spectrum.singular)
            x[here] = q.mean + z - ((z + errors @ spectrum.basis.T) / q.free) @ root.T @ root
        flat = self.noise[node, None] * rng.standard_normal((count, len(spectrum.flat_factor)))
        scales = {NOISE_SD: self.noise[node], PRIOR_SCALE: self.prior_scale[node]}
        return Draws(self.regression.expand(self.scale[node, None] * x, flat), scales)

    def scale_batch(self, name: str, grid: Grid | None = None) -> ScaleBatch:
        grid = grid or self.grid
        twin = self.space.log_posterior(partial(gaussian.log_likelihood, self.regression))
        return self.space.marginal(name, _interpolated(grid, twin), grid, Effort(16.0, 1e-3, 12, 400))


def _level(points: Array) -> Array:
    return np.zeros(len(points))


def _interpolated(grid: Grid, twin: LogFunction) -> LogFunction:
    """The log posterior between the nodes: the Gaussian twin's, plus a spline of the smooth difference."""
    spacing = sum(axis.log_spacing(i) for axis, i in zip(grid.axes, grid.index.T, strict=True))
    values = grid.log_mass - spacing
    if np.ptp(values - twin(grid.points)) > np.ptp(values):  # Where prior and data conflict, the twin is no guide.
        twin = _level
    difference, low, high = values - twin(grid.points), grid.index.min(axis=0) - 1, grid.index.max(axis=0) + 1
    ticks = [np.arange(a, b + 1.0) for a, b in zip(low, high, strict=True)]
    lattice = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1)
    table = np.full(lattice.shape[:-1], np.nan)
    table[tuple((grid.index - low).T)] = difference
    few = slice(None, None, 1 + len(values) // 600)
    empty = np.isnan(table)
    table[empty] = RBFInterpolator(grid.index[few], difference[few], kernel="cubic", smoothing=1e-6)(lattice[empty])
    spline = Surface(*ticks, table).ev if len(ticks) == 2 else make_interp_spline(*ticks, table)
    cap = grid.log_mass.max() - THRIFTY.depth - np.min(spacing)

    def function(points: Array) -> Array:
        index = np.column_stack([axis.index(x) for axis, x in zip(grid.axes, points.T, strict=True)])
        inside = np.clip(index, low, high)
        result = evaluate(twin, points) + spline(*inside.T)
        off_grid = empty[tuple(np.rint(inside - low).astype(int).T)]
        return np.where((inside == index).all(axis=1), np.where(off_grid, np.minimum(result, cap), result), -np.inf)

    return function
