"""The formulas of conjugate.py at given scales, for many scales side by side.

In the spectrum's basis the data are one observation for each direction: signalᵢ ~ Normal(sᵢuᵢ, σ²), where sᵢ is the
singular value. The prior is uᵢ ~ Normal(0, t²). So each direction is a regression of its own, with

    posterior variance = σ² / (sᵢ² + σ²/t²)
    posterior mean     = sᵢ·signalᵢ / (sᵢ² + σ²/t²)
    evidence           : signalᵢ ~ Normal(0, σ²(1 + gᵢ)),   gᵢ = (sᵢt/σ)².
"""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Array, blocks
from ...regression import Regression
from ...spectrum import Spectrum
from ..residual import ResidualFactor


class Directions(NamedTuple):
    """The posterior of u along ``basis``. Shapes are (scales, rank)."""

    mean: Array
    variance: Array
    """Over σ²."""


class Shrinkage(NamedTuple):
    """What the evidence needs of all the directions together. Shapes are (scales,)."""

    squares: Array
    """Σ signalᵢ² / (1 + gᵢ): what the prior adds to the least RSS."""
    log_volume: Array
    """Σ log(1 + gᵢ) / 2: the log of the prior's volume over the posterior's."""


def directions(spectrum: Spectrum, ratio: Array) -> Directions:
    """For each ratio t/σ."""
    variance = 1 / (spectrum.singular**2 + ratio[:, None] ** -2.0)
    return Directions(variance * spectrum.singular * spectrum.signal, variance)


def shrinkage(regression: Regression, log_ratio: Array) -> Shrinkage:
    """For each log(t/σ). A prior that is not Gaussian is replaced by the Gaussian one with its variance."""
    spectrum = regression.spectrum
    ratio = np.exp(log_ratio + math.log(regression.model.block.prior.standard_sd))
    squares = np.empty(len(ratio))
    log_volume = np.empty(len(ratio))
    for part in blocks(len(ratio), spectrum.rank):
        gain = (ratio[part, None] * spectrum.singular) ** 2
        squares[part] = (1 / (1 + gain)) @ spectrum.signal**2
        log_volume[part] = np.log1p(gain).sum(axis=1) / 2
    return Shrinkage(squares, log_volume)


def log_likelihood(regression: Regression, log_scale: Array, log_noise: Array) -> Array:
    """log p(y | t, σ), less the residual factor's baseline."""
    squares, log_volume = shrinkage(regression, log_scale - log_noise)
    residual = ResidualFactor.of(regression)
    return np.asarray(residual.log_ratio(log_noise) - log_volume - squares * np.exp(-2 * log_noise) / 2)
