"""Leave-one-out and prior sensitivity for either estimator, in memory that does not grow with the rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import ndtr

from ..analytic import density
from ..analytic.arrays import Array, blocks, log_sum_exp
from ..analytic.fitted import Fitted
from ..analytic.gaussian import GaussianPosterior
from ..analytic.inputs import Rows
from ..analytic.loo import leave_one_out as exact_leave_one_out
from ..analytic.priors import Gaussian
from ..analytic.resolved import PRIOR_SCALE
from ..analytic.solve import mode
from .workflow import pointwise_log_likelihood

_DRAWS = 4000
_UNRELIABLE_K = 0.7


class LeaveOneOut(NamedTuple):
    """Per row. One count of it is left out, or all of it if its weight is below 1."""

    log_density: Array
    pit: Array
    counts: Array
    method: str
    unreliable: int
    """Rows whose importance weights have a Pareto k above 0.7."""

    @property
    def elpd(self) -> float:
        return float(self.counts @ self.log_density)

    def standard_error(self, baseline: Array | float = 0.0) -> float:
        """Of ``elpd``, or of its difference from another model's pointwise values."""
        with np.errstate(invalid="ignore"):
            values = self.log_density - baseline
            return float(np.sqrt(self.counts @ (values - np.average(values, weights=self.counts)) ** 2))


def leave_one_out(fitted: Fitted, rows: Rows) -> LeaveOneOut:
    """Exact under Gaussian and flat priors, and otherwise by Pareto-smoothed importance sampling."""
    X, y, counts = rows.X, rows.y, np.ones(len(rows.y)) if rows.counts is None else rows.counts
    if fitted.problem.prior.family is Gaussian and not ((counts > 0) & (counts < 1)).any():
        assert isinstance(fitted.solution, GaussianPosterior)
        return LeaveOneOut(*exact_leave_one_out(fitted.solution, X, y, counts), counts, "exact", 0)
    draws = fitted.draws(_DRAWS)
    log_density, pit, shape = np.empty((3, len(y)))
    for part in blocks(len(y), len(draws.theta)):
        pointwise = pointwise_log_likelihood(fitted.problem, draws, X[part], y[part]).T
        with np.errstate(all="ignore"):
            log_weights, shape[part] = array_stats.psislw(np.clip(counts[part], 1e-3, 1.0)[:, None] * pointwise)
        log_density[part] = log_sum_exp(log_weights + pointwise)
        residuals = y[part, None] - fitted.problem.rows(X[part]) @ draws.theta.T
        pit[part] = np.vecdot(np.exp(log_weights), ndtr(residuals / draws.noise_sd))
    return LeaveOneOut(log_density, pit, counts, "PSIS", int((shape > _UNRELIABLE_K).sum()))


def sensitivity(fitted: Fitted) -> pd.DataFrame:
    """Per coefficient: ArviZ's power-scaling sensitivity to the stated prior and to the likelihood, and how
    many posterior sds the MAP moves when the prior's scale is halved or doubled.

    Where the scale is learned, the stated prior is the scale's own.
    """
    problem, draws = fitted.problem, fitted.draws(_DRAWS)
    coefficients = problem.coefficients(draws.theta)
    spread = coefficients.std(axis=0)
    stated = sum(density.log_hyperpriors(problem, draws).values(), np.zeros(len(coefficients)))
    if PRIOR_SCALE not in problem.prior.hyperpriors:
        stated = stated + density.log_weight_priors(problem, draws).sum(axis=1)
    table, standard, powers = ({}, ((coefficients - coefficients.mean(axis=0)) / spread).T[:, None], (1 / 1.01, 1.01))
    for name, component in (("prior", stated), ("likelihood", density.log_likelihood(problem, draws))):
        weights = [np.exp((power - 1) * (component - component.max()))[None] for power in powers]
        weights = [np.broadcast_to(w / w.sum(), standard.shape) for w in weights]
        with np.errstate(invalid="ignore"):
            table[name] = np.nan_to_num(array_stats.power_scale_sense(standard, *weights, *powers))
    noise, scale = fitted.median_scales.values()
    for name, factor in (("halved", 0.5), ("doubled", 2.0)):
        table[name] = (problem.coefficients(mode(problem, noise, factor * scale)) - fitted.mode) / spread
    return pd.DataFrame(table, index=problem.prior.names)
