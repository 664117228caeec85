"""What every likelihood has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..arguments import Defaults
from ..arrays import Array, Scales
from ..priors.scales import ScalePrior
from ..registry import Registry

LIKELIHOODS: Registry["Likelihood"] = Registry("likelihood")
NOISE_DF = "noise_df"


@dataclass(frozen=True)
class Likelihood(ABC):
    """y = line + noise_sd × z, where the rows' z are independent and have the family's standard density.

    Arrays of z have a row per draw, and ``scales`` has a value per draw of whatever else shapes the density.
    """

    name: ClassVar[str]
    """Setting it registers the family, for ``likelihood=``, the commands' flags and saved models."""
    needs_rows: ClassVar[bool] = False
    """Whether the summary is not enough, so that a model keeps its rows."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            LIKELIHOODS.add(cls.name, cls)

    def shapes(self, defaults: Defaults, by_name: bool) -> dict[str, float | ScalePrior]:
        """Its own parameters, each known or with a prior. ``by_name`` says that the user gave only the family."""
        return {}

    def weights(self, z: Array, scales: Scales) -> Array:
        """How much each row counts beside one under normal noise: −(the slope of ``log_density``) / z."""
        return np.ones(z.shape)

    @abstractmethod
    def log_density(self, z: Array, scales: Scales) -> Array: ...

    @abstractmethod
    def cdf(self, z: Array, scales: Scales) -> Array: ...

    @abstractmethod
    def standard_draws(self, shape: tuple[int, ...], scales: Scales, rng: np.random.Generator) -> Array: ...
