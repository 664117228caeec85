"""spectral.py, under a Gaussian prior on the intercept. In the dense form, analytic/conjugate.py takes it as a row.

The prior Normal(mean, s²) multiplies the flat prior's posterior as an observation would: one that found the intercept a
at that mean, with the known error s. At σ = 1 that error is r = s/σ. Let the flat prior leave a with the variance v,
and ``gap`` below the mean. Then a linear function f, whose covariance with a was c, has

    its mean raised by c·gap / (v + r²),   its variance lowered by c² / (v + r²),

and the evidence gains the factor Normal(gap | 0, σ²(v + r²)). So one SVD still serves every scale.
"""

import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..arrays import EPSILON, TINY, Array, blocks, sum_of_squares, weighted_mean
from ..data.rows import Rows
from ..model import INTERCEPT
from ..posterior.moments import Moments
from ..regression import Functions, Regression
from .conditional import Coefficients, Evidence, Given, Residuals
from .spectral import Spectral, directions

_CLOSE = 0.99
"""A function with a greater squared correlation with the intercept would lose over two digits of its variance."""


class Narrowing(NamedTuple):
    """The same change to errors that are standard normal under the flat prior, a set of scales to a row."""

    direction: Array
    """The unit vector along which they move the intercept."""
    shift: Array
    """Their new mean, times σ."""
    sd: Array
    """Their new sd along that direction, as a column."""

    def stretched(self, values: Array, power: int = 1) -> Array:
        return np.asarray(values + (self.sd**power - 1) * np.vecdot(values, self.direction)[:, None] * self.direction)


class SpectralWithIntercept(Spectral):
    def __init__(self, regression: Regression, given: Given) -> None:
        super().__init__(regression, given)
        row, spectrum = regression.intercept_row, regression.spectrum
        assert row is not None
        self._row = row
        self._given = given
        self._flat, penalised = np.split(row.slopes, [regression.flat_count])
        self._seen = penalised @ spectrum.basis
        self._unseen = spectrum.unseen(penalised)

        self._gap, self._variance = np.empty((2, given.size))
        for part in blocks(given.size, spectrum.rank):
            mean, variance = directions(spectrum, self.ratio[part])
            self._gap[part] = row.target - mean @ self._seen
            self._variance[part] = variance @ self._seen**2
        self._variance += sum_of_squares(self._flat) + self.ratio**2 * sum_of_squares(self._unseen)
        self._error_variance = given.ratios[INTERCEPT] ** 2
        self._total = self._variance + self._error_variance
        self._kept = self._error_variance / self._total
        """The share of the intercept's variance, and of its gap, that is left."""

    def evidence(self) -> Evidence:
        squares, log_volume, rounding = super().evidence()
        log_volume += self._row.log_volume + np.log1p(self._variance / self._error_variance) / 2
        return Evidence(squares + self._gap**2 / self._total, log_volume, rounding)

    @cached_property
    def narrowing(self) -> Narrowing:
        seen = np.sqrt(self.directions.variance) * self._seen
        penalised = seen @ self._spectrum.basis.T + np.outer(self.ratio, self._unseen)
        slopes = np.hstack([np.tile(self._flat, (len(penalised), 1)), penalised])
        shift = slopes * (self._gap / self._total)[:, None]
        return Narrowing(slopes / np.sqrt(self._variance)[:, None], shift, np.sqrt(self._kept)[:, None])

    def coefficients(self, errors: Array) -> Coefficients:
        return super().coefficients(self.narrowing.shift + self.narrowing.stretched(errors))

    def left_to_the_prior(self) -> Array:
        row = np.append(self._row.slopes[len(self._flat) :], self._row.target)
        variance = sum_of_squares(self._flat) + self._error_variance
        return np.asarray(super().left_to_the_prior() + np.outer(row, row) / variance[:, None, None])

    def _covariances(self, rows: Array) -> Array:
        """c, of shape (functions, sets of scales)."""
        _, penalised, flat = self._regression.project(rows)
        seen = (penalised @ self._spectrum.basis * self._seen) @ self.directions.variance.T
        unseen = np.outer(self._spectrum.unseen(penalised) @ self._unseen, self.ratio**2)
        return np.asarray(seen + unseen + (flat @ self._flat)[:, None])

    def shares(self, rows: Array) -> Array:
        """c / v at the first set of scales, for the functions that go closely with the intercept, or else 0."""
        c, variance = self._covariances(rows)[:, 0], super().moments(Functions(rows))[1][0]
        return np.where(c**2 / self._variance[0] > _CLOSE * variance, c / self._variance[0], 0.0)

    def _split(self, rows: Array) -> tuple[Array, Array]:
        """Each function as share × a + the rest. A narrow prior would leave a's variance to cancellation."""
        middle = len(self.ratio) // 2
        share = SpectralWithIntercept(self._regression, self._given.take(slice(middle, middle + 1))).shares(rows)
        return share, rows - np.outer(share, self._row.of_theta)

    def moments(self, functions: Functions) -> tuple[Array, Array]:
        share, rest = self._split(functions.rows)
        mean, variance = (values.T for values in super().moments(Functions(rest)))
        share, c = share[:, None], self._covariances(rest)
        mean = mean + c * self._gap / self._total + share * (self._row.mean - self._kept * self._gap)
        change = self._kept * share * (2 * c + share * self._variance) - c**2 / self._total
        return mean.T, np.maximum(variance + change, EPSILON * variance).T

    def pooled(self, mass: Array, noise_variances: Array) -> Moments:
        """In the coordinates a, the flat errors, the seen directions, and the one unseen direction that moves a."""
        spectrum, flat = self._spectrum, len(self._flat)
        length = math.sqrt(sum_of_squares(self._unseen))
        along = self._unseen / (length or 1.0)
        ones = np.ones((len(mass), flat))
        variances = np.column_stack([ones, self.directions.variance, self.ratio**2])
        c = variances * np.concatenate([self._flat, self._seen, [length]])
        means = np.pad(self.directions.mean, ((0, 0), (flat, 1))) + c * (self._gap / self._total)[:, None]
        means = np.column_stack([-self._kept * self._gap, means])
        mean = weighted_mean(mass, means)
        deviations = np.sqrt(mass)[:, None] * (means - mean)

        noise_mass = mass * noise_variances
        unchanged = noise_mass @ np.column_stack([self._kept * self._variance, variances])
        covariance = np.diag(unchanged) + deviations.T @ deviations
        sizes = np.sqrt(covariance.diagonal() + TINY)
        covariance[1:, 1:] -= (c.T * (noise_mass / self._total)) @ c
        covariance[1:, 0] += (noise_mass * self._kept) @ c
        squares, axes = np.linalg.eigh(covariance / np.outer(sizes, sizes), UPLO="L")
        root = sizes[:, None] * axes * np.sqrt(np.maximum(squares, 0.0))

        u = spectrum.basis @ mean[1 + flat : -1] + mean[-1] * along
        slopes = partial(self._slopes, root, along, math.sqrt(unchanged[-1]))
        return Moments(self._regression.expand(u, mean[1 : 1 + flat]), float(noise_mass.sum()), slopes)

    def _slopes(self, root: Array, along: Array, unseen_sd: float, rows: Array) -> Array:
        """F, where these functions have the covariance F·Fᵀ."""
        spectrum = self._spectrum
        share, rest = self._split(rows)
        _, penalised, flat = self._regression.project(rest)
        unseen = spectrum.unseen(penalised)
        slopes = np.column_stack([share, flat, penalised @ spectrum.basis, unseen @ along]) @ root
        if spectrum.full_rank:
            return np.asarray(slopes)
        return np.hstack([slopes, (unseen - np.outer(unseen @ along, along)) * unseen_sd])

    def residuals(self, rows: Rows) -> Residuals:
        residual, slack = super().residuals(rows)
        c = self._covariances(np.sqrt(rows.each_precision)[:, None] * self._regression.rows(rows.X))
        return Residuals(residual - c * self._gap / self._total, slack + c**2 / self._total)
