"""The Laplace posterior as EP corrected by importance sampling, with its error measured."""

import math
from functools import cached_property

import numpy as np

from ...arrays import Array, blocks, one_thread
from ...posterior.accuracy import Accuracy
from ...posterior.distributions.empirical import Empirical, Recalibrated
from ...posterior.distributions.frozen import Pieces
from ...posterior.distributions.scales import ScaleBatch
from ...posterior.joint import Posterior, Solution
from ...posterior.particles import ParticlePosterior
from ...regression import Draws, Regression
from .approximate import PropagatedPosterior
from .importance import REPLICATES, WeightedSample, importance_sample

_STANDARD_ERRORS = 5.0
_LEVELS = np.array([[0.025], [0.5], [0.975]])


def solve(regression: Regression) -> Solution:
    with one_thread():
        approximate = PropagatedPosterior(regression)
        sample = importance_sample(regression, approximate.nodes, approximate.log_likelihood, approximate.mass)
    return CorrectedPosterior(approximate, sample) if sample else approximate


class CorrectedPosterior(Solution):
    """Where EP is exact, the sample serves only for the shapes of sums of weights."""

    def __init__(self, approximate: PropagatedPosterior, sample: WeightedSample) -> None:
        super().__init__(approximate.regression)
        self.approximate, self.replicate, self.exact = approximate, sample.replicate, approximate.exact
        self.particles = ParticlePosterior(self.regression, sample.draws, sample.mass)
        self.grid = approximate.grid if self.exact else approximate.grid.reweighted(sample.log_correction)
        self.log_evidence = self.grid.log_total
        self.effective_draws = 1 / (1 / self.particles.effective_draws + self.grid.error**2)
        self.source: Posterior = approximate if self.exact else self.particles

    @property
    def centre(self) -> Array:
        return self.source.centre

    @property
    def noise_variance(self) -> float:
        return self.source.noise_variance

    def covariance(self, rows: Array) -> Array:
        return self.source.covariance(rows)

    def variance(self, rows: Array) -> Array:
        return self.source.variance(rows)

    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        return self.particles.sample(count, rng)

    def scale_batch(self, name: str) -> ScaleBatch:
        return self.approximate.scale_batch(name, self.grid)

    def pieces(self, rows: Array, noise: bool) -> Pieces:
        if noise:
            yield from self.particles.pieces(rows, noise)
            return
        for part in blocks(len(rows), len(self.replicate)):
            for columns, base in self.approximate.pieces(rows[part], noise):
                chosen = rows[part][columns]
                exact = self.exact and self.approximate.single_weights(chosen).all()
                known = exact or not chosen.any(axis=1).all()
                yield (part.start + columns, base if known else Recalibrated(base, self.particles.empirical(chosen)))

    @cached_property
    def _coefficients(self) -> Empirical:
        return self.particles.empirical(self.regression.contrasts(np.eye(self.regression.size)))

    @property
    def effective_tail_draws(self) -> float:
        """The proposal's tails are the lighter where columns are collinear, so the heavy points lie there."""
        values, squares = self._coefficients.values, self.particles.mass**2
        lower, upper = self._coefficients.ppf(np.tile([[0.05], [0.95]], len(values)))[..., None]
        variance = max(((values < lower) @ squares).max(), ((values > upper) @ squares).max()) / 0.05
        return float(min(self.effective_draws, 1 / (variance + self.grid.error**2)))

    def _margin(self, values: Array) -> Array:
        """Five standard errors of each row's weighted mean, from the scatter of the replicates."""
        mass = self.particles.mass
        shares = (values - (values @ mass)[:, None]) @ (mass[:, None] * (self.replicate[:, None] == range(REPLICATES)))
        unseen = 1 / len(mass)  # A region that no point reached shows no scatter.
        return np.asarray(_STANDARD_ERRORS * (shares.std(axis=1, ddof=1) * math.sqrt(REPLICATES) + unseen))

    @cached_property
    def accuracy(self) -> Accuracy:
        """For the worst parameter."""
        draws, mass, space = self.particles.draws, self.particles.mass, self.approximate.space
        coefficients, size = self._coefficients, self.regression.size
        values = np.vstack([coefficients.values, *(draws.scales[name] for name in space.names)])
        orders = [*self.order(self.regression.contrasts(np.eye(size)), False), *map(space.moments.get, space.names)]
        finite, values = np.array(orders) == 2, values - (values @ mass)[:, None]
        sds = np.maximum(np.sqrt(values**2 @ mass), 1e-300)
        standard = values[finite] / sds[finite, None]
        error = float(np.maximum(self._margin(standard), self._margin(standard**2 / 2)).max(initial=0.0))

        levels = np.tile(_LEVELS, size)
        quantiles = coefficients.ppf(levels)
        margins = np.array([self._margin((coefficients.values <= q[:, None]).astype(float)) for q in quantiles])
        reach = np.max([np.abs(coefficients.ppf(levels + side * margins) - quantiles) for side in (-1, 1)], axis=(0, 1))
        width = np.where(finite[:size], sds[:size], np.maximum(np.ptp(quantiles, axis=0) / 3.92, 1e-300))
        grid_error, where = self.grid.error, self.approximate.grid_in_words
        quantile_error = float((reach / width).max()) + 10 * grid_error
        if self.exact:
            method = f"closed form (two truncated normals per weight){where}"
            return Accuracy(method, 10 * grid_error, quantile_error, grid_error)

        totals = np.bincount(self.replicate, mass)
        evidence_error = _STANDARD_ERRORS * (totals.std(ddof=1) * math.sqrt(REPLICATES) + 1 / len(mass))
        method = (
            f"expectation propagation{where}, corrected by "
            f"{self.particles.effective_draws:,.0f} effective importance draws"
        )
        return Accuracy(method, error + 10 * grid_error, quantile_error, float(evidence_error) + grid_error)
