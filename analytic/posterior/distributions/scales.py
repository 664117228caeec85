"""Posteriors of a single scale."""

import math
from dataclasses import dataclass

import numpy as np
import scipy  # It loads scipy.stats, which is slow, only if that is used.
from scipy.special import poch

from ...arrays import EPSILON, TINY, Array
from .batch import Batch

_STIRLING_DF = 500
"""From here, two terms of Stirling's series are closer than a ratio of gamma functions: within 1e-11 of a variance."""
_MANY_DF = 1e7
"""From here, the normal limit is within 1e-7 sd, and SciPy's gamma density loses more than that to rounding."""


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


def inverse_chi(df: float, squares: float) -> ScaleBatch:
    """s = √(squares / χ²(df)): the noise sd of a normal-inverse-gamma posterior."""
    return InverseChi(df, squares) if df < _MANY_DF else NarrowInverseChi(df, squares)


class InverseChi(ScaleBatch):
    def __init__(self, df: float, squares: float) -> None:
        self.square = scipy.stats.invgamma(df / 2, scale=squares / 2)
        self.mean, self.variance = _moments(df, squares)

    def cdf(self, x: Array) -> Array:
        return np.asarray(self.square.cdf(x * np.abs(x)))

    def logpdf(self, x: Array) -> Array:
        return np.asarray(self.square.logpdf(x * np.abs(x)) + np.log(2 * np.maximum(x, TINY)))

    def ppf(self, q: Array) -> Array:
        return np.asarray(np.sqrt(self.square.ppf(q)))


class NarrowInverseChi(ScaleBatch):
    """By Wilson and Hilferty's (1931) limit: c = (χ²/df)^⅓ is Normal(1 − v, v), with v = 2 / 9df."""

    def __init__(self, df: float, squares: float) -> None:
        self.typical = math.sqrt(squares / df)
        v = 2 / (9 * df)
        self.cube_root = scipy.stats.norm(1 - v, math.sqrt(v))
        self.mean, self.variance = _moments(df, squares)

    def _c(self, x: Array) -> Array:
        return np.asarray((np.maximum(x, EPSILON * self.typical) / self.typical) ** (-2 / 3))

    def cdf(self, x: Array) -> Array:
        return np.asarray(self.cube_root.sf(self._c(x)))

    def logpdf(self, x: Array) -> Array:
        c = self._c(x)
        log_slope = 5 / 2 * np.log(c) + math.log(2 / (3 * self.typical))  # log |dc/ds|
        return np.where(x > 0, self.cube_root.logpdf(c) + log_slope, -np.inf)

    def ppf(self, q: Array) -> Array:
        return np.asarray(self.typical * self.cube_root.isf(q) ** (-3 / 2))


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
