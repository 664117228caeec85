"""A Gaussian times a Laplace density: two truncated normals that meet at zero.

This is the exact posterior of one weight, and the step on which EP and its importance sampler are built.
"""

import math
from functools import cached_property

import numpy as np
from scipy.special import erfcx, expit, log_ndtr, ndtri, ndtri_exp

from ...arrays import LOG_2PI, TINY, Array, log_sum_exp, weighted_mean
from .batch import Batch
from .quantiles import invert

WIDEST = 1e8
"""Beside the standard Laplace density, a Gaussian with this variance is as good as flat."""
_FAR_CUT = 12.0
"""Beyond this many sds, a truncated normal's moments cancel in their usual form."""
_FRACTION_TERMS = 12
"""Of the continued fraction that is used there, which has by then converged to rounding."""


class _Half:
    """exp(−x) Normal(x | mean, sd²) on x > 0.

    Completing the square makes this a truncated normal, x = sd × (Z − cut) for a standard normal Z > cut, with

        cut = sd − mean/sd,   mass = exp(sd²/2 − mean) × P(Z > cut).
    """

    def __init__(self, mean: Array, sd: Array) -> None:
        self.sd = sd
        self.cut = cut = sd - mean / sd
        self.scaled_tail = erfcx(np.abs(cut) / math.sqrt(2)) / 2
        """P(Z > |cut|) × exp(cut²/2), which never underflows."""
        # Each form is free of cancellation on its own side of cut = 0.
        log_scaled_tail = np.log(self.scaled_tail)
        smaller_tail = self.scaled_tail * np.exp(-(cut**2) / 2)
        self.log_tail = np.where(cut < 0, np.log1p(-smaller_tail), log_scaled_tail - cut**2 / 2)
        """log P(Z > cut)."""
        self.log_mass = np.where(cut < 0, sd * sd / 2 - mean + self.log_tail, log_scaled_tail - (mean / sd) ** 2 / 2)

    def moments(self) -> tuple[Array, Array]:
        """With the hazard h = φ(cut) / P(Z > cut), Z − cut has mean h − cut and variance 1 − h(h − cut)."""
        cut = self.cut
        below_mode = np.exp(-(cut**2) / 2 - np.where(cut < 0, self.log_tail, 0.0))
        hazard = np.where(cut < 0, below_mode, 1 / self.scaled_tail) / math.sqrt(2 * math.pi)
        mean = hazard - cut
        variance = 1 - hazard * mean
        if (far := cut > _FAR_CUT).any():  # Laplace's h − cut = 1 / (cut + 2 / (cut + 3 / …)).
            rest = np.zeros(far.sum())
            for k in range(_FRACTION_TERMS, 1, -1):
                rest = k / (cut[far] + rest)
            mean[far] = 1 / (cut[far] + rest)
            variance[far] = mean[far] * (rest - mean[far])
        return self.sd * mean, self.sd**2 * variance


class Tilted:
    """p(x) ∝ Normal(x | mean, variance) × exp(−|x|) / 2, element by element."""

    def __init__(self, mean: Array, variance: Array) -> None:
        self.centre = mean
        self.sd = np.sqrt(variance)
        self.up = _Half(mean, self.sd)
        self.down = _Half(-mean, self.sd)
        self.log_normaliser: Array = np.logaddexp(self.up.log_mass, self.down.log_mass) - math.log(2)
        log_odds = self.up.log_mass - self.down.log_mass
        self.positive: Array = expit(log_odds)
        self.negative: Array = expit(-log_odds)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The mean and variance."""
        up, up_variance = self.up.moments()
        down, down_variance = self.down.moments()
        within = self.positive * up_variance + self.negative * down_variance
        between = self.positive * self.negative * (up + down) ** 2
        return self.positive * up - self.negative * down, within + between

    def logpdf(self, x: Array) -> Array:
        z = (x - self.centre) / self.sd
        return np.asarray(-(z * z + LOG_2PI) / 2 - np.log(2 * self.sd) - np.abs(x) - self.log_normaliser)

    def _side(self, up: Array) -> tuple[Array, Array, Array]:
        """The cut, the log tail and the probability of the positive half where ``up``, and else of the negative."""
        return (
            np.where(up, self.up.cut, self.down.cut),
            np.where(up, self.up.log_tail, self.down.log_tail),
            np.where(up, self.positive, self.negative),
        )

    def cdf(self, x: Array) -> Array:
        cut, log_tail, share = self._side(x > 0)
        log_further_out = log_ndtr(-cut - np.abs(x) / self.sd) - log_tail
        beyond: Array = share * np.exp(np.minimum(log_further_out, 0.0))  # On a side with no mass, it is all rounding.
        return np.where(x > 0, 1 - beyond, beyond)

    def ppf(self, q: Array) -> Array:
        up = q > self.negative
        cut, log_tail, share = self._side(up)
        log_further_out = np.log(np.where(up, 1 - q, q) / share)
        z = -ndtri_exp(np.minimum(log_further_out + log_tail, -TINY))
        return np.asarray(np.where(up, self.sd, -self.sd) * (z - cut))


class TiltedMixture(Batch):
    """loc + scale × a tilted variable, mixed over components. Shapes are (k,) and (k, components)."""

    CELLS = 4
    """The temporary numbers that one component needs."""

    def __init__(self, mass: Array, loc: Array, scale: Array, tilted: Tilted) -> None:
        self.mass = mass
        self.loc = loc
        self.scale = scale
        self.tilted = tilted
        self.cells = self.CELLS * len(mass)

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
        centre = self.loc + weighted_mean(self.mass, (self.scale * mean).T)
        return invert(self, q, centre, width, ndtri(q))
