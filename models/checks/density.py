"""The density part: what the twins solve and sample must be the plain PyMC model's density, up to a constant."""

from collections.abc import Mapping

import numpy as np

from ...analytic.interface import (
    EPSILON,
    Array,
    Draws,
    Regression,
    Rows,
    Rowwise,
    Sampler,
    collapsed_trial,
    density,
    fits_densely,
)
from ..inference_data import Chains, variables_of
from ..state import Sampled
from . import noise, rounding
from .plain_model import PlainModel
from .report import DENSITY, Exact

_POINTS = 12
"""A wrong density differs almost everywhere, so a few draws are enough."""
_CLEAREST = 0.1
"""Where rounding is large at most draws, this share of them is used: those at which it is least."""
_ROUNDINGS_IN_A_SUM = 64


def compare(
    fitted: Sampled, plain: PlainModel, variables: Mapping[str, Array], chains: Chains, rows: Rows | None
) -> list[Exact]:
    regression = fitted.regression
    index = _clear_draws(regression, chains.draws)
    draws = chains.draws.take(index)
    chosen = {name: values[index] for name, values in variables.items()}
    definition = plain.log_density(chosen)
    limit = _limit(regression, draws, definition)

    def against_the_definition(quantity: str, log_density: Array) -> Exact:
        return Exact(DENSITY, quantity, "log density", np.ptp(log_density - definition), limit)

    analytic = density.log_joint(regression, draws)
    made_up = regression.data.log_precision - plain.rows.each_count @ np.log(plain.rows.each_precision)
    plain.constant, plain.blur = float(np.median(definition - analytic) + made_up / 2), limit
    audit = max(regression.data.audit, regression.data.mismatch(rows) if rows else 0.0)
    tables = [
        Exact(DENSITY, "summary", "residuals of the rows", audit, 1.0),
        against_the_definition("the analytic model", analytic),
    ]
    for name, values in plain.formula_scales(chosen).items():
        errors = np.abs(chosen[name] - values) / (1.0 if name in regression.model.correlations else values)
        tables.append(Exact(DENSITY, name, "from the centred terms", errors.max(), rounding.EXACT))
    model = regression.model
    if model.outcome:
        return tables
    if not model.likelihood.is_gaussian:
        tables += [*noise.compare(model, draws), *_of_the_solvers(fitted, plain, "the dense model")]
    elif model.multilevel or model.intercept_prior is not None or fitted.plan.sampler is Sampler.SWEEP:
        tables += _of_the_solvers(fitted, plain, "the collapsed model")
    elif fitted.settings.sampler == "textbook" and not model.sparse:  # NUTS records its density, with the Jacobians.
        priors = model.hyperpriors.items()
        jacobian = sum(prior.log_jacobian(prior.coordinate(draws.scales[name])) for name, prior in priors)
        tables.append(against_the_definition("sampler", chains.stats["lp"].ravel()[index] - jacobian))
    return tables


def _of_the_solvers(fitted: Sampled, plain: PlainModel, quantity: str) -> list[Exact]:
    """The twin and the sweep share one form of the posterior, which this tries at arbitrary points."""
    regression, rng = fitted.regression, np.random.default_rng([fitted.settings.seed, 3])
    if regression.model.likelihood.is_gaussian:
        draws, log_density, error = collapsed_trial(regression, _POINTS, rng)
    elif fits_densely(regression.model):
        draws, log_density, error = Rowwise(regression).trial(_POINTS, rng)
    else:
        return []
    definition = plain.log_density(variables_of(regression, draws), of_logs=True)
    limit = rounding.usable(_limit(regression, draws, definition) + error)
    return [Exact(DENSITY, quantity, "log density", np.ptp(log_density - definition), limit)]


def _clear_draws(regression: Regression, draws: Draws) -> Array:
    """A few draws from all along the chains, among those whose residuals rounding does not blur."""
    blur = rounding.of_residuals(regression, draws.theta, draws.noise_sd)
    clear = np.flatnonzero(blur <= max(rounding.EXACT, np.quantile(blur, _CLEAREST)))
    return np.asarray(clear[np.linspace(0, len(clear) - 1, _POINTS).astype(int)])


def _limit(regression: Regression, draws: Draws, log_density: Array) -> float:
    """Rounding enters twice: in adding up the terms, and in the residuals z, where an error e moves ‖z‖²/2 by z·e.

    That e has nothing to do with the noise, so z·e is about ‖e‖ times one row's z, for each direction of the fit.
    """
    size = np.abs(log_density).max()
    in_the_sum = _ROUNDINGS_IN_A_SUM * EPSILON * size
    residual_error = rounding.of_residuals(regression, draws.theta, draws.noise_sd).max()
    in_the_residuals = residual_error * np.sqrt(regression.size + size / regression.data.count)
    return rounding.usable(rounding.EXACT + in_the_sum + in_the_residuals)
