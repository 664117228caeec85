"""The posterior predictive, and every other linear function of the coefficients.

At given scales the weights are Normal(m, S), so a new observation at x is

    y | x ~ Normal(xᵀm, xᵀSx + σ²),

and the line itself lacks only the σ². With the scales integrated out, it is a mixture of these. A coefficient's
marginal, or a contrast, is the line at an x made of its factors. Each posterior works out its own mixture, in
``pieces``: the simplest is that of solvers/spectral/gaussian.py.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, blocks
from ..regression import Draws
from . import sketch
from .distributions.batch import Batch
from .distributions.frozen import Distribution, Pieces

if TYPE_CHECKING:
    from .joint import Posterior

_LEAST_CELLS = 64
"""The temporary numbers that a row needs, however few its columns."""


class Prediction(Distribution):
    """Quantities that have a value at each draw of the parameters, and may have noise on top of that."""

    @abstractmethod
    def pieces(self) -> Pieces: ...

    @abstractmethod
    def given(self, draws: Draws, rng: np.random.Generator) -> Array:
        """One value of each quantity for each of these draws of the parameters."""

    @abstractmethod
    def scaled(self, factors: Array) -> "Prediction":
        """With each line multiplied by its factor, and the noise as it was."""

    def _pieces(self) -> Pieces:
        return self.pieces()


class Linear(Prediction):
    """Linear functions of θ. Their rows are made a block at a time, so memory does not grow with their number."""

    def __init__(
        self, posterior: "Posterior", shape: tuple[int, ...], rows: Callable[[slice], Array], noise: bool = False
    ) -> None:
        self.shape = shape
        self._posterior = posterior
        self._rows = rows
        self._noise = noise

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        for part in blocks(int(np.prod(self.shape)), max(self._posterior.regression.size, _LEAST_CELLS)):
            yield part, self._rows(part)

    def scaled(self, factors: Array) -> "Linear":
        return Linear(self._posterior, self.shape, lambda part: factors[part, None] * self._rows(part), self._noise)

    def pieces(self) -> Pieces:
        for part, rows in self._blocks():
            for columns, batch in self._posterior.pieces(rows, self._noise):
                yield part.start + columns, batch

    def ppf(self, q: ArrayLike) -> Any:
        """Many new observations at the same few levels go by the posterior's sketch, as far as that is accurate."""
        levels = np.asarray(q, dtype=float)
        is_shared = levels.ndim < 3 and levels.shape[-1:] in ((), (1,)) and bool(((levels > 0) & (levels < 1)).all())
        if not (self._noise and is_shared and np.prod(self.shape) >= sketch.FEWEST_ROWS and self._posterior.sketch):
            return super().ppf(q)

        def plain(rows: Array) -> Array:
            few = Linear(self._posterior, (len(rows),), rows.__getitem__, noise=True)
            return np.asarray(Distribution.ppf(few, levels.reshape(-1, 1)))

        quantiles = sketch.quantiles(self._posterior.sketch, self._rows, self.shape[0], levels.ravel(), plain)
        if quantiles is None:
            return super().ppf(q)
        return quantiles.reshape(np.broadcast_shapes(levels.shape, self.shape))

    def _moment(self, order: int, compute: Callable[[Array], Array], otherwise: float) -> Any:
        exists = self._posterior.order
        parts = [np.where(exists(rows, self._noise) >= order, compute(rows), otherwise) for _, rows in self._blocks()]
        return np.concatenate(parts).reshape(self.shape)[()]

    def mean(self) -> Any:
        return self._moment(1, lambda rows: rows @ self._posterior.centre, np.nan)

    def var(self) -> Any:
        noise = self._posterior.noise_variance if self._noise else 0.0
        return self._moment(2, lambda rows: self._posterior.variance(rows) + noise, np.inf)

    def _draws(self, count: int, rng: np.random.Generator) -> Array:
        return self.given(self._posterior.sample(count, rng), rng)

    def given(self, draws: Draws, rng: np.random.Generator) -> Array:
        values = np.hstack([draws.theta @ rows.T for _, rows in self._blocks()])
        if self._noise:
            likelihood = self._posterior.regression.model.likelihood
            values += draws.noise_sd[:, None] * likelihood.standard_draws(values.shape, draws.scales, rng)
        return values


class WithPrecision(Distribution):
    """New observations whose noise has the sd σ / √precision.

    line + noise / √precision = (√precision × line + noise) / √precision, and the bracket is an ordinary prediction.
    """

    def __init__(self, prediction: Prediction, precision: Array) -> None:
        self.shape = prediction.shape
        self._root = np.sqrt(precision)
        self._bracket = prediction.scaled(self._root)

    def _pieces(self) -> Pieces:
        for columns, batch in self._bracket.pieces():
            yield columns, _Divided(batch, self._root[columns])

    def _draws(self, count: int, rng: np.random.Generator) -> Array:
        return np.asarray(self._bracket.rvs(count, rng) / self._root)

    def mean(self) -> Any:
        return self._bracket.mean() / self._root

    def var(self) -> Any:
        return self._bracket.var() / self._root**2


class _Divided(Batch):
    def __init__(self, batch: Batch, divisors: Array) -> None:
        self.cells = batch.cells
        self._batch = batch
        self._divisors = divisors

    def cdf(self, x: Array) -> Array:
        return self._batch.cdf(x * self._divisors)

    def logpdf(self, x: Array) -> Array:
        return np.asarray(self._batch.logpdf(x * self._divisors) + np.log(self._divisors))

    def ppf(self, q: Array) -> Array:
        return np.asarray(self._batch.ppf(q) / self._divisors)
