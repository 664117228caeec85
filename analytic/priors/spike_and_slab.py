"""The spike-and-slab prior: x is 0, or else standard normal. Its PyMC form is in models/priors/spike_and_slab.py."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from ..arguments import Defaults
from ..arrays import LOG_2PI, Array
from .scales import LogNormal, ScalePrior
from .sparse import Nodes, SparsePrior


class Beta(NamedTuple):
    """The prior of a learned inclusion probability."""

    a: float
    b: float

    def __str__(self) -> str:
        return f"Beta({self.a:g}, {self.b:g})"


@dataclass(frozen=True)
class SpikeAndSlab(SparsePrior):
    """w_j ~ Normal(0, scale_j²) with probability ``inclusion``, and otherwise w_j = 0.

    ``scale`` takes the same values as in ``Gaussian``, but for ``"evidence"``. With ``inclusion=None`` that probability
    has the prior Beta(1, number of columns), and is integrated out. That ties the weights together, so the methods
    take each row of x as one whole set of weights.
    """

    _: KW_ONLY
    inclusion: Any = None

    name = "spike-and-slab"
    in_words = "a spike-and-slab prior, under which each is either exactly zero or free to be large"
    standard_sd = 1.0
    has_spike = True
    saturates = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.inclusion, Real) and 0 < float(self.inclusion) < 1:
            object.__setattr__(self, "inclusion", float(self.inclusion))
        elif not (self.inclusion is None or isinstance(self.inclusion, Beta)):
            raise ValueError(f"inclusion cannot be {self.inclusion!r}. Pass a probability between 0 and 1, or None.")
        if isinstance(self.scale, ScalePrior) and self.scale.decay[1] <= 2:
            raise ValueError(
                f"A slab's scale keeps its prior where no column is included, and {self.scale!r} has no variance. "
                "Use LogNormal or HalfNormal, or leave scale at None."
            )

    def settled(self, defaults: Defaults, width: int, noise_unit: float) -> Self:
        if self.inclusion is not None:
            return self
        return replace(self, inclusion=Beta(1.0, width / defaults.included_columns))

    def default_scale(self, defaults: Defaults, even: float, width: int, rows: float) -> LogNormal:
        return LogNormal(defaults.signal_to_noise * even, defaults.scale_log_sd)

    @property
    def details(self) -> str:
        return f", inclusion = {self.inclusion}"

    def chance(self, included: Array, among: Array | int) -> Array:
        """That a column is included, given that so many are among so many others."""
        if isinstance(self.inclusion, Beta):
            return np.asarray((self.inclusion.a + included) / (self.inclusion.a + self.inclusion.b + among))
        return np.full(np.shape(included), self.inclusion)

    def _log_chances(self, included: Array) -> Array:
        """Of each column's being in or out, given those before it."""
        before = np.cumsum(included, axis=-1) - included
        chance = self.chance(before, np.arange(included.shape[-1]))
        return np.where(included, np.log(chance), np.log1p(-chance))

    def log_subset_priors(self, width: int) -> Array:
        """The log probability of any one subset of each size, from 0 to ``width``."""
        chance = self.chance(np.arange(width), width - 1)
        empty = self._log_chances(np.zeros(width, dtype=bool)).sum()
        return np.asarray(empty + np.append(0.0, np.cumsum(np.log(chance) - np.log1p(-chance))))

    def spikes(self, x: Array) -> Array:
        return np.asarray(x == 0)

    def log_density(self, x: Array) -> Array:
        """At 0 it is a log probability."""
        return np.asarray(self._log_chances(x != 0) + np.where(x != 0, -(x**2 + LOG_2PI) / 2, 0.0))

    def score(self, x: Array) -> Array:
        return -x

    def local_variances(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        chance = rng.beta(*self.inclusion, (*shape[:-1], 1)) if isinstance(self.inclusion, Beta) else self.inclusion
        return np.asarray(rng.uniform(size=shape) < chance, dtype=float)

    def nodes(self, x: Array, reach: float) -> Nodes:
        others = np.count_nonzero(x, axis=-1, keepdims=True) - (x != 0)
        chance = self.chance(others, x.shape[-1] - 1)
        return Nodes(np.stack([np.log1p(-chance), np.log(chance)], axis=-1), np.array([0.0, 1.0]))

    def redrawn_variances(self, x: Array, rng: np.random.Generator) -> Array:
        return np.asarray(x != 0, dtype=float)
