"""The distribution of y at given parameters. Arrays broadcast to the shape (draws, rows)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaln, expit, gammaincc, gammaln, log_ndtr, ndtr

from ..arrays import LOG_2PI, Array

_ON_THE_LATTICE = 1e-6
"""A share of the trials this near to a whole number of them is that number."""
_MOST_RATE = 1e18
"""NumPy draws no Poisson count with a larger mean."""
_FARTHEST = 40.0
"""In sds. A limit beyond this is none."""


def softplus(x: Array) -> Array:
    """log(1 + eˣ), several times as fast as ``numpy.logaddexp``."""
    return np.asarray(np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x))))


class Law(ABC):
    @property
    @abstractmethod
    def mean(self) -> Array: ...

    @property
    @abstractmethod
    def variance(self) -> Array: ...

    @abstractmethod
    def cdf(self, y: Array) -> Array: ...

    @abstractmethod
    def log_density(self, y: Array) -> Array:
        """At a value that has a probability of its own, the log of that."""

    @abstractmethod
    def atom(self, y: Array) -> Array:
        """The probability of exactly y."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Array: ...


class CountLaw(Law):
    """y is a count, over ``trials``."""

    trials: Array | float = 1.0

    @abstractmethod
    def at_most(self, count: Array) -> Array:
        """The cdf, for whole numbers from 0 on."""

    @abstractmethod
    def log_probability(self, count: Array) -> Array: ...

    def cdf(self, y: Array) -> Array:
        count = np.floor(y * self.trials + _ON_THE_LATTICE)
        return np.where(count < 0, 0.0, self.at_most(np.maximum(count, 0.0)))

    def log_density(self, y: Array) -> Array:
        count = np.rint(y * self.trials)
        is_possible = (np.abs(count - y * self.trials) < _ON_THE_LATTICE) & (count >= 0)
        return np.where(is_possible, self.log_probability(np.maximum(count, 0.0)), -np.inf)

    def atom(self, y: Array) -> Array:
        return np.asarray(np.exp(self.log_density(y)))


@dataclass(frozen=True)
class BinomialLaw(CountLaw):
    """The share of the trials that succeed."""

    log_odds: Array
    trials: Array | float = 1.0

    @property
    def mean(self) -> Array:
        return np.asarray(expit(self.log_odds))

    @property
    def variance(self) -> Array:
        return np.asarray(self.mean * expit(-self.log_odds) / self.trials)

    def at_most(self, count: Array) -> Array:
        failure = expit(-self.log_odds)
        if np.any(self.trials != 1):
            failure = betainc(np.maximum(self.trials - count, 1.0), count + 1, failure)
        return np.where(count < self.trials, failure, 1.0)

    def log_probability(self, count: Array) -> Array:
        log_choices = gammaln(self.trials + 1) - gammaln(count + 1) - gammaln(np.maximum(self.trials - count + 1, 0.0))
        return np.asarray(log_choices + count * self.log_odds - self.trials * softplus(self.log_odds))

    def draw(self, rng: np.random.Generator) -> Array:
        return np.asarray(rng.binomial(np.asarray(self.trials, dtype=np.int64), self.mean) / self.trials)


@dataclass(frozen=True)
class PoissonLaw(CountLaw):
    log_rate: Array

    @property
    def mean(self) -> Array:
        return np.asarray(np.exp(self.log_rate))

    @property
    def variance(self) -> Array:
        return self.mean

    def at_most(self, count: Array) -> Array:
        return np.asarray(gammaincc(count + 1, self.mean))

    def log_probability(self, count: Array) -> Array:
        return np.asarray(count * self.log_rate - self.mean - gammaln(count + 1))

    def draw(self, rng: np.random.Generator) -> Array:
        return _poisson(self.mean, rng)


@dataclass(frozen=True)
class NegativeBinomialLaw(CountLaw):
    """A Poisson count whose rate is gamma distributed, with this shape. Its variance is μ + μ² / shape."""

    log_rate: Array
    shape: Array

    @property
    def mean(self) -> Array:
        return np.asarray(np.exp(self.log_rate))

    @property
    def variance(self) -> Array:
        return np.asarray(self.mean + self.mean**2 / self.shape)

    def at_most(self, count: Array) -> Array:
        return np.asarray(betainc(self.shape, count + 1, expit(np.log(self.shape) - self.log_rate)))

    def log_probability(self, count: Array) -> Array:
        distinct, places = np.unique(count, return_inverse=True)  # The beta function is slow, and counts repeat.
        if np.ndim(count) == 1 and self.shape.shape[-1] == 1:
            log_choices = _log_choices(distinct, self.shape)[..., places]
        else:
            log_choices = _log_choices(count, self.shape)
        log_odds = self.log_rate - np.log(self.shape)
        return np.asarray(log_choices + count * log_odds - (count + self.shape) * softplus(log_odds))

    def draw(self, rng: np.random.Generator) -> Array:
        return _poisson(rng.gamma(self.shape, self.mean / self.shape), rng)


def _log_choices(count: Array, shape: Array) -> Array:
    return np.asarray(-betaln(shape, count + 1) - np.log(count + shape))


def _poisson(rate: Array, rng: np.random.Generator) -> Array:
    return np.where(rate < _MOST_RATE, rng.poisson(np.minimum(rate, _MOST_RATE)), rate)


@dataclass(frozen=True)
class NormalLaw(Law):
    """A Gaussian variable, which is recorded as the limit wherever it lies beyond one."""

    centre: Array
    sd: Array
    lower: Array | float = -np.inf
    upper: Array | float = np.inf

    @property
    def _has_limits(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    @property
    def _ends(self) -> tuple[Array, Array]:
        lower, upper = (np.clip((x - self.centre) / self.sd, -_FARTHEST, _FARTHEST) for x in (self.lower, self.upper))
        return lower, upper

    @property
    def inside(self) -> Array:
        """The probability of lying between the limits, which is the slope of the mean along the centre."""
        lower, upper = self._ends
        return np.asarray(ndtr(upper) - ndtr(lower))

    @property
    def mean(self) -> Array:
        """From the nearest value that can be recorded, so that nothing cancels."""
        if not self._has_limits:
            return self.centre
        return np.asarray(np.clip(self.centre, self.lower, self.upper) + self.sd * self._moments_about_the_nearest()[0])

    @property
    def variance(self) -> Array:
        if not self._has_limits:
            return np.broadcast_to(self.sd**2, np.broadcast_shapes(self.sd.shape, self.centre.shape))
        first, second = self._moments_about_the_nearest()
        return np.asarray(self.sd**2 * np.maximum(second - first**2, 0.0))

    def _moments_about_the_nearest(self) -> tuple[Array, Array]:
        """Of clip(z, a, b) − c, where c = clip(0, a, b). Each side adds its partial moments from c to its limit."""
        a, b = self._ends
        c = np.clip(0.0, a, b)
        (above, above_squared), (below, below_squared) = _capped_excess(c, b), _capped_excess(-c, -a)
        return above - below, above_squared + below_squared

    def cdf(self, y: Array) -> Array:
        return np.where(y < self.lower, 0.0, np.where(y >= self.upper, 1.0, ndtr((y - self.centre) / self.sd)))

    def log_density(self, y: Array) -> Array:
        z = (y - self.centre) / self.sd
        result = np.asarray(-(z**2 + LOG_2PI) / 2 - np.log(self.sd))
        for sign, is_at in ((1, y == self.lower), (-1, y == self.upper)):
            if np.any(is_at):
                is_at = np.broadcast_to(is_at, z.shape)
                result[is_at] = log_ndtr(sign * z[is_at])
        return np.where((y < self.lower) | (y > self.upper), -np.inf, result)

    def atom(self, y: Array) -> Array:
        return np.where((y == self.lower) | (y == self.upper), np.exp(self.log_density(y)), 0.0)

    def draw(self, rng: np.random.Generator) -> Array:
        return np.asarray(np.clip(rng.normal(self.centre, self.sd), self.lower, self.upper))


def _capped_excess(start: Array, cap: Array) -> tuple[Array, Array]:
    """The first two moments of clip(z, start, cap) − start, for a standard normal z."""

    def of_the_excess(x: Array) -> tuple[Array, Array]:
        density, tail = np.exp(-(x**2 + LOG_2PI) / 2), ndtr(-x)
        return density - x * tail, (1 + x**2) * tail - x * density

    (first, second), (cut, cut_squared) = of_the_excess(start), of_the_excess(cap)
    return first - cut, second - cut_squared - 2 * (cap - start) * cut
