"""A posterior that is known only by its log density. Points have a row each, in unconstrained coordinates."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array


class Variable(NamedTuple):
    name: str
    places: Array
    """Of its coordinates in a point."""
    is_log: bool = False
    """Whether they are logs or logits, whose unit is known to be about 1."""
    is_reported: bool = True
    """Whether they are, as they stand, the quantity of this name."""


class Target(ABC):
    variables: list[Variable]
    start: Array
    labels: dict[str, list[str]]
    """The quantities that users read, each with a label for every number in it."""
    sources: dict[str, set[str]]
    """For each of those, the variables that it is a function of."""

    @abstractmethod
    def log_density(self, points: Array) -> Array:
        """It is −∞ wherever it cannot be computed."""

    @abstractmethod
    def gradient(self, points: Array) -> Array: ...

    @abstractmethod
    def quantities(self, names: Sequence[str], points: Array) -> list[Array]:
        """Each has a row for every point."""


def places_of(variables: Sequence[Variable]) -> Array:
    return np.concatenate([np.zeros(0, dtype=int), *(variable.places for variable in variables)])
