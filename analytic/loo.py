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

from . import density
from .arrays import Array, blocks, log_sum_exp, one_thread, sum_of_squares
from .cavities import Predictions, integrated
from .data.rows import Rows
from .data.summary import Summary
from .errors import BayestwinWarning, ImproperPosteriorError
from .posterior.distributions.frozen import Distribution
from .posterior.loo import LEAST_EFFICIENCY, LeaveOneOut, are_unpredictable
from .posterior.response import law_of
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
    left_out = _left_out(fitted, rows)
    is_exact = fitted.has_exact_loo and np.isin(left_out, (0, 1)).all()
    with np.errstate(all="ignore"):  # A row that cannot be predicted has no finite numbers.
        loo = fitted.exact_loo(rows) if is_exact else _from_draws(fitted, rows, left_out)
    _record(loo, are_unpredictable(fitted.regression, rows, left_out), _UNPREDICTABLE)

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


def _left_out(fitted: State, rows: Rows) -> Array:
    """A count stands for so many rows. A sampling weight belongs to one, however large it is."""
    return rows.each_count if fitted.arguments.weight_kind == "sampling" else np.minimum(rows.each_count, 1.0)


def _record(loo: LeaveOneOut, index: Array | slice, found: Predictions, efficiency: Array | float = 1.0) -> None:
    loo.log_density[index], loo.pit[index], loo.error[index] = found
    loo.efficiency[index] = efficiency


def _from_draws(fitted: State, rows: Rows, left_out: Array) -> LeaveOneOut:
    regression = fitted.regression
    draws = fitted.draws(_DRAWS)
    log_density, pit, error, efficiency = np.empty((4, len(rows.y)))
    loo = LeaveOneOut(log_density, pit, error, rows.each_count, "importance sampling", efficiency)
    for part in blocks(len(rows.y), len(draws.theta)):
        plain = _at_draws(regression, draws, rows.take(part))
        _record(loo, part, *_reweighted(plain, left_out[part] * plain.log_density))

    uneven = np.flatnonzero((efficiency <= _EVEN) & ~are_unpredictable(regression, rows, left_out))
    with one_thread():
        if len(uneven) and (found := integrated(regression, rows, uneven, left_out[uneven], regression, draws)):
            _record(loo, uneven, *_reweighted(*found))
    return loo


def _at_draws(regression: Regression, draws: Draws, rows: Rows) -> Predictions:
    if regression.model.outcome:  # A value that has a probability of its own lies halfway up its step of the cdf.
        law = law_of(regression, draws, rows)
        return Predictions(law.log_density(rows.y), law.cdf(rows.y) - law.atom(rows.y) / 2, rows.y - law.mean)
    z = density.standard_residuals(regression, draws, rows)
    return Predictions(
        log_density=density.pointwise_log_likelihood(regression, draws, rows),
        pit=regression.model.additive.cdf(z, draws.scales),
        error=z * draws.noise_sd[:, None] / np.sqrt(rows.each_precision),
    )


def _reweighted(at_draws: Predictions, log_likelihood: Array) -> tuple[Predictions, Array]:
    """The mean over the draws, once this likelihood is divided out of them; and the weights' efficiency."""
    log_mass = _normalised(-log_likelihood)
    mass = np.exp(log_mass)
    log_density = log_sum_exp(log_mass + at_draws.log_density.T)
    found = Predictions(log_density, np.vecdot(mass, at_draws.pit.T), np.vecdot(mass, at_draws.error.T))
    return found, 1 / (mass.shape[1] * sum_of_squares(mass))


def _normalised(log_weights: Array) -> Array:
    """From shape (draws, rows) to (rows, draws)."""
    return np.asarray(log_weights.T - log_sum_exp(log_weights.T)[:, None])


def _refitted(fitted: State, rows: Rows, row: int) -> Predictions | None:
    """``None`` if even a fit to the other rows gives no reliable answer."""
    index = np.array([row])
    left_out = _left_out(fitted, rows)[index]
    try:
        refit = _less(fitted, rows, row, left_out.item())
    except ImproperPosteriorError:
        return _UNPREDICTABLE
    if not (fitted.has_exact_loo and _has_evidence(refit)):
        draws = refit.draws(_DRAWS)
        smooth = integrated(fitted.regression, rows, index, left_out, refit.regression, draws)
        at_draws = smooth.predictions if smooth else _at_draws(refit.regression, draws, rows.take(index))
        if found := _mean_over_draws(at_draws):
            return found
    if not _has_evidence(refit):
        return None
    with_one_count = fitted if left_out == 1 else _less(fitted, rows, row, left_out.item() - 1)
    return _by_evidence(with_one_count, refit, rows.take(index)) if _has_evidence(with_one_count) else None


def _less(fitted: State, rows: Rows, row: int, count: float) -> State:
    """The fit with so many counts less of one row."""
    others = rows._replace(counts=rows.each_count - count * (np.arange(len(rows.y)) == row))
    data = Summary.of(others, fitted.arguments.terms.widths, len(fitted.stated.details.columns))
    return fitted.refitted(replace(data, rows=fitted.data.rows and others))


def _mean_over_draws(at_draws: Predictions) -> Predictions | None:
    """Of one row, unless too few draws come near it."""
    effective = 1 / sum_of_squares(np.exp(_normalised(at_draws.log_density))).item()
    return _reweighted(at_draws, np.zeros_like(at_draws.log_density))[0] if effective > _FEWEST_EFFECTIVE else None


def _has_evidence(fitted: State) -> bool:
    if not fitted.has_twin:
        return False
    twin = fitted.solution.components
    return bool(np.isfinite(twin.log_evidence) and twin.accuracy.log_evidence_error < _MOST_EVIDENCE_ERROR)


def _by_evidence(fitted: State, refit: State, row: Rows) -> Predictions:
    """p(y) / p(the rest) holds however far out the row lies, where no draw or node of the refit reaches."""
    predictive: Distribution = refit.solution.predictive(row.X)
    if row.precision is not None:
        predictive = refit.solution.predictive(row.X).with_precision(row.precision)
    log_density = np.array([fitted.solution.components.log_evidence - refit.solution.components.log_evidence])
    return Predictions(log_density, predictive.cdf(row.y), row.y - predictive.median())
