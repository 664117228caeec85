"""The Gaussian prior: p(x) = exp(−x²/2) / √2π. Its PyMC form is in models/priors/gaussian.py."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..arguments import AUTO
from ..arrays import LOG_2PI, Array
from .base import PRIORS, WeightPrior


@dataclass(frozen=True)
class Gaussian(WeightPrior):
    """w_j ~ Normal(mean_j, scale_j²), or w ~ Normal(mean, cov). Its mode is ridge regression.

    ``mean`` and a fixed ``scale`` are a number, one per column, or a mapping from column names.
    A learned ``scale`` is ``None`` (the default hyperprior), a scale prior, or ``"evidence"``.
    """

    _: KW_ONLY
    cov: Any = None

    name = "gaussian"
    in_words = "a Gaussian prior, as in ridge regression, which pulls each in proportion to its size"
    standard_sd = 1.0
    is_gaussian = True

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

    def log_density(self, x: Array) -> Array:
        return np.asarray(-(x**2 + LOG_2PI) / 2)

    def score(self, x: Array) -> Array:
        return -x

    def local_variances(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return np.ones(shape)

    def redrawn_variances(self, x: Array, rng: np.random.Generator) -> Array:
        return np.ones(x.shape)


# Either of its choices is Gaussian. Given an argument, such as a scale, it is plain "gaussian".
PRIORS.add(AUTO, Gaussian)
