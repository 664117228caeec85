"""Student-t noise: p(z) ∝ (1 + z²/ν)^(−(ν + 1)/2). Its PyMC form is in models/likelihoods/student.py.

It is Gaussian given a weight for each row: z ~ Normal(0, 1/λ), with λ ~ Gamma(ν/2, rate ν/2). Given z,

    λ ~ Gamma((ν + 1)/2, rate (ν + z²)/2),

so a row that lies far from the line gets little weight.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import betaln, gammaincinv, stdtr

from ..arguments import Defaults
from ..arrays import Array, Scales, log_sum_exp
from ..priors.scales import ScalePrior
from .base import ScaleMixture

NOISE_DF = "noise_df"
LEAST_DF = 1.0
"""Cauchy's. With fewer, ever smaller sets of rows can each hold a mode of their own."""
_WEIGHT_NODES = 32
"""Of the trapezoid rule in log λ."""
_NEGLECTED = 1e-5
"""The mass of λ that lies beyond each end of that rule."""


@dataclass(frozen=True, repr=False)
class OnePlusGamma(ScalePrior, abstract=True):
    """ν − 1 ~ Gamma(shape, rate): the prior of learned degrees of freedom, and of nothing else."""

    shape: float
    rate: float

    least = LEAST_DF

    def log_density(self, x: Array) -> Array:
        """Of x = log(ν − 1)."""
        return np.asarray(self.shape * (x + math.log(self.rate)) - self.rate * np.exp(x) - math.lgamma(self.shape))

    @property
    def decay(self) -> tuple[float, float]:
        return math.inf, math.inf

    @property
    def typical(self) -> float:
        return LEAST_DF + self.shape / self.rate

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return LEAST_DF + rng.gamma(self.shape, 1 / self.rate, size)


def _log_peak(df: Array) -> Array:
    """The log density at z = 0."""
    return np.asarray(-betaln(df / 2, 0.5) - np.log(df) / 2)


@dataclass(frozen=True)
class StudentT(ScaleMixture):
    """Noise with heavy tails, under which outlying rows count for little. ``noise_sd`` is then the t's scale.

    ``df`` is its degrees of freedom, at least 1. ``None`` learns them, as ``noise_df``.
    """

    df: float | None = 4.0

    name = "student"
    shape_names = (NOISE_DF,)
    title = "Student-t"
    in_words = "Student's t with noise_df degrees of freedom"
    in_a_report = "has Student's t distribution, which allows for outliers"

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
        df = scales[NOISE_DF][..., None]
        return np.asarray(_log_peak(df) - (df + 1) / 2 * np.log1p(z**2 / df))

    def total_log_density(self, z: Array, counts: Array, scales: Scales) -> Array:
        """In place, since this is most of the work of a fit."""
        df = scales[NOISE_DF]
        np.square(z, out=z)
        z *= 1 / df[..., None]
        return np.asarray(counts.sum() * _log_peak(df) - (df + 1) / 2 * (np.log1p(z, out=z) @ counts))

    def cdf(self, z: Array, scales: Scales) -> Array:
        return np.asarray(stdtr(scales[NOISE_DF][..., None], z))

    def standard_draws(self, shape: tuple[int, ...], scales: Scales, rng: np.random.Generator) -> Array:
        return rng.standard_t(scales[NOISE_DF][..., None], shape)

    def weights(self, z: Array, scales: Scales) -> Array:
        df = scales[NOISE_DF][..., None]
        return np.asarray((df + 1) / (df + z**2))

    def tail_power(self, shapes: Mapping[str, float]) -> float:
        return shapes[NOISE_DF]

    def variance(self, scales: Scales) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(scales[NOISE_DF] / np.maximum(scales[NOISE_DF] - 2, 0.0))

    def redrawn_weights(self, z: Array, counts: Array, scales: Scales, rng: np.random.Generator) -> Array:
        df = scales[NOISE_DF][..., None]
        return np.asarray(rng.standard_gamma(counts * (df + 1) / 2) * 2 / (df + z**2))

    def weight_rule(self, z: Array, scales: Scales) -> tuple[Array, Array]:
        """It reaches down to the small λ that explain an outlier."""
        df = scales[NOISE_DF][..., None]
        lowest = np.log(2 * gammaincinv(df / 2, _NEGLECTED) / (df + z**2))
        highest = np.log(2 * gammaincinv((df + 1) / 2, 1 - _NEGLECTED) / df)
        logs = np.linspace(lowest, highest, _WEIGHT_NODES, axis=-1)
        log_mass = df[..., None] / 2 * (logs - np.exp(logs))
        return np.exp(logs), log_mass - log_sum_exp(log_mass)[..., None]
