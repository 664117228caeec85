"""Distributions read from weighted draws."""

from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr, ndtri

from ...arrays import CACHED_CELLS, Array, blocks, side_by_side, weighted_mean
from .batch import Batch
from .mixture import Mixture
from .scales import ScaleBatch

_SILVERMAN = 0.67
"""His rule for a kernel's bandwidth is 0.9 / 1.34 of the interquartile range, times n^(−1/5)."""
_KNOTS = np.array([-3.0, -2.5, -1.96, -1.3, -0.65, 0.0, 0.65, 1.3, 1.96, 2.5, 3.0])
"""The normal scores at which a bent distribution matches the draws. Too few draws lie beyond 3."""
_BEYOND = np.array([1.0, 40.0])
"""Further knots, this far past the last, continue a bend with slope 1 to the end of float64's probabilities."""
_TIE_BREAK = 1e-9
"""Keeps the knots strictly rising where two quantiles of the draws coincide."""
_LEAST_TAIL = 1e-15
"""Nearer to 1 than this, a cdf is all rounding."""
_TABLE_STEPS = 256
"""Between two knots. Interpolation then errs by about 1e-6, which a Newton step squares."""


class Empirical(Batch):
    """Interpolated quantiles of ``values``, shape (k, draws). The density is a kernel estimate."""

    def __init__(self, values: Array, mass: Array) -> None:
        self.values = values
        self.mass = mass

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """The values in order, and the level of each."""
        if np.ptp(self.mass) == 0:  # Sorting alone is several times faster than finding the order.
            levels = np.cumsum(self.mass) - self.mass / 2
            return np.sort(self.values, axis=1), np.broadcast_to(levels, self.values.shape)
        ascending, levels = np.empty((2, *self.values.shape))

        def fill(part: slice) -> None:
            values = np.ascontiguousarray(self.values[part])
            order = np.argsort(values, axis=1)
            mass = self.mass.take(order)
            ascending[part] = values.take(order + len(self.mass) * np.arange(len(values))[:, None])
            levels[part] = np.cumsum(mass, axis=1) - mass / 2

        side_by_side(fill, blocks(len(self.values), len(self.mass), CACHED_CELLS))
        return ascending, levels

    @property
    def variances(self) -> Array:
        return np.asarray((self.values - weighted_mean(self.mass, self.values.T)[:, None]) ** 2 @ self.mass)

    def cdf(self, x: Array) -> Array:
        ascending, levels = self._table
        found = np.column_stack([np.interp(*table, left=0.0) for table in zip(x.T, ascending, levels, strict=True)])
        return np.where(x >= ascending[:, -1], 1.0, found)

    def ppf(self, q: Array) -> Array:
        ascending, levels = self._table
        return np.column_stack([np.interp(*table) for table in zip(q.T, levels, ascending, strict=True)])

    def logpdf(self, x: Array) -> Array:
        if not self.values.all():
            return np.column_stack([self._beside_zero(*pair) for pair in zip(self.values, x.T, strict=True)])
        lower, upper = self.ppf(np.tile([[0.25], [0.75]], len(self.values)))
        effective_draws = 1 / float(self.mass @ self.mass)
        bandwidth = _SILVERMAN * (upper - lower) * effective_draws ** (-1 / 5)
        kernels = Mixture(self.mass, self.values, bandwidth[:, None])
        return np.vstack([kernels.logpdf(x[part]) for part in blocks(len(x), self.values.size)])

    def _beside_zero(self, values: Array, x: Array) -> Array:
        """Draws that are exactly 0 are a spike, which has no density. This is the density of the others."""
        mass = self.mass[values != 0]
        if len(mass) < 2:
            return np.full(len(x), -np.inf)
        others = Empirical(values[None, values != 0], mass / mass.sum())
        return np.asarray(others.logpdf(x[:, None])[:, 0] + np.log(mass.sum()))


class EmpiricalScale(Empirical, ScaleBatch):
    def __init__(self, values: Array, mass: Array, finite_moments: int) -> None:
        super().__init__(values[None], mass)
        self.mean = float(weighted_mean(mass, values)) if finite_moments else np.inf
        self.variance = float(mass @ (values - self.mean) ** 2) if finite_moments == 2 else np.inf


class Recalibrated(Batch):
    """A smooth approximation, bent so that a few of its quantiles are those of the draws.

    cdf(x) = Φ(bend(Φ⁻¹(base.cdf(x)))). The bend is a monotone curve, so the base keeps its kinks and its tails.
    """

    def __init__(self, base: Batch, draws: Empirical) -> None:
        self.base = base
        self.cells = base.cells
        quantiles = draws.ppf(np.tile(ndtr(_KNOTS)[:, None], len(draws.values)))
        rising = self._scores(quantiles).T + _TIE_BREAK * _KNOTS
        self.bends = [PchipInterpolator(_extended(scores), _extended(_KNOTS)) for scores in rising]

    def _scores(self, x: Array) -> Array:
        return np.asarray(ndtri(np.clip(self.base.cdf(x), _LEAST_TAIL, 1 - _LEAST_TAIL)))

    def _bent(self, scores: Array, derivative: int = 0) -> Array:
        return np.column_stack([bend(z, derivative) for bend, z in zip(self.bends, scores.T, strict=True)])

    def cdf(self, x: Array) -> Array:
        return np.asarray(ndtr(self._bent(self._scores(x))))

    def logpdf(self, x: Array) -> Array:
        scores = self._scores(x)
        log_jacobian = (scores**2 - self._bent(scores) ** 2) / 2 + np.log(self._bent(scores, derivative=1))
        return np.asarray(self.base.logpdf(x) + log_jacobian)

    def ppf(self, q: Array) -> Array:
        scores = np.column_stack([_unbent(bend, z) for bend, z in zip(self.bends, ndtri(q).T, strict=True)])
        return self.base.ppf(np.clip(ndtr(scores), _LEAST_TAIL, 1 - _LEAST_TAIL))


def _extended(knots: Array) -> Array:
    return np.concatenate([knots[0] - _BEYOND[::-1], knots, knots[-1] + _BEYOND])


def _unbent(bend: PchipInterpolator, scores: Array) -> Array:
    """Solve bend(z) = scores: read z from a table that is as fine as the knots are close, and take one Newton step."""
    table = np.linspace(bend.x[:-1], bend.x[1:], _TABLE_STEPS, endpoint=False).T.ravel()
    z = np.interp(scores, bend(table), table)
    return np.asarray(z - (bend(z) - scores) / bend(z, 1))
