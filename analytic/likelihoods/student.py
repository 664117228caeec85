"""Student-t noise: p(z) ∝ (1 + z²/ν)^(−(ν + 1)/2). Its PyMC form is in models/likelihoods/student.py.

It is Gaussian given a weight for each row: z ~ Normal(0, 1/λ), with λ ~ Gamma(ν/2, rate ν/2). Given z,

    λ ~ Gamma((ν + 1)/2, rate (ν + z²)/2),

so a row that lies far from the line gets little weight.
"""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import betaln, stdtr

from ..arguments import Defaults
from ..arrays import TINY, Array, Scales
from ..priors.scales import ScalePrior
from .base import NOISE_DF, Likelihood

LEAST_DF = 1.0
"""Cauchy's. With fewer, ever smaller sets of rows can each hold a mode of their own."""


@dataclass(frozen=True, repr=False)
class OnePlusGamma(ScalePrior, abstract=True):
    """ν − 1 ~ Gamma(shape, rate): the prior of learned degrees of freedom, and of nothing else."""

    shape: float
    rate: float

    def log_density_of_excess(self, x: Array) -> Array:
        """Of x = log(ν − 1)."""
        return np.asarray(self.shape * (x + math.log(self.rate)) - self.rate * np.exp(x) - math.lgamma(self.shape))

    def log_density(self, x: Array) -> Array:
        log_excess = np.log(np.maximum(np.expm1(x), TINY))
        return np.asarray(self.log_density_of_excess(log_excess) - log_excess + x)

    @property
    def decay(self) -> tuple[float, float]:
        return math.inf, math.inf

    @property
    def typical(self) -> float:
        return LEAST_DF + self.shape / self.rate

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return LEAST_DF + rng.gamma(self.shape, 1 / self.rate, size)


def log_peak(df: Array) -> Array:
    """The log density at z = 0."""
    return np.asarray(-betaln(df / 2, 0.5) - np.log(df) / 2)


@dataclass(frozen=True)
class StudentT(Likelihood):
    """Noise with heavy tails, under which outlying rows count for little. ``noise_sd`` is then the t's scale.

    ``df`` is its degrees of freedom, at least 1. ``None`` learns them, as ``noise_df``.
    """

    df: float | None = 4.0

    name = "student"
    needs_rows = True

    def __post_init__(self) -> None:
        if self.df is None:
            return
        if isinstance(self.df, bool) or not isinstance(self.df, Real) or not LEAST_DF <= self.df < math.inf:
            raise ValueError(f"df cannot be {self.df!r}. Pass a finite number of at least 1, or None to learn it.")
        object.__setattr__(self, "df", float(self.df))

    def shapes(self, defaults: Defaults, by_name: bool) -> dict[str, float | ScalePrior]:
        df = defaults.student_df if by_name else self.df
        return {NOISE_DF: OnePlusGamma(defaults.df_shape, defaults.df_rate) if df is None else df}

    def log_density(self, z: Array, scales: Scales) -> Array:
        df = scales[NOISE_DF][:, None]
        return np.asarray(log_peak(df) - (df + 1) / 2 * np.log1p(z**2 / df))

    def weights(self, z: Array, scales: Scales) -> Array:
        df = scales[NOISE_DF][:, None]
        return np.asarray((df + 1) / (df + z**2))

    def cdf(self, z: Array, scales: Scales) -> Array:
        return np.asarray(stdtr(scales[NOISE_DF][:, None], z))

    def standard_draws(self, shape: tuple[int, ...], scales: Scales, rng: np.random.Generator) -> Array:
        return rng.standard_t(scales[NOISE_DF][:, None], shape)
