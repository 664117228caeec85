"""Several one-dimensional distributions that are evaluated side by side."""

from abc import ABC, abstractmethod

from ...arrays import Array


class Batch(ABC):
    """k distributions. Arguments and results have shape (points, k)."""

    cells: int = 1
    """How many numbers one evaluation of one distribution needs, for sizing blocks."""

    @property
    def variances(self) -> Array:
        """Shape (k,). Only the batches that hold functions of group effects are asked."""
        raise NotImplementedError

    @abstractmethod
    def cdf(self, x: Array) -> Array: ...

    @abstractmethod
    def logpdf(self, x: Array) -> Array: ...

    @abstractmethod
    def ppf(self, q: Array) -> Array:
        """Quantiles, for 0 < q < 1."""
