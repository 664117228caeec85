"""A predictive distribution with a formula's offset added back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...analytic.interface import Array, as_text


@dataclass(frozen=True, repr=False)
class Shifted:
    """The distribution of ``base + offset``, for a known offset per row. It has the methods of ``base``."""

    base: Any
    offset: Array

    def __repr__(self) -> str:
        return as_text("Distribution", self)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.offset.shape

    def mean(self) -> Any:
        return self.base.mean() + self.offset

    def var(self) -> Any:
        return self.base.var()

    def std(self) -> Any:
        return self.base.std()

    def median(self) -> Any:
        return self.base.median() + self.offset

    def pdf(self, x: ArrayLike) -> Any:
        return self.base.pdf(self._less_offset(x))

    def logpdf(self, x: ArrayLike) -> Any:
        return self.base.logpdf(self._less_offset(x))

    def cdf(self, x: ArrayLike) -> Any:
        return self.base.cdf(self._less_offset(x))

    def sf(self, x: ArrayLike) -> Any:
        return self.base.sf(self._less_offset(x))

    def ppf(self, q: ArrayLike) -> Any:
        return self.base.ppf(q) + self.offset

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        lower, upper = self.base.interval(confidence)
        return lower + self.offset, upper + self.offset

    def covers(self, x: ArrayLike, confidence: float = 0.95) -> Any:
        return self.base.covers(self._less_offset(x), confidence)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Any = None) -> Any:
        return self.base.rvs(size, random_state) + self.offset

    def _less_offset(self, x: ArrayLike) -> Array:
        values = np.asarray(x, dtype=float)
        if self.shape != (1,) and values.shape[-1:] not in ((), (1,), self.shape):
            raise ValueError(f"Got values of shape {values.shape} for {len(self.offset)} rows. Pass one per row.")
        return np.asarray(values - self.offset)
