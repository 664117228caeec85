"""A posterior that is known through draws: a Markov chain's, or an importance sampler's."""

from functools import cached_property

import numpy as np

from ..arrays import Array, blocks, sum_of_squares
from ..data.summary import triangular_factor
from ..existence import finite_moments
from ..regression import Draws, Regression
from .distributions.empirical import Empirical, EmpiricalScale
from .distributions.frozen import Pieces
from .distributions.mixture import Mixture
from .distributions.scales import ScaleBatch
from .joint import Posterior

_GROUPS = 24
_NEAR = 0.1
"""Where the line's variance is below this share of the noise's, its shape does not show in the predictive."""


def _mean_and_root(theta: Array, mass: Array) -> tuple[Array, Array]:
    mean = theta[0] + mass @ (theta - theta[0])
    deviations = np.sqrt(mass)[:, None] * (theta - mean)
    return mean, triangular_factor(deviations) if len(theta) > 2 * theta.shape[1] else deviations


class ParticlePosterior(Posterior):
    def __init__(self, regression: Regression, draws: Draws, mass: Array | None = None) -> None:
        super().__init__(regression)
        self.draws = draws
        self.mass = np.full(len(draws.theta), 1 / len(draws.theta)) if mass is None else mass
        self.effective_draws = 1 / float(self.mass @ self.mass)

    @cached_property
    def centre(self) -> Array:
        theta = self.draws.theta
        return np.asarray(theta[0] + self.mass @ (theta - theta[0]))

    @cached_property
    def _root(self) -> Array:
        return _mean_and_root(self.draws.theta, self.mass)[1]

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
    def _groups(self) -> list[tuple[float, float, Array, Array]]:
        """Draws pooled by their noise sd: each group's mass, mean σ², and the mean and root of its θ."""
        order = np.argsort(self.draws.noise_sd, kind="stable")
        # Groups get smaller toward the large σ, which make the predictive's tails.
        edges = np.searchsorted(np.cumsum(self.mass[order]), 1 - np.linspace(1, 0, _GROUPS + 1)[1:-1] ** 2)
        groups = []
        for members in np.split(order, edges):
            if total := float(self.mass[members].sum()):
                mass, draws = self.mass[members] / total, self.draws.take(members)
                groups.append((total, float(mass @ draws.noise_sd**2), *_mean_and_root(draws.theta, mass)))
        return groups

    def _grouped(self, rows: Array) -> Mixture:
        loc = np.column_stack([rows @ mean for _, _, mean, _ in self._groups])
        variance = np.column_stack([noise + sum_of_squares(rows @ root.T) for _, noise, _, root in self._groups])
        return Mixture(np.array([mass for mass, *_ in self._groups]), loc, np.sqrt(variance))

    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        return self.draws.take(rng.choice(len(self.mass), count, p=self.mass))

    def scale_batch(self, name: str) -> ScaleBatch:
        return EmpiricalScale(self.draws.scales[name], self.mass, finite_moments(self.regression)[name])
