"""Posteriors of a single scale."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, chdtri, ndtr, ndtri, poch

from ...arrays import LOG_2PI, TINY, Array
from .batch import Batch

_STIRLING_DF = 500
"""From here, two terms of Stirling's series are closer than a ratio of gamma functions: within 1e-11 of a variance."""
_MANY_DF = 1e7
"""From here, the normal limit is within 1e-7 sd, and the gamma density loses more than that to rounding."""


class ScaleBatch(Batch):
    """A batch of one positive quantity, which knows its moments."""

    mean: float
    variance: float


@dataclass(eq=False)
class PointMass(ScaleBatch):
    mean: float
    variance: float = 0.0

    def cdf(self, x: Array) -> Array:
        return (x >= self.mean).astype(float)

    def logpdf(self, x: Array) -> Array:
        return np.where(x == self.mean, np.inf, -np.inf)

    def ppf(self, q: Array) -> Array:
        return np.full(q.shape, self.mean)


def inverse_chi(df: float, scale: float = 1.0) -> ScaleBatch:
    """s = scale × √(df / χ²(df)): the noise sd of a normal-inverse-gamma posterior."""
    return InverseChi(df, scale) if df < _MANY_DF else NarrowInverseChi(df, scale)


class InverseChi(ScaleBatch):
    def __init__(self, df: float, scale: float) -> None:
        self.df = df
        self.scale = scale
        self.mean, self.variance = _moments(df, df * scale**2)

    def _standard(self, x: Array) -> Array:
        return np.asarray(np.maximum(x / self.scale, math.sqrt(TINY)))

    def cdf(self, x: Array) -> Array:
        return np.asarray(chdtrc(self.df, self.df / self._standard(x) ** 2))

    def logpdf(self, x: Array) -> Array:
        half = self.df / 2 / self._standard(x) ** 2  # Half the χ², which is a gamma variable.
        log_slope = np.log(2 / self._standard(x) / self.scale)  # Of its log.
        return np.where(x > 0, self.df / 2 * np.log(half) - half - math.lgamma(self.df / 2) + log_slope, -np.inf)

    def ppf(self, q: Array) -> Array:
        return np.asarray(self.scale * np.sqrt(self.df / chdtri(self.df, q)))


class NarrowInverseChi(InverseChi):
    """By Wilson and Hilferty's (1931) limit: c = (χ²/df)^⅓ is Normal(1 − v, v), with v = 2 / 9df."""

    @property
    def _sd(self) -> float:
        return math.sqrt(2 / (9 * self.df))

    def _z(self, x: Array) -> Array:
        """Minus the standardised c."""
        return np.asarray((1 - self._standard(x) ** (-2 / 3)) / self._sd - self._sd)

    def cdf(self, x: Array) -> Array:
        return np.asarray(ndtr(self._z(x)))

    def logpdf(self, x: Array) -> Array:
        log_slope = -5 / 3 * np.log(self._standard(x)) + math.log(2 / (3 * self.scale * self._sd))
        return np.where(x > 0, log_slope - (self._z(x) ** 2 + LOG_2PI) / 2, -np.inf)

    def ppf(self, q: Array) -> Array:
        return np.asarray(self.scale * (1 - self._sd * (ndtri(q) + self._sd)) ** (-3 / 2))


def _moments(df: float, squares: float) -> tuple[float, float]:
    """The mean and variance of s."""
    if df <= 2:
        mean = math.sqrt(squares / 2) * poch(df / 2, -0.5) if df > 1 else math.inf
        return mean, math.inf
    # E[s]² / E[s²] = Γ(b + ½)² / (b·Γ(b)²). It nears 1, so the variance needs its log to full precision.
    b = df / 2 - 1
    log_ratio = math.log(poch(b, 0.5) ** 2 / b) if df < _STIRLING_DF else -1 / (4 * b) + 1 / (96 * b**3)
    mean_square = squares / (df - 2)
    return math.sqrt(mean_square * math.exp(log_ratio)), -mean_square * math.expm1(log_ratio)
