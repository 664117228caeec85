"""Score identities: series whose mean under the true posterior is exactly zero, for any prior with a gradient.

Integration by parts gives, in any coordinates z,

    E[∂ log p / ∂z] = 0   and   E[z · ∂ log p / ∂z] = −1.

The first fails if the draws are shifted, and the second if they are too wide or too narrow. Whitened coordinates are
used, since raw ones hide shifts along collinear columns. The whitening only lends power: the gradient comes from the
plain densities, so the identities hold even if the twin is wrong, approximate or missing.
"""

import numpy as np
import pandas as pd

from ....analytic.interface import Array, Draws, Regression, Whitening, density
from ...inference_data import Chains
from ..report import IDENTITIES
from ..statistics import zero_mean

_STEP = 1e-4
"""In a scale's coordinate, for a central difference: its own error is then about 1e-8."""
_MARGIN_FOR_DIFFERENCES = 1000.0
"""A difference magnifies rounding, so the scales are tested only if every noise sd is this far above the least."""


def compare(regression: Regression, chains: Chains, least_noise: float) -> list[pd.DataFrame]:
    tables = _of_coefficients(regression, chains, least_noise)
    if chains.draws.noise_sd.min() > _MARGIN_FOR_DIFFERENCES * least_noise:
        for name in regression.model.hyperpriors:
            tables += _of_scale(regression, chains, name)
    return tables


def direction_names(regression: Regression) -> list[str]:
    return [f"direction {k + 1}" for k in range(regression.spectrum.rank)]


def _of_coefficients(regression: Regression, chains: Chains, least_noise: float) -> list[pd.DataFrame]:
    """These hold at any scales, so a draw whose gradient is mostly rounding can count as a zero."""
    draws = chains.draws
    clear = draws.noise_sd >= least_noise
    whitening = Whitening(regression, draws.scales)
    gradient = np.where(clear[:, None], density.gradient(regression, draws), 0.0)
    z = np.where(clear[:, None], whitening.z(draws.theta), 0.0)
    score = whitening.gradient(gradient)

    flat_first = np.argsort(regression.penalised, kind="stable")
    all_names = [*regression.model.names, *regression.model.baselines]
    names = [all_names[j] for j in flat_first]
    # Shifting θ_j by δ moves the mean of any score by −δ E[score × ∂ log p / ∂θ_j].
    response = -np.abs((score * gradient[:, flat_first]).mean(axis=0)) * draws.theta[:, flat_first].std(axis=0)
    basis = regression.spectrum.basis
    if len(basis) > 1:
        z_along = z[:, whitening.flat :] @ basis
        score_along = score[:, whitening.flat :] @ basis
        names += direction_names(regression)
        response = np.append(response, -score_along.var(axis=0) * z_along.std(axis=0))
        z = np.hstack([z, z_along])
        score = np.hstack([score, score_along])

    spread = np.where(clear[:, None], -(z - z.mean(axis=0)) * score - 1, 0.0)
    pooled = spread[:, : regression.size].mean(axis=1, keepdims=True)
    return [
        zero_mean(IDENTITIES, names, "location", score, response, chains),
        zero_mean(IDENTITIES, names, "spread", spread, None, chains),
        zero_mean(IDENTITIES, ["all coefficients"], "spread", pooled, np.ones(1), chains),
    ]


def _of_scale(regression: Regression, chains: Chains, name: str) -> list[pd.DataFrame]:
    x = regression.model.hyperpriors[name].coordinate(chains.draws.scales[name])
    score = _scale_score(regression, chains.draws, name)
    response = np.array([-score.var() * x.std()])
    spread = -(x - x.mean()) * score - 1
    return [
        zero_mean(IDENTITIES, [name], "location", score[:, None], response, chains),
        zero_mean(IDENTITIES, [name], "spread", spread[:, None], None, chains),
    ]


def _scale_score(regression: Regression, draws: Draws, name: str) -> Array:
    """The derivative by a scale's coordinate with z held still, so that the weights follow as they would in the twin.

    The density vanishes at both ends of that coordinate, as integration by parts needs, even where a prior has bounds.
    """
    prior = regression.model.hyperpriors[name]
    x = prior.coordinate(draws.scales[name])
    z = Whitening(regression, draws.scales).z(draws.theta)

    def log_density(step: float) -> Array:
        scales = {**draws.scales, name: prior.value(x + step)}
        whitening = Whitening(regression, scales)
        log_jacobian = whitening.log_jacobian + prior.log_jacobian(x + step)
        return np.asarray(density.log_joint(regression, Draws(whitening.theta(z), scales)) + log_jacobian)

    return np.asarray((log_density(_STEP) - log_density(-_STEP)) / (2 * _STEP))
