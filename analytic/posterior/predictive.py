"""The posterior predictive, and every other linear function of the coefficients.

At given scales the weights are Normal(m, S), so a new observation at x is

    y | x ~ Normal(xᵀm, xᵀSx + σ²),

and the line itself lacks only the σ². With the scales integrated out, it is a mixture of these. A coefficient's
marginal, a contrast or a group effect is the line at an x made of its factors.

A level that was not among the fitted ones has an effect from the group's distribution, Normal(0, D·C·D). It adds
nothing to the mean, and zᵀ·D·C·D·z to the variance.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, blocks, one_thread, side_by_side
from ..data.cells import Membership
from ..regression import Draws, Functions
from .components import Components
from .distributions.batch import Batch
from .distributions.frozen import Distribution, Pieces
from .sketch import fewest_rows

_MOST_EFFECTS_DRAWN = 2**24
_LEAST_CELLS = 64
"""The temporary numbers that a row needs, however few its columns."""


class Prediction(Distribution):
    """The functions are made a block at a time, so memory does not grow with their number.

    ``functions`` takes a slice of them; and with ``noise``, any index.
    """

    def __init__(
        self,
        components: Components,
        shape: tuple[int, ...],
        functions: Callable[[Any], Functions],
        noise: bool = False,
    ) -> None:
        self.shape = shape
        self._components = components
        self._regression = components.regression
        self._functions = functions
        self._noise = noise

    def _parts(self) -> Iterator[slice]:
        return blocks(int(np.prod(self.shape)), max(self._regression.size, _LEAST_CELLS))

    def _blocks(self) -> Iterator[tuple[slice, Functions]]:
        for part in self._parts():
            yield part, self._functions(part)

    def scaled(self, factors: Array) -> "Prediction":
        """With each line multiplied by its factor, and the noise as it was."""
        return Prediction(
            self._components, self.shape, lambda part: self._functions(part).times(factors[part]), self._noise
        )

    def with_precision(self, precision: Array) -> Distribution:
        return WithPrecision(self, precision)

    def pieces(self) -> Pieces:
        for part, functions in self._blocks():
            for columns, batch in self._components.pieces(functions, self._noise):
                yield part.start + columns, batch

    def ppf(self, q: ArrayLike) -> Any:
        """Many new observations at the same few levels go by the posterior's sketch, as far as that is accurate."""
        levels = np.asarray(q, dtype=float)
        is_shared = levels.ndim < 3 and levels.shape[-1:] in ((), (1,)) and bool(((levels > 0) & (levels < 1)).all())
        quantiles = None
        is_long = self.shape and self.shape[0] >= fewest_rows(self._regression.model)
        if self._noise and is_shared and is_long and (sketch := self._components.sketch):
            plain = partial(self._plain_quantiles, levels)
            quantiles = sketch.quantiles(self._functions, self.shape[0], levels.ravel(), plain)
        return super().ppf(q) if quantiles is None else quantiles.reshape(np.broadcast_shapes(levels.shape, self.shape))

    def _plain_quantiles(self, levels: Array, rows: Array) -> Array:
        few = Prediction(self._components, (len(rows),), self._functions(rows).take, self._noise)
        return np.asarray(Distribution.ppf(few, levels.reshape(-1, 1)))

    def sketched(self, levels: Array) -> Array:
        """Which rows would go by the sketch in a long table."""
        if (sketch := self._components.sketch) is None:
            return np.zeros(self.shape, dtype=bool)
        is_trusted = sketch.trusts(sketch.estimate(self._functions(slice(0, self.shape[0])), levels))
        if not len(trusted := np.flatnonzero(is_trusted)):
            return is_trusted
        few = self._functions(trusted).take
        found = sketch.quantiles(few, len(trusted), levels, lambda rows: self._plain_quantiles(levels, trusted[rows]))
        return is_trusted & (found is not None)

    def mean(self) -> Any:
        return self._moment(1, self._means, otherwise=np.nan)

    def var(self) -> Any:
        noise = self._components.moments.noise_variance if self._noise else 0.0
        return self._moment(2, self._line_variances, otherwise=np.inf) + noise

    def _moment(self, order: int, compute: Callable[[Functions], Array], otherwise: float) -> Any:
        def of_a_part(part: slice) -> Array:
            functions = self._functions(part)
            exists = self._components.order(functions.rows, self._noise) >= order
            return np.where(exists, compute(functions), otherwise)

        # The first part fills the posterior's caches. Group effects need too much memory for several parts at once.
        parts = list(self._parts())
        alone = len(parts) if self._regression.model.groupings else 1
        with one_thread():
            results = [*map(of_a_part, parts[:alone]), *side_by_side(of_a_part, parts[alone:])]
        return np.concatenate([[], *results]).reshape(self.shape)[()]

    def _means(self, functions: Functions) -> Array:
        effects = self._components.mean_effects if functions.members else ()
        centre = Draws(self._components.centre[None], {}, tuple(mean[None] for mean in effects))
        return np.asarray(self._regression.line(centre, functions)[0])

    def _line_variances(self, functions: Functions) -> Array:
        if not functions.members:
            return self._components.moments.variances(functions.rows)
        result = np.empty(len(functions.rows))
        for columns, batch in self._components.pieces(functions, noise=False):
            result[columns] = batch.variances
        return result

    def _draws(self, count: int, rng: np.random.Generator) -> Array:
        has_effects = bool(self._functions(slice(0, 1)).members)
        parts = blocks(count, has_effects * self._regression.model.effect_count, _MOST_EFFECTS_DRAWN)
        samples = (self._components.sample(part.stop - part.start, rng, effects=has_effects) for part in parts)
        return np.vstack([np.empty((0, math.prod(self.shape))), *(self.given(draws, rng) for draws in samples)])

    def given(self, draws: Draws, rng: np.random.Generator) -> Array:
        """One value of each quantity for each of these draws of the parameters."""
        model = self._regression.model
        lines, memberships = zip(
            *((self._regression.line(draws, own), own.members) for _, own in self._blocks()), strict=True
        )
        members = [Membership(*map(np.concatenate, zip(*own, strict=True))) for own in zip(*memberships, strict=True)]
        values = np.hstack(lines) + self._regression.of_new_levels(draws, members, rng)
        if self._noise:
            values += draws.noise_sd[:, None] * model.additive.standard_draws(values.shape, draws.scales, rng)
        return np.asarray(values)


class WithPrecision(Distribution):
    """New observations whose noise has the sd σ / √precision.

    line + noise / √precision = (√precision × line + noise) / √precision, and the bracket is an ordinary prediction.
    """

    def __init__(self, prediction: Prediction, precision: Array) -> None:
        self.shape = prediction.shape
        self._root = np.sqrt(precision)
        self._bracket = prediction.scaled(self._root)

    def pieces(self) -> Pieces:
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
