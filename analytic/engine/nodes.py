"""The nodes of a rule, as the components of a mixture."""

from typing import NamedTuple

from ..arrays import Array
from .conditional import Given


class Nodes(NamedTuple):
    given: Given
    noise: Array
    """σ, or the Student-t's scale in its place."""
    mass: Array
    cdf_error: float = 0.0
    """By how much their mixture can differ from that of the whole rule."""

    def take(self, index: Array, mass: Array, cdf_error: float = 0.0) -> "Nodes":
        """Some of them, with masses in these proportions."""
        return Nodes(self.given.take(index), self.noise[index], mass / mass.sum(), cdf_error)
