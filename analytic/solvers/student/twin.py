"""The twin under Student-t noise: importance sampling around every mode that the search finds.

Independently scrambled Sobol sequences, with a fixed seed, make the result repeatable. Each gives an answer of its
own, and their scatter is the measure of its error.
"""

import math
from functools import cached_property

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from ...arrays import Array, log_sum_exp, one_thread
from ...posterior.accuracy import Accuracy
from ...posterior.distributions.empirical import Empirical
from ...posterior.joint import Solution
from ...posterior.robust import RobustParticles
from ...regression import Regression
from .dense import Dense, Points
from .proposal import MOST_MODES, Proposal, efficiency, flattened
from .search import Modes, search

_REPLICATES = 16
_POWERS = (9, 12)
_WORK = 4e8
"""Each replicate has a power of two of points, between those limits, so that at most this many residuals are taken."""
_LEAST_EFFICIENCY = 0.1
"""Below this effective share, a few heavy points make the scatter a poor guide to the error."""
_STANDARD_ERRORS = 5.0
"""In a stated error. A t with 15 degrees of freedom goes beyond this once in 6,000 times."""
_LEVELS = np.array([[0.025], [0.5], [0.975]])
_SDS_BETWEEN_LEVELS = 3.92
"""For a Gaussian. It gives a stand-in for an sd that does not exist."""
_TAIL = 0.05
_HALF_CELL = 2.0**-31
"""Sobol points have 30 bits, and may be 0. This moves each to the middle of its cell."""
_SEED = 19080301


def modes_of(dense: Dense) -> Modes:
    """The same each time."""
    return search(dense, np.random.default_rng(_SEED))


class StudentPosterior(RobustParticles, Solution):
    def __init__(self, regression: Regression) -> None:
        dense = Dense(regression)
        modes = modes_of(dense)
        with one_thread():
            points, log_weight = _sample(dense, modes)
        self._modes = len(modes.hits)
        self._is_bounded = efficiency(log_weight) >= _LEAST_EFFICIENCY
        self._is_searched = modes.is_saturated and self._modes <= MOST_MODES

        mass = flattened(log_weight)
        used = np.flatnonzero(mass > np.finfo(float).eps ** 2)
        super().__init__(regression, dense.draws(points.take(used)), mass[used])
        self._replicate = used // (len(mass) // _REPLICATES)

        # The flat coefficients have density 1 in their own units, and not in those of ξ.
        constant = regression.data.log_precision / 2 - np.log(regression.spectrum.flat_factor.diagonal()).sum()
        log_mean_weight = log_sum_exp(log_weight) - math.log(len(log_weight))
        self.log_evidence = math.nan if regression.model.flat else float(log_mean_weight + constant)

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
        around = "one mode" if self._modes == 1 else f"{self._modes} modes"
        method = f"importance sampling around {around}"
        if not self._is_searched:
            method += ", with signs of more"
        if not (self._is_bounded and self._is_searched):
            return Accuracy(method, math.inf, math.inf, math.inf)

        values = self._parameters
        deviations = values - (values @ self.mass)[:, None]
        sds = np.sqrt(deviations**2 @ self.mass)
        has_sd = np.append(
            self.order(self.regression.contrasts(np.eye(self.regression.size)), noise=False) == 2,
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

        evidence_error = _STANDARD_ERRORS * np.bincount(self._replicate, self.mass).std(ddof=1) * _REPLICATES**0.5
        method += f", with {self.effective_draws:,.0f} effective draws"
        return Accuracy(method, float(error), float((moved / units).max()), float(evidence_error))

    def _margin(self, values: Array) -> Array:
        """A bound on the error of each row's weighted mean, from the scatter of the replicates' shares in it."""
        terms = (values - (values @ self.mass)[:, None]) * self.mass
        shares = np.add.reduceat(terms, np.searchsorted(self._replicate, np.arange(_REPLICATES)), axis=1)
        unseen = 1 / len(self.mass)  # A region that no point reached shows no scatter.
        return np.asarray(_STANDARD_ERRORS * (shares.std(axis=1, ddof=1) * math.sqrt(_REPLICATES) + unseen))


def _sample(dense: Dense, modes: Modes) -> tuple[Points, Array]:
    """The points and their log weights, replicate after replicate."""
    rng = np.random.default_rng([_SEED, 1])
    proposal = Proposal(dense, modes, rng)
    power = int(np.clip(math.log2(_WORK / (_REPLICATES * len(dense.y))), *_POWERS))
    if proposal.efficiency < _LEAST_EFFICIENCY / 4:  # More points would not earn a bound.
        power = _POWERS[0]
    replicates = []
    for own in rng.spawn(_REPLICATES):
        uniforms = qmc.Sobol(1 + proposal.dimensions, rng=own).random_base2(power) + _HALF_CELL
        # The scales shape all else, so they get the first dimensions, which are the most even.
        normals = np.roll(ndtri(uniforms[:, 1:]), dense.size, axis=1)
        replicates.append(proposal.place(uniforms[:, 0], normals, own))
    return Points.joined([part.points for part in replicates]), np.concatenate([part.log_weight for part in replicates])
