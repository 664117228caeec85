"""The posterior predictive of an outcome, on the target's own scale: the mixture, over the draws, of its law at each.

Without the noise it is the distribution of that law's mean, such as a probability. A new level's effects are
integrated by the trapezoid rule, whose nodes each draw shifts by its own amount.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arguments import TIME
from ..arrays import GOLDEN, Array, Scales, blocks, dense, log_sum_exp
from ..data.rows import Rows
from ..likelihoods.laws import CountLaw, Law, NormalLaw
from ..likelihoods.outcome import Observed
from ..likelihoods.structured import Neighbours, instants
from ..priors.groups import new_level_variance
from ..regression import Draws, Regression
from .distributions.batch import Batch
from .distributions.empirical import Empirical
from .distributions.frozen import Distribution, Pieces
from .distributions.mixture import Mixture
from .particles import GAUSS_MASS, GAUSS_NODES, Particles

_NODES = np.arange(-7.0, 7.0)
_NEAR = 0.05
"""Where the line's variance is below this, and below this share of a new row's own, three nodes stand for its draws."""
_POOLS = 8
"""Into which the draws are then pooled by a learned shape."""
_FEWEST_TERMS = 30.0
"""A mean or variance that rests on fewer effective draws than this may not exist, and is given as infinite."""
_MOST_COUNT = 2.0**53


class _Components(NamedTuple):
    """Of some rows."""

    columns: Array
    mass: Array
    line: Array
    scales: Scales
    draw: Array | slice = slice(None)
    """The one that each stands for."""


class Response(Distribution):
    def __init__(self, particles: Particles, X: Array, noise: bool, precision: Array | None = None) -> None:
        self._particles = particles
        self._regression = regression = particles.regression
        assert regression.model.outcome is not None
        self._outcome = regression.model.outcome
        self._rows = Rows(dense(X), np.zeros(X.shape[0]), None, precision)
        self._noise = noise
        self.shape = (X.shape[0],)
        self._support = self._outcome.support

    def with_precision(self, precision: Array) -> "Response":
        if self._outcome.link:
            rows = self._rows._replace(precision=precision)
            self._outcome.require(rows, self._regression.observed(rows), "precision")
        return Response(self._particles, self._rows.X, self._noise, precision)

    def _components(self, may_pool: bool) -> Iterator[_Components]:
        regression, draws, mass = self._regression, self._particles.draws, self._particles.mass
        for part in blocks(self.shape[0], len(mass)):
            functions = regression.functions(self._rows.X[part])
            line, columns = regression.line(draws, functions), np.arange(part.start, part.stop)
            is_left = np.ones(len(columns), dtype=bool)
            if functions.members:
                sds = np.sqrt(new_level_variance(regression.model.groupings, draws.scales, functions.members))
                is_left = ~sds.any(axis=0)
                yield from self._of_new_levels(columns[~is_left], line[:, ~is_left], sds[:, ~is_left])
            if may_pool:
                is_near = is_left & self._is_near(columns, line)
                is_left &= ~is_near
                if is_near.any():
                    yield self._pooled(columns[is_near], line[:, is_near])
            if is_left.any():
                yield _Components(columns[is_left], mass, line[:, is_left], draws.scales)

    def _of_new_levels(self, columns: Array, line: Array, sds: Array) -> Iterator[_Components]:
        draw = np.tile(np.arange(len(line)), len(_NODES))
        z = np.repeat(_NODES, len(line)) + draw * GOLDEN % 1
        mass = self._particles.mass[draw] * np.exp(-(z**2) / 2)
        scales = {name: values[draw] for name, values in self._particles.draws.scales.items()}
        for part in blocks(len(columns), len(draw)):
            nodes = line[:, part][draw] + z[:, None] * sds[:, part][draw]
            yield _Components(columns[part], mass / mass.sum(), nodes, scales, draw)

    def _is_near(self, columns: Array, line: Array) -> Array:
        mass, scales = self._particles.mass, self._particles.draws.scales
        centre = mass @ line
        typical = {name: np.array([mass @ values]) for name, values in scales.items()}
        law = self._outcome.law(self._observed(columns), centre[None], typical)
        information = (self._outcome.slope(centre[None], typical) ** 2 / law.variance)[0]
        return np.asarray(mass @ (line - centre) ** 2 * np.maximum(information, 1.0) < _NEAR)

    def _pooled(self, columns: Array, line: Array) -> _Components:
        mass, scales = self._particles.mass, self._particles.draws.scales
        pools = mass[None]
        for name in set(self._regression.model.shapes) & set(self._regression.model.sampled):
            order = np.argsort(scales[name])
            pool = (_POOLS * (np.cumsum(mass[order]) - mass[order] / 2)).astype(int)[np.argsort(order)]
            pools = mass * (pool == np.unique(pool)[:, None])
        totals = pools.sum(axis=1)
        shares, deviations = pools / totals[:, None], line - mass @ line
        shifts = shares @ deviations
        sds = np.sqrt(np.maximum(shares @ deviations**2 - shifts**2, 0.0))
        nodes = mass @ line + shifts + GAUSS_NODES[:, None, None] * sds
        # A variance grows with the inverse of a shape.
        means = {x: np.tile(1 / (shares @ (1 / scales[x])), len(GAUSS_NODES)) for x in self._regression.model.shapes}
        return _Components(columns, np.outer(GAUSS_MASS, totals).ravel(), np.vstack(list(nodes)), means)

    def _observed(self, columns: Array) -> Observed:
        return self._regression.observed(self._rows.take(columns))

    def _law(self, own: _Components) -> Law:
        rows = self._observed(own.columns)
        law = self._outcome.law(rows, own.line, own.scales)
        if not self._regression.model.details.serial:
            return law
        assert isinstance(law, NormalLaw)
        shift, left = from_neighbours(self._regression, self._particles.draws, rows, forecast=True)
        return NormalLaw(law.centre + law.sd * shift[own.draw], law.sd * left[own.draw])

    def pieces(self) -> Pieces:
        for own in self._components(may_pool=self._noise and self._outcome.link is not None):
            if self._noise:
                yield own.columns, _Averaged(own.mass, self._law(own))
            else:
                yield own.columns, Empirical(self._outcome.mean(own.line, own.scales).T, own.mass)

    def _moment(self, order: int) -> Array:
        result = np.empty(self.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            for own in self._components(may_pool=False):
                law = self._law(own) if self._noise else None
                terms = law.mean if law else self._outcome.mean(own.line, own.scales)
                if order == 2:
                    terms = (terms - own.mass @ terms) ** 2 + (law.variance if law else 0.0)
                found = own.mass @ terms
                if self._outcome.link == "log":  # An exponential can have far heavier tails than the draws reach.
                    by_draw = (own.mass[:, None] * terms).reshape(-1, len(self._particles.mass), len(found)).sum(axis=0)
                    effective = 1 / np.sum((by_draw / found) ** 2, axis=0)
                    found = np.where(effective > min(_FEWEST_TERMS, len(by_draw) / _FEWEST_TERMS), found, np.inf)
                result[own.columns] = found
        return result

    def mean(self) -> Any:
        return self._moment(1)

    def var(self) -> Any:
        return self._moment(2)

    def covers(self, x: Any, confidence: float = 0.95) -> Any:
        """An end of the interval may have a probability of its own."""
        lower, upper = self.interval(confidence)
        return (lower <= x) & (x <= upper)

    def _draws(self, count: int, rng: np.random.Generator) -> Array:
        return self.given(self._particles.sample(count, rng), rng)

    def given(self, draws: Draws, rng: np.random.Generator) -> Array:
        return simulated(self._regression, draws, self._rows, rng, noise=self._noise)


class OfDraws(Distribution):
    """Any quantities, from their values at the draws: shape (quantities, draws)."""

    def __init__(self, values: Array, mass: Array) -> None:
        self._batch = Empirical(values, mass)
        self.shape = (len(values),)

    def pieces(self) -> Pieces:
        yield np.arange(self.shape[0]), self._batch

    def mean(self) -> Any:
        return self._batch.values @ self._batch.mass

    def var(self) -> Any:
        return self._batch.variances

    def _draws(self, count: int, rng: np.random.Generator) -> Array:
        return np.asarray(rng.choice(self._batch.values.T, count, p=self._batch.mass))


class _Averaged(Batch):
    def __init__(self, mass: Array, law: Law) -> None:
        self._mass = mass
        self._law = law
        self.cells = len(mass)

    def cdf(self, x: Array) -> Array:
        return np.asarray(self._mass @ self._law.cdf(x[:, None]))

    def logpdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return log_sum_exp(self._law.log_density(x[:, None]).mT + np.log(self._mass))

    def ppf(self, q: Array) -> Array:
        law = self._law
        if isinstance(law, NormalLaw):
            mixture = Mixture(self._mass, law.centre.T, np.broadcast_to(law.sd, law.centre.shape).T)
            return np.asarray(np.clip(mixture.ppf(q), law.lower, law.upper))
        assert isinstance(law, CountLaw)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(self._least_count(law, q) / law.trials)

    def _least_count(self, law: CountLaw, q: Array) -> Array:
        """Whose cdf reaches q. Bisection starts from Cantelli's bounds, and goes by logs where those are far apart."""
        mean = self._mass @ law.mean
        sd = np.sqrt(self._mass @ (law.variance + (law.mean - mean) ** 2))
        low = np.fmax(np.ceil((mean - sd * np.sqrt((1 - q) / q)) * law.trials) - 2, -1.0)
        high = np.fmin(np.ceil((mean + sd * np.sqrt(q / (1 - q))) * law.trials), _MOST_COUNT)
        while (high - low > 1).any():
            middle = np.clip(np.floor(np.sqrt((low + 2) * (high + 2)) - 2), low + 1, np.maximum(high - 1, low + 1))
            is_enough = (self._mass @ law.at_most(middle[:, None]) >= q) | (middle >= high)
            low, high = np.where(is_enough, low, middle), np.where(is_enough, np.minimum(middle, high), high)
        return np.where(high < _MOST_COUNT, high, np.inf)


def from_neighbours(regression: Regression, draws: Draws, rows: Observed, *, forecast: bool) -> tuple[Array, Array]:
    """The mean and the sd of each row's standard noise, given the fitted rows of its unit at other times.

    For a ``forecast``, only a row that is later than them all is given any.
    """
    outcome, kept = regression.model.outcome, regression.kept_rows
    assert outcome is not None
    kept = kept.take(kept.each_count > 0)
    fitted = regression.observed(kept)
    before, after = (Neighbours.of(rows, fitted, side) for side in (-1, 1))
    if forecast:
        is_last = ~np.isin(instants(rows), instants(fitted)) & (after.gap == 0)
        before, after = before._replace(gap=before.gap * is_last), after._replace(gap=0 * after.gap)

    def noise_at(place: Array) -> Array:
        law = outcome.law(fitted.take(place), regression.line(draws, regression.functions(kept.X[place])), draws.scales)
        return np.asarray((kept.y[place] - law.mean) / np.sqrt(law.variance))

    a, b = before.correlation(draws.scales), after.correlation(draws.scales)
    mean = (a * (1 - b**2) * noise_at(before.place) + b * (1 - a**2) * noise_at(after.place)) / (1 - (a * b) ** 2)
    return mean, np.sqrt((1 - a**2) * (1 - b**2) / (1 - (a * b) ** 2))


def law_of(regression: Regression, draws: Draws, rows: Rows, *, forecast: bool = False) -> Law:
    """Of each row at each draw, given the fitted rows at other times. Its levels must be known."""
    assert regression.model.outcome is not None
    observed = regression.observed(rows)
    law = regression.model.outcome.law(observed, regression.line(draws, regression.functions(rows.X)), draws.scales)
    if not regression.model.details.serial:
        return law
    assert isinstance(law, NormalLaw)
    shift, left = from_neighbours(regression, draws, observed, forecast=forecast)
    return NormalLaw(law.centre + law.sd * shift, law.sd * left)


def simulated(
    regression: Regression, draws: Draws, rows: Rows, rng: np.random.Generator, *, noise: bool = True
) -> Array:
    """One value of each row for each draw. Rows share a new level's effects, and those of a unit make one series."""
    outcome, observed = regression.model.outcome, regression.observed(rows)
    assert outcome is not None
    functions = regression.functions(rows.X)
    line = regression.line(draws, functions) + regression.of_new_levels(draws, functions.members, rng)
    if not noise:
        return outcome.mean(line, draws.scales)
    law = outcome.law(observed, line, draws.scales)
    if not regression.model.details.serial:
        return law.draw(rng)

    # A forecast follows the last fitted row, and any later one follows that forecast. Other rows start afresh.
    z, left = from_neighbours(regression, draws, observed, forecast=True)
    is_forecast = (left < 1).any(axis=0)
    before = Neighbours.of(observed, observed, -1)
    before = before._replace(gap=before.gap * (is_forecast == is_forecast[before.place]))
    phi = before.correlation(draws.scales)
    for row in np.argsort(observed.details[TIME], kind="stable"):
        if before.gap[row]:
            z[:, row], left[:, row] = phi[:, row] * z[:, before.place[row]], np.sqrt(1 - phi[:, row] ** 2)
        z[:, row] += left[:, row] * rng.standard_normal(len(z))
    return np.asarray(line + np.sqrt(law.variance) * z)
