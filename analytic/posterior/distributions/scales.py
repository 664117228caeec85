"""Posteriors of a single scale."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import poch

from ...arrays import Array
from .batch import Batch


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


class InverseChi(ScaleBatch):
    """s = √(squares / χ²(df)): the noise sd of a normal-inverse-gamma posterior."""

    def __init__(self, df: float, squares: float) -> None:
        self.square = stats.invgamma(df / 2, scale=squares / 2)
        self.mean = math.sqrt(squares / 2) * poch(df / 2, -0.5) if df > 1 else math.inf
        self.variance = squares / (df - 2) - self.mean**2 if df > 2 else math.inf

    def cdf(self, x: Array) -> Array:
        return np.asarray(self.square.cdf(x * np.abs(x)))

    def logpdf(self, x: Array) -> Array:
        return np.asarray(self.square.logpdf(x * np.abs(x)) + np.log(2 * np.maximum(x, 1e-300)))

    def ppf(self, q: Array) -> Array:
        return np.asarray(np.sqrt(self.square.ppf(q)))
