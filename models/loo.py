"""Leave-one-out for either estimator, in memory that does not grow with the rows."""

import numpy as np

from ..analytic.interface import LeaveOneOut, Rows, State, blocks, density, log_sum_exp

_DRAWS = 4000
_UNRELIABLE_K = 0.7
"""Above this Pareto shape, smoothed importance weights cannot be trusted (Vehtari et al., 2024)."""
_LEAST_SHARE = 1e-3
"""Stands in for a count of 0, whose equal importance weights would leave no tail to fit."""


def leave_one_out(fitted: State, rows: Rows) -> LeaveOneOut:
    """Exact under Gaussian and flat priors, and otherwise by Pareto-smoothed importance sampling."""
    if fitted.has_exact_loo and not rows.has_fractions:
        return fitted.exact_loo(rows)
    from arviz_stats.base import array_stats  # It is slow to import.

    regression = fitted.regression
    draws = fitted.draws(_DRAWS)
    left_out = np.clip(rows.each_count, _LEAST_SHARE, 1.0)
    log_density, pit, error, pareto_k = np.empty((4, len(rows.y)))
    for part in blocks(len(rows.y), len(draws.theta)):
        own = rows.take(part)
        pointwise = density.pointwise_log_likelihood(regression, draws, own).T
        with np.errstate(all="ignore"):
            log_weights, pareto_k[part] = array_stats.psislw(left_out[part, None] * pointwise)
        log_density[part] = log_sum_exp(log_weights + pointwise)
        mass = np.exp(log_weights)
        z = density.standard_residuals(regression, draws, own)
        pit[part] = np.vecdot(mass, regression.model.likelihood.cdf(z, draws.scales).T)
        error[part] = np.vecdot(mass, z.T * draws.noise_sd) / np.sqrt(own.each_precision)
    return LeaveOneOut(log_density, pit, error, rows.each_count, "PSIS", int((pareto_k > _UNRELIABLE_K).sum()))
