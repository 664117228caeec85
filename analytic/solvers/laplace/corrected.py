"""The Laplace posterior as EP corrected by importance sampling, with its error measured."""

from functools import cached_property

import numpy as np

from ...arrays import EPSILON, Array, blocks, one_thread
from ...engine.grid import SDS_PER_ERROR
from ...engine.marginals import ScaleMarginals
from ...engine.weighted import Weighted
from ...posterior.accuracy import Accuracy
from ...posterior.components import Twin
from ...posterior.distributions.batch import Batch
from ...posterior.distributions.empirical import Empirical, Recalibrated
from ...posterior.distributions.frozen import Pieces
from ...posterior.distributions.scales import ScaleBatch
from ...posterior.moments import Moments
from ...regression import Functions, Regression
from .approximate import Propagated
from .importance import WeightedSample, importance_sample

_LEAST_RELATIVE_SD = 100 * EPSILON
"""Below this, rounding the draws would add more error than they correct."""


def solve(regression: Regression) -> Twin:
    with one_thread():
        approximate = Propagated(regression)
        sample = importance_sample(regression, approximate.solved, approximate.mass)
    return Corrected(approximate, sample) if sample else approximate


class Corrected(Weighted):
    """Where EP is exact, the sample serves only for the shapes of sums of weights."""

    def __init__(self, approximate: Propagated, weighed: WeightedSample) -> None:
        self.approximate = approximate
        self.exact = approximate.exact
        self.grid = approximate.grid if self.exact else approximate.grid.reweighted(weighed.log_correction)
        method = f"expectation propagation{approximate.grid_in_words}, corrected by importance sampling"
        log_evidence = approximate.gaussian.noise.log_baseline + self.grid.log_total
        super().__init__(approximate.regression, weighed.draws, weighed.sample, method, log_evidence)

    @cached_property
    def moments(self) -> Moments:
        return self.approximate.moments if self.exact else super().moments

    @cached_property
    def _marginals(self) -> ScaleMarginals:
        return ScaleMarginals(self.approximate.gaussian, self.grid)

    def scale_batch(self, name: str) -> ScaleBatch:
        return self._marginals.of(name)

    def pieces(self, functions: Functions, noise: bool) -> Pieces:
        """Without noise they are EP's smooth distributions, bent to the draws' quantiles."""
        if noise:
            return super().pieces(functions, noise)
        if np.array_equal(functions.rows, self.regression.coefficient_rows):
            return iter(self._of_the_coefficients)
        return self._bent(functions)

    @cached_property
    def _of_the_coefficients(self) -> list[tuple[Array, Batch]]:
        """These are asked for again and again, and each bend sorts all the draws."""
        return list(self._bent(Functions(self.regression.coefficient_rows)))

    def _bent(self, functions: Functions) -> Pieces:
        rows = functions.rows
        # A row of zeros is a point mass, and after an exact fit the draws of others may differ only by rounding.
        known = np.sqrt(self.moments.variances(rows)) <= _LEAST_RELATIVE_SD * np.abs(rows @ self.moments.theta)
        if self.exact:
            known |= self.approximate.single_weights(rows)
        as_they_are = np.flatnonzero(known)
        for columns, batch in self.approximate.pieces(functions.take(as_they_are), noise=False):
            yield as_they_are[columns], batch
        others = np.flatnonzero(~known)
        for part in blocks(len(others), len(self.mass)):
            for columns, base in self.approximate.pieces(functions.take(others[part]), noise=False):
                chosen = others[part][columns]
                yield chosen, Recalibrated(base, Empirical(rows[chosen] @ self.draws.theta.T, self.mass))

    @property
    def effective_draws(self) -> float:
        return 1 / (1 / super().effective_draws + self.grid.error**2)

    @cached_property
    def accuracy(self) -> Accuracy:
        """The draws' scales lie on the grid's nodes, so their quantiles are the grid's own."""
        sample, count = self.weights, self.regression.coefficient_count
        grid_error = SDS_PER_ERROR * self.grid.error
        of_coefficients = sample.quantile_error(self.parameters[:count], self.have_sds[:count]) + grid_error
        quantile_error = max(of_coefficients, self._marginals.quantile_error)
        if self.exact:
            method = f"closed form (two truncated normals per weight){self.approximate.grid_in_words}"
            return Accuracy(method, grid_error, quantile_error, self.grid.error)
        method = f"{self.method}, with {self.effective_draws:,.0f} effective draws"
        error = sample.moment_error(self.parameters[self.have_sds]) + grid_error
        return Accuracy(method, error, quantile_error, sample.log_total_error + self.grid.error)
