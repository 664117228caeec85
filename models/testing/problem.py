"""What every test problem has."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from ...analytic.interface import Array, Seed, generator
from ..any_model.twin import ModelTwin, twin_of


class Problem(ABC):
    """A posterior stated three times over, by code that shares nothing: in PyMC, in NumPy, and as exact draws.

    A point holds the model's variables end to end, with a positive one as its log. The NumPy functions take one point,
    or an array of them along the last axis.
    """

    size: int

    @abstractmethod
    def _declare(self) -> None:
        """The variables, in a model's context."""

    @abstractmethod
    def log_density(self, x: Array) -> Any:
        """Up to a constant, with the logs' Jacobians."""

    @abstractmethod
    def gradient(self, x: Array) -> Array: ...

    @abstractmethod
    def _exact(self, count: int, rng: np.random.Generator) -> Array: ...

    @cached_property
    def model(self) -> Any:
        with pm.Model(model=None) as model:
            self._declare()
        return model

    @cached_property
    def twin(self) -> ModelTwin:
        return twin_of(self.model)

    def exact_draws(self, draws: int = 1000, chains: int = 4, random_state: Seed = None) -> Array:
        """Independent points, of shape (chain, draw, size). They owe nothing to the twin."""
        return self._exact(chains * draws, generator(random_state)).reshape(chains, draws, self.size)

    def variables(self, points: ArrayLike) -> dict[str, Array]:
        """From points of shape (chain, draw, size) to the model's variables, by name."""
        array = np.asarray(points, dtype=float)
        if array.ndim != 3 or array.shape[2] != self.size:
            raise ValueError(
                f"The draws have shape {array.shape}. They must be (chain, draw, {self.size}); "
                "for a single chain, add a leading axis."
            )
        target = self.twin.target
        quantities = target.quantities(target.needed, np.concatenate(array))
        return {
            name: values.reshape(*array.shape[:2], *values.shape[1:])
            for name, values in zip(target.needed, quantities, strict=True)
        }

    def __repr__(self) -> str:
        return f"<Problem in {self.size} dimensions: {self.__doc__}>"


def by_rejection(
    count: int, propose: Callable[[int], Array], log_acceptance: Callable[[Array], Array], rng: np.random.Generator
) -> Array:
    kept: list[Array] = []
    while sum(map(len, kept)) < count:
        proposed = propose(4 * count)
        kept.append(proposed[log_acceptance(proposed) > -rng.standard_exponential(len(proposed))])
    return np.concatenate(kept)[:count]


def joined(*parts: Any) -> Array:
    """Along the last axis."""
    return np.concatenate(parts, axis=-1)
