"""A scale's posterior as a fine histogram of its log, or a correlation's as one of its artanh."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from .scales import ScaleBatch


@dataclass(eq=False)
class Histogram(ScaleBatch):
    edges: Array
    cumulative: Array
    """The probability below each edge."""
    reach: float
    """The density is the histogram's mean height within this distance."""
    is_correlation: bool
    mean: float
    variance: float

    def _unbounded(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.arctanh(np.clip(x, -1.0, 1.0)) if self.is_correlation else np.log(np.maximum(x, 0.0)))

    def cdf(self, x: Array) -> Array:
        return np.asarray(np.interp(self._unbounded(x), self.edges, self.cumulative))

    def logpdf(self, x: Array) -> Array:
        reach = self.reach
        below, above = (np.interp(self._unbounded(x) + step, self.edges, self.cumulative) for step in (-reach, reach))
        height = (above - below) / (2 * reach)
        slope = 1 - x**2 if self.is_correlation else x
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(height > 0, np.log(height / slope), -np.inf)

    def ppf(self, q: Array) -> Array:
        unbounded = np.interp(q, self.cumulative, self.edges)
        return np.asarray(np.tanh(unbounded) if self.is_correlation else np.exp(unbounded))
