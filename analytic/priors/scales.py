"""Priors for a positive scale: the noise sd, or the scale of the weights' prior."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from numbers import Real
from typing import ClassVar

import numpy as np
from scipy.special import log_expit, polygamma

from ..arrays import EPSILON, LOG_2PI, Array
from ..registry import Registry

EVIDENCE = "evidence"
"""In place of a prior: fix the scale where the marginal likelihood is greatest."""

SCALE_PRIORS: Registry["ScalePrior"] = Registry("scale prior")

_CLEAR = 0.05
"""Of a bound, as a share of the width. It only places the start of a search, which goes on from there."""
_ROUNDING = 64 * EPSILON
"""A value stays this far within a bound, so that a trip through logs and ratios does not take it across."""


def positive_number(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, but it is {value!r}. Pass a number above 0.")
    return float(value)


@dataclass(frozen=True, repr=False)
class ScalePrior(ABC):
    """A prior for a standard deviation s, described through a coordinate x that has no bounds: as a rule, log s."""

    proper: ClassVar[bool] = True

    def __init_subclass__(cls, abstract: bool = False) -> None:
        if not abstract:
            SCALE_PRIORS.add(cls.__name__, cls)

    def __post_init__(self) -> None:
        for name, value in self.parameters.items():
            object.__setattr__(self, name, positive_number(value, f"The {name} of {type(self).__name__}"))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v:.6g}' for k, v in self.parameters.items())})"

    @property
    def is_built_in(self) -> bool:
        """The compiled kernels know the form of these, and of no others."""
        return type(self).__module__.startswith(__package__)

    @property
    def parameters(self) -> dict[str, float]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def least(self) -> float:
        """The lower bound. Then x = log(s − least), unless there is an upper one too."""
        return 0.0

    def coordinate(self, s: Array) -> Array:
        """x."""
        return np.asarray(np.log(s - self.least))

    def value(self, x: Array) -> Array:
        """s."""
        return np.asarray(self.least + np.exp(x))

    def log_jacobian(self, x: Array) -> Array:
        """log ds/dx."""
        return x

    @abstractmethod
    def log_density(self, x: Array) -> Array:
        """The log density of x, which includes the Jacobian."""

    @property
    @abstractmethod
    def decay(self) -> tuple[float, float]:
        """How fast the log density falls per unit of log s, toward s = 0 and toward s = ∞."""

    @property
    @abstractmethod
    def typical(self) -> float | None:
        """A value of s near the bulk of the prior, if it has a bulk."""

    @property
    def log_width(self) -> float:
        """Roughly the sd of x."""
        return 1.0

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        raise ValueError(f"{self!r} is improper, so it has no draws. Use a proper prior such as HalfNormal.")


@dataclass(frozen=True, repr=False)
class LogNormal(ScalePrior):
    """log s ~ Normal(log median, log_sd²)."""

    median: float
    log_sd: float

    def log_density(self, x: Array) -> Array:
        z = (x - math.log(self.median)) / self.log_sd
        return -0.5 * (z * z + LOG_2PI) - math.log(self.log_sd)

    @property
    def decay(self) -> tuple[float, float]:
        return math.inf, math.inf

    @property
    def typical(self) -> float:
        return self.median

    @property
    def log_width(self) -> float:
        return self.log_sd

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return self.median * rng.lognormal(0.0, self.log_sd, size)


class _PositiveAtZero(ScalePrior, abstract=True):
    """s = scale × a standard variable whose density is positive at 0."""

    scale: float

    @abstractmethod
    def _standard_log_density(self, s: Array) -> Array: ...

    def log_density(self, x: Array) -> Array:
        x = x - math.log(self.scale)
        return np.asarray(x + self._standard_log_density(np.exp(x)))

    @property
    def decay(self) -> tuple[float, float]:
        return 1.0, math.inf

    @property
    def typical(self) -> float:
        return self.scale


@dataclass(frozen=True, repr=False)
class HalfNormal(_PositiveAtZero):
    """s = |Normal(0, scale²)|."""

    scale: float

    def _standard_log_density(self, s: Array) -> Array:
        return np.asarray(math.log(2) - 0.5 * (s * s + LOG_2PI))

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return np.abs(rng.normal(0.0, self.scale, size))


@dataclass(frozen=True, repr=False)
class Exponential(_PositiveAtZero):
    """s is exponential with mean ``scale``."""

    scale: float

    def _standard_log_density(self, s: Array) -> Array:
        return -s

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return rng.exponential(self.scale, size)


class _HalfStudent(_PositiveAtZero, abstract=True):
    df: float

    def _standard_log_density(self, s: Array) -> Array:
        df = self.df
        constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) + 0.5 * math.log(4 / (df * math.pi))
        return np.asarray(constant - (df + 1) / 2 * np.log1p(s * s / df))

    @property
    def decay(self) -> tuple[float, float]:
        return 1.0, self.df

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return np.abs(self.scale * rng.standard_t(self.df, size))


@dataclass(frozen=True, repr=False)
class HalfStudentT(_HalfStudent):
    """s = scale × |Student-t with df degrees of freedom|."""

    df: float
    scale: float


@dataclass(frozen=True, repr=False)
class HalfCauchy(_HalfStudent):
    """s = scale × |Cauchy|."""

    scale: float
    df = 1.0


@dataclass(frozen=True, repr=False)
class Gamma(ScalePrior):
    """s itself, and not its square or its inverse, has p(s) ∝ s^(alpha − 1) exp(−beta·s). So ``beta`` is a rate."""

    alpha: float
    beta: float

    def log_density(self, x: Array) -> Array:
        x = x + math.log(self.beta)
        return np.asarray(self.alpha * x - np.exp(x) - math.lgamma(self.alpha))

    @property
    def decay(self) -> tuple[float, float]:
        return self.alpha, math.inf

    @property
    def typical(self) -> float:
        return self.alpha / self.beta

    @property
    def log_width(self) -> float:
        return math.sqrt(polygamma(1, self.alpha))

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return rng.gamma(self.alpha, 1 / self.beta, size)


@dataclass(frozen=True, repr=False)
class Uniform(ScalePrior):
    """s itself is uniform between ``lower``, which may be 0, and ``upper``.

    A posterior can be greatest at a bound, where its density in log s would jump. It is smooth in
    x = log width + logit((s − lower) / width), which is still about log s where both bounds are far off.
    """

    lower: float
    upper: float

    def __post_init__(self) -> None:
        lower, upper = self.lower, positive_number(self.upper, "The upper bound of Uniform")
        if isinstance(lower, bool) or not isinstance(lower, Real) or not 0 <= float(lower) < upper:
            raise ValueError(
                f"The lower bound of Uniform cannot be {lower!r}. Pass a number from 0 to below the upper, {upper:g}."
            )
        object.__setattr__(self, "lower", float(lower))
        object.__setattr__(self, "upper", upper)

    @property
    def least(self) -> float:
        return self.lower

    @property
    def width(self) -> float:
        return self.upper - self.lower

    def coordinate(self, s: Array) -> Array:
        """It is ``nan`` beyond the bounds."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.log(s - self.lower) - np.log((self.upper - s) / self.width))

    def value(self, x: Array) -> Array:
        s = self.lower + np.exp(self.log_distances(x)[0])
        return np.asarray(np.clip(s, self.lower * (1 + _ROUNDING), self.upper * (1 - _ROUNDING)))

    def log_distances(self, x: Array) -> tuple[Array, Array]:
        """Of s from each bound. They keep their digits where s has rounded to that bound."""
        log_width = math.log(self.width)
        return log_width + log_expit(x - log_width), log_width + log_expit(log_width - x)

    def log_jacobian(self, x: Array) -> Array:
        return np.asarray(np.add(*self.log_distances(x)) - math.log(self.width))

    def log_density(self, x: Array) -> Array:
        return self.log_jacobian(x) - math.log(self.width)

    def inside(self, s: Array) -> Array:
        """The nearest values that are clear of the bounds."""
        return np.clip(s, self.lower + _CLEAR * min(self.lower, self.width), self.upper - _CLEAR * self.width)

    @property
    def decay(self) -> tuple[float, float]:
        return math.inf if self.lower else 1.0, math.inf

    @property
    def typical(self) -> float:
        return self.lower + self.width / 2

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return rng.uniform(self.lower, self.upper, size)


class Conjugate(ScalePrior, abstract=True):
    """p(x) ∝ exp(−df·x − squares / 2s²): as if df residuals with that sum of squares had been seen.

    With such a prior, and weights whose scale is relative to it, the noise integrates out in closed form.
    """

    @property
    @abstractmethod
    def pseudo_data(self) -> tuple[float, float]:
        """df and squares."""

    @property
    def log_constant(self) -> float:
        return 0.0

    def log_density(self, x: Array) -> Array:
        df, squares = self.pseudo_data
        return np.asarray(self.log_constant - df * x - (0.5 * squares * np.exp(-2 * x) if squares else 0.0))

    @property
    def decay(self) -> tuple[float, float]:
        df, squares = self.pseudo_data
        return math.inf if squares else -df, df

    @property
    def typical(self) -> float | None:
        df, squares = self.pseudo_data
        return math.sqrt(squares / max(df, 1.0)) or None


@dataclass(frozen=True, repr=False)
class InverseGamma(Conjugate):
    """The square s² is inverse-gamma: p(s²) ∝ (s²)^(−shape−1) exp(−scale / s²)."""

    shape: float
    scale: float

    @property
    def pseudo_data(self) -> tuple[float, float]:
        return 2 * self.shape, 2 * self.scale

    @property
    def log_constant(self) -> float:
        return math.log(2) + self.shape * math.log(self.scale) - math.lgamma(self.shape)

    @property
    def log_width(self) -> float:
        return 0.5 / math.sqrt(self.shape)

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return np.sqrt(self.scale / rng.gamma(self.shape, size=size))


@dataclass(frozen=True, repr=False)
class Jeffreys(Conjugate):
    """p(s) = 1/s. Improper, and for the noise only."""

    proper = False

    @property
    def pseudo_data(self) -> tuple[float, float]:
        return 0.0, 0.0


@dataclass(frozen=True, repr=False)
class FlooredJeffreys(Conjugate):
    """p(s) = exp(−floor² / 2s²) / s: the default for the noise, which stays proper on an exact fit."""

    floor: float
    proper = False

    @property
    def pseudo_data(self) -> tuple[float, float]:
        return 0.0, self.floor**2
