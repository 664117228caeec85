"""Priors for the weights, as the user states them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .arrays import LOG_2PI, Array
from .scale_priors import Conjugate, FlooredJeffreys, Jeffreys, ScalePrior

EVIDENCE = "evidence"

PerColumn = float | tuple[float, ...] | dict[str, float]


@dataclass(frozen=True, repr=False)
class Flat(Conjugate):
    """Density 1 everywhere: for the weights (least squares), or for a scale on the sd itself. Improper."""

    proper = False

    @property
    def pseudo_data(self) -> tuple[float, float]:
        return -1.0, 0.0


def _per_column(value: Any, name: str, *, positive: bool) -> PerColumn:
    """Check a number, or one per column, and give it a form that compares by value."""
    if isinstance(value, pd.Series) and all(isinstance(label, str) for label in value.index):
        value = value.to_dict()
    wanted = f"Pass a {'positive' if positive else 'finite'} number, or one per column."
    try:
        numbers = np.asarray(list(value.values()) if isinstance(value, Mapping) else value, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"The prior's {name} cannot be {value!r}. {wanted}") from None
    if numbers.ndim > 1 or not np.isfinite(numbers).all() or (positive and (numbers <= 0).any()):
        raise ValueError(f"The prior's {name} cannot be {value!r}. {wanted}")
    if isinstance(value, Mapping):
        return dict(zip(map(str, value), numbers.tolist(), strict=True))
    return tuple(numbers.tolist()) if numbers.ndim else float(numbers)


@dataclass(frozen=True)
class WeightPrior(ABC):
    """w_j = mean_j + scale_j × x_j, where the x_j are independent and have the family's standard density."""

    mean: Any = 0.0
    scale: Any = None
    _: KW_ONLY
    relative_to_noise: bool | None = None

    standard_sd: ClassVar[float]

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", _per_column(self.mean, "mean", positive=False))
        if isinstance(self.scale, Jeffreys | FlooredJeffreys):
            raise ValueError(
                "Jeffreys() is for the noise only: as the prior's scale it always makes the posterior "
                "improper. Use LogNormal, HalfNormal or HalfCauchy, or leave scale at None."
            )
        if isinstance(self.scale, str) and self.scale != EVIDENCE:
            raise ValueError(f"The prior's scale cannot be {self.scale!r}. The only word it takes is 'evidence'.")
        if not (self.scale is None or isinstance(self.scale, ScalePrior | str)):
            object.__setattr__(self, "scale", _per_column(self.scale, "scale", positive=True))
        if self.relative_to_noise not in (None, True, False):
            raise ValueError(f"relative_to_noise must be True, False or None, not {self.relative_to_noise!r}.")

    @staticmethod
    @abstractmethod
    def log_density(x: Array) -> Array:
        """The standard log density, element by element."""

    @staticmethod
    @abstractmethod
    def score(x: Array) -> Array:
        """The derivative of ``log_density``."""

    @staticmethod
    @abstractmethod
    def standard_draws(shape: tuple[int, ...], rng: np.random.Generator) -> Array: ...


@dataclass(frozen=True)
class Gaussian(WeightPrior):
    """w_j ~ Normal(mean_j, scale_j²), or w ~ Normal(mean, cov). Its mode is ridge regression.

    ``mean`` and a fixed ``scale`` are a number, one per column, or a mapping from column names.
    A learned ``scale`` is ``None`` (the default hyperprior), a scale prior, or ``"evidence"``.
    """

    _: KW_ONLY
    cov: Any = None

    standard_sd = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cov is None:
            return
        if self.scale is not None:
            raise ValueError("Gaussian takes scale or cov, not both. Multiply cov by the square of scale.")
        cov = np.asarray(self.cov, dtype=float)
        if cov.ndim != 2 or cov.shape[0] != cov.shape[1] or not np.isfinite(cov).all():
            raise ValueError(f"cov must be a finite square matrix, a row per column of X; its shape is {cov.shape}.")
        if (np.abs(cov - cov.T) > 1e-8 * np.sqrt(np.abs(np.outer(cov.diagonal(), cov.diagonal())))).any():
            raise ValueError("cov is not symmetric. Pass the covariance matrix itself, not a factor of it.")
        try:
            np.linalg.cholesky(cov)
        except np.linalg.LinAlgError:
            raise ValueError("cov is not positive definite. Give every direction a positive variance.") from None
        object.__setattr__(self, "cov", tuple(map(tuple, cov.tolist())))

    @staticmethod
    def log_density(x: Array) -> Array:
        return np.asarray(-0.5 * (x * x + LOG_2PI))

    @staticmethod
    def score(x: Array) -> Array:
        return -x

    @staticmethod
    def standard_draws(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.standard_normal(shape)


@dataclass(frozen=True)
class Laplace(WeightPrior):
    """p(w_j) = exp(−|w_j − mean_j| / scale_j) / (2 scale_j). Its mode is the lasso.

    ``mean`` and ``scale`` take the same values as in ``Gaussian``.
    """

    standard_sd = math.sqrt(2)

    @staticmethod
    def log_density(x: Array) -> Array:
        return np.asarray(-np.abs(x) - math.log(2))

    @staticmethod
    def score(x: Array) -> Array:
        return np.asarray(-np.sign(x))

    @staticmethod
    def standard_draws(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.laplace(size=shape)


PRIORS: dict[str, WeightPrior | Flat] = {"gaussian": Gaussian(), "laplace": Laplace(), "flat": Flat()}


def as_prior(prior: object) -> WeightPrior | Flat:
    if isinstance(prior, WeightPrior | Flat):
        return prior
    if isinstance(prior, str) and prior in PRIORS:
        return PRIORS[prior]
    raise ValueError(
        f"prior cannot be {prior!r}. Pass 'gaussian', 'laplace' or 'flat', "
        "or an object such as Gaussian(scale=2.0), Laplace() or Flat()."
    )
