"""The posterior of one scale, from its values on a grid."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from ...arrays import Array
from ...posterior.distributions.quantiles import invert
from ...posterior.distributions.scales import ScaleBatch
from .quadrature import Axis, Grid, LogFunction, evaluate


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
