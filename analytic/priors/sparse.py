"""What the sparse priors share: they pile mass on 0, so their densities have no gradient to sample or check by."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Defaults
from ..arrays import Array
from .base import WeightPrior
from .scales import EVIDENCE, LogNormal


class Nodes(NamedTuple):
    """A rule for integrating over a local variance. The last axis runs over its nodes."""

    log_mass: Array
    variance: Array
    slab_share: Array | float = 0.0
    """How much of 1/variance comes from a slab, which follows the noise sd and not the prior's scale."""


@dataclass(frozen=True)
class SparsePrior(WeightPrior):
    mean: Any = field(default=0.0, kw_only=True, repr=False)

    is_sparse = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mean != 0.0:
            raise ValueError(f"The {self.name} prior shrinks toward 0, and takes no mean. Subtract X·mean from y.")
        if self.scale == EVIDENCE:
            raise ValueError(
                f"The {self.name} prior's scale cannot be 'evidence'. Pass a number, a scale prior or None."
            )

    @abstractmethod
    def settled(self, defaults: Defaults, width: int, noise_unit: float) -> "SparsePrior":
        """With its own defaults filled in. ``noise_unit`` is a mean row's noise sd in the prior's units, over σ."""

    @abstractmethod
    def default_scale(self, defaults: Defaults, even: float, width: int, rows: float) -> LogNormal:
        """A weight of size ``even`` on a typical column adds as much to y as the noise does."""

    @abstractmethod
    def nodes(self, x: Array, reach: float) -> Nodes:
        """The prior of each local variance, given the other entries of x's row, for weights up to ``reach`` in size."""

    @abstractmethod
    def redrawn_variances(self, x: Array, rng: np.random.Generator) -> Array:
        """A draw of each local variance given its x."""
