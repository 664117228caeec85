"""The EP posterior: a mixture over a grid of scales. For one weight or orthogonal columns it is exact."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ...arrays import Array, blocks, sum_of_squares, weighted_mean
from ...engine import grid
from ...engine.collapsed import Collapsed
from ...engine.grid import THOROUGH, THRIFTY
from ...engine.guide import Guide
from ...engine.landmarks import landmarks
from ...engine.marginals import ScaleMarginals
from ...engine.modes import LogFunction, Mode, maximise
from ...engine.space import Space
from ...limits import require_resolved
from ...model import NOISE_SD, PRIOR_SCALE
from ...posterior.accuracy import Accuracy
from ...posterior.components import Twin
from ...posterior.distributions.frozen import Pieces
from ...posterior.distributions.mixture import Mixture
from ...posterior.distributions.scales import ScaleBatch
from ...posterior.distributions.tilted import Tilted, TiltedMixture
from ...posterior.moments import Moments
from ...regression import Draws, Functions, Regression
from ...spectrum import Spectrum
from .importance import MOST_COLUMNS
from .propagation import Propagation
from .sites import Approximation, cavity

_WHERE_EXACT = THOROUGH._replace(stride=2, most_nodes=5_000)
"""With no error of EP's to hide behind, the grid is as fine as a Gaussian prior's, but wastes fewer nodes."""
_WHERE_APPROXIMATE = THRIFTY._replace(tolerance=5e-2)
"""Where nothing corrects EP, its own error is far above what a finer grid would remove."""
_HOPELESS = 50.0
"""A mode of the Gaussian prior with this much less log mass than its best is not worth a climb by EP."""
_ROUGHLY = 0.05
"""In log density. A climb by EP is dear, and ends this near to its peak."""
_ORTHOGONAL = 1e-12
"""A correlation that is rounding."""
_MOST_KEPT = 10_000_000
"""Numbers in the nodes' factors."""
_MOST_CHECKED = 64
"""Beyond this width, columns that outnumber the rank twice over are taken as correlated, to spare a square matrix."""


def orthogonal(spectrum: Spectrum) -> bool:
    """Whether the weights are independent given the scales."""
    if len(spectrum.basis) > max(_MOST_CHECKED, 2 * spectrum.rank):
        return False
    design = spectrum.basis * spectrum.singular
    gram = design @ design.T
    norms = np.sqrt(gram.diagonal())
    return bool((np.abs(np.triu(gram, 1)) <= _ORTHOGONAL * np.outer(norms, norms)).all())


def may_have_two_modes(regression: Regression) -> bool:
    """Park and Casella's case: either the weights explain the data, or the noise does."""
    return NOISE_SD in regression.model.hyperpriors and not regression.model.block.relative


def _log_density(space: Space, propagation: Propagation, points: Array) -> Array:
    logs = space.logs(points)
    return np.asarray(space.log_prior(points) + propagation.solve(logs.absolute, logs.noise).log_likelihood)


def scale_density(space: Space) -> LogFunction:
    """EP's log density of the scales, less the baseline of ``Noise``."""
    return partial(_log_density, space, Propagation(space.regression))


def _scale_modes(gaussian: Collapsed, log_density: LogFunction) -> list[Mode]:
    """EP is too dear for a search of the whole space, so it climbs from the modes under a Gaussian prior."""
    main = gaussian.modes[0]
    starts = [mode for mode in gaussian.modes if mode.log_mass >= main.log_mass - _HOPELESS]
    if may_have_two_modes(gaussian.regression):  # Start also where the weights explain nothing, and where all.
        is_noise = np.array(gaussian.space.names) == NOISE_SD
        for log_noise in landmarks(gaussian.regression).log_noise[:2]:
            coordinate = gaussian.space.coordinate(NOISE_SD, np.array(log_noise))
            starts.append(main._replace(point=np.where(is_noise, coordinate, main.point)))
    found = [maximise(log_density, start.point, _ROUGHLY, start.width) for start in starts]
    return sorted(found, key=lambda mode: -mode.log_mass)


def guide(regression: Regression) -> Guide:
    if not may_have_two_modes(regression):
        return Guide(regression)
    gaussian = Collapsed(regression, Space(regression, keep_noise=True))  # It may favour the wrong one of the two.
    return Guide(regression, _scale_modes(gaussian, scale_density(gaussian.space)))


class _Marginals(NamedTuple):
    """Shapes are (nodes, weights)."""

    mean: Array
    """Of u."""
    cavity_mean: Array
    cavity_variance: Array
    """These two are of x = u/t."""


class Propagated(Twin):
    """A single weight has EP's tilted marginal, with its kink. Other linear functions have EP's Gaussian one."""

    def __init__(self, regression: Regression) -> None:
        self.regression = regression
        self.exact = orthogonal(regression.spectrum)
        self.space = Space(regression, keep_noise=True)
        self.gaussian = Collapsed(regression, self.space)
        propagation = Propagation(regression)
        self.approximator = propagation.approximator

        log_density = partial(_log_density, self.space, propagation)
        modes = _scale_modes(self.gaussian, log_density)
        inexact = THRIFTY if self.approximator.width <= MOST_COLUMNS else _WHERE_APPROXIMATE
        self.grid = grid.integrate(self.space.integrand(log_density), modes, _WHERE_EXACT if self.exact else inexact)
        require_resolved(self.grid.rounding)
        self.mass = self.grid.mass
        self.log_evidence = self.gaussian.noise.log_baseline + self.grid.log_total

        logs = self.space.logs(self.grid.points)
        self.solved = propagation.solve(logs.absolute, logs.noise)
        self._kept: dict[int, Approximation] = {}
        self.t = np.exp(logs.absolute)
        self.noise = np.exp(logs.noise)
        self.prior_scale = np.exp(logs.scale)

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy("expectation propagation" + self.grid_in_words, math.inf, math.inf, math.inf)

    @property
    def grid_in_words(self) -> str:
        if not self.space.names:
            return ""
        return f" on a grid over {' and '.join(self.space.names)} ({len(self.mass)} nodes)"

    def _approximations(self) -> Iterator[tuple[slice, Approximation]]:
        """On wide data they are made afresh each time, since a factor per node is too much to keep."""
        for part in self.approximator.parts(len(self.mass)):
            q = self._kept.get(part.start) or self.approximator.approximate(self.solved.nodes.take(part))
            if len(self.mass) * self.approximator.basis.size <= _MOST_KEPT:
                self._kept[part.start] = q
            yield part, q

    @cached_property
    def _marginals(self) -> _Marginals:
        nodes = self.solved.nodes
        mean = np.empty(nodes.shift.shape)
        cavity_precision = np.empty(nodes.shift.shape)
        for part, q in self._approximations():
            mean[part] = q.mean
            cavity_precision[part] = q.cavity_precision
        cavity_mean, cavity_variance = cavity(mean, cavity_precision, nodes.precision, nodes.shift)
        if self.exact:  # The tilted moments are then right, however loosely EP has converged.
            mean, _ = Tilted(cavity_mean, cavity_variance).moments
        return _Marginals(self.t[:, None] * mean, cavity_mean, cavity_variance)

    @cached_property
    def _unit_mean(self) -> Array:
        return weighted_mean(self.mass, self._marginals.mean)

    @cached_property
    def centre(self) -> Array:
        """It spares a fit the covariance, which is dear on wide data."""
        return self.regression.expand(self._unit_mean)

    @cached_property
    def moments(self) -> Moments:
        marginals = self._marginals
        weight = self.mass * self.t**2
        if self.exact:
            _, variance = Tilted(marginals.cavity_mean, marginals.cavity_variance).moments
            within = np.diag(weight @ variance)
        else:
            within = np.asarray(sum(q.covariance.pooled(weight[part]) for part, q in self._approximations()))
        return Moments.of_units(self.regression, self.mass, marginals.mean, within, float(self.mass @ self.noise**2))

    def single_weights(self, rows: Array) -> Array:
        """Which linear functions involve one entry of u and nothing else."""
        _, penalised, flat = self.regression.project(rows)
        return np.asarray((np.count_nonzero(penalised, axis=1) == 1) & ~flat.any(axis=1))

    def pieces(self, functions: Functions, noise: bool) -> Pieces:
        rows = functions.rows
        single = np.zeros(len(rows), dtype=bool) if noise else self.single_weights(rows)
        for columns in self._in_blocks(single):
            yield columns, self._tilted_mixture(rows[columns])
        for columns in self._in_blocks(~single):
            yield columns, self._gaussian_mixture(rows[columns], noise)

    def _in_blocks(self, chosen: Array) -> Iterator[Array]:
        index = np.flatnonzero(chosen)
        cells = max(TiltedMixture.CELLS * len(self.mass), self.regression.size)
        return (index[part] for part in blocks(len(index), cells))

    def _tilted_mixture(self, rows: Array) -> TiltedMixture:
        """Each row is constant + factor × uⱼ."""
        constant, penalised, _ = self.regression.project(rows)
        j = np.abs(penalised).argmax(axis=1)
        factor = penalised.sum(axis=1, keepdims=True)
        tilted = Tilted(np.sign(factor) * self._marginals.cavity_mean.T[j], self._marginals.cavity_variance.T[j])
        return TiltedMixture(self.mass, constant, np.abs(factor) * self.t, tilted)

    def _gaussian_mixture(self, rows: Array, noise: bool) -> Mixture:
        _, penalised, flat = self.regression.project(rows)
        loc = (rows @ self.centre)[:, None] + penalised @ (self._marginals.mean - self._unit_mean).T
        variance = np.outer(sum_of_squares(flat), self.noise**2)
        if noise:
            variance += self.noise**2
        for nodes, q in self._approximations():
            for few in blocks(len(rows), q.covariance.root[..., 0].size):
                variance[few, nodes] += q.covariance.variances(penalised[few]).T * self.t[nodes] ** 2
        return Mixture(self.mass, loc, np.sqrt(variance))

    def sample(self, count: int, rng: np.random.Generator, *, effects: bool = True) -> Draws:
        node = rng.choice(len(self.mass), count, p=self.mass)
        x = np.empty((count, self.approximator.width))
        for each in np.unique(node):
            here = node == each
            x[here] = self._sample_node(each, int(here.sum()), rng)
        noise = self.noise[node]
        flat_error = noise[:, None] * rng.standard_normal((count, self.regression.flat_count))
        theta = self.regression.expand(self.t[node, None] * x, flat_error)
        return Draws(theta, {NOISE_SD: noise, PRIOR_SCALE: self.prior_scale[node]})

    def _sample_node(self, node: int, count: int, rng: np.random.Generator) -> Array:
        spectrum = self.regression.spectrum
        q = self.approximator.approximate(self.solved.nodes.take(slice(node, node + 1)))
        root = q.covariance.root[0]
        free = q.covariance.free
        z = rng.standard_normal((count, self.approximator.width))
        if free is None:
            return np.asarray(q.mean + z @ root)
        # Matheron's rule: draw from the sites' prior, observe that with noise, and take off what the data would show.
        prior_draw = z * np.sqrt(free)
        errors = rng.standard_normal((count, spectrum.rank)) * self.noise[node] / (self.t[node] * spectrum.singular)
        observed = prior_draw + errors @ spectrum.basis.T
        return np.asarray(q.mean + prior_draw - (observed / free) @ root.T @ root)

    def scale_batch(self, name: str) -> ScaleBatch:
        return ScaleMarginals(self.gaussian, self.grid).of(name)
