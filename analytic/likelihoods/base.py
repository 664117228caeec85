"""What every likelihood has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..arrays import Array, Scales
from ..registry import Registry

LIKELIHOODS: Registry["Likelihood"] = Registry("likelihood")


@dataclass(frozen=True)
class Likelihood(ABC):
    """y = line + noise_sd × z, where the rows' z are independent and have the family's standard density.

    Arrays of z have a row per draw, and ``scales`` has a value per draw of whatever else shapes the density.
    """

    name: ClassVar[str]
    """Setting it registers the family, for ``likelihood=``, the commands' flags and saved models."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            LIKELIHOODS.add(cls.name, cls)

    @abstractmethod
    def log_density(self, z: Array, scales: Scales) -> Array: ...

    @abstractmethod
    def cdf(self, z: Array, scales: Scales) -> Array: ...

    @abstractmethod
    def standard_draws(self, shape: tuple[int, ...], scales: Scales, rng: np.random.Generator) -> Array: ...
