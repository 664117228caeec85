"""A Gaussian times a Laplace density: two truncated normals that meet at zero.

This is the exact posterior of one weight, and the step on which EP and its importance sampler are built.
"""

import math
from functools import cached_property

import numpy as np
from scipy.special import erfcx, expit, log_ndtr, ndtri, ndtri_exp

from ...arrays import LOG_2PI, Array, log_sum_exp
from .batch import Batch
from .quantiles import invert

WIDEST = 1e8
"""Beside the standard Laplace density, a Gaussian with this variance is as good as flat."""


class _Half:
    """exp(−x) Normal(x | mean, sd²) on x > 0, where x = sd × (Z − cut) for a standard normal Z > cut."""

    def __init__(self, mean: Array, sd: Array) -> None:
        self.sd, self.cut = sd, sd - mean / sd
        # Each form of the mass is free of cancellation on its own side of cut = 0.
        self.mills = erfcx(np.abs(self.cut) / math.sqrt(2)) / 2
        beyond = self.mills * np.exp(-(self.cut**2) / 2)
        near = self.cut < 0
        self.log_tail = np.where(near, np.log1p(-beyond), np.log(self.mills) - self.cut**2 / 2)
        self.log_mass = np.where(near, sd * sd / 2 - mean + self.log_tail, np.log(self.mills) - (mean / sd) ** 2 / 2)

    def moments(self) -> tuple[Array, Array]:
        cut = self.cut
        hazard = np.where(cut < 0, np.exp(-(cut**2) / 2 - np.minimum(self.log_tail, 0) * (cut < 0)), 1 / self.mills)
        hazard = hazard / math.sqrt(2 * math.pi)
        mean = hazard - cut
        variance = 1 - hazard * mean
        if (far := cut > 12).any():  # The differences above cancel; Laplace's continued fraction does not.
            rest = np.zeros(far.sum())
            for k in range(12, 1, -1):
                rest = k / (cut[far] + rest)
            mean[far] = 1 / (cut[far] + rest)
            variance[far] = mean[far] * (rest - mean[far])
        return self.sd * mean, self.sd**2 * variance


class Tilted:
    """p(x) ∝ Normal(x | mean, variance) × exp(−|x|) / 2, element by element."""

    def __init__(self, mean: Array, variance: Array) -> None:
        self.centre, self.sd = mean, np.sqrt(variance)
        self.up, self.down = _Half(mean, self.sd), _Half(-mean, self.sd)
        self.log_normaliser: Array = np.logaddexp(self.up.log_mass, self.down.log_mass) - math.log(2)
        odds = self.up.log_mass - self.down.log_mass
        self.positive: Array = expit(odds)
        self.negative: Array = expit(-odds)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        (up, up_variance), (down, down_variance) = self.up.moments(), self.down.moments()
        within = self.positive * up_variance + self.negative * down_variance
        return self.positive * up - self.negative * down, within + self.positive * self.negative * (up + down) ** 2

    def logpdf(self, x: Array) -> Array:
        z = (x - self.centre) / self.sd
        return np.asarray(-(z * z + LOG_2PI) / 2 - np.log(2 * self.sd) - np.abs(x) - self.log_normaliser)

    def _side(self, up: Array) -> tuple[Array, Array, Array]:
        return (
            np.where(up, self.up.cut, self.down.cut),
            np.where(up, self.up.log_tail, self.down.log_tail),
            np.where(up, self.positive, self.negative),
        )

    def cdf(self, x: Array) -> Array:
        cut, log_tail, share = self._side(x > 0)
        beyond: Array = share * np.exp(log_ndtr(-cut - np.abs(x) / self.sd) - log_tail)
        return np.where(x > 0, 1 - beyond, beyond)

    def ppf(self, q: Array) -> Array:
        up = q > self.negative
        cut, log_tail, share = self._side(up)
        z = -ndtri_exp(np.minimum(np.log(np.where(up, 1 - q, q) / share) + log_tail, -1e-300))
        return np.asarray(np.where(up, self.sd, -self.sd) * (z - cut))


class TiltedMixture(Batch):
    """loc + scale × a tilted variable, mixed over components. Shapes are (k,) and (k, components)."""

    def __init__(self, mass: Array, loc: Array, scale: Array, tilted: Tilted) -> None:
        self.mass, self.loc, self.scale, self.tilted = mass, loc, scale, tilted
        self.cells = 4 * len(mass)

    def _standard(self, x: Array) -> Array:
        return np.asarray((x - self.loc)[..., None] / self.scale)

    def cdf(self, x: Array) -> Array:
        return np.asarray(self.tilted.cdf(self._standard(x)) @ self.mass)

    def logpdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return log_sum_exp(self.tilted.logpdf(self._standard(x)) + np.log(self.mass / self.scale))

    def ppf(self, q: Array) -> Array:
        mean, variance = self.tilted.moments
        width = np.exp(np.log(self.scale * np.sqrt(variance)) @ self.mass)
        return invert(self, q, self.loc + (self.scale * mean) @ self.mass, width, ndtri(q))
