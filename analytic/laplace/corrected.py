"""The Laplace posterior as EP corrected by importance sampling, with its error measured."""

import math
from functools import cached_property

import numpy as np

from ..arrays import Array, blocks, one_thread
from ..distributions.empirical import Empirical, Recalibrated
from ..distributions.frozen import Pieces
from ..distributions.scales import ScaleBatch
from ..particles import ParticlePosterior
from ..posterior import Accuracy, Posterior, Solution
from ..problem import Draws, Problem
from .approximate import PropagatedPosterior
from .importance import REPLICATES, WeightedSample, importance_sample

_STANDARD_ERRORS = 5.0
_LEVELS = np.array([[0.025], [0.5], [0.975]])


def solve(problem: Problem) -> Solution:
    with one_thread():
        approximate = PropagatedPosterior(problem)
        sample = importance_sample(problem, approximate.nodes, approximate.log_likelihood, approximate.mass)
    return CorrectedPosterior(approximate, sample) if sample else approximate


class CorrectedPosterior(Solution):
    """Where EP is exact, the sample serves only for the shapes of sums of weights."""

    def __init__(self, approximate: PropagatedPosterior, sample: WeightedSample) -> None:
        super().__init__(approximate.problem)
        self.approximate, self.replicate, self.exact = approximate, sample.replicate, approximate.exact
        self.particles = ParticlePosterior(self.problem, sample.draws, sample.mass)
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
                yield part.start + columns, base if known else Recalibrated(base, self.particles.empirical(chosen))

    @cached_property
    def accuracy(self) -> Accuracy:
        """Five standard errors, from the scatter of the replicates, for the worst parameter."""
        draws, mass = self.particles.draws, self.particles.mass
        rows = self.problem.contrasts(np.eye(self.problem.size))
        values = np.vstack([rows @ (draws.theta - self.centre).T, *(draws.scales[n] for n in self.approximate.space.names)])
        orders = [*self.order(rows, False), *(self.approximate.space.moments[n] for n in self.approximate.space.names)]
        totals, means, sds, quantiles = [], [], [], []
        for replicate in range(REPLICATES):
            own, weights = values[:, self.replicate == replicate], mass[self.replicate == replicate]
            totals.append(weights.sum())
            weights = weights / weights.sum()
            means.append(own @ weights)
            sds.append(np.sqrt((own - means[-1][:, None]) ** 2 @ weights))
            quantiles.append(Empirical(own[: len(rows)], weights).ppf(np.tile(_LEVELS, len(rows))))
        finite = np.array(orders) == 2
        width = np.mean(sds, axis=0)
        width[: len(rows)] = np.where(finite[: len(rows)], width[: len(rows)], np.ptp(np.mean(quantiles, axis=0), axis=0) / 3.92)

        def bound(estimates: Array | list[float], unit: Array | float) -> Array:
            return np.asarray(_STANDARD_ERRORS * np.std(estimates, axis=0, ddof=1) / math.sqrt(REPLICATES) / np.maximum(unit, 1e-300))

        grid_error, where = self.grid.error, self.approximate.grid_in_words
        error = float(bound(np.stack([means, sds], axis=1), width)[:, finite].max(initial=0.0))
        quantile_error = float(bound(np.array(quantiles), width[: len(rows)]).max()) + 10 * grid_error
        if self.exact:
            method = f"closed form (two truncated normals per weight){where}"
            return Accuracy(method, 10 * grid_error, quantile_error, grid_error)
        method = f"expectation propagation{where}, corrected by {self.particles.effective_draws:,.0f} effective importance draws"
        evidence_error = float(bound(totals, 1 / REPLICATES)) + grid_error
        return Accuracy(method, error + 10 * grid_error, quantile_error, evidence_error)
