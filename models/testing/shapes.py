"""Posteriors that each have one difficulty, and little else."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import logsumexp, softmax

from ...analytic.interface import Array
from .problem import Problem, by_rejection, joined


class IllConditioned(Problem):
    """A Gaussian whose sds run from 0.001 to 1,000, with neighbours correlated 0.95."""

    size = 10
    _sds = np.logspace(-3, 3, size)
    _correlation = 0.95 ** np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    _root = _sds[:, None] * np.linalg.cholesky(_correlation)
    _precision = np.linalg.inv(_correlation) / np.outer(_sds, _sds)

    def _declare(self) -> None:
        pm.MvNormal("x", np.zeros(self.size), chol=self._root)

    def log_density(self, x: Array) -> Any:
        return -np.vecdot(x @ self._precision, x) / 2

    def gradient(self, x: Array) -> Array:
        return np.asarray(-x @ self._precision)

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        return np.asarray(rng.standard_normal((count, self.size)) @ self._root.T)


class SkewedRates(Problem):
    """Poisson rates after 0, 1 and 5 events. It shows a missing Jacobian."""

    size = 3
    _events = np.array([0, 1, 5])

    def _declare(self) -> None:
        pm.Poisson("events", pm.Exponential("rate", 1, shape=self.size), observed=self._events)

    def log_density(self, x: Array) -> Any:
        return ((self._events + 1) * x - 2 * np.exp(x)).sum(axis=-1)

    def gradient(self, x: Array) -> Array:
        return np.asarray(self._events + 1 - 2 * np.exp(x))

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        return np.log(rng.gamma(self._events + 1, 1 / 2, (count, self.size)))


class HeavyTails(Problem):
    """Independent Student-t's with 5 degrees of freedom."""

    size = 3
    _df = 5

    def _declare(self) -> None:
        pm.StudentT("x", nu=self._df, shape=self.size)

    def log_density(self, x: Array) -> Any:
        return -(self._df + 1) / 2 * np.log1p(x**2 / self._df).sum(axis=-1)

    def gradient(self, x: Array) -> Array:
        return np.asarray(-(self._df + 1) * x / (self._df + x**2))

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        return rng.standard_t(self._df, (count, self.size))


class Banana(Problem):
    """A thin, curved ridge: y lies within about 0.5 of x²."""

    size = 2
    _sd = 0.5

    def _declare(self) -> None:
        pm.Normal("y", pm.Normal("x") ** 2, self._sd)

    def log_density(self, x: Array) -> Any:
        return -(x[..., 0] ** 2 + ((x[..., 1] - x[..., 0] ** 2) / self._sd) ** 2) / 2

    def gradient(self, x: Array) -> Array:
        first = x[..., :1]
        pull = (x[..., 1:] - first**2) / self._sd**2
        return joined(2 * first * pull - first, -pull)

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        first = rng.standard_normal((count, 1))
        return joined(first, rng.normal(first**2, self._sd))


class Funnel(Problem):
    """Neal's funnel: v has an sd of 3, and is the log variance of nine others."""

    size = 10
    _sd = 3.0

    def _declare(self) -> None:
        pm.Normal("x", 0, pt.exp(pm.Normal("v", 0, self._sd) / 2), shape=self.size - 1)

    def log_density(self, x: Array) -> Any:
        v, others = x[..., :1], x[..., 1:]
        return -((x[..., 0] / self._sd) ** 2 + (others**2 * np.exp(-v) + v).sum(axis=-1)) / 2

    def gradient(self, x: Array) -> Array:
        v, others = x[..., :1], x[..., 1:]
        by_v = (others**2 * np.exp(-v) - 1).sum(axis=-1, keepdims=True) / 2 - v / self._sd**2
        return joined(by_v, -others * np.exp(-v))

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        v = rng.normal(0, self._sd, (count, 1))
        return joined(v, np.exp(v / 2) * rng.standard_normal((count, self.size - 1)))


class HardWall(Problem):
    """A standard Gaussian that is cut off where its two coordinates add up to under 0.5, which hides its mode."""

    size = 2
    _least = 0.5

    def _declare(self) -> None:
        x = pm.Normal("x", shape=self.size, initval=np.ones(self.size))
        pm.Potential("wall", pt.switch(x.sum() > self._least, 0.0, -np.inf))

    def _wall(self, x: Array) -> Array:
        return np.where(x.sum(axis=-1) > self._least, 0.0, -np.inf)

    def log_density(self, x: Array) -> Any:
        return self._wall(x) - np.vecdot(x, x) / 2

    def gradient(self, x: Array) -> Array:
        return -x

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        return by_rejection(count, lambda n: rng.standard_normal((n, self.size)), self._wall, rng)


class TwoModes(Problem):
    """Two unit Gaussians 11 sds apart, with 30% and 70% of the mass."""

    size = 2
    _shares = np.array([0.3, 0.7])
    _centres = np.array([[-4.0, -4.0], [4.0, 4.0]])

    def _declare(self) -> None:
        by_mode = pm.logp(pm.Normal.dist(self._centres), pm.Flat("x", shape=self.size)).sum(axis=1)
        pm.Potential("mixture", by_mode.max() + pt.log(pt.dot(self._shares, pt.exp(by_mode - by_mode.max()))))

    def _by_mode(self, x: Array) -> Array:
        return np.asarray(np.log(self._shares) - ((x[..., None, :] - self._centres) ** 2).sum(axis=-1) / 2)

    def log_density(self, x: Array) -> Any:
        return logsumexp(self._by_mode(x), axis=-1)

    def gradient(self, x: Array) -> Array:
        return np.asarray(softmax(self._by_mode(x), axis=-1) @ self._centres - x)

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        return np.asarray(rng.normal(rng.choice(self._centres, count, p=self._shares)))
