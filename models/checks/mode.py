"""The MAP part: ``map_coef_`` must be the peak of the plain PyMC model's density at ``map_scales_``.

At a smooth peak the slope is zero. At a kink, such as a Laplace prior has at its mean, the slopes just above and just
below must enclose zero. What is left of the slope, times the posterior's sd, is the distance to the peak in sds.
"""

import numpy as np
import pandas as pd

from ...analytic.interface import (
    BASELINES,
    EPSILON,
    INTERCEPT,
    NOISE_SD,
    WEIGHTS,
    Array,
    BayesianRegressor,
    Regression,
    Whitening,
    repeated,
)
from ..inference_data import variables_of
from ..state import Sampled
from . import rounding
from .plain_model import PlainModel
from .report import MAP, exact_row

_SOLVED = 1e-5
"""In posterior sds. The solvers stop far closer than this."""
_LEAST_STEP = 1e-200
"""A step from 0 that is still not 0 once it is divided by a scale."""
_STEP = 1e-2
_DIFFERENCED = 1e-3
"""In sds: a central difference's step, and a limit that is ten times the square of that."""
_ZERO = 1e-8
"""In the prior's scales. A smaller weight is a 0 that has come back from a formula's products rounded."""
_MOST_TRIED = 32


def compare(estimator: BayesianRegressor[Sampled], plain: PlainModel) -> pd.DataFrame:
    regression = estimator.state_.regression
    scales = regression.model.fixed | {name: estimator.map_scales_[name] for name in regression.model.sampled}
    scales |= {name: estimator.state_.median_scales[name] for name in regression.model.centred}
    # Centred scales, and group effects and baselines at the peak, alone come from behind the public attributes.
    peak = {}
    if regression.model.groupings or regression.model.baselines:
        peak = variables_of(regression, estimator.state_.peak(scales).take([0, 0]))
    peak |= repeated(scales | {INTERCEPT: estimator.map_intercept_}, 2)
    peak[WEIGHTS] = np.tile(estimator.map_coef_, (2, 1))

    if regression.model.sparse:
        return _among_the_nonzero(regression, plain, peak, scales)

    points, has_kinks = _on_both_sides(plain, peak)
    slopes = plain.slopes(points)
    slope = _unexplained_slope(regression, plain, slopes)
    if regression.model.multilevel:
        distance, widening = _by_the_draws(estimator.state_, slope, slopes, scales)
    else:
        whitening = Whitening(regression, repeated(scales, 1))
        distance = float(np.abs(whitening.gradient(slope[None])).max())
        widening = _widening(regression, whitening, scales[NOISE_SD]) if has_kinks and regression.spectrum.rank else 1.0

    coefficients = np.append(estimator.map_intercept_, estimator.map_coef_)[-regression.coefficient_count :]
    error = rounding.of_residuals(regression, regression.theta(coefficients), scales[NOISE_SD])
    error = error * np.sqrt(regression.size) * widening
    return exact_row(MAP, "mode", "subgradient", distance, rounding.usable(_SOLVED + float(error)))


def _among_the_nonzero(
    regression: Regression, plain: PlainModel, peak: dict[str, Array], scales: dict[str, float]
) -> pd.DataFrame:
    """Under a sparse prior 0 is always a peak, so only the other coefficients have a slope to try.

    The plain model's gradient is in its latent variables, so this takes differences of the weights' own density.
    """
    model = regression.model
    coefficients = np.append(peak[INTERCEPT][0], peak[WEIGHTS][0])[-regression.coefficient_count :]
    theta = regression.theta(coefficients, peak[BASELINES][0] if model.baselines else 0.0)
    directions = np.eye(regression.size)
    directions[np.ix_(regression.penalised, regression.penalised)] = model.unit.weights(np.eye(len(model.mean)))
    x = np.full(regression.size, np.inf)
    x[regression.penalised] = regression.units(theta) / model.absolute_scales(repeated(scales, 1))[0]
    lengths = np.linalg.norm(regression.compact.rows @ directions.T, axis=0)
    free = np.flatnonzero((np.abs(x) > _ZERO) & (lengths > 0))[:_MOST_TRIED]
    if not len(free):
        return exact_row(MAP, "mode", "slope", 0.0, _DIFFERENCED)

    # The posterior's sd along a direction is at most the likelihood's. A step must also stay clear of 0.
    sds = scales[NOISE_SD] / lengths
    sds[regression.penalised] = np.minimum(sds[regression.penalised], np.abs(regression.units(theta)))
    steps = _STEP * sds[free, None] * directions[free]
    moved = np.vstack([theta + steps, theta - steps])
    coefficients = regression.coefficients(moved)
    points = {name: np.repeat(values[:1], len(coefficients), axis=0) for name, values in peak.items()}
    points |= {
        INTERCEPT: coefficients[:, 0],
        WEIGHTS: regression.weights(moved),
        BASELINES: regression.baselines(moved),
    }
    above, below = np.split(plain.log_density(points), 2)
    error = rounding.of_residuals(regression, theta, scales[NOISE_SD]) + rounding.OPERATIONS * EPSILON * abs(above[0])
    limit = rounding.usable(_DIFFERENCED + float(error) / _STEP)
    return exact_row(MAP, "mode", "slope", np.abs(above - below).max() / (2 * _STEP), limit)


def _by_the_draws(
    fitted: Sampled, slope: Array, slopes: dict[str, Array], scales: dict[str, float]
) -> tuple[float, float]:
    """The distance, with each slope times the sd of its own draws, and how much that magnifies rounding.

    Effects and smooths are standard normal variables in the plain model, whose posterior sds are at most about 1.
    """
    regression = fitted.regression
    model = regression.model
    sds = fitted.chains.draws.theta.std(axis=0)
    standard = [np.abs(values).max() for name, values in slopes.items() if name.startswith("standard|")]
    lengths = np.linalg.norm(regression.compact.rows, axis=0)
    ratios = [scales[name] / typical * np.sqrt(regression.data.count) for name, typical in model.typical_ratios.items()]
    widest = max(*(sds * lengths), *ratios)
    return float(max(*np.abs(slope * sds), *standard)), float(max(1.0, widest / scales[NOISE_SD]))


def _on_both_sides(plain: PlainModel, peak: dict[str, Array]) -> tuple[dict[str, Array], bool]:
    """Two points: the weights that sit at their prior's mean are a hair above it in one, and below it in the other."""
    points = plain.free_values(peak)
    shrinkage = plain.statement.shrinkage
    if shrinkage is None:
        return points, False
    name = "penalized" if "penalized" in points else WEIGHTS
    at_mean = points[name][0] == shrinkage.mean
    hair = np.maximum(np.abs(np.spacing(shrinkage.mean)), _LEAST_STEP)
    points[name] = np.where(at_mean, shrinkage.mean + np.outer([1, -1], hair), points[name])
    return points, bool(at_mean.any())


def _unexplained_slope(regression: Regression, plain: PlainModel, slopes: dict[str, Array]) -> Array:
    """With respect to θ: for each of the model's own variables, the value nearest 0 between its two slopes."""
    statement = plain.statement
    baselines = np.ones(len(regression.model.baselines), dtype=bool)
    penalised = np.append(statement.penalised, baselines)
    products = None if statement.shrinkage is None else statement.shrinkage.products
    level = slopes.get(INTERCEPT, np.zeros(2))

    weights = slopes.get(WEIGHTS, np.zeros((2, len(penalised))))
    for name, columns in (("penalized", penalised), ("unpenalized", np.append(statement.flat, ~baselines))):
        if name in slopes:
            weights[:, columns] = slopes[name]
    # θ holds the fitted value at the columns' means in the intercept's place.
    means = np.pad(regression.data.mean[:-1], (0, len(baselines)))
    if products is not None:
        means[penalised] = means[penalised] @ products
    weights = weights - np.outer(level, means)

    unexplained = np.clip(0.0, weights.min(axis=0), weights.max(axis=0))
    if statement.shrinkage is not None and products is not None:
        factor = statement.shrinkage.factor
        even = statement.shrinkage.even_products
        unexplained[penalised] = np.linalg.solve(even.T, unexplained[penalised] * factor) / factor
    return np.append(level.mean(), unexplained)[-regression.size :]


def _widening(regression: Regression, whitening: Whitening, noise_sd: float) -> float:
    """Setting some slopes to 0 turns rounding along the posterior's narrowest direction into error along its widest."""
    widest = whitening.sd.max() if regression.spectrum.full_rank else whitening.scale[0, 0]
    narrowest = noise_sd / regression.spectrum.singular.max()
    return float(max(1.0, widest / narrowest))
