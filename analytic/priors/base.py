"""What every prior on the weights has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..arrays import Array
from ..registry import Registry
from .scales import EVIDENCE, FlooredJeffreys, Jeffreys, ScalePrior

PRIORS: Registry[Any] = Registry("prior")

PerColumn = float | tuple[float, ...] | dict[str, float]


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
    """w_j = mean_j + scale_j × x_j, where the x_j are independent and have the family's standard density.

    Every family is Gaussian given its scales: x_j ~ Normal(0, v_j), and the local variance v_j has a prior.
    """

    mean: Any = 0.0
    scale: Any = None
    _: KW_ONLY
    relative_to_noise: bool | None = None

    name: ClassVar[str]
    """Setting it registers the family, for ``prior=``, the commands' flags and saved models."""
    standard_sd: ClassVar[float]
    """The sd of x, or else a typical size. The Gaussian prior with this sd guides samplers and searches."""
    in_words: ClassVar[str] = ""
    """What it does to the weights, for a report."""
    is_gaussian: ClassVar[bool] = False
    is_sparse: ClassVar[bool] = False
    """Whether it piles mass on 0, so that its density has no gradient to sample or check by."""
    has_spike: ClassVar[bool] = False
    """Whether a weight may be exactly 0."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            PRIORS.add(cls.name, cls)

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

    @property
    def details(self) -> str:
        """Its own parameters, as they follow the mean and the scale in a printed model."""
        return ""

    def given(self, ratio: Array | float) -> Self:
        """The prior of x where its scale is ``ratio`` noise sds. Few families' shapes depend on that."""
        return self

    def bounded(self, local: Array) -> Array:
        """The local variances, from those that a sampler holds. Only a slab makes the two differ."""
        return local

    def spikes(self, x: Array) -> Array:
        """A mask of the x that lie on a point with a probability of its own."""
        return np.zeros(x.shape, dtype=bool)

    @abstractmethod
    def log_density(self, x: Array) -> Array:
        """log p(x), element by element."""

    @abstractmethod
    def score(self, x: Array) -> Array:
        """The derivative of ``log_density``."""

    @abstractmethod
    def local_variances(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Draws of v from its prior."""

    def redrawn_variances(self, x: Array, rng: np.random.Generator) -> Array:
        """A draw of each local variance given its x. A family without this method is sampled by NUTS."""
        raise NotImplementedError

    @property
    def can_redraw(self) -> bool:
        return type(self).redrawn_variances is not WeightPrior.redrawn_variances

    @property
    def saturates(self) -> bool:
        """Whether the likelihood stays above 0 as the scale grows, so that the scale's tail is its prior's."""
        return False

    @property
    def has_moments(self) -> bool:
        """Whether x has a mean and a variance."""
        return True

    def standard_draws(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return np.asarray(np.sqrt(self.local_variances(shape, rng)) * rng.standard_normal(shape))
