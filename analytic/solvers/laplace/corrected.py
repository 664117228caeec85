"""The Laplace posterior as EP corrected by importance sampling, with its error measured."""

import math
from functools import cached_property

import numpy as np

from ...arrays import EPSILON, TINY, Array, blocks, one_thread, weighted_mean
from ...posterior.accuracy import Accuracy
from ...posterior.distributions.empirical import Empirical, Recalibrated
from ...posterior.distributions.frozen import Pieces
from ...posterior.distributions.scales import ScaleBatch
from ...posterior.joint import Posterior, Solution
from ...posterior.particles import ParticlePosterior
from ...regression import Draws, Regression
from ..scales.quadrature import SDS_PER_GRID_ERROR
from .approximate import PropagatedPosterior
from .importance import REPLICATES, WeightedSample, importance_sample

_STANDARD_ERRORS = 5.0
"""In a stated error. A t with 15 degrees of freedom goes beyond this once in 6,000 times."""
_LEVELS = np.array([[0.025], [0.5], [0.975]])
"""The quantiles whose error is stated."""
_SDS_BETWEEN_LEVELS = 3.92
"""For a Gaussian. It gives a stand-in for an sd that does not exist."""
_TAIL = 0.05
_LEAST_RELATIVE_SD = 100 * EPSILON
"""Below this, rounding the draws would add more error than they correct."""


def solve(regression: Regression) -> Solution:
    with one_thread():
        approximate = PropagatedPosterior(regression)
        sample = importance_sample(regression, approximate.solved, approximate.mass)
    return CorrectedPosterior(approximate, sample) if sample else approximate


class CorrectedPosterior(Solution):
    """Where EP is exact, the sample serves only for the shapes of sums of weights."""

    def __init__(self, approximate: PropagatedPosterior, sample: WeightedSample) -> None:
        super().__init__(approximate.regression)
        self.approximate = approximate
        self.exact = approximate.exact
        self.replicate = sample.replicate
        self.particles = ParticlePosterior(self.regression, sample.draws, sample.mass)
        self.grid = approximate.grid if self.exact else approximate.grid.reweighted(sample.log_correction)
        self.log_evidence = approximate.log_baseline + self.grid.log_total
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
        return self.approximate.scale_batch_on(self.grid, name)

    def pieces(self, rows: Array, noise: bool) -> Pieces:
        if noise:
            yield from self.particles.pieces(rows, noise)
            return
        # A row of zeros is a point mass, and after an exact fit the draws of others may differ only by rounding.
        known = np.sqrt(self.variance(rows)) <= _LEAST_RELATIVE_SD * np.abs(rows @ self.centre)
        if self.exact:
            known |= self.approximate.single_weights(rows)
        as_they_are = np.flatnonzero(known)
        for columns, batch in self.approximate.pieces(rows[as_they_are], noise):
            yield as_they_are[columns], batch
        others = np.flatnonzero(~known)
        for part in blocks(len(others), len(self.replicate)):
            for columns, base in self.approximate.pieces(rows[others[part]], noise):
                chosen = others[part][columns]
                yield chosen, Recalibrated(base, self.particles.empirical(rows[chosen]))

    @cached_property
    def _coefficients(self) -> Empirical:
        return self.particles.empirical(self.regression.coefficient_rows)

    @property
    def effective_tail_draws(self) -> float:
        """The proposal's tails are the lighter where columns are collinear, so the heavy points lie there."""
        values = self._coefficients.values
        squares = self.particles.mass**2
        lower, upper = self._coefficients.ppf(np.tile([[_TAIL], [1 - _TAIL]], len(values)))[..., None]
        variance = max(((values < lower) @ squares).max(), ((values > upper) @ squares).max()) / _TAIL
        return float(min(self.effective_draws, 1 / (variance + self.grid.error**2)))

    @cached_property
    def accuracy(self) -> Accuracy:
        """For the worst parameter."""
        where = self.approximate.grid_in_words
        grid_error = SDS_PER_GRID_ERROR * self.grid.error
        quantile_error = self._quantile_error() + grid_error
        if self.exact:
            method = f"closed form (two truncated normals per weight){where}"
            return Accuracy(method, grid_error, quantile_error, self.grid.error)

        method = (
            f"expectation propagation{where}, corrected by "
            f"{self.particles.effective_draws:,.0f} effective importance draws"
        )
        totals = np.bincount(self.replicate, self.particles.mass)
        evidence_error = float(self._margin_of_sum(totals)) + self.grid.error
        return Accuracy(method, self._moment_error() + grid_error, quantile_error, evidence_error)

    def _margin_of_sum(self, shares: Array) -> Array:
        """A bound on the error of a sum, from the scatter of the replicates' shares in it, along the last axis."""
        standard_error = shares.std(axis=-1, ddof=1) * math.sqrt(REPLICATES)
        unseen = 1 / len(self.replicate)  # A region that no point reached shows no scatter.
        return np.asarray(_STANDARD_ERRORS * (standard_error + unseen))

    def _margin_of_mean(self, values: Array) -> Array:
        """The same for each row's weighted mean."""
        mass = self.particles.mass
        by_replicate = np.where(self.replicate[:, None] == np.arange(REPLICATES), mass[:, None], 0.0)
        return self._margin_of_sum((values - (values @ mass)[:, None]) @ by_replicate)

    def _centred(self, values: Array) -> tuple[Array, Array]:
        """Each row less its mean, and its sd."""
        deviations = values - weighted_mean(self.particles.mass, values.T)[:, None]
        return deviations, np.maximum(np.sqrt(deviations**2 @ self.particles.mass), TINY)

    @cached_property
    def _have_sds(self) -> Array:
        """A mask of the coefficients."""
        return np.asarray(self.order(self.regression.coefficient_rows, noise=False) == 2)

    def _moment_error(self) -> float:
        """In sds. With z the standardised value, the mean errs as that of z does, and the sd as that of z²/2."""
        space = self.approximate.space
        scales = [self.particles.draws.scales[name] for name in space.names if space.moments[name] == 2]
        deviations, sds = self._centred(np.vstack([self._coefficients.values[self._have_sds], *scales]))
        z = deviations / sds[:, None]
        return float(np.maximum(self._margin_of_mean(z), self._margin_of_mean(z**2 / 2)).max(initial=0.0))

    def _quantile_error(self) -> float:
        """In sds: how far a quantile moves when its level moves by the error of the cdf there."""
        coefficients = self._coefficients
        levels = np.tile(_LEVELS, self.regression.coefficient_count)
        quantiles = coefficients.ppf(levels)
        margins = np.array([self._margin_of_mean((coefficients.values <= x[:, None]).astype(float)) for x in quantiles])
        down = quantiles - coefficients.ppf(levels - margins)
        up = coefficients.ppf(levels + margins) - quantiles
        _, sds = self._centred(coefficients.values)
        stand_ins = np.maximum(np.ptp(quantiles, axis=0) / _SDS_BETWEEN_LEVELS, TINY)
        return float((np.maximum(down, up) / np.where(self._have_sds, sds, stand_ins)).max())
