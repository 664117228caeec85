"""A twin that is made of importance-weighted draws."""

import math
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..existence import finite_moments
from ..posterior.accuracy import Accuracy
from ..posterior.components import Twin
from ..posterior.distributions.empirical import Empirical
from ..posterior.particles import Particles
from ..regression import Draws, Regression
from .sobol import Sample

_TAIL = 0.05


class Weighted(Particles, Twin):
    def __init__(
        self,
        regression: Regression,
        draws: Draws,
        sample: Sample,
        method: str,
        log_evidence: float,
        *,
        further_error: float = 0.0,
        draws_per_point: int = 1,
    ) -> None:
        """``further_error`` is any that the sample cannot show, in sds. The draws of one point are not independent."""
        super().__init__(regression, draws.take(sample.kept), sample.mass)
        self.weights = sample
        self.method = method
        self.log_evidence = log_evidence
        self._further_error = further_error
        self._draws_per_point = draws_per_point

    @property
    def effective_draws(self) -> float:
        return self.weights.effective / self._draws_per_point

    @cached_property
    def parameters(self) -> Array:
        """The draws of the coefficients, and then of the learned scales, a parameter to a row."""
        scales = [self.draws.scales[name] for name in self.regression.model.sampled]
        return np.ascontiguousarray(np.vstack([self.regression.coefficients(self.draws.theta).T, *scales]))

    @cached_property
    def have_sds(self) -> Array:
        """A mask of those."""
        orders = finite_moments(self.regression)
        of_scales = [orders[name] for name in self.regression.model.sampled]
        return np.asarray(np.append(self.order(self.regression.coefficient_rows, noise=False), of_scales) == 2)

    @cached_property
    def effective_tail_draws(self) -> float:
        """The heavy points tend to lie in the tails."""
        values = self.parameters
        lower, upper = Empirical(values, self.mass).ppf(np.tile([[_TAIL], [1 - _TAIL]], len(values)))[..., None]
        variance = max(((values < lower) @ self.mass**2).max(), ((values > upper) @ self.mass**2).max())
        return float(min(self.effective_draws, _TAIL / variance))

    @cached_property
    def accuracy(self) -> Accuracy:
        sample = self.weights
        if not sample.is_bounded or math.isinf(self._further_error):
            return Accuracy(self.method, math.inf, math.inf, math.inf)
        return Accuracy(
            f"{self.method}, with {self.effective_draws:,.0f} effective draws",
            sample.moment_error(self.parameters[self.have_sds]) + self._further_error,
            sample.quantile_error(self.parameters, self.have_sds) + self._further_error,
            sample.log_total_error + self._further_error,
        )
