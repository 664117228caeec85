"""The MAP under a sparse prior. There 0 is always a peak, so only the other coefficients have a slope to try."""

import numpy as np

from ....analytic.interface import BASELINES, EPSILON, INTERCEPT, WEIGHTS, Array, Regression, repeated
from .. import rounding
from ..plain_model import PlainModel
from ..report import MAP, Exact
from .peak import Peak

_STEP = 1e-2
_LIMIT = 1e-3
"""In sds: a central difference's step, and ten times its error, which is the step's square."""
_ZERO = 1e-8
"""In the prior's scales. A smaller weight is a 0 that has come back from a formula's products rounded."""
_MOST_TRIED = 32


def compare(regression: Regression, plain: PlainModel, peak: Peak) -> Exact:
    steps = _STEP * _sds(regression, peak)[:_MOST_TRIED]
    if not len(steps):
        return Exact(MAP, "mode", "slope", 0.0, _LIMIT)
    above = _log_density(regression, plain, peak, peak.theta + steps)
    below = _log_density(regression, plain, peak, peak.theta - steps)
    slope = np.abs(above - below).max() / (2 * _STEP)

    in_the_residuals = float(rounding.of_residuals(regression, peak.theta, peak.noise_sd))
    in_the_sum = rounding.OPERATIONS * EPSILON * abs(above[0])
    return Exact(MAP, "mode", "slope", slope, rounding.usable(_LIMIT + (in_the_residuals + in_the_sum) / _STEP))


def _sds(regression: Regression, peak: Peak) -> Array:
    """For each flat coefficient, and each weight of the prior's that is not 0: a move of θ by about its sd."""
    model, penalised = regression.model, regression.penalised
    directions = np.eye(regression.size)
    directions[np.ix_(penalised, penalised)] = model.unit.weights(np.eye(len(model.mean)))
    column_lengths = np.linalg.norm(regression.compact.rows @ directions.T, axis=0)
    if (row := regression.intercept_row) is not None:
        column_lengths = np.hypot(column_lengths, directions @ row.of_theta * peak.noise_sd / row.sd)

    u = np.abs(regression.units(peak.theta))
    is_zero = u <= _ZERO * model.absolute_scales(repeated(peak.scales, 1))[0]
    distance_to_zero = np.full(regression.size, np.inf)
    distance_to_zero[penalised] = np.where(is_zero, 0.0, u)
    free = (distance_to_zero > 0) & (column_lengths > 0)

    # The posterior's sd along a direction is at most the likelihood's. A step must also stay clear of 0.
    sds = np.minimum(peak.noise_sd / column_lengths[free], distance_to_zero[free])
    return np.asarray(sds[:, None] * directions[free])


def _log_density(regression: Regression, plain: PlainModel, peak: Peak, theta: Array) -> Array:
    variables = peak.copies(len(theta)) | {WEIGHTS: regression.weights(theta), BASELINES: regression.baselines(theta)}
    if regression.model.intercept:
        variables[INTERCEPT] = regression.coefficients(theta)[:, 0]
    return plain.log_density(variables)
