"""Posteriors of a single scale."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.interpolate import BSpline, make_interp_spline
from scipy.special import poch

from ..arrays import Array
from ..quadrature import Axis, Grid, LogFunction, evaluate
from .batch import Batch, invert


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


@dataclass(eq=False)
class Tabulated(ScaleBatch):
    """A density known on a grid of log s, through a spline of the mass per node."""

    axis: Axis
    density: BSpline
    cumulative: BSpline
    mean: float
    variance: float

    @classmethod
    def of(cls, function: LogFunction, grid: Grid, mean: float, variance: float) -> "Tabulated":
        (axis,) = grid.axes
        index = np.arange(grid.index.min() - 1, grid.index.max() + 1.25, 0.5)
        log_mass = evaluate(function, axis.position(index)[:, None]) + axis.log_spacing(index)
        density = make_interp_spline(index, np.exp(log_mass - log_mass.max()), k=min(5, len(index) - 1))
        density.c /= density.integrate(index[0], index[-1])
        return cls(axis, density, density.antiderivative(), mean, variance)

    def _index(self, x: Array) -> Array:
        return self.axis.index(np.log(np.maximum(x, 1e-300)))

    def cdf(self, x: Array) -> Array:
        index = np.clip(self._index(x), self.density.t[0], self.density.t[-1])
        return np.asarray(np.clip(self.cumulative(index), 0.0, 1.0))

    def logpdf(self, x: Array) -> Array:
        index = self._index(x)
        with np.errstate(all="ignore"):
            values = np.log(self.density(index, extrapolate=False) / x) - self.axis.log_spacing(index)
        return np.where(np.isnan(values), -np.inf, values)

    def ppf(self, q: Array) -> Array:
        knots = np.unique(self.density.t)
        start = np.exp(self.axis.position(np.interp(q, np.maximum.accumulate(self.cumulative(knots)), knots)))
        return invert(self, q, start, start * self.axis.stretch / 40, np.zeros(q.shape))
