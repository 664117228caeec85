"""The flat prior: p(w) = 1, the limit of a Gaussian prior as its variance grows."""

from dataclasses import dataclass

from .base import PRIORS
from .scales import Conjugate


@dataclass(frozen=True, repr=False)
class Flat(Conjugate):
    """Density 1 everywhere: for the weights (least squares), or for a scale on the sd itself. Improper."""

    name = "flat"
    proper = False

    @property
    def pseudo_data(self) -> tuple[float, float]:
        return -1.0, 0.0


PRIORS.add(Flat.name, Flat)
