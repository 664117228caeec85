"""The posterior of one scale, from its values on a grid."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from ...arrays import TINY, Array
from ...posterior.distributions.quantiles import invert
from ...posterior.distributions.scales import ScaleBatch
from .modes import LogFunction, evaluate
from .quadrature import Axis, Grid

SPLINE_ERROR = 1e-5
"""A bound on what the spline adds to the error of a quantile, in posterior sds."""

_DEGREE = 5
_KNOTS_PER_NODE = 2
_GUESS_WIDTH = 1 / 40
"""How far off a quantile read from the knots can be, in units of the axis's stretch: a fraction of their spacing."""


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
        first = grid.index.min() - 1
        last = grid.index.max() + 1
        index = np.linspace(first, last, _KNOTS_PER_NODE * (last - first) + 1)
        log_mass = evaluate(function, axis.position(index)[:, None]) + axis.log_spacing(index)
        density = make_interp_spline(index, np.exp(log_mass - log_mass.max()), k=min(_DEGREE, len(index) - 1))
        density.c /= density.integrate(index[0], index[-1])
        return cls(axis, density, density.antiderivative(), mean, variance)

    def _index(self, x: Array) -> Array:
        return self.axis.index(np.log(np.maximum(x, TINY)))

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
        levels = np.maximum.accumulate(self.cumulative(knots))
        guess = np.exp(self.axis.position(np.interp(q, levels, knots)))
        return invert(self, q, centre=guess, width=guess * self.axis.stretch * _GUESS_WIDTH, start=np.zeros(q.shape))
