"""A posterior that is known through draws: a Markov chain's, or an importance sampler's."""

import math
from functools import cached_property

import numpy as np

from ..arrays import Array, blocks, weighted_mean
from ..data.summary import triangular_factor
from ..existence import finite_moments
from ..likelihoods.base import Likelihood
from ..model import NOISE_SD
from ..priors.groups import new_level_variance
from ..regression import Draws, Functions, Regression
from .components import Components
from .cumulants import Cumulants
from .distributions.batch import Batch
from .distributions.empirical import Empirical, EmpiricalScale
from .distributions.frozen import Pieces
from .distributions.mixture import Mixture
from .distributions.noise import NoiseMixture, WithGaussian
from .distributions.scales import ScaleBatch
from .few_nodes import FewNodes, gauss_nodes
from .moments import Moments
from .sketch import Sketch
from .subsets import Subsets

_POOLS = 24
"""Into which draws are pooled by σ. Within one, σ varies too little to show in a 95% interval."""
_POOLS_WITH_SHAPES = (6, 8)
"""The same by each learned shape of the noise, and then by σ."""
_NEAR = 0.1
"""Where the line's variance is below this share of σ², its shape within a pool does not show in the predictive."""
GAUSS_NODES = np.array([-math.sqrt(3), 0.0, math.sqrt(3)])
GAUSS_MASS = np.array([1 / 6, 2 / 3, 1 / 6])
"""Gauss and Hermite's rule, which stands for such a line beside noise that is not Gaussian."""
_MOST_COMPONENTS = 4096
"""Of such noise, whose cdf is slow. More weighted draws than this are thinned evenly along the line."""
_SKETCH_SHARE = 0.25
"""The error that a sketch may have, beside that of a mean of the draws."""


def _root(theta: Array, mass: Array) -> Array:
    """R, where the covariance is RᵀR: the weighted deviations, or their triangular factor if that is far smaller."""
    deviations = np.sqrt(mass)[:, None] * (theta - weighted_mean(mass, theta))
    return triangular_factor(deviations) if len(theta) > 2 * theta.shape[1] else deviations


class Particles(Components):
    def __init__(self, regression: Regression, draws: Draws, mass: Array | None = None) -> None:
        self.regression = regression
        self.draws = draws
        self.mass = np.full(len(draws.theta), 1 / len(draws.theta)) if mass is None else mass

    @property
    def _likelihood(self) -> Likelihood:
        """An outcome's predictive is in response.py, and needs only the draws."""
        return self.regression.model.additive

    @property
    def effective_draws(self) -> float:
        return 1 / float(self.mass @ self.mass)

    @cached_property
    def moments(self) -> Moments:
        draws = self.draws
        noise_variance = math.inf
        if self.regression.model.tail_power > 2 and not self.regression.model.outcome:
            noise_variance = float(self.mass @ (draws.noise_sd**2 * self._likelihood.variance(draws.scales)))
        return Moments(weighted_mean(self.mass, draws.theta), noise_variance, self._slopes)

    def _slopes(self, rows: Array) -> Array:
        return np.asarray(rows @ self._root.T)

    @cached_property
    def _root(self) -> Array:
        return _root(self.draws.theta, self.mass)

    @cached_property
    def mean_effects(self) -> tuple[Array, ...]:
        return tuple(np.tensordot(self.mass, effects, 1) for effects in self.draws.effects)

    def scale_batch(self, name: str) -> ScaleBatch:
        values = self.regression.model.reported(self.draws.scales)[name]
        return EmpiricalScale(values, self.mass, finite_moments(self.regression)[name])

    def sample(self, count: int, rng: np.random.Generator, *, effects: bool = True) -> Draws:
        draws = self.draws if effects else self.draws._replace(effects=())
        return draws.take(rng.choice(len(self.mass), count, p=self.mass))

    # The distributions of linear functions

    def pieces(self, functions: Functions, noise: bool) -> Pieces:
        is_near = np.zeros(len(functions.rows), dtype=bool)
        if noise and not functions.members:
            is_near = self.moments.variances(functions.rows) * (self.mass @ self.draws.noise_sd**-2.0) < _NEAR
        near, far = np.flatnonzero(is_near), np.flatnonzero(~is_near)
        for part in blocks(len(near), len(GAUSS_NODES) * math.prod(_POOLS_WITH_SHAPES)):
            yield near[part], self._by_pools(functions.rows[near[part]])
        for part in blocks(len(far), len(self.mass)):
            for columns, batch in self._by_draws(functions.take(far[part]), noise):
                yield far[part][columns], batch

    def _by_draws(self, functions: Functions, noise: bool) -> Pieces:
        """A component for each draw."""
        draws, model = self.draws, self.regression.model
        lines = self.regression.line(draws, functions).T
        if not functions.members:
            yield np.arange(len(lines)), self._around(lines) if noise else Empirical(lines, self.mass)
            return
        variance = new_level_variance(model.groupings, draws.scales, functions.members).T
        is_new = variance.any(axis=1)
        if not is_new.all():
            known = lines[~is_new]
            yield np.flatnonzero(~is_new), self._around(known) if noise else Empirical(known, self.mass)
        if noise and not self._likelihood.is_gaussian:
            for k in np.flatnonzero(is_new)[:, None]:
                yield k, WithGaussian(self._noise_mixture(self.mass, lines[k], slice(None)), variance[k])
        elif is_new.any():
            sds = np.sqrt(variance[is_new] + noise * draws.noise_sd**2)
            yield np.flatnonzero(is_new), Mixture(self.mass, lines[is_new], sds)

    def _around(self, lines: Array) -> Batch:
        """The noise around ``lines``, of shape (k, draws)."""
        if self._likelihood.is_gaussian:
            return Mixture(self.mass, lines, self.draws.noise_sd[None])
        if len(self.mass) <= _MOST_COMPONENTS or np.ptp(self.mass) == 0:
            return self._noise_mixture(self.mass, lines, slice(None))
        levels = (np.arange(_MOST_COMPONENTS) + 0.5) / _MOST_COMPONENTS
        kept = np.array([order[np.searchsorted(np.cumsum(self.mass[order]), levels)] for order in lines.argsort()])
        even = np.full(_MOST_COMPONENTS, 1 / _MOST_COMPONENTS)
        return self._noise_mixture(even, np.take_along_axis(lines, kept, axis=1), kept)

    def _noise_mixture(self, mass: Array, loc: Array, draw: Array | slice) -> NoiseMixture:
        """Each component has the noise of its ``draw``."""
        shapes = {name: self.draws.scales[name][draw] for name in self.regression.model.shapes}
        return NoiseMixture(self._likelihood, mass, loc, self.draws.noise_sd[draw], shapes)

    def _by_pools(self, rows: Array) -> Batch:
        """A component, or three, for each pool of draws."""
        mass, pools = map(np.array, zip(*self._pools, strict=True))
        loc = np.column_stack([rows @ pool.moments.theta for pool in pools])
        variance = np.column_stack([pool.moments.variances(rows) for pool in pools])
        if self._likelihood.is_gaussian:
            return Mixture(mass, loc, np.sqrt(variance + [pool.moments.noise_variance for pool in pools]))

        def mean(name: str, power: float) -> Array:
            means = [(pool.mass @ pool.draws.scales[name] ** power) ** (1 / power) for pool in pools]
            return np.repeat(means, len(GAUSS_NODES))

        nodes = (loc[..., None] + np.sqrt(variance)[..., None] * GAUSS_NODES).reshape(len(rows), -1)
        # Tails grow with the inverse of a shape such as degrees of freedom.
        shapes = {name: mean(name, power=-1.0) for name in self.regression.model.shapes}
        return NoiseMixture(self._likelihood, np.outer(mass, GAUSS_MASS).ravel(), nodes, mean(NOISE_SD, 1.0), shapes)

    @cached_property
    def _pools(self) -> list[tuple[float, "Particles"]]:
        """Draws with much the same noise, and their mass."""
        model, draws = self.regression.model, self.draws._replace(effects=())
        learned = [name for name in model.shapes if name in model.hyperpriors]
        pools = [np.flatnonzero(self.mass)]
        for name in learned:
            pools = [part for pool in pools for part in self._split(pool, -draws.scales[name], _POOLS_WITH_SHAPES[0])]
        count = _POOLS_WITH_SHAPES[1] if learned else _POOLS
        pools = [part for pool in pools for part in self._split(pool, draws.noise_sd, count)]
        totals = [float(self.mass[pool].sum()) for pool in pools]
        return [
            (total, Particles(self.regression, draws.take(pool), self.mass[pool] / total))
            for total, pool in zip(totals, pools, strict=True)
        ]

    def _split(self, members: Array, values: Array, count: int) -> list[Array]:
        """The pools get smaller toward the large values, which make the predictive's tails."""
        members = members[np.argsort(values[members], kind="stable")]
        below = np.cumsum(self.mass[members])
        levels = below[-1] * (1 - np.linspace(1, 0, count + 1)[1:-1] ** 2)
        return [pool for pool in np.split(members, np.searchsorted(below, levels)) if len(pool)]

    @cached_property
    def sketch(self) -> Sketch | None:
        """Without groups: Gauss nodes of log σ, along which θ's mean is straight and its covariance goes with σ²."""
        if not self._likelihood.is_gaussian:
            return None
        tolerance = _SKETCH_SHARE / np.sqrt(self.effective_draws)
        if self.regression.model.groupings:
            mean = Draws(self.centre[None], {}, tuple(own[None] for own in self.mean_effects))
            return Cumulants(tolerance, self.regression, self.draws, self.mass, mean)
        log_noise = np.log(self.draws.noise_sd)
        middle = weighted_mean(self.mass, log_noise)
        x = log_noise - middle
        deviations = self.draws.theta - self.moments.theta
        slope = (self.mass * x) @ deviations / (self.mass @ x**2 or 1.0)
        root = _root(deviations - np.outer(x, slope), self.mass) / np.sqrt(self.moments.noise_variance)
        nodes, mass = gauss_nodes(x, self.mass)
        return FewNodes(
            mass=mass,
            centre=self.moments.theta,
            shifts=np.outer(nodes, slope),
            root=root.T,
            variances=np.ones((len(mass), len(root))),
            noise=np.exp(middle + nodes),
            df=np.inf,
            tolerance=tolerance,
        )

    # Under a prior with a spike

    @property
    def _included(self) -> Array:
        model = self.regression.model
        return np.asarray(self.regression.units(self.draws.theta)[:, model.places(model.block)] != 0)

    @property
    def prob_included(self) -> Array:
        return np.asarray(np.minimum(self.mass @ self._included, 1.0))

    @property
    def subsets(self) -> Subsets:
        distinct, where = np.unique(self._included, axis=0, return_inverse=True)
        return Subsets(distinct, np.bincount(where, self.mass))
