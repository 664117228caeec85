"""The conjugate posterior, as the textbook prints it.

With y ~ Normal(Xw, σ²I) and w ~ Normal(m₀, V), the posterior of w is Normal(m, S), where

    S⁻¹ = V⁻¹ + XᵀX / σ²
    m = S (V⁻¹m₀ + Xᵀy / σ²).

Given its scales, every model in bayestwin is this one. A twin integrates it over the scales, and a Gibbs sampler
alternates it with them. This is the definition, and the tests hold its faster and more stable forms to it. Those do
the work: solvers/spectral for a single scale, solvers/multilevel/conditional.py for many, and in a Gibbs sweep,
models/samplers/gibbs/weights.py.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky

from .arrays import LOG_2PI, Array


class LeastSquares(NamedTuple):
    """The data. The formulas use only XᵀX, Xᵀy and yᵀy, so a few rows with the same products can stand for many."""

    X: Array
    y: Array
    n: float
    """How many rows they stand for."""


class Conditional(NamedTuple):
    """The posterior of the weights at given scales."""

    mean: Array
    precision_root: Array
    """The lower triangular L with S⁻¹ = L·Lᵀ."""
    log_evidence: float
    """log p(y), with the weights integrated out."""

    @property
    def covariance(self) -> Array:
        return np.asarray(cho_solve((self.precision_root, True), np.eye(len(self.mean))))


def condition(data: LeastSquares, noise_sd: float, prior_mean: Array, prior_variances: Array) -> Conditional:
    """V is diagonal. An infinite variance stands for a flat prior, whose density is 1."""
    X, y, n = data
    prior_precision = np.diag(1 / prior_variances)

    precision = prior_precision + X.T @ X / noise_sd**2
    root = cholesky(precision, lower=True)
    mean = cho_solve((root, True), prior_precision @ prior_mean + X.T @ y / noise_sd**2)

    # Bayes' theorem holds at any w, so p(y) = p(y | m) p(m) / p(m | y).
    residuals = y - X @ mean
    log_likelihood = -(n * np.log(2 * np.pi * noise_sd**2) + residuals @ residuals / noise_sd**2) / 2
    proper = np.isfinite(prior_variances)
    variances = prior_variances[proper]
    log_prior = -np.sum(np.log(2 * np.pi * variances) + (mean - prior_mean)[proper] ** 2 / variances) / 2
    log_posterior = np.log(root.diagonal()).sum() - len(mean) * LOG_2PI / 2
    return Conditional(mean, root, float(log_likelihood + log_prior - log_posterior))
