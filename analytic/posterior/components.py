"""What a posterior is a mixture of: Gaussians at the nodes of a rule (engine/twin.py), or draws (particles.py)."""

from abc import ABC, abstractmethod

import numpy as np

from ..arrays import Array
from ..existence import coefficient_moments, moments_of
from ..regression import Draws, Functions, Regression
from .accuracy import Accuracy
from .distributions.frozen import Pieces
from .distributions.scales import ScaleBatch
from .moments import Moments
from .sketch import Sketch


class Components(ABC):
    regression: Regression

    @property
    @abstractmethod
    def moments(self) -> Moments: ...

    @property
    def centre(self) -> Array:
        """The mean of θ, or a central value where there is none."""
        return self.moments.theta

    @property
    def mean_effects(self) -> tuple[Array, ...]:
        """For each grouping, of shape (levels, centred terms)."""
        return ()

    @abstractmethod
    def pieces(self, functions: Functions, noise: bool) -> Pieces:
        """The functions' distributions, each plus the noise if asked."""

    @property
    def sketch(self) -> Sketch | None:
        """A cheap stand-in for the predictive, where there is one."""
        return None

    @abstractmethod
    def scale_batch(self, name: str) -> ScaleBatch:
        """The marginal of a learned scale."""

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator, *, effects: bool = True) -> Draws:
        """Without ``effects`` they may lack the group effects, of which there can be too many to hold."""

    @property
    def effective_draws(self) -> float:
        """How many independent draws would be as precise."""
        return np.inf

    @property
    def finite_moments(self) -> dict[str, int]:
        return coefficient_moments(self.regression)

    def order(self, rows: Array, noise: bool) -> Array:
        """How many of the first two moments each of these linear functions of θ has."""
        return moments_of(self.regression, rows, noise)


class Twin(Components):
    """Components that were found without a Markov chain."""

    log_evidence: float

    @property
    @abstractmethod
    def accuracy(self) -> Accuracy: ...

    @property
    def effective_tail_draws(self) -> float:
        """Like ``effective_draws``, for the least precise 5% tail."""
        return self.effective_draws
