"""The MAP under a prior that has a gradient.

At a smooth peak the slope is 0. At a kink, such as a Laplace prior has at its mean, the slopes just above and just
below must enclose 0. So the plain model's gradient is taken on both sides, and what they leave unexplained is measured.
"""

from typing import NamedTuple

import numpy as np

from ....analytic.interface import INTERCEPT, WEIGHTS, Array, Regression, Whitening, repeated
from ...state import Sampled
from ...statement import Statement
from .. import rounding
from ..plain_model import PlainModel
from ..report import MAP, Exact
from .peak import Peak

_SOLVED = 1e-5
"""In posterior sds. The solvers stop far closer than this."""
_LEAST_STEP = 1e-200
"""A step from 0 that is still not 0 once it is divided by a scale."""


class _Distance(NamedTuple):
    sds: float
    magnification: float
    """Of the residuals' rounding, by the way in which this was measured."""


def compare(fitted: Sampled, plain: PlainModel, peak: Peak) -> Exact:
    regression = fitted.regression
    sides, has_kinks = _on_both_sides(plain, peak)
    slopes = plain.slopes(sides)
    unexplained = _unexplained(regression, plain.statement, slopes)
    if regression.model.multilevel or regression.model.outcome:
        distance = _by_the_draws(fitted, peak, unexplained, slopes)
    else:
        distance = _by_whitening(regression, peak, unexplained, has_kinks)

    error = float(rounding.of_residuals(regression, peak.theta, peak.noise_sd) * np.sqrt(regression.size))
    limit = rounding.usable(_SOLVED + error * distance.magnification)
    return Exact(MAP, "mode", "subgradient", distance.sds, limit)


def _on_both_sides(plain: PlainModel, peak: Peak) -> tuple[dict[str, Array], bool]:
    """Two points: the weights that sit at their prior's mean are a hair above it in one, and below it in the other."""
    points = plain.free_values(peak.copies(2))
    shrinkage = plain.statement.shrinkage
    if shrinkage is None:
        return points, False
    name = "penalized" if "penalized" in points else WEIGHTS
    at_mean = points[name][0] == shrinkage.mean
    hair = np.maximum(np.abs(np.spacing(shrinkage.mean)), _LEAST_STEP)
    points[name] = np.where(at_mean, shrinkage.mean + np.outer([1, -1], hair), points[name])
    return points, bool(at_mean.any())


def _unexplained(regression: Regression, statement: Statement, slopes: dict[str, Array]) -> Array:
    """The slope with respect to θ that no kink accounts for."""
    baselines = len(regression.model.baselines)
    penalised = np.pad(statement.penalised, (0, baselines), constant_values=True)
    shrinkage = statement.shrinkage
    products = shrinkage.products if shrinkage else None

    # 1. Gather the slopes of the model's own weights, which are those that can have kinks: a row for each side.
    by_weight = slopes.get(WEIGHTS, np.zeros((2, len(penalised))))
    by_weight[:, penalised] = slopes.get("penalized", by_weight[:, penalised])
    flat = np.pad(statement.flat, (0, baselines))
    by_weight[:, flat] = slopes.get("unpenalized", by_weight[:, flat])

    # 2. θ holds the fitted value at the columns' means still, and not the intercept.
    by_intercept = slopes.get(INTERCEPT, np.zeros(2))
    means = np.pad(regression.data.mean[:-1], (0, baselines))
    if products is not None:
        means[penalised] = means[penalised] @ products
    by_weight = by_weight - np.outer(by_intercept, means)

    # 3. Take the value nearest 0 between each weight's two slopes.
    unexplained = np.clip(0.0, by_weight.min(axis=0), by_weight.max(axis=0))

    # 4. Go from the columns that the prior lies on to the features.
    if shrinkage and products is not None:
        per_factor = np.linalg.solve(shrinkage.even_products.T, unexplained[penalised] * shrinkage.factor)
        unexplained[penalised] = per_factor / shrinkage.factor
    return np.append([by_intercept.mean()] * statement.intercept, unexplained)


def _by_whitening(regression: Regression, peak: Peak, slope: Array, has_kinks: bool) -> _Distance:
    """With the sds of the Gaussian prior's posterior, along directions in which that is uncorrelated."""
    spectrum = regression.spectrum
    whitening = Whitening(regression, repeated(peak.scales, 1))
    distance = float(np.abs(whitening.gradient(slope[None])).max())
    if not (has_kinks and spectrum.rank):
        return _Distance(distance, 1.0)
    # Setting some slopes to 0 turns rounding along the posterior's narrowest direction into error along its widest.
    widest = whitening.sd.max() if spectrum.full_rank else whitening.scale[0, 0]
    narrowest = peak.noise_sd / spectrum.singular.max()
    if (row := regression.intercept_row) is not None:
        narrowest = 1 / np.hypot(1 / narrowest, np.linalg.norm(row.slopes[regression.flat_count :]) / row.sd)
    return _Distance(distance, float(max(1.0, widest / narrowest)))


def _by_the_draws(fitted: Sampled, peak: Peak, slope: Array, slopes: dict[str, Array]) -> _Distance:
    """With each coefficient's sd in the draws.

    Effects and smooths are standard normal variables in the plain model, whose posterior sds are at most about 1.
    """
    regression = fitted.regression
    sds = fitted.chains.draws.theta.std(axis=0)
    of_effects = [np.abs(values).max() for name, values in slopes.items() if name.startswith("standard|")]
    distance = max([*np.abs(slope * sds), *of_effects])

    # How far one sd of each moves the vector of fitted values.
    moves = list(sds * np.linalg.norm(regression.compact.rows, axis=0))
    if (row := regression.intercept_row) is not None:
        moves += list(sds * np.abs(row.of_theta) * peak.noise_sd / row.sd)
    for name, typical in regression.model.typical_ratios.items():
        moves.append(peak.scales[name] / typical * np.sqrt(regression.data.count))
    return _Distance(float(distance), float(max(1.0, max(moves) / peak.noise_sd)))
