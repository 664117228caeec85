"""The horseshoe prior: x ~ Normal(0, λ²), with λ half-Cauchy. Its PyMC form is in models/priors/horseshoe.py.

A slab of sd c regularises it (Piironen and Vehtari, 2017), by making the local variance v, where 1/v = 1/λ² + 1/c².
"""

import math
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import exp1

from ..arguments import Defaults
from ..arrays import LOG_2PI, Array, blocks
from .scales import LogNormal, ScalePrior
from .sparse import Nodes, SparsePrior

_NEAREST = 1e-30
"""The density has a pole at 0, and is taken this far from it."""
_ASYMPTOTIC = 600.0
"""Beyond this a, E₁(a) soon underflows, and four terms of its series are good to 1e-9."""
_SPACING = 0.2
"""In log λ. The trapezoid rule then errs by about exp(−π² / (2 × this)), or 2e-11."""
_MARGINS = (2.5, 22.0)
"""In log λ, below the smallest |x| and above the largest. The integrand falls as exp(−x²/2λ²), and at least as 1/λ."""
_COARSE_SPACING = 0.4
_COARSE_MARGIN = 7.0
"""The same for the check, whose Monte Carlo error is far above the 1e-3 that these leave."""


def _log_half_cauchy(log_lambda: Array) -> Array:
    """The density of log λ."""
    return np.asarray(-np.logaddexp(log_lambda, -log_lambda) + math.log(2 / math.pi))


def _scaled_exp1(a: Array) -> Array:
    """eᵃ·E₁(a)."""
    near = np.minimum(a, _ASYMPTOTIC)
    inverse = 1 / np.maximum(a, _ASYMPTOTIC)
    series = inverse * (1 - inverse * (1 - 2 * inverse * (1 - 3 * inverse)))
    return np.where(a < _ASYMPTOTIC, np.exp(near) * exp1(near), series)


@dataclass(frozen=True)
class Horseshoe(SparsePrior):
    """w_j ~ Normal(0, (scale_j × λ_j)²), with λ_j ~ HalfCauchy(1): small weights vanish, and large ones stay whole.

    ``scale`` takes the same values as in ``Gaussian``, but for ``"evidence"``. With ``slab``, no weight's prior sd
    exceeds so many noise sds: per sd of its column if the prior is standardised, and otherwise per unit.
    """

    _: KW_ONLY
    slab: float | None = None

    name = "horseshoe"
    in_words = "a horseshoe prior, which pulls most of them close to zero and leaves a few large ones alone"
    standard_sd = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.slab is None:
            return
        if isinstance(self.slab, bool) or not isinstance(self.slab, Real) or not 0 < self.slab < math.inf:
            raise ValueError(f"slab cannot be {self.slab!r}. Pass a positive number of noise sds, or None.")
        object.__setattr__(self, "slab", float(self.slab))
        if isinstance(self.scale, tuple | dict):
            raise ValueError("A slab cannot go with a scale for each column. Rescale the columns, and pass one scale.")
        if isinstance(self.scale, ScalePrior) and self.scale.decay[1] <= 0:
            raise ValueError("Beside a slab, the data cannot bound the scale. Give it a proper prior: LogNormal, say.")

    @property
    def saturates(self) -> bool:
        return self.slab is not None

    @property
    def has_moments(self) -> bool:
        return self.slab is not None

    @property
    def details(self) -> str:
        return "" if self.slab is None else f", slab = {self.slab:g} × noise_sd"

    @property
    def slab_precision(self) -> Any:
        """1/c². It is a number, or a column with one for each row of x."""
        return 0.0

    def settled(self, defaults: Defaults, width: int, noise_unit: float) -> "Horseshoe":
        if self.slab is None:
            return self
        return _Regularised(self.scale, slab=self.slab, slab_over_noise=self.slab * noise_unit)

    def default_scale(self, defaults: Defaults, even: float, width: int, rows: float) -> LogNormal:
        """Piironen and Vehtari's, at which about so many weights are expected to escape the shrinkage."""
        large = min(defaults.large_weights, width / 2)
        return LogNormal(even * large / ((width - large) * math.sqrt(rows)), defaults.global_log_sd)

    def bounded(self, local: Array) -> Array:
        return np.asarray(local / (1 + self.slab_precision * local))

    def log_density(self, x: Array) -> Array:
        """Without a slab, p(x) = eᵃ·E₁(a) / √(2π³), where a = x²/2."""
        if self.slab is None:
            return np.asarray(np.log(_scaled_exp1(np.maximum(np.abs(x), _NEAREST) ** 2 / 2) / math.pi) - LOG_2PI / 2)
        return np.asarray(np.log(self._integral(x, 1 / 2)) - (self.slab_precision * x**2 + LOG_2PI) / 2)

    def score(self, x: Array) -> Array:
        """−x × E[1/v | x]."""
        return np.asarray(-x * self._integral(x, 3 / 2) / self._integral(x, 1 / 2))

    def _integral(self, x: Array, power: float) -> Array:
        """∫ v^−power · exp(−x²/2λ²) · p(λ) dλ."""
        sizes = np.maximum(np.abs(np.atleast_2d(x)), _NEAREST)
        slab_precision = np.broadcast_to(self.slab_precision, (len(sizes), 1))
        ends = np.log([sizes.min(initial=1.0), sizes.max(initial=1.0)])
        logs = np.arange(ends[0] - _MARGINS[0], ends[1] + _MARGINS[1], _SPACING)
        precision = np.exp(-2 * logs)
        result = np.empty(sizes.shape)
        for part in blocks(len(sizes), sizes.shape[1] * len(logs)):
            mass = _SPACING * np.exp(_log_half_cauchy(logs)) * (precision + slab_precision[part]) ** power
            exponent = np.maximum(-(sizes[part, :, None] ** 2) / 2 * precision, -_ASYMPTOTIC)  # Underflow is slow.
            result[part] = np.matvec(np.exp(exponent), mass)
        return result.reshape(np.shape(x))

    def local_variances(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.bounded(rng.standard_cauchy(shape) ** 2)

    def nodes(self, x: Array, reach: float) -> Nodes:
        logs = np.arange(-_COARSE_MARGIN, math.log(max(reach, 1.0)) + _COARSE_MARGIN, _COARSE_SPACING)
        slab_precision = np.asarray(self.slab_precision)[..., None]
        variance = 1 / (np.exp(-2 * logs) + slab_precision)
        return Nodes(_log_half_cauchy(logs), variance, variance * slab_precision)

    def redrawn_variances(self, x: Array, rng: np.random.Generator) -> Array:
        """By inverting the cdf of log λ, which is summed on a lattice that is shifted at random for each x."""
        sizes = np.maximum(np.abs(x), _NEAREST)
        slab_precision = np.broadcast_to(self.slab_precision, (len(x), 1))
        result = np.empty(x.shape)
        steps = np.arange(-_MARGINS[0], _COARSE_MARGIN - math.log(sizes.min(initial=1.0)), _COARSE_SPACING)
        for part in blocks(len(x), x.shape[1] * len(steps)):
            first = sizes[part] * np.exp(_COARSE_SPACING * rng.uniform(size=sizes[part].shape))
            local = (first[..., None] * np.exp(steps)) ** 2
            precision = 1 / local + slab_precision[part, :, None]
            mass = np.sqrt(precision * local) / (1 + local) * np.exp(-(sizes[part, :, None] ** 2) / (2 * local))
            below = np.cumsum(mass, axis=-1)
            chosen = (below < rng.uniform(size=(*first.shape, 1)) * below[..., -1:]).sum(axis=-1, keepdims=True)
            result[part] = 1 / np.take_along_axis(precision, chosen, axis=-1)[..., 0]
        return result


@dataclass(frozen=True, kw_only=True)
class _Regularised(Horseshoe):
    """As a fitted model holds it. The slab follows the noise, so the shape of x's prior changes with the scales."""

    slab_over_noise: float
    """In the prior's units."""
    ratio: Any = 0.0

    def given(self, ratio: Array | float) -> Self:
        return replace(self, ratio=ratio)

    @property
    def slab_precision(self) -> Any:
        return (self.ratio / self.slab_over_noise) ** 2
