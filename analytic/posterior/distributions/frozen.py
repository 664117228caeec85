"""The distribution that users hold: a marginal, a contrast or a predictive."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...arrays import EPSILON, Array, Seed, blocks, generator
from .batch import Batch
from .scales import ScaleBatch

Pieces = Iterator[tuple[Array, Batch]]
"""Batches, each with the positions of the quantities that it covers."""
_MOST_DESCRIBED = 500
"""Quantities whose quantiles a ``repr`` works out. More would keep a notebook waiting."""


def interval_levels(prob: float) -> Array:
    if not isinstance(prob, float | np.floating) or not 0 < prob < 1:
        raise ValueError(f"prob must lie between 0 and 1, but it is {prob!r}. Pass 0.95 for a 95% interval.")
    return np.array([(1 - prob) / 2, (1 + prob) / 2])


def describe(distribution: Any, prob: float) -> pd.DataFrame:
    """A row for each of a distribution's quantities, with the columns of ``summary()``."""
    low, high = interval_levels(prob)
    lower, median, upper = distribution.ppf([[low], [0.5], [high]])
    mean = distribution.mean()
    inside = np.clip(mean, lower, upper)  # After an exact fit, rounding alone can put the mean outside.
    return pd.DataFrame(
        {
            "mean": np.where(np.isclose(mean, inside, rtol=2 * EPSILON, atol=0), inside, mean),
            "sd": distribution.std(),
            "lower": lower,
            "median": median,
            "upper": upper,
            "prob_positive": distribution.sf(0.0),
        }
    )


def as_text(title: str, distribution: Any, names: list[str] | None = None) -> str:
    """For a ``repr``: the table of ``describe``, which pandas cuts short if it is long."""
    if (count := int(np.prod(distribution.shape))) > _MOST_DESCRIBED:
        return f"{title} of {count:,} quantities"
    table = describe(distribution, 0.95).drop(columns="prob_positive")
    table = table.rename(columns={"lower": "2.5%", "upper": "97.5%"}).set_axis(names or table.index)
    text = table.to_string(float_format=" {:.5g}".format, index=bool(distribution.shape), max_rows=30, min_rows=10)
    return f"{title}\n{text}"


class Distribution(ABC):
    """One quantity, of shape (), or one per row, of shape (n,).

    The methods broadcast their argument against that shape, as SciPy's frozen distributions do.
    """

    shape: tuple[int, ...] = ()
    _support = (-np.inf, np.inf)

    @abstractmethod
    def pieces(self) -> Pieces: ...

    @abstractmethod
    def _draws(self, count: int, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def mean(self) -> Any:
        """The mean: ``nan`` or ``inf`` where it does not exist."""

    @abstractmethod
    def var(self) -> Any:
        """The variance: ``inf`` where it does not exist."""

    def __repr__(self) -> str:
        return as_text("Distribution", self)

    def std(self) -> Any:
        return np.sqrt(self.var())

    def logpdf(self, x: ArrayLike) -> Any:
        return self._apply("logpdf", x, (-np.inf, np.inf), (-np.inf, -np.inf))

    def pdf(self, x: ArrayLike) -> Any:
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        return np.clip(self._apply("cdf", x, (-np.inf, np.inf), (0.0, 1.0)), 0.0, 1.0)

    def sf(self, x: ArrayLike) -> Any:
        return 1 - self.cdf(x)

    def ppf(self, q: ArrayLike) -> Any:
        return self._apply("ppf", q, (0.0, 1.0), self._support)

    def median(self) -> Any:
        return self.ppf(0.5)

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """The equal-tailed interval's two ends."""
        lower, upper = self.ppf(interval_levels(confidence).reshape(2, *(1 for _ in self.shape)))
        return lower, upper

    def covers(self, x: ArrayLike, confidence: float = 0.95) -> Any:
        """Whether x lies in that interval."""
        lower, upper = interval_levels(confidence)
        level = self.cdf(x)
        return (lower <= level) & (level <= upper)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Any:
        """Draws of shape ``size + shape``. The rows of one draw share one set of weights."""
        leading = () if size is None else tuple(np.atleast_1d(size))
        return self._draws(int(np.prod(leading)), generator(random_state)).reshape((*leading, *self.shape))[()]

    def _apply(self, method: str, x: ArrayLike, ends: tuple[float, float], limits: tuple[float, float]) -> Any:
        """Evaluate a batch method strictly between ``ends``; at them it takes its ``limits``."""
        given = np.asarray(x, dtype=float)
        single = self.shape in ((), (1,))
        if not single and given.shape[-1:] not in ((), (1,), self.shape):
            raise ValueError(f"Got values of shape {given.shape} for {self.shape[0]} rows. Pass one per row.")
        given = np.broadcast_to(given, np.broadcast_shapes(given.shape, self.shape))
        if not given.size:
            return given.copy()
        table = given.reshape(-1, 1 if single else self.shape[0])
        inside = (ends[0] < table) & (table < ends[1])
        result = np.empty(table.shape)
        for columns, batch in self.pieces():
            for rows in blocks(len(table), batch.cells * len(columns)):
                values = np.where(inside[rows, columns], table[rows, columns], 0.5)
                result[rows, columns] = getattr(batch, method)(values)
        result[~inside] = np.nan
        for end, limit in zip(ends, limits, strict=True):
            result[table == end] = limit
        return result.reshape(given.shape)[()]


class ScaleDistribution(Distribution):
    def __init__(self, batch: ScaleBatch, support: tuple[float, float]) -> None:
        self._batch = batch
        self._support = support

    def pieces(self) -> Pieces:
        yield np.zeros(1, dtype=int), self._batch

    def _draws(self, count: int, rng: np.random.Generator) -> Array:
        return np.asarray(self.ppf(rng.uniform(size=count)))

    def mean(self) -> float:
        return self._batch.mean

    def var(self) -> float:
        return self._batch.variance
