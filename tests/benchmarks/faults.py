"""Planted faults, each on a problem where it matters. The benchmark and the tests share them.

Most are real sampler runs of a wrong model. They are judged by ``check_draws``, which has no density to lean on.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from bayestwin.analytic import AnalyticRegressor, Gaussian, HalfNormal, Laplace, LogNormal
from bayestwin.analytic.interface import Array
from bayestwin.models import MCMCRegressor, check_draws
from bayestwin.models.checks.report import CheckReport

from .problems import Data, diabetes, products

Family = type[Gaussian] | type[Laplace]
Draws = dict[str, Array]


@cache
def _data(width: int) -> Data:
    """Centred, so that moving a weight leaves the fitted level where it was."""
    X, y = diabetes() if width == 10 else products()
    return (X - X.mean(axis=0)) / X.std(axis=0), y


@cache
def _reference(prior: Any, width: int, noise: float | None = None) -> AnalyticRegressor:
    return AnalyticRegressor(prior, noise=noise).fit(*_data(width))


def _draws(prior: Any, data: Data, seed: int, sample_weight: Any = None, **options: Any) -> Draws:
    model = MCMCRegressor(prior, random_state=seed, progress=False, **options).fit(*data, sample_weight)
    return {str(name): np.array(values) for name, values in model.idata_["posterior"].data_vars.items()}


def _tampered(change: Callable[[Array, np.random.Generator], Array]) -> Callable[[Family, int, int], CheckReport]:
    def fault(family: Family, width: int, seed: int) -> CheckReport:
        draws = _draws(family(), _data(width), seed)
        draws["weights"] = change(draws["weights"], np.random.default_rng(seed))
        return check_draws(draws, _reference(family(), width))

    return fault


def shifted(weights: Array, rng: np.random.Generator, sds: float = 0.15) -> Array:
    j = rng.integers(weights.shape[2])
    weights[..., j] += rng.choice([-sds, sds]) * weights[..., j].std()
    return weights


def stretched(weights: Array, factor: float) -> Array:
    mean = weights.mean(axis=(0, 1))
    return np.asarray(mean + factor * (weights - mean))


def _stuck(weights: Array, rng: np.random.Generator) -> Array:
    weights[0] = weights[0, 0] + 0.01 * (weights[0] - weights[0, 0])
    return weights


def _variance_as_sd(family: Family, width: int, seed: int) -> CheckReport:
    return check_draws(
        _draws(family(scale=3.0**2), _data(width), seed, noise=54.0), _reference(family(scale=3.0), width, 54.0)
    )


def _missing_jacobian(family: Family, width: int, seed: int) -> CheckReport:
    """Sampling log s without its Jacobian divides the prior by s, which moves a log-normal's median by exp(−sd²)."""
    stated, sampled = family(scale=LogNormal(0.2, 0.3)), family(scale=LogNormal(0.2 * np.exp(-0.09), 0.3))
    return check_draws(_draws(sampled, _data(width), seed), _reference(stated, width))


def _rotated_prior(family: Family, width: int, seed: int) -> CheckReport:
    X, y = _data(width)
    Q, R = np.linalg.qr(X / np.sqrt(len(y)))
    draws = _draws(family(scale=10.0), (Q * np.sqrt(len(y)), y), seed, noise=54.0)
    draws["weights"] = draws["weights"] @ np.linalg.inv(R).T
    return check_draws(draws, _reference(family(scale=10.0), width, 54.0))


def _gaussian_for_laplace(family: Family, width: int, seed: int) -> CheckReport:
    draws = _draws(Gaussian(scale=5.0 * np.sqrt(2)), _data(width), seed, noise=54.0)
    return check_draws(draws, _reference(Laplace(scale=5.0), width, 54.0))


def _likelihood_twice(family: Family, width: int, seed: int) -> CheckReport:
    return check_draws(_draws(family(), _data(width), seed, sample_weight=2.0), _reference(family(), width))


def _dropped_row(family: Family, width: int, seed: int) -> CheckReport:
    X, y = _data(width)
    kept = np.arange(len(y)) != np.random.default_rng(seed).integers(len(y))
    return MCMCRegressor(family(), random_state=seed, progress=False).fit(X[kept], y[kept]).check(X, y)


def _noiseless_predictive(family: Family, width: int, seed: int) -> CheckReport:
    draws, X = _draws(family(), _data(width), seed), _data(width)[0][:5]
    line = draws["intercept"][..., None] + draws["weights"] @ X.T
    return check_draws(draws, _reference(family(), width), predictive=line, X=X)


FAULTS: dict[str, Callable[[Family, int, int], CheckReport]] = {
    "one weight shifted by 0.15 sd": _tampered(shifted),
    "all weights 10% too wide": _tampered(lambda weights, rng: stretched(weights, 1.1)),
    "all weights 10% too narrow": _tampered(lambda weights, rng: stretched(weights, 0.9)),
    "correlations lost, marginals intact": _tampered(lambda weights, rng: rng.permuted(weights, axis=1)),
    "a variance passed as an sd": _variance_as_sd,
    "a missing Jacobian": _missing_jacobian,
    "the prior on rotated weights": _rotated_prior,
    "a Gaussian prior in place of the Laplace": _gaussian_for_laplace,
    "the likelihood counted twice": _likelihood_twice,
    "one row dropped from the summary": _dropped_row,
    "a predictive without its noise": _noiseless_predictive,
    "one stuck chain": _tampered(_stuck),
}


class IgnoresItsData(MCMCRegressor):
    """Samples the prior. Every parameter's ranks are uniform, and only the log likelihood's are not."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "IgnoresItsData":
        self.weight_kind = "counts"
        return super().fit(np.zeros((1, X.shape[1])), [0.0], 1e-9)


class CountsTwice(MCMCRegressor):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "CountsTwice":
        return super().fit(X, y, 2.0)


def calibrated(kind: type[MCMCRegressor], family: Family, **options: Any) -> MCMCRegressor:
    """A model with proper priors throughout."""
    return kind(
        family(scale=LogNormal(1.0, 0.5)), noise=HalfNormal(2.0), fit_intercept=False, standardize=False, **options
    )
