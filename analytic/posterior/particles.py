"""A posterior that is known through draws: a Markov chain's, or an importance sampler's."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, blocks, sum_of_squares, weighted_mean
from ..data.summary import triangular_factor
from ..existence import finite_moments
from ..regression import Draws, Regression
from .distributions.empirical import Empirical, EmpiricalScale
from .distributions.frozen import Pieces
from .distributions.mixture import Mixture
from .distributions.scales import ScaleBatch
from .joint import Posterior
from .sketch import Sketch, gauss_nodes
from .subsets import Subsets

_GROUPS = 24
"""The Gaussians into which draws are pooled. Within one, σ varies too little to show in a 95% interval."""
_NEAR = 0.1
"""Where the line's variance is below this share of the noise's, its shape does not show in the predictive."""
_SKETCH_SHARE = 0.25
"""The error that a sketch may have, beside that of a mean of the draws."""


class _Group(NamedTuple):
    """Draws with much the same noise sd."""

    mass: float
    noise_variance: float
    mean: Array
    root: Array
    """Of θ, whose covariance is rootᵀ·root."""


def _root(theta: Array, mass: Array) -> Array:
    """The weighted deviations, or their triangular factor where that has under half as many rows."""
    deviations = np.sqrt(mass)[:, None] * (theta - weighted_mean(mass, theta))
    return triangular_factor(deviations) if len(theta) > 2 * theta.shape[1] else deviations


class ParticlePosterior(Posterior):
    def __init__(self, regression: Regression, draws: Draws, mass: Array | None = None) -> None:
        super().__init__(regression)
        self.draws = draws
        self.mass = np.full(len(draws.theta), 1 / len(draws.theta)) if mass is None else mass
        self.effective_draws = 1 / float(self.mass @ self.mass)

    @cached_property
    def centre(self) -> Array:
        return weighted_mean(self.mass, self.draws.theta)

    @cached_property
    def _root(self) -> Array:
        return _root(self.draws.theta, self.mass)

    def covariance(self, rows: Array) -> Array:
        root = rows @ self._root.T
        return np.asarray(root @ root.T)

    def variance(self, rows: Array) -> Array:
        return sum_of_squares(rows @ self._root.T)

    @cached_property
    def noise_variance(self) -> float:
        return float(self.mass @ self.draws.noise_sd**2)

    def empirical(self, rows: Array) -> Empirical:
        return Empirical(rows @ self.draws.theta.T, self.mass)

    def pieces(self, rows: Array, noise: bool) -> Pieces:
        near = np.zeros(len(rows), dtype=bool)
        if noise:
            near = self.variance(rows) * (self.mass @ self.draws.noise_sd**-2.0) < _NEAR
        if near.any():
            yield np.flatnonzero(near), self._grouped(rows[near])
        far = np.flatnonzero(~near)
        for part in blocks(len(far), len(self.mass)):
            chosen = rows[far[part]]
            if noise:
                yield far[part], Mixture(self.mass, chosen @ self.draws.theta.T, self.draws.noise_sd[None])
            else:
                yield far[part], self.empirical(chosen)

    @cached_property
    def _groups(self) -> list[_Group]:
        order = np.argsort(self.draws.noise_sd, kind="stable")
        # Groups get smaller toward the large σ, which make the predictive's tails.
        levels = 1 - np.linspace(1, 0, _GROUPS + 1)[1:-1] ** 2
        groups = []
        for members in np.split(order, np.searchsorted(np.cumsum(self.mass[order]), levels)):
            total = float(self.mass[members].sum())
            if total > 0:
                mass = self.mass[members] / total
                draws = self.draws.take(members)
                noise_variance = float(mass @ draws.noise_sd**2)
                groups.append(_Group(total, noise_variance, weighted_mean(mass, draws.theta), _root(draws.theta, mass)))
        return groups

    def _grouped(self, rows: Array) -> Mixture:
        groups = self._groups
        loc = np.column_stack([rows @ group.mean for group in groups])
        variance = np.column_stack([group.noise_variance + sum_of_squares(rows @ group.root.T) for group in groups])
        return Mixture(np.array([group.mass for group in groups]), loc, np.sqrt(variance))

    @cached_property
    def sketch(self) -> Sketch | None:
        """Gauss nodes of log σ, along which θ has a straight mean and a covariance in proportion to σ²."""
        model = self.regression.model
        if model.likelihood.needs_rows or model.groupings:
            return None
        log_noise = np.log(self.draws.noise_sd)
        middle = weighted_mean(self.mass, log_noise)
        x = log_noise - middle
        deviations = self.draws.theta - self.centre
        slope = (self.mass * x) @ deviations / (self.mass @ x**2 or 1.0)
        root = _root(deviations - np.outer(x, slope), self.mass) / np.sqrt(self.noise_variance)
        nodes, mass = gauss_nodes(x, self.mass)
        return Sketch(
            mass=mass,
            centre=self.centre,
            shifts=np.outer(nodes, slope),
            root=root.T,
            variances=np.ones((len(mass), len(root))),
            noise=np.exp(middle + nodes),
            df=np.inf,
            tolerance=_SKETCH_SHARE / np.sqrt(self.effective_draws),
        )

    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        return self.draws.take(rng.choice(len(self.mass), count, p=self.mass))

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

    def scale_batch(self, name: str) -> ScaleBatch:
        values = self.regression.model.reported(self.draws.scales)[name]
        return EmpiricalScale(values, self.mass, finite_moments(self.regression)[name])
