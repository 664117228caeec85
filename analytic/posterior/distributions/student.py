"""A line that is known through draws, plus Student-t noise."""

import numpy as np
from scipy.special import gammaincinv, ndtr, roots_hermitenorm, stdtr, stdtrit

from ...arrays import Array, log_sum_exp, weighted_mean
from ...likelihoods.student import log_peak
from .batch import Batch
from .mixture import Mixture
from .quantiles import invert

_WEIGHT_NODES = 24
"""Of Gauss and Hermite's rule, in the normal score of a row's weight λ."""
_HIGHEST_LEVEL = 1 - 1e-15


class StudentMixture(Batch):
    """``loc`` has shape (k, components). ``scale`` and ``df`` broadcast against it, and all k share ``mass``."""

    def __init__(self, mass: Array, loc: Array, scale: Array, df: Array) -> None:
        self.mass = mass
        self.loc = loc
        self.scale = scale
        self.df = df
        self.cells = len(mass)
        self._log_height = np.log(mass / scale) + log_peak(df)

    def cdf(self, x: Array) -> Array:
        return np.asarray(stdtr(self.df, (x[..., None] - self.loc) / self.scale) @ self.mass)

    def logpdf(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            z = (x[..., None] - self.loc) / self.scale
            return log_sum_exp(self._log_height - (self.df + 1) / 2 * np.log1p(z * z / self.df))

    def ppf(self, q: Array) -> Array:
        centre = weighted_mean(self.mass, self.loc.T)
        between = np.sqrt((self.loc - centre[:, None]) ** 2 @ self.mass)
        width = np.hypot(np.exp(np.log(self.scale) @ self.mass), between)
        return invert(self, q, centre, width, stdtrit(1 / (self.df**-1 @ self.mass), q))


class WithGaussian:
    """Student-t noise plus a Gaussian, which a new level of a grouping brings. Given λ, the sum is Gaussian."""

    def __init__(self, mass: Array, scale: Array, df: Array) -> None:
        scores, shares = roots_hermitenorm(_WEIGHT_NODES)
        distinct, which = np.unique(df, return_inverse=True)
        half = distinct[:, None] / 2
        weights = gammaincinv(half, np.minimum(ndtr(scores), _HIGHEST_LEVEL)) / half
        self.mass = np.outer(mass, shares / shares.sum()).ravel()
        self._variance = scale[:, None] ** 2 / weights[which]

    def mixture(self, loc: Array, variance: Array) -> Mixture:
        """Both have shape (k, draws)."""
        sd = np.sqrt(variance[..., None] + self._variance).reshape(len(loc), -1)
        return Mixture(self.mass, np.repeat(loc, _WEIGHT_NODES, axis=1), sd)
