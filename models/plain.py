"""The model as a textbook writes it, row by row, in ordinary PyMC. This is the definition.

    weights ~ prior(mean, scale),   y ~ Normal(intercept + X·weights, noise_sd)

It is built from the user's own arguments and raw rows (statement.py), and shares no computation with the analytic
side. Everything faster is checked against it. Each prior's distribution is in priors/, and the noise's in likelihoods/.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..analytic.interface import Array, Rows
from . import families, likelihoods, priors  # noqa: F401
from .priors.scales import scale_variable
from .statement import Shrinkage, Statement


def build(statement: Statement, rows: Rows) -> Any:
    with pm.Model(coords={"row": np.arange(len(rows.y)), "feature": statement.features}) as model:
        X = pm.Data("X", np.array(rows.X, dtype=float), dims=("row", "feature"))

        noise_sd = scale_variable("noise_sd", statement.noise)
        weights = _weights(statement, noise_sd)
        intercept = pm.Flat("intercept") if statement.intercept else 0.0

        line = intercept + X @ weights
        _observe(statement, line, noise_sd, rows)
    return model


def _weights(statement: Statement, noise_sd: Any) -> Any:
    shrinkage = statement.shrinkage
    if not statement.features:
        return pt.zeros(0)
    if shrinkage is None:
        return pm.Flat("weights", dims="feature")
    if _weights_are_free(statement):
        return _shrunk("weights", shrinkage, noise_sd, dims="feature")

    shrunk = _shrunk("penalized", shrinkage, noise_sd, shape=len(shrinkage.mean))
    if shrinkage.products is not None:
        shrunk = shrinkage.mean + pt.dot(shrinkage.products, shrunk - shrinkage.mean)
    weights = pt.zeros(len(statement.features))[np.flatnonzero(statement.penalised)].set(shrunk)
    if len(flat := np.flatnonzero(~statement.penalised)):
        weights = weights[flat].set(pm.Flat("unpenalized", shape=len(flat)))
    return pm.Deterministic("weights", weights, dims="feature")


def _shrunk(name: str, shrinkage: Shrinkage, noise_sd: Any, **options: Any) -> Any:
    scale = scale_variable("prior_scale", shrinkage.scale) * shrinkage.factor
    if shrinkage.relative:
        scale = scale * noise_sd
    if shrinkage.covariance is not None:
        root = scale[:, None] * np.linalg.cholesky(shrinkage.covariance)
        return pm.MvNormal(name, mu=shrinkage.mean, chol=root, **options)
    prior = families.form("prior", shrinkage.name)
    return prior(shrinkage.family, name, shrinkage.mean, scale, **options)


def _observe(statement: Statement, line: Any, noise_sd: Any, rows: Rows) -> None:
    likelihood = statement.likelihood
    noise = families.form("likelihood", statement.likelihood_name)
    y = np.array(rows.y)
    if rows.counts is None:
        noise(likelihood, "y", line, noise_sd, observed=y, dims="row")
        return

    counts = np.array(rows.counts)

    def once(line: Any, noise_sd: Any, size: Any = None) -> Any:
        return families.detached(noise, likelihood, line, noise_sd, size=size)

    def log_density(y: Any, line: Any, noise_sd: Any) -> Any:
        """A row with a count of 3 adds its log density three times."""
        return counts * pm.logp(once(line, noise_sd), y)

    pm.CustomDist("y", line, noise_sd, dist=once, logp=log_density, observed=y, dims="row")


def _weights_are_free(statement: Statement) -> bool:
    """Whether the weights are one variable, and not put together from others."""
    shrinkage = statement.shrinkage
    return shrinkage is None or (bool(statement.penalised.all()) and shrinkage.products is None)


def free_values(statement: Statement, values: Mapping[str, Array]) -> dict[str, Array]:
    """From the variables of ``idata_``, a draw to a row, to the model's own. PyMC works on the scales' logs."""
    free = dict(values)
    free |= {f"{name}_log__": np.log(values[name]) for name in ("noise_sd", "prior_scale") if name in values}
    shrinkage = statement.shrinkage
    if shrinkage is not None and not _weights_are_free(statement):
        shrunk = values["weights"][:, statement.penalised]
        if shrinkage.products is not None:
            standard = np.linalg.solve(shrinkage.even_products, ((shrunk - shrinkage.mean) / shrinkage.factor).T).T
            shrunk = shrinkage.mean + standard * shrinkage.factor
        free |= {"penalized": shrunk, "unpenalized": values["weights"][:, ~statement.penalised]}
    return free
