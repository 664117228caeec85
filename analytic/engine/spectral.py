"""The formulas of analytic/conjugate.py where all the weights have one prior variance, σ²ρ².

In the spectrum's basis the data are one observation for each direction: signalᵢ ~ Normal(sᵢuᵢ, σ²), where sᵢ is the
singular value. So each direction is a regression of its own, with

    S = 1 / (sᵢ² + 1/ρ²),   m = S·sᵢ·signalᵢ,   r² = signalᵢ² / (1 + gᵢ),   V/S = 1 + gᵢ,   gᵢ = (sᵢρ)².

A direction that the data have not seen keeps its prior.
"""

import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..arrays import Array, blocks, sum_of_squares, weighted_mean
from ..data.rows import Rows
from ..model import PRIOR_SCALE
from ..posterior.loo import NO_LEVERAGE
from ..posterior.moments import Moments
from ..regression import Functions, Regression
from ..spectrum import Spectrum
from .conditional import Coefficients, Evidence, Given, Residuals


class Directions(NamedTuple):
    """m and S along ``basis``: shape (sets of scales, rank)."""

    mean: Array
    variance: Array


def directions(spectrum: Spectrum, ratio: Array) -> Directions:
    """For each ρ."""
    variance = 1 / (spectrum.singular**2 + ratio[:, None] ** -2.0)
    return Directions(variance * spectrum.singular * spectrum.signal, variance)


class Leverages(NamedTuple):
    """Of each row under least squares. What the prior changes is then added to these, so nothing cancels."""

    left: Array
    """The row of U, where the penalised columns are U·diag(singular)·basisᵀ."""
    slack: Array
    residual: Array


def leverages(regression: Regression, rows: Rows) -> Leverages:
    """A row with a precision is an ordinary row, once it is multiplied by the root of that."""
    spectrum = regression.spectrum
    root = np.sqrt(rows.each_precision)
    constant, penalised, flat = regression.project(root[:, None] * regression.rows(rows.X))
    left = penalised @ spectrum.basis / spectrum.singular
    slack = 1 - sum_of_squares(flat) - sum_of_squares(left)
    slack[slack < NO_LEVERAGE] = 0.0
    residual = root * rows.y - constant - left @ spectrum.signal
    fitted_exactly = (slack == 0) | (spectrum.residual == 0)
    return Leverages(left, slack, np.where(fitted_exactly, 0.0, residual))


class Spectral:
    """A ``Conditional``."""

    def __init__(self, regression: Regression, given: Given) -> None:
        self._regression = regression
        self._spectrum = regression.spectrum
        self.ratio = given.ratios[PRIOR_SCALE] * np.sqrt(given.local)
        """ρ."""

    @cached_property
    def directions(self) -> Directions:
        return directions(self._spectrum, self.ratio)

    def evidence(self) -> Evidence:
        squares, log_volume = np.empty((2, len(self.ratio)))
        for part in blocks(len(self.ratio), self._spectrum.rank):
            gain = (self.ratio[part, None] * self._spectrum.singular) ** 2
            squares[part] = (1 / (1 + gain)) @ self._spectrum.signal**2
            log_volume[part] = np.log1p(gain).sum(axis=1) / 2
        return Evidence(squares, log_volume, np.zeros(len(squares)))

    def coefficients(self, errors: Array) -> Coefficients:
        basis = self._spectrum.basis
        of_flat, of_penalised = np.hsplit(errors, [self._regression.flat_count])
        seen = self.directions.mean + np.sqrt(self.directions.variance) * (of_penalised @ basis)
        u = seen @ basis.T + self.ratio[:, None] * self._spectrum.unseen(of_penalised)
        return Coefficients(self._regression.expand(u, of_flat))

    def left_to_the_prior(self) -> Array:
        return np.tile(self._spectrum.gram, (len(self.ratio), 1, 1))

    def moments(self, functions: Functions) -> tuple[Array, Array]:
        constant, penalised, flat = self._regression.project(functions.rows)
        seen = penalised @ self._spectrum.basis
        variance = seen**2 @ self.directions.variance.T
        variance += np.outer(sum_of_squares(self._spectrum.unseen(penalised)), self.ratio**2)
        variance += sum_of_squares(flat)[:, None]
        # The means are taken about one of them, so that rounding does not spread them apart.
        middle = self.directions.mean[len(self.ratio) // 2]
        mean = (constant + seen @ middle)[:, None] + seen @ (self.directions.mean - middle).T
        return mean.T, variance.T

    def pooled(self, mass: Array, noise_variances: Array) -> Moments:
        spectrum = self._spectrum
        mean = weighted_mean(mass, self.directions.mean)
        noise_mass = mass * noise_variances
        within = np.sqrt(noise_mass @ self.directions.variance)
        between = np.sqrt(mass)[:, None] * (self.directions.mean - mean)
        if len(between) > spectrum.rank:
            between = np.linalg.qr(between, "r")

        root = partial(self._root, math.sqrt(noise_mass.sum()), within, between, math.sqrt(noise_mass @ self.ratio**2))
        return Moments(self._regression.expand(spectrum.basis @ mean), float(noise_mass.sum()), root)

    def _root(self, flat_sd: float, within: Array, between: Array, unseen_sd: float, rows: Array) -> Array:
        """F, where these functions have the covariance F·Fᵀ: within the sets of scales, and between their means."""
        spectrum = self._spectrum
        _, penalised, flat = self._regression.project(rows)
        seen = penalised @ spectrum.basis
        parts = [flat * flat_sd, seen * within, seen @ between.T]
        if not spectrum.full_rank:
            parts.append(spectrum.unseen(penalised) * unseen_sd)
        return np.hstack(parts)

    def residuals(self, rows: Rows) -> Residuals:
        left, slack, residual = leverages(self._regression, rows)
        held_back = 1 / (1 + np.outer(self._spectrum.singular, self.ratio) ** 2)  # Of each direction's signal.
        return Residuals(
            residual[:, None] + (left * self._spectrum.signal) @ held_back, slack[:, None] + left**2 @ held_back
        )
