"""Score identities: series whose mean under the true posterior is exactly zero, whatever the prior.

Integration by parts gives E[∇log p] = 0 and E[z·∇log p] = −1 in any coordinates. Whitened ones are used,
since raw ones hide shifts along collinear columns. The whitening only lends power: the gradient comes
from the plain densities, so the identities hold even if the twin is wrong or approximate.
"""

from typing import NamedTuple

import numpy as np

from . import density
from .arrays import Array
from .problem import Draws, Problem
from .whitening import Whitening


class Identity(NamedTuple):
    """Series of shape (draws, quantities)."""

    statistic: str
    names: list[str]
    series: Array
    response: Array
    """Per quantity, how far the mean moves for an error of one unit; 0 where that is not known."""


def direction_names(problem: Problem) -> list[str]:
    return [f"direction {k + 1}" for k in range(problem.reduction.rank)]


def identities(problem: Problem, draws: Draws, least_noise: float) -> list[Identity]:
    """The units of error are a shift of one posterior sd for "location", and a doubling of the sd for "spread".

    The coefficients' identities hold at any scales, so draws with a noise sd below ``least_noise``, whose
    gradients are mostly rounding, can count as zeros.
    """
    clear = (draws.noise_sd >= least_noise)[:, None]
    whitening = Whitening(problem, draws.noise_sd, draws.prior_scale)
    gradient = density.gradient(problem, draws) * clear
    z, score = whitening.z(draws.theta) * clear, whitening.gradient(gradient)
    order = np.concatenate([np.flatnonzero(~problem.penalised), np.flatnonzero(problem.penalised)])
    names = [problem.prior.names[j] for j in order]
    # Shifting θ_j by δ moves the mean of any score by −δ E[score × ∂log p/∂θ_j].
    response = np.abs((score * gradient[:, order]).mean(axis=0)) * draws.theta[:, order].std(axis=0)
    if len(problem.reduction.basis) > 1:
        z, score = (np.hstack([v, v[:, whitening.flat :] @ problem.reduction.basis]) for v in (z, score))
        names += direction_names(problem)
        response = np.concatenate([response, (score.var(axis=0) * z.std(axis=0))[len(order) :]])
    response = -response
    spread = -(z - z.mean(axis=0)) * score - clear
    result = [
        Identity("location", names, score, response),
        Identity("spread", names, spread, np.zeros(len(names))),
        Identity("spread", ["all coefficients"], spread[:, : len(order)].mean(axis=1, keepdims=True), np.ones(1)),
    ]
    for name in (
        problem.prior.hyperpriors if draws.noise_sd.min() > 1000 * least_noise else ()
    ):  # These take differences.
        logs = np.log(draws.scales[name])
        slope = _scale_score(problem, draws, name, z[:, : len(order)])
        result += [
            Identity("location", [name], slope[:, None], np.array([-slope.var() * logs.std()])),
            Identity("spread", [name], (-(logs - logs.mean()) * slope - 1)[:, None], np.zeros(1)),
        ]
    return result


def _scale_score(problem: Problem, draws: Draws, name: str, z: Array) -> Array:
    """The derivative by a log scale with z held still, so that the weights follow as they would in the twin."""

    def log_density(step: float) -> Array:
        moved = draws._replace(**{name: draws.scales[name] * np.exp(step)})
        whitening = Whitening(problem, moved.noise_sd, moved.prior_scale)
        joint = density.log_joint(problem, moved._replace(theta=whitening.theta(z)))
        return np.asarray(joint + whitening.log_jacobian + step)

    return np.asarray((log_density(1e-4) - log_density(-1e-4)) / 2e-4)
