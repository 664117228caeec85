"""Mixtures of Gaussians or of Student-t's: what a linear function of the weights is over a grid of scales."""

import math

import numpy as np
from scipy.special import betaln, ndtr, ndtri, stdtr, stdtrit

from ...arrays import LOG_2PI, Array, log_sum_exp
from .batch import Batch
from .quantiles import invert


def standard_logpdf(z: Array, df: float) -> Array:
    if math.isinf(df):
        return np.asarray(-0.5 * (z * z + LOG_2PI))
    return np.asarray(-(df + 1) / 2 * np.log1p(z * z / df) - betaln(df / 2, 0.5) - 0.5 * math.log(df))


def standard_cdf(z: Array, df: float) -> Array:
    if math.isinf(df):
        return np.asarray(ndtr(z))
    if df < 200:
        return np.asarray(stdtr(df, z))
    # Hill's (1970) expansion of the normal score: right to 1e-12 here, and many times faster than stdtr.
    y, b = (df - 0.5) * np.log1p(np.minimum(z * z, 1600.0) / df), 48 * (df - 0.5) ** 2
    higher = (85.5 + y * (24 + y * (3.3 + 0.4 * y))) / (100 + b + 0.8 * y * y)
    return np.asarray(ndtr(np.copysign(np.sqrt(y), z) * (1 + (3 + y - higher) / b)))


class Mixture(Batch):
    """``loc`` and ``scale`` have shape (k, components), and all k share ``mass`` and ``df``."""

    def __init__(self, mass: Array, loc: Array, scale: Array, df: float = math.inf) -> None:
        self.mass, self.loc, self.df = mass, loc, df
        self.scale = np.maximum(scale, 1e-300)  # A scale of 0 is a point mass.
        self.cells = len(mass)

    def cdf(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(standard_cdf((x[..., None] - self.loc) / self.scale, self.df) @ self.mass)

    def logpdf(self, x: Array) -> Array:
        with np.errstate(over="ignore", divide="ignore"):
            z = (x[..., None] - self.loc) / self.scale
            return log_sum_exp(standard_logpdf(z, self.df) + np.log(self.mass / self.scale))

    def ppf(self, q: Array) -> Array:
        levels, where = np.unique(q, return_inverse=True)
        start = (ndtri(levels) if math.isinf(self.df) else stdtrit(self.df, levels))[where]
        centre = self.loc @ self.mass
        if len(self.mass) == 1:
            return np.asarray(centre + np.where(self.scale[:, 0] > 1e-300, self.scale[:, 0], 0.0) * start)
        between = np.sqrt((self.loc - centre[:, None]) ** 2 @ self.mass)
        return invert(self, q, centre, np.hypot(np.exp(np.log(self.scale) @ self.mass), between), start)
