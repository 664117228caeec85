"""The likelihood and the priors as plain densities, straight from the summary.

Nothing here uses the spectrum, so these functions can check whatever does. The check holds them in turn to the
plain PyMC model.
"""

import numpy as np

from .arrays import LOG_2PI, Array, sum_of_squares
from .regression import Draws, Regression


def log_likelihood(regression: Regression, draws: Draws) -> Array:
    """log p(y | θ, σ) = −n log(σ√2π) − RSS / 2σ²."""
    X, y, count = regression.least_squares
    squares = sum_of_squares(y - draws.theta @ X.T)
    return np.asarray(-count * (np.log(draws.noise_sd) + LOG_2PI / 2) - squares / (2 * draws.noise_sd**2))


def standard_residuals(regression: Regression, draws: Draws, X: Array, y: Array) -> Array:
    """(y − line) / σ at these rows: shape (draws, rows)."""
    return np.asarray((y - draws.theta @ regression.rows(X).T) / draws.noise_sd[:, None])


def pointwise_log_likelihood(regression: Regression, draws: Draws, X: Array, y: Array) -> Array:
    z = standard_residuals(regression, draws, X, y)
    return np.asarray(regression.model.likelihood.log_density(z, draws.scales) - np.log(draws.noise_sd[:, None]))


def log_weight_priors(regression: Regression, draws: Draws) -> Array:
    """One term for each penalised weight. Where the prior ties weights together, each is conditional on others."""
    model = regression.model
    scale = model.absolute_scales(draws.scales)
    x = regression.units(draws.theta) / scale
    terms = -np.log(scale) - model.unit.log_diagonal
    for block in model.blocks:
        places = model.places(block)
        terms[:, places] += block.prior.log_density(x[:, places])
    return np.asarray(terms)


def log_hyperpriors(regression: Regression, draws: Draws) -> dict[str, Array]:
    """The log density of each scale that has a prior, on the sd itself."""
    terms = {}
    for name, prior in regression.model.hyperpriors.items():
        log_scale = np.log(draws.scales[name])
        terms[name] = prior.log_density(log_scale) - log_scale
    return terms


def log_joint(regression: Regression, draws: Draws) -> Array:
    """The log posterior of the coefficients and the scales, up to a constant."""
    log_prior = log_weight_priors(regression, draws).sum(axis=1) + sum(log_hyperpriors(regression, draws).values())
    return np.asarray(log_likelihood(regression, draws) + log_prior)


def gradient(regression: Regression, draws: Draws) -> Array:
    """Of ``log_joint``, with respect to θ."""
    model = regression.model
    X, y, _ = regression.least_squares
    result = (y - draws.theta @ X.T) @ X / draws.noise_sd[:, None] ** 2

    scale = model.absolute_scales(draws.scales)
    x = regression.units(draws.theta) / scale
    score = np.empty(x.shape)
    for block in model.blocks:
        places = model.places(block)
        score[:, places] = block.prior.score(x[:, places])
    result[:, regression.penalised] += model.unit.per_weight(score / scale)
    return np.asarray(result)
