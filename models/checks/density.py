"""The density part: what the twins solve and sample must be the plain PyMC model's density, up to a constant."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...analytic.interface import EPSILON, Array, Collapsed, Dense, Draws, Regression, Rows, density, fits_densely
from ..inference_data import Chains, variables_of
from ..samplers.coordinates import log_jacobian
from ..state import Sampled
from . import rounding
from .plain_model import PlainModel, evaluate
from .report import DENSITY, exact_row

_POINTS = 12
"""A wrong density differs almost everywhere, so a few draws are enough."""
_CLEAREST = 0.1
"""Where rounding is large at most draws, this share of them is used: those at which it is least."""
_ROUNDINGS_IN_A_SUM = 64


def compare(
    fitted: Sampled, plain: PlainModel, variables: Mapping[str, Array], chains: Chains, rows: Rows | None
) -> list[pd.DataFrame]:
    regression = fitted.regression
    index = _clear_draws(regression, chains.draws)
    draws = chains.draws.take(index)
    chosen = {name: values[index] for name, values in variables.items()}
    definition = plain.log_density(chosen)
    limit = _limit(regression, draws, definition)

    def against_the_definition(quantity: str, log_density: Array) -> pd.DataFrame:
        return exact_row(DENSITY, quantity, "log density", np.ptp(log_density - definition), limit)

    audit = max(regression.data.audit, regression.data.mismatch(rows) if rows else 0.0)
    tables = [
        exact_row(DENSITY, "summary", "residuals of the rows", audit, 1.0),
        against_the_definition("the analytic model", density.log_joint(regression, draws)),
    ]
    for name, values in plain.formula_scales(chosen).items():
        errors = np.abs(chosen[name] - values) / (1.0 if name in regression.model.correlations else values)
        tables.append(exact_row(DENSITY, name, "from the centred terms", errors.max(), rounding.EXACT))
    if regression.model.likelihood.needs_rows:
        return [*tables, _of_the_dense_model(fitted, plain)] if fits_densely(regression.model) else tables
    if regression.model.multilevel:
        return [*tables, _of_the_collapsed_model(fitted, plain)]
    if regression.model.sparse:  # Its model_ is the plain one, and NUTS records a density of latent variables.
        return tables
    sampler = fitted.settings.sampler
    jacobian = log_jacobian(regression, draws, whitened=sampler != "textbook")
    if sampler != "gibbs":  # NUTS records the density that it moved by. Gibbs moves by conditionals, and has none.
        tables.append(against_the_definition("sampler", chains.stats["lp"].ravel()[index] - jacobian))
    if sampler != "textbook":
        model = fitted.pymc_model
        (own,) = evaluate(model, [model.logp()], fitted.coordinates.points(draws))
        tables.append(against_the_definition("model_", own - jacobian))
    return tables


def _of_the_collapsed_model(fitted: Sampled, plain: PlainModel) -> pd.DataFrame:
    """The twin and the sampler of a multilevel model share one factorisation of its posterior, which this tries."""
    regression = fitted.regression
    draws, log_density, error = Collapsed(regression).trial(_POINTS, np.random.default_rng([fitted.settings.seed, 3]))
    definition = plain.log_density(variables_of(regression, draws), of_logs=True)
    limit = rounding.usable(_limit(regression, draws, definition) + error)
    return exact_row(DENSITY, "the collapsed model", "log density", np.ptp(log_density - definition), limit)


def _of_the_dense_model(fitted: Sampled, plain: PlainModel) -> pd.DataFrame:
    """Under Student-t noise, the twin and the sampler share one form of the density."""
    regression = fitted.regression
    draws, log_density = Dense(regression).trial(_POINTS, np.random.default_rng([fitted.settings.seed, 3]))
    definition = plain.log_density(variables_of(regression, draws), of_logs=True)
    limit = _limit(regression, draws, definition)
    return exact_row(DENSITY, "the dense model", "log density", np.ptp(log_density - definition), limit)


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
