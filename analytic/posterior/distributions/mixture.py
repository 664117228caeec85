"""Mixtures of Gaussians or of Student-t's: what a linear function of the weights is over a grid of scales."""

import math

import numpy as np
from scipy.special import betaln, ndtr, ndtri, stdtr, stdtrit

from ...arrays import LOG_2PI, TINY, Array, log_sum_exp, weighted_mean
from .batch import Batch
from .quantiles import invert

_HILL_DF = 200
"""From here, Hill's expansion of the t's cdf is right to 1e-12, and many times faster than SciPy's."""
_FARTHEST = 40.0
"""In scales. The expansion is not used beyond this, where the tail is below 1e-90."""


def standard_logpdf(z: Array, df: float) -> Array:
    if math.isinf(df):
        return np.asarray(-0.5 * (z * z + LOG_2PI))
    return np.asarray(-(df + 1) / 2 * np.log1p(z * z / df) - betaln(df / 2, 0.5) - 0.5 * math.log(df))


def standard_cdf(z: Array, df: float) -> Array:
    if math.isinf(df):
        return np.asarray(ndtr(z))
    if df < _HILL_DF:
        return np.asarray(stdtr(df, z))
    # Hill's (1970) expansion of the normal score, in his notation.
    a = df - 0.5
    b = 48 * a**2
    y = a * np.log1p(np.minimum(z * z, _FARTHEST**2) / df)
    higher = (85.5 + y * (24 + y * (3.3 + 0.4 * y))) / (100 + b + 0.8 * y * y)
    return np.asarray(ndtr(np.copysign(np.sqrt(y), z) * (1 + (3 + y - higher) / b)))


class Mixture(Batch):
    """``loc`` and ``scale`` have shape (k, components), and all k share ``mass`` and ``df``."""

    def __init__(self, mass: Array, loc: Array, scale: Array, df: float = math.inf) -> None:
        self.mass = mass
        self.loc = loc
        self.scale = np.maximum(scale, TINY)  # A scale of 0 is a point mass.
        self.df = df
        self.cells = len(mass)

    @property
    def variances(self) -> Array:
        between = (self.loc - weighted_mean(self.mass, self.loc.T)[:, None]) ** 2
        return np.asarray((between + self.scale**2 / (1 - 2 / self.df)) @ self.mass)

    def cdf(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(standard_cdf((x[..., None] - self.loc) / self.scale, self.df) @ self.mass)

    def logpdf(self, x: Array) -> Array:
        with np.errstate(over="ignore", divide="ignore"):
            z = (x[..., None] - self.loc) / self.scale
            return log_sum_exp(standard_logpdf(z, self.df) + np.log(self.mass / self.scale))

    def ppf(self, q: Array) -> Array:
        levels, where = np.unique(q, return_inverse=True)
        standard = (ndtri(levels) if math.isinf(self.df) else stdtrit(self.df, levels))[where]
        centre = weighted_mean(self.mass, self.loc.T)
        if len(self.mass) == 1:
            scale = self.scale[:, 0]
            return np.asarray(centre + np.where(scale > TINY, scale, 0.0) * standard)
        within = np.exp(np.log(self.scale) @ self.mass)  # A geometric mean, which a heavy tail does not inflate.
        between = np.sqrt((self.loc - centre[:, None]) ** 2 @ self.mass)
        return invert(self, q, centre, np.hypot(within, between), standard)
