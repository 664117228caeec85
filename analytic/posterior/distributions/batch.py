"""Several one-dimensional distributions that are evaluated side by side."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import ndtri

from ...arrays import LOG_2PI, Array


class Batch(ABC):
    """k distributions. Arguments and results have shape (points, k)."""

    cells: int = 1
    """How many numbers one evaluation of one distribution needs, for sizing blocks."""

    @abstractmethod
    def cdf(self, x: Array) -> Array: ...

    @abstractmethod
    def logpdf(self, x: Array) -> Array: ...

    @abstractmethod
    def ppf(self, q: Array) -> Array:
        """Quantiles, for 0 < q < 1."""


def invert(batch: Batch, q: Array, centre: Array, width: Array, start: Array) -> Array:
    """Solve cdf(x) = q from x = centre + width × start, by Newton's method inside a shrinking bracket.

    Steps go from asinh of the standardised x to the normal score, a nearly straight map even for heavy tails.
    """
    target = ndtri(q)
    v = np.broadcast_to(np.arcsinh(start), np.broadcast_shapes(q.shape, np.shape(centre))).copy()
    low, high = np.full(v.shape, -np.inf), np.full(v.shape, np.inf)
    done = np.zeros(v.shape, dtype=bool)
    with np.errstate(all="ignore"):
        for _ in range(200):
            x = centre + width * np.sinh(v)
            score = ndtri(np.clip(batch.cdf(x), 0.0, 1.0))
            low, high = np.where(score < target, v, low), np.where(score < target, high, v)
            slope = np.exp(batch.logpdf(x) + (score**2 + LOG_2PI) / 2) * width * np.cosh(v)
            step = np.clip((target - score) / slope, -2.0, 2.0)
            inside = (low <= v + step) & (v + step <= high)
            fallback = np.where(np.isinf(low), high - 2, np.where(np.isinf(high), low + 2, (low + high) / 2))
            v = np.where(done, v, np.where(inside, v + step, fallback))
            done |= (inside & (np.abs(score - target) < 1e-5)) | (high - low < 1e-13)
            if done.all():
                break
    return np.asarray(centre + width * np.sinh(v))
