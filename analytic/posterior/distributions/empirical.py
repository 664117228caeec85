"""Distributions read from weighted draws."""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr, ndtri

from ...arrays import Array
from .batch import Batch
from .mixture import Mixture
from .scales import ScaleBatch


class Empirical(Batch):
    """Interpolated quantiles of ``values``, shape (k, draws). The density is a kernel estimate."""

    def __init__(self, values: Array, mass: Array) -> None:
        self.values, self.mass, self.cells = values, mass, len(mass)
        order = np.argsort(values, axis=1)
        self.sorted = np.take_along_axis(values, order, axis=1)
        self.levels = np.cumsum(mass[order], axis=1) - mass[order] / 2

    def cdf(self, x: Array) -> Array:
        tables = zip(x.T, self.sorted, self.levels, strict=True)
        return np.column_stack([np.interp(*table, left=0.0, right=1.0) for table in tables])

    def ppf(self, q: Array) -> Array:
        return np.column_stack([np.interp(*table) for table in zip(q.T, self.levels, self.sorted, strict=True)])

    def logpdf(self, x: Array) -> Array:
        lower, upper = self.ppf(np.tile([[0.25], [0.75]], len(self.values)))
        bandwidth = 0.67 * (upper - lower) * float(self.mass @ self.mass) ** 0.2  # Silverman's rule.
        return Mixture(self.mass, self.values, bandwidth[:, None]).logpdf(x)


class EmpiricalScale(Empirical, ScaleBatch):
    def __init__(self, values: Array, mass: Array, finite_moments: int) -> None:
        super().__init__(values[None], mass)
        self.mean = float(mass @ values) if finite_moments else np.inf
        self.variance = float(mass @ (values - self.mean) ** 2) if finite_moments == 2 else np.inf


class Recalibrated(Batch):
    """A smooth approximation, bent so that a few of its quantiles are those of the draws.

    The bend is a monotone curve between normal scores, so the base keeps its kinks and its tails.
    """

    _KNOTS = np.array([-3.0, -2.5, -1.96, -1.3, -0.65, 0.0, 0.65, 1.3, 1.96, 2.5, 3.0])
    _FAR = np.array([1.0, 40.0])

    def __init__(self, base: Batch, draws: Empirical) -> None:
        self.base, self.cells = base, base.cells
        quantiles = draws.ppf(np.tile(ndtr(self._KNOTS)[:, None], len(draws.values)))
        target = self._extended(self._KNOTS)
        rising = 1e-9 * self._KNOTS
        self.bends = [PchipInterpolator(self._extended(z + rising), target) for z in self._scores(quantiles).T]

    def _extended(self, knots: Array) -> Array:
        return np.concatenate([knots[0] - self._FAR[::-1], knots, knots[-1] + self._FAR])

    def _scores(self, x: Array) -> Array:
        return np.asarray(ndtri(np.clip(self.base.cdf(x), 1e-15, 1 - 1e-15)))

    def _bent(self, scores: Array, derivative: int = 0) -> Array:
        return np.column_stack([bend(z, derivative) for bend, z in zip(self.bends, scores.T, strict=True)])

    def cdf(self, x: Array) -> Array:
        return np.asarray(ndtr(self._bent(self._scores(x))))

    def logpdf(self, x: Array) -> Array:
        scores = self._scores(x)
        change = (scores**2 - self._bent(scores) ** 2) / 2 + np.log(self._bent(scores, 1))
        return np.asarray(self.base.logpdf(x) + change)

    def ppf(self, q: Array) -> Array:
        table = np.linspace(-8.0, 8.0, 8001)
        scores = [np.interp(ndtri(p), bend(table), table) for bend, p in zip(self.bends, q.T, strict=True)]
        return self.base.ppf(ndtr(np.column_stack(scores)))
