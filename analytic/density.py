"""The likelihood and the priors as plain densities, straight from the summary.

Nothing here uses the reduction, so these functions can check whatever does.
"""

import numpy as np

from .arrays import LOG_2PI, Array, sum_of_squares
from .problem import Draws, Problem


def residual_form(problem: Problem) -> tuple[Array, Array]:
    """A matrix and a vector such that RSS = ‖vector − matrix·θ‖²."""
    data = problem.data
    root = data.root(centred=problem.prior.intercept)
    if problem.prior.intercept:
        root = np.pad(root, ((1, 0), (1, 0)))
        root[0, 0], root[0, -1] = np.sqrt(data.count), np.sqrt(data.count) * data.mean[-1]
    return root[:, :-1], root[:, -1]


def log_likelihood(problem: Problem, draws: Draws) -> Array:
    matrix, vector = residual_form(problem)
    squares = sum_of_squares(vector - draws.theta @ matrix.T) / draws.noise_sd**2
    return np.asarray(-problem.data.count * (np.log(draws.noise_sd) + LOG_2PI / 2) - squares / 2)


def log_weight_priors(problem: Problem, draws: Draws) -> Array:
    """One term for each penalised weight. Under a full covariance, each is conditional on those before it."""
    prior = problem.prior
    scale = prior.absolute_scale(draws.noise_sd, draws.prior_scale)[:, None]
    unit = prior.unit if prior.unit.ndim == 1 else prior.unit.diagonal()
    return np.asarray(prior.family.log_density(problem.units(draws.theta) / scale) - np.log(scale * unit))


def log_hyperpriors(problem: Problem, draws: Draws) -> dict[str, Array]:
    """The log density of each scale that has a prior, on the sd itself."""
    logs = {name: np.log(draws.scales[name]) for name in problem.prior.hyperpriors}
    return {name: prior.log_density(logs[name]) - logs[name] for name, prior in problem.prior.hyperpriors.items()}


def log_joint(problem: Problem, draws: Draws) -> Array:
    priors = log_weight_priors(problem, draws).sum(axis=1) + sum(log_hyperpriors(problem, draws).values())
    return np.asarray(log_likelihood(problem, draws) + priors)


def gradient(problem: Problem, draws: Draws) -> Array:
    """Of ``log_joint``, with respect to θ."""
    prior, (matrix, vector) = problem.prior, residual_form(problem)
    result = (vector - draws.theta @ matrix.T) @ matrix / draws.noise_sd[:, None] ** 2
    scale = prior.absolute_scale(draws.noise_sd, draws.prior_scale)[:, None]
    pull = prior.family.score(problem.units(draws.theta) / scale) / scale
    result[:, problem.penalised] += prior.per_weight(pull)
    return np.asarray(result)
