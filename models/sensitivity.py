"""How much the answer rests on the prior."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from ..analytic.interface import PRIOR_SCALE, Array, State, density

_DRAWS = 4000
_POWERS = (1 / 1.01, 1.01)
"""Those of Kallioinen et al. (2024), which ArviZ uses too."""


def sensitivity(fitted: State) -> pd.DataFrame:
    """Per coefficient: ArviZ's power-scaling sensitivity to the stated prior and to the likelihood, and how
    many posterior sds the MAP moves when the prior's scale is halved or doubled.

    Where the scale is learned, the stated prior is the scale's own. With group effects, the likelihood is left out.
    """
    regression = fitted.regression
    draws = fitted.draws(_DRAWS, effects=False)
    coefficients = regression.coefficients(draws.theta)
    spread = coefficients.std(axis=0)
    spread[spread == 0] = np.inf  # A column that no draw includes has nothing to move.
    standard = (coefficients - coefficients.mean(axis=0)) / spread

    log_prior = sum(density.log_hyperpriors(regression, draws).values(), np.zeros(len(coefficients)))
    log_prior = log_prior + density.log_intercept_prior(regression, draws)
    if PRIOR_SCALE not in regression.model.hyperpriors:
        log_prior = log_prior + density.log_weight_priors(regression, draws).sum(axis=1)
    table = {"prior": _power_scaling(standard, log_prior)}
    if not regression.model.groupings:  # It then varies with every effect, too much for importance weights.
        table["likelihood"] = _power_scaling(standard, density.log_likelihood(regression, draws))
    for name, factor in (("halved", 0.5), ("doubled", 2.0)):
        scales = fitted.median_scales | {PRIOR_SCALE: factor * fitted.median_scales[PRIOR_SCALE]}
        table[name] = (fitted.mode_at(scales) - fitted.mode) / spread
    return pd.DataFrame(table, index=regression.model.names)


def _power_scaling(draws: Array, log_density: Array) -> Array:
    """How fast each column's distribution moves as this density is raised to a power."""
    series = draws.T[:, None]
    weights = []
    for power in _POWERS:
        ratio = np.exp((power - 1) * (log_density - log_density.max()))
        weights.append(np.broadcast_to(ratio / ratio.sum(), series.shape))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nan_to_num(array_stats.power_scale_sense(series, *weights, *_POWERS)))
