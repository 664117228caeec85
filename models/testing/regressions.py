"""Posteriors of regressions. Their made-up rows come from ``RandomState``, whose stream NumPy never changes."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit, log_expit

from ...analytic.interface import Array
from .problem import Problem, by_rejection, joined


def _made_up(rows: int, weights: Any, correlation: float = 0.0) -> tuple[Array, Array]:
    """Columns of sd 1, and noise of sd 1."""
    state = np.random.RandomState(rows)
    X = np.sqrt(1 - correlation) * state.randn(rows, len(weights)) + np.sqrt(correlation) * state.randn(rows, 1)
    return X, X @ weights + state.randn(rows)


def _gaussian(precision: Array, shift: Array, z: Array) -> Array:
    """Normal(Q⁻¹b, Q⁻¹), from standard normal rows z."""
    return np.asarray(np.linalg.solve(precision, shift) + z @ np.linalg.inv(np.linalg.cholesky(precision)))


class Conjugate(Problem):
    """20 rows and 3 weights, with variance ~ InverseGamma(3, 2) and weights ~ Normal(0, variance)."""

    size = 4
    X, y = _made_up(20, [1.0, -0.5, 0.0], 0.5)
    _alpha, _beta = 3.0, 2.0

    def _declare(self) -> None:
        sd = pt.sqrt(pm.InverseGamma("variance", self._alpha, self._beta))
        pm.Normal("y", pt.dot(self.X, pm.Normal("weights", 0, sd, shape=self.size - 1)), sd, observed=self.y)

    def _shape_and_rate(self, weights: Array) -> tuple[float, Array]:
        """Of the variance, given the weights."""
        residuals = self.y - weights @ self.X.T
        squares = np.vecdot(residuals, residuals) + np.vecdot(weights, weights)
        return self._alpha + sum(self.X.shape) / 2, self._beta + squares / 2

    def log_density(self, x: Array) -> Any:
        shape, rate = self._shape_and_rate(x[..., 1:])
        return -shape * x[..., 0] - rate * np.exp(-x[..., 0])

    def gradient(self, x: Array) -> Array:
        precision, weights = np.exp(-x[..., :1]), x[..., 1:]
        shape, rate = self._shape_and_rate(weights)
        by_weights = (self.y - weights @ self.X.T) @ self.X - weights
        return joined(rate[..., None] * precision - shape, precision * by_weights)

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        precision = self.X.T @ self.X + np.eye(self.size - 1)
        _, rate = self._shape_and_rate(np.linalg.solve(precision, self.X.T @ self.y))
        variance = rate / rng.gamma(self._alpha + len(self.y) / 2, size=(count, 1))
        z = np.sqrt(variance) * rng.standard_normal((count, self.size - 1))
        return joined(np.log(variance), _gaussian(precision, self.X.T @ self.y, z))


class WideRidge(Problem):
    """30 rows and 100 standard normal weights, so the data pin down some directions and leave the others free."""

    size = 100
    X, y = _made_up(30, np.linspace(-1, 1, size))

    def _declare(self) -> None:
        pm.Normal("y", pt.dot(self.X, pm.Normal("weights", shape=self.size)), 1, observed=self.y)

    def log_density(self, x: Array) -> Any:
        residuals = self.y - x @ self.X.T
        return -(np.vecdot(residuals, residuals) + np.vecdot(x, x)) / 2

    def gradient(self, x: Array) -> Array:
        return np.asarray((self.y - x @ self.X.T) @ self.X - x)

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        precision = self.X.T @ self.X + np.eye(self.size)
        return _gaussian(precision, self.X.T @ self.y, rng.standard_normal((count, self.size)))


class CollinearLasso(Problem):
    """40 rows and 3 columns correlated 0.99, with Laplace(0, 1) weights: kinks across a thin ridge."""

    size = 3
    X, y = _made_up(40, [1.0, 0.0, 0.0], 0.99)

    def _declare(self) -> None:
        pm.Normal("y", pt.dot(self.X, pm.Laplace("weights", 0, 1, shape=self.size)), 1, observed=self.y)

    def _log_prior(self, x: Array) -> Array:
        return np.asarray(-np.abs(x).sum(axis=-1))

    def log_density(self, x: Array) -> Any:
        residuals = self.y - x @ self.X.T
        return self._log_prior(x) - np.vecdot(residuals, residuals) / 2

    def gradient(self, x: Array) -> Array:
        return np.asarray((self.y - x @ self.X.T) @ self.X - np.sign(x))

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        def from_the_likelihood(n: int) -> Array:
            return _gaussian(self.X.T @ self.X, self.X.T @ self.y, rng.standard_normal((n, self.size)))

        return by_rejection(count, from_the_likelihood, self._log_prior, rng)


class SeparatedLogistic(Problem):
    """8 rows that a line separates, with Normal(0, 2.5) weights: steep on one side, and the prior on the other."""

    size = 2
    X = _made_up(8, [0.0, 0.0])[0]
    y = (X @ [1.0, 0.5] > 0).astype(int)
    _sd = 2.5

    def _declare(self) -> None:
        pm.Bernoulli("y", logit_p=pt.dot(self.X, pm.Normal("weights", 0, self._sd, shape=self.size)), observed=self.y)

    def _log_likelihood(self, x: Array) -> Array:
        return np.asarray(log_expit((2 * self.y - 1) * (x @ self.X.T)).sum(axis=-1))

    def log_density(self, x: Array) -> Any:
        return self._log_likelihood(x) - np.vecdot(x, x) / (2 * self._sd**2)

    def gradient(self, x: Array) -> Array:
        return np.asarray((self.y - expit(x @ self.X.T)) @ self.X - x / self._sd**2)

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        return by_rejection(count, lambda n: rng.normal(0, self._sd, (n, self.size)), self._log_likelihood, rng)


class EightSchools(Problem):
    """Rubin's (1981) data, with mu ~ Normal(0, 5) and tau ~ HalfCauchy(5). Centred, so it is a funnel."""

    size = 10
    y = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    errors = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    _scale = 5.0

    def _effects(self, mu: Any, tau: Any) -> Any:
        return pm.Normal("theta", mu, tau, shape=len(self.y))

    def _declare(self) -> None:
        theta = self._effects(pm.Normal("mu", 0, self._scale), pm.HalfCauchy("tau", self._scale))
        pm.Normal("y", theta, self.errors, observed=self.y)

    def log_density(self, x: Array) -> Any:
        mu, log_tau, theta = np.split(x, [1, 2], axis=-1)
        of_schools = -(((self.y - theta) / self.errors) ** 2 + ((theta - mu) / np.exp(log_tau)) ** 2) / 2 - log_tau
        of_priors = log_tau - np.log1p((np.exp(log_tau) / self._scale) ** 2) - (mu / self._scale) ** 2 / 2
        return joined(of_priors, of_schools).sum(axis=-1)

    def gradient(self, x: Array) -> Array:
        mu, log_tau, theta = np.split(x, [1, 2], axis=-1)
        variance = np.exp(2 * log_tau)
        pull = (theta - mu) / variance
        by_mu = pull.sum(axis=-1, keepdims=True) - mu / self._scale**2
        by_log_tau = (pull * (theta - mu) - 1).sum(axis=-1, keepdims=True) + 1 - 2 / (1 + self._scale**2 / variance)
        return joined(by_mu, by_log_tau, (self.y - theta) / self.errors**2 - pull)

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        """mu and tau come from their priors, by rejection, and then each school is Gaussian."""

        def from_the_priors(n: int) -> Array:
            return np.column_stack([rng.normal(0, self._scale, n), self._scale * np.abs(rng.standard_cauchy(n))])

        def log_likelihood(pairs: Array) -> Array:
            """Over a bound on it."""
            variances = self.errors**2 + pairs[:, 1:] ** 2
            terms = (self.y - pairs[:, :1]) ** 2 / variances + np.log(variances / self.errors**2)
            return np.asarray(-terms.sum(axis=1) / 2)

        mu, tau = np.hsplit(by_rejection(count, from_the_priors, log_likelihood, rng), 2)
        shrinkage = tau**2 / (tau**2 + self.errors**2)
        return joined(mu, np.log(tau), rng.normal(mu + shrinkage * (self.y - mu), self.errors * np.sqrt(shrinkage)))


class EightSchoolsNoncentred(EightSchools):
    """The same posterior with theta = mu + tau·z, which has no funnel."""

    def _effects(self, mu: Any, tau: Any) -> Any:
        return pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=len(self.y)))

    def _centred(self, x: Array) -> Array:
        return joined(x[..., :2], x[..., :1] + np.exp(x[..., 1:2]) * x[..., 2:])

    def log_density(self, x: Array) -> Any:
        return super().log_density(self._centred(x)) + len(self.y) * x[..., 1]

    def gradient(self, x: Array) -> Array:
        by_mu, by_log_tau, by_theta = np.split(super().gradient(self._centred(x)), [1, 2], axis=-1)
        by_z = np.exp(x[..., 1:2]) * by_theta
        through_theta = (by_z * x[..., 2:] + 1).sum(axis=-1, keepdims=True)
        return joined(by_mu + by_theta.sum(axis=-1, keepdims=True), by_log_tau + through_theta, by_z)

    def _exact(self, count: int, rng: np.random.Generator) -> Array:
        mu, log_tau, theta = np.split(super()._exact(count, rng), [1, 2], axis=-1)
        return joined(mu, log_tau, (theta - mu) / np.exp(log_tau))
