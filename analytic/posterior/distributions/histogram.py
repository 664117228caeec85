"""A scale's posterior as a fine histogram of its log, or a correlation's as one of its artanh."""

from dataclasses import dataclass, replace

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
    ends: tuple[float, float] = (-np.inf, np.inf)
    """Where the density drops to 0, in the units of ``edges``."""

    def within(self, lower: float, upper: float) -> "Histogram":
        """With the bins that straddle these bounds cut off at them, and keeping their mass."""
        low, high = self._unbounded(np.array([lower, upper]))
        first = max(int(np.searchsorted(self.edges, low, side="right")) - 1, 0)
        own = slice(first, int(np.searchsorted(self.edges, high)) + 1)
        cumulative = np.concatenate([[0.0], self.cumulative[own][1:-1], [1.0]])
        return replace(self, edges=np.clip(self.edges[own], low, high), cumulative=cumulative, ends=(low, high))

    def _unbounded(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.arctanh(np.clip(x, -1.0, 1.0)) if self.is_correlation else np.log(np.maximum(x, 0.0)))

    def cdf(self, x: Array) -> Array:
        return np.asarray(np.interp(self._unbounded(x), self.edges, self.cumulative))

    def logpdf(self, x: Array) -> Array:
        at, (low, high) = self._unbounded(x), self.ends
        slope = 1 - x**2 if self.is_correlation else x
        with np.errstate(divide="ignore", invalid="ignore"):
            down, up = np.fmin(self.reach, at - low), np.fmin(self.reach, high - at)
            below, above = (np.interp(at + step, self.edges, self.cumulative) for step in (-down, up))
            height = (above - below) / (down + up)
            return np.where((height > 0) & (down >= 0) & (up >= 0), np.log(height / slope), -np.inf)

    def ppf(self, q: Array) -> Array:
        unbounded = np.interp(q, self.cumulative, self.edges)
        return np.asarray(np.tanh(unbounded) if self.is_correlation else np.exp(unbounded))
