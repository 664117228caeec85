"""What every likelihood has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtr

from ..arguments import Defaults
from ..arrays import LOG_2PI, Array, Scales, log_sum_exp
from ..priors.scales import ScalePrior
from ..registry import Registry

LIKELIHOODS: Registry["Family"] = Registry("likelihood")

_STEP = 1e-5
"""For a central difference of the log density, which then errs by about 1e-10."""
_NEAREST = 1e-3
"""Nearer to 0 than this, the slope over z is all rounding, and is taken here."""
_NODES = np.linspace(-6.0, 6.0, 601)
"""Of the trapezoid rule in v, where z = sinh v. It reaches 200 scales."""
_SPACING = 0.7
_SPACING_AT_A_KINK = 0.1
_FARTHEST = 6.0
_WIDEST = 20.0
"""The trapezoid rule over a Gaussian reaches so many sds, in steps that resolve the noise unless the Gaussian is over
so many times as wide. The draws then blur what the rule leaves."""


@dataclass(frozen=True)
class Family(ABC):
    """How y depends on the line: by additive noise, as below, or as an outcome (outcome.py)."""

    name: ClassVar[str]
    """Setting it registers the family, for ``likelihood=``, the commands' flags and saved models."""
    shape_names: ClassVar[tuple[str, ...]] = ()
    link: ClassVar[str | None] = None
    """Under a link the line has no units, and there is no noise sd."""
    is_gaussian: ClassVar[bool] = False
    """For any other the data's summary is not enough, and a model keeps its rows."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            LIKELIHOODS.add(cls.name, cls)

    @property
    def title(self) -> str:
        """As in "under ... noise"."""
        return self.name

    @property
    @abstractmethod
    def in_words(self) -> str: ...

    def shapes(self, defaults: Defaults, by_name: bool) -> dict[str, float | ScalePrior]:
        """Each of ``shape_names``, known or with a prior. ``by_name`` says that the user gave only the family."""
        return {}

    def has_kink(self, scales: Scales) -> bool:
        return False

    def tail_power(self, shapes: Mapping[str, float]) -> float:
        """The noise has the moments below this order."""
        return math.inf


@dataclass(frozen=True)
class Likelihood(Family):
    """y = line + noise_sd × z, where the rows' z are independent, and have the family's standard density.

    That density is symmetric about 0. It may have ``shapes``, such as degrees of freedom. The last axis of z runs over
    rows that share those, and ``scales`` holds an array of each, which matches z's other axes.

    A family must state its name and the three abstract methods. The rest follow, though closed forms are faster.
    """

    @abstractmethod
    def log_density(self, z: Array, scales: Scales) -> Array: ...

    @abstractmethod
    def cdf(self, z: Array, scales: Scales) -> Array: ...

    @abstractmethod
    def standard_draws(self, shape: tuple[int, ...], scales: Scales, rng: np.random.Generator) -> Array: ...

    @property
    def in_words(self) -> str:
        """The distribution of z."""
        return f"a standard {self.name} variable"

    @property
    def in_a_report(self) -> str:
        """What follows "The noise"."""
        return f"has the {self.name} distribution"

    def total_log_density(self, z: Array, counts: Array, scales: Scales) -> Array:
        """Summed over the rows. It may overwrite z."""
        return np.asarray(self.log_density(z, scales) @ counts)

    def weights(self, z: Array, scales: Scales) -> Array:
        """How much each row counts beside one under normal noise: −(the slope of ``log_density``) / z."""
        size = np.maximum(np.abs(z), _NEAREST)
        step = _STEP * np.maximum(size, 1.0)
        fall = self.log_density(size - step, scales) - self.log_density(size + step, scales)
        return np.asarray(fall / (2 * step * size))

    def has_kink(self, scales: Scales) -> bool:
        """At 0, as Laplace's density has. The weight then grows without bound toward it."""
        nearest, near = np.moveaxis(self.weights(_NEAREST * np.array([1.0, 10.0]), scales), -1, 0)
        return bool((nearest > 2 * near).any())

    def variance(self, scales: Scales) -> Array:
        """Of z. A family whose ``tail_power`` can be 2 or less must state its own."""
        z = np.sinh(_NODES)
        return np.asarray(np.trapezoid(z**2 * np.exp(self.log_density(z, scales)) * np.cosh(_NODES), _NODES))

    def with_gaussian(self, z: Array, variance: Array, scales: Scales) -> tuple[Array, Array]:
        """The log density and the cdf of this noise plus a Gaussian with that variance, such as a new level brings."""
        sd = np.sqrt(variance)
        spacing = (_SPACING_AT_A_KINK if self.has_kink(scales) else _SPACING) / np.clip(
            sd.max(initial=0.0), 1.0, _WIDEST
        )
        scores = np.arange(-_FARTHEST, _FARTHEST, spacing)
        log_density, cdf = np.full(np.broadcast_shapes(z.shape, sd.shape), -np.inf), np.zeros(())
        for score, log_mass in zip(scores, math.log(spacing) - (scores**2 + LOG_2PI) / 2, strict=True):
            log_density = np.logaddexp(log_density, log_mass + self.log_density(z - sd * score, scales))
            cdf = cdf + math.exp(log_mass) * self.cdf(z - sd * score, scales)
        return log_density, cdf


class ScaleMixture(Likelihood):
    """Noise that is Gaussian given a weight λ for each row: z ~ Normal(0, 1/λ). The general sweep can sample it."""

    @abstractmethod
    def redrawn_weights(self, z: Array, counts: Array, scales: Scales, rng: np.random.Generator) -> Array:
        """For each row, the sum of so many draws of λ given z. A count may be fractional, or 0."""

    @abstractmethod
    def weight_rule(self, z: Array, scales: Scales) -> tuple[Array, Array]:
        """Values of λ and the logs of their masses, which add up to 1 along a further axis.

        They integrate over the prior of λ, for a row at each z. The check holds the resulting cdf to 1e-4.
        """

    def with_gaussian(self, z: Array, variance: Array, scales: Scales) -> tuple[Array, Array]:
        """Given λ, the sum is Gaussian."""
        weights, log_mass = self.weight_rule(z, scales)
        total = variance[..., None] + 1 / weights
        standard = z[..., None] / np.sqrt(total)
        log_density = log_sum_exp(log_mass - (standard**2 + np.log(total) + LOG_2PI) / 2)
        return log_density, np.vecdot(np.exp(log_mass), ndtr(standard))
