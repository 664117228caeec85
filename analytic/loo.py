"""Leave-one-out for any fitted model, in memory that does not grow with the rows.

The posterior without a row is the full one over that row's density. Each row takes the first of these that is reliable:

    1. a closed form, under a Gaussian or flat prior and normal noise; or else the draws, reweighted
    2. the draws, reweighted with the coefficients integrated out (cavities.py), which takes away the row's leverage
    3. a fit to the other rows
"""

import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np

from . import cavities, density
from .arrays import Array, blocks, log_sum_exp, one_thread, sum_of_squares
from .cavities import Predictions
from .data.rows import Rows
from .data.summary import Summary
from .errors import BayestwinWarning, ImproperPosteriorError
from .posterior.loo import LEAST_EFFICIENCY, LeaveOneOut, are_unpredictable
from .posterior.predictive import WithPrecision
from .regression import Draws, Regression
from .state import State

_DRAWS = 4000
_EVEN = 0.8
"""An efficiency above which integrating the coefficients out would gain little."""
_FEWEST_EFFECTIVE = 100
"""Draws of a refit that must share a row's density. Its logarithm then has a standard error of at most 0.1."""
_MOST_EVIDENCE_ERROR = 0.1
"""In nats. Likewise."""
_UNPREDICTABLE = Predictions(*np.array([-np.inf, np.nan, np.nan]))


def leave_one_out(fitted: State, rows: Rows, most_refits: int | None = None) -> LeaveOneOut:
    """Rows stay unreliable if more than so many would need a refit, or if ``rows`` is not all of the data."""
    with np.errstate(all="ignore"):  # A row that cannot be predicted has no finite numbers.
        loo = fitted.exact_loo(rows) if fitted.has_exact_loo and not rows.has_fractions else _from_draws(fitted, rows)
    _record(loo, are_unpredictable(fitted.regression, rows), _UNPREDICTABLE)

    # Under a sparse prior, one row can rule out whole sets of columns, which no draw then stands for.
    needed = _EVEN if fitted.stated.sparse else LEAST_EFFICIENCY
    efficiency = np.nan_to_num(loo.efficiency)
    hard = np.argsort(efficiency)[: np.sum(efficiency <= needed)][:most_refits]
    if len(hard) and len(hard) >= loo.unreliable.sum() and fitted.data.mismatch(rows) <= 1:
        for row in hard.tolist():
            # The other rows may be refused, as when they fit y exactly.
            with suppress(ValueError), warnings.catch_warnings(action="ignore", category=BayestwinWarning):
                if found := _refitted(fitted, rows, row):
                    _record(loo, np.array([row]), found)
    return loo


def _record(loo: LeaveOneOut, index: Array | slice, found: Predictions, efficiency: Array | float = 1.0) -> None:
    loo.log_density[index], loo.pit[index], loo.error[index] = found
    loo.efficiency[index] = efficiency


def _from_draws(fitted: State, rows: Rows) -> LeaveOneOut:
    regression = fitted.regression
    draws = fitted.draws(_DRAWS)
    log_density, pit, error, efficiency = np.empty((4, len(rows.y)))
    loo = LeaveOneOut(log_density, pit, error, rows.each_count, "importance sampling", efficiency)
    left_out = np.minimum(rows.each_count, 1.0)
    for part in blocks(len(rows.y), len(draws.theta)):
        _record(loo, part, *_reweighted(_at_draws(regression, draws, rows.take(part)), left_out[part]))

    uneven = np.flatnonzero((efficiency <= _EVEN) & (left_out == 1) & ~are_unpredictable(regression, rows))
    with one_thread():
        if len(uneven) and (integrated := cavities.predictions(regression, rows, uneven, regression, draws)):
            _record(loo, uneven, *_reweighted(integrated, 1.0))
    return loo


def _at_draws(regression: Regression, draws: Draws, rows: Rows) -> Predictions:
    z = density.standard_residuals(regression, draws, rows)
    return Predictions(
        log_density=density.pointwise_log_likelihood(regression, draws, rows),
        pit=regression.model.likelihood.cdf(z, draws.scales),
        error=z * draws.noise_sd[:, None] / np.sqrt(rows.each_precision),
    )


def _reweighted(at_draws: Predictions, left_out: Array | float) -> tuple[Predictions, Array]:
    """The mean over the draws, once so much of each row is taken out of them; and the weights' efficiency."""
    log_mass = _normalised(-left_out * at_draws.log_density)
    mass = np.exp(log_mass)
    log_density = log_sum_exp(log_mass + at_draws.log_density.T)
    found = Predictions(log_density, np.vecdot(mass, at_draws.pit.T), np.vecdot(mass, at_draws.error.T))
    return found, 1 / (mass.shape[1] * sum_of_squares(mass))


def _normalised(log_weights: Array) -> Array:
    """From shape (draws, rows) to (rows, draws)."""
    return np.asarray(log_weights.T - log_sum_exp(log_weights.T)[:, None])


def _refitted(fitted: State, rows: Rows, row: int) -> Predictions | None:
    """``None`` if even a fit to the other rows gives no reliable answer."""
    others = rows._replace(counts=np.maximum(rows.each_count - (np.arange(len(rows.y)) == row), 0.0))
    data = Summary.of(others, fitted.arguments.terms.widths)
    try:
        refit = fitted.refitted(replace(data, rows=fitted.data.rows and others))
    except ImproperPosteriorError:
        return _UNPREDICTABLE
    index = np.array([row])
    if rows.each_count[row] < 1:
        return _mean_over_draws(_at_draws(refit.regression, refit.draws(_DRAWS), rows.take(index)))
    if not fitted.has_exact_loo:
        draws = refit.draws(_DRAWS)
        integrated = cavities.predictions(fitted.regression, rows, index, refit.regression, draws)
        if found := _mean_over_draws(integrated or _at_draws(refit.regression, draws, rows.take(index))):
            return found
    return _by_evidence(fitted, refit, rows.take(index)) if _has_evidence(fitted) and _has_evidence(refit) else None


def _mean_over_draws(at_draws: Predictions) -> Predictions | None:
    """Of one row, unless too few draws come near it."""
    effective = 1 / sum_of_squares(np.exp(_normalised(at_draws.log_density))).item()
    return _reweighted(at_draws, 0.0)[0] if effective > _FEWEST_EFFECTIVE else None


def _has_evidence(fitted: State) -> bool:
    if not fitted.has_twin:
        return False
    solution = fitted.solution
    return bool(np.isfinite(solution.log_evidence) and solution.accuracy.log_evidence_error < _MOST_EVIDENCE_ERROR)


def _by_evidence(fitted: State, refit: State, row: Rows) -> Predictions:
    """p(y) / p(the rest) holds however far out the row lies, where no draw or node of the refit reaches."""
    predictive = WithPrecision(refit.solution.predictive(row.X), row.each_precision)
    log_density = np.array([fitted.solution.log_evidence - refit.solution.log_evidence])
    return Predictions(log_density, predictive.cdf(row.y), row.y - predictive.median())
