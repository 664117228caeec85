"""A twin that is made of weighted points.

Independently scrambled Sobol sequences, with a fixed seed, make the result repeatable. Each gives an answer of its
own, and their scatter is the measure of its error.
"""

import math
from abc import abstractmethod
from functools import cached_property

import numpy as np

from ..arrays import EPSILON, Array, log_sum_exp
from ..posterior.accuracy import Accuracy
from ..posterior.distributions.empirical import Empirical
from ..posterior.joint import Solution
from ..posterior.particles import ParticlePosterior
from ..regression import Draws, Regression

REPLICATES = 16
LEAST_EFFICIENCY = 0.1
"""Below this effective share, a few heavy points make the scatter a poor guide to the error."""
_LEAST_EFFECTIVE = 0.05
"""The share of points that ``flattened`` leaves effective."""
_STANDARD_ERRORS = 5.0
"""In a stated error. A t with 15 degrees of freedom goes beyond this once in 6,000 times."""
_LEVELS = np.array([[0.025], [0.5], [0.975]])
_SDS_BETWEEN_LEVELS = 3.92
"""For a Gaussian. It gives a stand-in for an sd that does not exist."""
_TAIL = 0.05


def efficiency(log_weight: Array) -> float:
    """Kish's effective number of points, as a share of them all."""
    weight = np.exp(log_weight - log_weight.max())
    return float(weight.mean() ** 2 / (weight**2).mean())


def flattened(log_weight: Array) -> Array:
    """Masses, from weights whose largest are cut down until enough are effective. That trades noise for bias."""
    ascending = np.sort(log_weight)
    cut = 1
    while efficiency(np.minimum(log_weight, ascending[-cut])) < _LEAST_EFFECTIVE and 2 * cut < len(ascending):
        cut *= 2
    weight = np.exp(np.minimum(log_weight - ascending[-cut], 0.0))
    return np.asarray(weight / weight.sum())


class WeightedPoints(ParticlePosterior, Solution):
    """The draws come replicate after replicate."""

    _draws_per_point = 1
    """So many in a row are not independent."""
    _rounding = 0.0

    def __init__(self, regression: Regression, draws: Draws, log_weight: Array) -> None:
        mass = flattened(log_weight)
        used = np.flatnonzero(mass > EPSILON**2)
        super().__init__(regression, draws.take(used), mass[used])
        self.effective_draws /= self._draws_per_point
        self.log_mean_weight = float(log_sum_exp(log_weight)) - math.log(len(log_weight))
        self._replicate = used // (len(mass) // REPLICATES)
        self._is_bounded = efficiency(log_weight) >= LEAST_EFFICIENCY

    @property
    @abstractmethod
    def method(self) -> str: ...

    @cached_property
    def _parameters(self) -> Array:
        """The coefficients and the learned scales, one to a row."""
        scales = [self.draws.scales[name] for name in self.regression.model.sampled]
        return np.vstack([self.regression.coefficients(self.draws.theta).T, *scales])

    @cached_property
    def _quantiles(self) -> Empirical:
        return Empirical(self._parameters, self.mass)

    @cached_property
    def effective_tail_draws(self) -> float:
        """The heavy points tend to lie in the tails."""
        ends = self._quantiles.ppf(np.tile([[_TAIL], [1 - _TAIL]], len(self._parameters)))[..., None]
        beyond = np.vstack([self._parameters < ends[0], self._parameters > ends[1]])
        return float(min(self.effective_draws, _TAIL / max((self.mass[tail] ** 2).sum() for tail in beyond)))

    @cached_property
    def accuracy(self) -> Accuracy:
        if not self._is_bounded:
            return Accuracy(self.method, math.inf, math.inf, math.inf)

        values = self._parameters
        deviations = values - (values @ self.mass)[:, None]
        sds = np.sqrt(deviations**2 @ self.mass)
        has_sd = np.append(
            self.order(self.regression.coefficient_rows, noise=False) == 2,
            [np.isfinite(self.marginal(name).var()) for name in self.regression.model.sampled],
        ).astype(bool)
        z = deviations[has_sd] / sds[has_sd, None]
        error = max(self._margin(z).max(initial=0.0), self._margin(z**2 / 2).max(initial=0.0))

        # A quantile moves as far as the error of the cdf there takes it.
        levels = np.tile(_LEVELS, len(values))
        quantiles = self._quantiles.ppf(levels)
        margins = np.array([self._margin(values <= x[:, None]) for x in quantiles])
        moved = np.abs([self._quantiles.ppf(levels + sign * margins) - quantiles for sign in (-1, 1)])
        units = np.where(has_sd, sds, np.ptp(quantiles, axis=0) / _SDS_BETWEEN_LEVELS)

        evidence_error = _STANDARD_ERRORS * np.bincount(self._replicate, self.mass).std(ddof=1) * REPLICATES**0.5
        method = f"{self.method}, with {self.effective_draws:,.0f} effective draws"
        return Accuracy(
            method, *(float(own) + self._rounding for own in (error, (moved / units).max(), evidence_error))
        )

    def _margin(self, values: Array) -> Array:
        """A bound on the error of each row's weighted mean, from the scatter of the replicates' shares in it."""
        terms = (values - (values @ self.mass)[:, None]) * self.mass
        shares = np.add.reduceat(terms, np.searchsorted(self._replicate, np.arange(REPLICATES)), axis=1)
        unseen = 1 / len(self.mass)  # A region that no point reached shows no scatter.
        return np.asarray(_STANDARD_ERRORS * (shares.std(axis=1, ddof=1) * math.sqrt(REPLICATES) + unseen))
