"""A twin whose quantiles and predictive distributions are read from draws that no Markov chain made."""

from abc import abstractmethod

import numpy as np
import scipy  # It loads scipy.stats, which is slow, only if that is used.

from ...arrays import TINY, Array
from ...posterior.distributions.empirical import Empirical
from ...posterior.distributions.frozen import Pieces
from ...posterior.joint import Solution
from ...posterior.particles import ParticlePosterior
from ...regression import Draws

SEED = 19880401
STANDARD_ERRORS = 5.0
"""In a stated error."""
_LEVELS = np.array([[0.025], [0.5], [0.975]])
"""The quantiles whose error is stated."""
_HALF_CELL = 2.0**-31
"""Sobol points have 30 bits, and may be 0. This moves each to the middle of its cell."""


def uniforms(count: int, dimensions: int, rng: np.random.Generator) -> Array:
    """``count`` is a power of two."""
    return np.asarray(scipy.stats.qmc.Sobol(dimensions, rng=rng).random(count) + _HALF_CELL)


class DrawnSolution(Solution):
    @property
    @abstractmethod
    def particles(self) -> ParticlePosterior: ...

    def pieces(self, rows: Array, noise: bool) -> Pieces:
        return self.particles.pieces(rows, noise)

    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        return self.particles.sample(count, rng)

    def parameters(self, scales: list[str]) -> Array:
        """The draws of the coefficients and of these scales, a parameter to a row."""
        draws = self.particles.draws
        return np.vstack([self.regression.coefficients(draws.theta).T, *(draws.scales[name] for name in scales)])

    def quantile_error(self, scales: list[str], sds: Array) -> float:
        """In sds: how far a quantile of ``parameters`` moves when its level moves by the error of the cdf there."""
        draws = Empirical(self.parameters(scales), self.particles.mass)
        levels = np.tile(_LEVELS, len(sds))
        margins = STANDARD_ERRORS * np.sqrt(levels * (1 - levels) / self.effective_tail_draws)
        quantiles = draws.ppf(levels)
        moved = np.maximum(quantiles - draws.ppf(levels - margins), draws.ppf(levels + margins) - quantiles)
        return float((moved / np.maximum(sds, TINY)).max())
