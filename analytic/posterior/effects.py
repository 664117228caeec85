"""Linear functions that involve group effects: predictions, and the effects themselves.

    y = x·θ + z·b_level + noise

A level that was not among the fitted ones has an effect from the group's distribution, Normal(0, D·C·D). It adds
nothing to the mean, and zᵀ·D·C·D·z to the variance.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, blocks, dense
from ..data.cells import Membership
from ..priors import groups
from ..regression import Draws
from .distributions.empirical import Empirical
from .distributions.frozen import Distribution, Pieces
from .distributions.mixture import Mixture
from .joint import Posterior
from .particles import ParticlePosterior
from .predictive import Prediction


class Functions(NamedTuple):
    """rows·θ + Z·b."""

    rows: Array
    members: tuple[Membership, ...]

    def take(self, index: Array | slice) -> "Functions":
        return Functions(self.rows[index], tuple(member.take(index) for member in self.members))


class WithEffects(Posterior):
    """What the twin and the sampled posterior of a multilevel model share."""

    @property
    @abstractmethod
    def mean_effects(self) -> tuple[Array, ...]:
        """For each grouping, of shape (levels, centred terms)."""

    @abstractmethod
    def mixtures(self, functions: Functions, noise: bool) -> Pieces:
        """The functions' distributions, each plus the noise if asked: ``Mixture``s, or ``Empirical``s."""

    def predictive(self, X: Array, noise: bool = True) -> Prediction:
        if not self.regression.model.groupings:
            return super().predictive(X, noise)

        def functions(part: slice) -> Functions:
            rows = dense(X[part])
            return Functions(self.regression.rows(rows), self.regression.members(rows))

        return Grouped(self, X.shape[0], functions, noise)

    def effects(self, place: int, chosen: Array | None = None) -> Distribution:
        """Those of one grouping, side by side, level after level; or the ``chosen`` ones among them."""
        groupings = self.regression.model.groupings
        own = groupings[place]
        index = np.arange(own.size) if chosen is None else chosen

        def functions(part: slice) -> Functions:
            level, term = np.divmod(index[part], len(own.terms))
            members = [Membership(0 * level, np.zeros((len(level), len(g.terms)))) for g in groupings]
            members[place] = Membership(level, self.regression.model.term_matrices[place][term])
            return Functions(np.zeros((len(level), self.regression.size)), tuple(members))

        return Grouped(self, len(index), functions, noise=False)


class ParticlesWithEffects(WithEffects, ParticlePosterior):
    @cached_property
    def mean_effects(self) -> tuple[Array, ...]:
        return tuple(np.tensordot(self.mass, effects, 1) for effects in self.draws.effects)

    def mixtures(self, functions: Functions, noise: bool) -> Pieces:
        regression = self.regression
        for part in blocks(len(functions.rows), len(self.mass)):
            rows, members = functions.take(part)
            line = regression.line(self.draws, rows, members).T
            variance = groups.new_level_variance(regression.model.groupings, self.draws.scales, members).T
            if noise:
                variance += self.draws.noise_sd**2
            smooth = variance.any(axis=1)
            if smooth.any():
                yield part.start + np.flatnonzero(smooth), Mixture(self.mass, line[smooth], np.sqrt(variance[smooth]))
            if not smooth.all():
                yield part.start + np.flatnonzero(~smooth), Empirical(line[~smooth], self.mass)


class Grouped(Prediction):
    def __init__(
        self, posterior: WithEffects, count: int, functions: Callable[[slice], Functions], noise: bool
    ) -> None:
        self.shape = (count,)
        self._posterior = posterior
        self._functions = functions
        self._noise = noise

    def _blocks(self) -> Iterator[tuple[slice, Functions]]:
        for part in blocks(self.shape[0], self._posterior.regression.size):
            yield part, self._functions(part)

    def scaled(self, factors: Array) -> "Grouped":
        def functions(part: slice) -> Functions:
            rows, members = self._functions(part)
            factor = factors[part, None]
            return Functions(factor * rows, tuple(Membership(level, factor * values) for level, values in members))

        return Grouped(self._posterior, self.shape[0], functions, self._noise)

    def pieces(self) -> Pieces:
        for part, functions in self._blocks():
            for columns, batch in self._posterior.mixtures(functions, self._noise):
                yield part.start + columns, batch

    def mean(self) -> Any:
        posterior = self._posterior
        centre = Draws(posterior.centre[None], {}, tuple(mean[None] for mean in posterior.mean_effects))
        return np.concatenate([posterior.regression.line(centre, *functions)[0] for _, functions in self._blocks()])

    def var(self) -> Any:
        posterior = self._posterior
        if self._noise and posterior.regression.model.likelihood.needs_rows:
            return Grouped(posterior, self.shape[0], self._functions, noise=False).var() + posterior.noise_variance
        result = np.empty(self.shape)
        for columns, batch in self.pieces():
            if isinstance(batch, Empirical):
                centres, within = batch.values, np.zeros(1)
            else:
                assert isinstance(batch, Mixture)
                centres, within = batch.loc, batch.scale**2 / (1 - 2 / batch.df)
            result[columns] = ((centres - (centres @ batch.mass)[:, None]) ** 2 + within) @ batch.mass
        return result

    def _draws(self, count: int, rng: np.random.Generator) -> Array:
        return self.given(self._posterior.sample(count, rng), rng)

    def given(self, draws: Draws, rng: np.random.Generator) -> Array:
        """Rows with the same new level share one draw of its effects."""
        regression = self._posterior.regression
        rows, members = self._functions(slice(0, self.shape[0]))
        values = regression.line(draws, rows, members)
        for grouping, (level, factors) in zip(regression.model.groupings, members, strict=True):
            new = level >= len(grouping.levels)
            labels, which = np.unique(level[new], return_inverse=True)
            values[:, new] += np.vecdot(groups.draws(grouping, draws.scales, len(labels), rng)[:, which], factors[new])
        if self._noise:
            values += draws.noise_sd[:, None] * regression.model.likelihood.standard_draws(
                values.shape, draws.scales, rng
            )
        return values
