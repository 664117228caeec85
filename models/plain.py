"""The model as a textbook writes it, row by row, in ordinary PyMC. This is the definition.

    weights ~ prior(mean, scale),   y ~ Normal(intercept + X·weights + any group effects, noise_sd)

It is built from the user's own arguments and raw rows (statement.py), and shares no computation with the analytic
side. Everything faster is checked against it. Each prior's distribution is in priors/, and the noise's in likelihoods/.
"""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..analytic.interface import OFFSET, Array, Details, Grouping, Rows
from . import families
from .group_effects import effects_variable, sd_variable
from .inference_data import effect_names, label
from .likelihoods.structured import structured
from .priors.scales import free_scale, scale_variable
from .statement import Shrinkage, Statement, group_columns


def build(statement: Statement, rows: Rows) -> Any:
    if statement.details.serial:  # A row that does not count is no part of its series.
        rows = rows.take(rows.each_count > 0)._replace(counts=None)
    coords = {"row": np.arange(len(rows.y)), "feature": statement.features}
    with pm.Model(coords=coords, model=None) as model:
        X = pm.Data("X", np.array(rows.X[:, : len(statement.features)], dtype=float), dims=("row", "feature"))

        noise_sd = scale_variable("noise_sd", statement.noise)
        weights = _weights(statement, noise_sd)
        intercept = _intercept(statement.intercept_prior) if statement.intercept else 0.0

        line = intercept + X @ weights
        for grouping, (level, Z) in zip(statement.groupings, group_columns(statement.groupings, rows.X), strict=True):
            line += _group_term(grouping, level, Z, statement, noise_sd)
        precision = None if rows.precision is None else pm.Data("precision", np.array(rows.precision), dims="row")
        if statement.likelihood_name in families.OUTCOMES or statement.details != Details():
            _observe_an_outcome(statement, line, noise_sd, precision, rows)
        else:
            _observe(statement, line, noise_sd if precision is None else noise_sd / pt.sqrt(precision), rows)
    return model


def _intercept(prior: Any) -> Any:
    if prior is None:
        return pm.Flat("intercept")
    mean, scale = (pt.constant(value, dtype="float64") for value in (prior.mean, prior.scale))
    return pm.Normal("intercept", mu=mean, sigma=scale)


def _weights(statement: Statement, noise_sd: Any) -> Any:
    shrinkage = statement.shrinkage
    if not statement.features:
        return pt.zeros(0)
    if not _weights_are_free(statement):
        return pm.Deterministic("weights", _assembled(statement, noise_sd), dims="feature")
    if shrinkage is None:
        return pm.Flat("weights", dims="feature")
    return _shrunk("weights", shrinkage, noise_sd, dims="feature")


def _shrunk(name: str, shrinkage: Shrinkage, noise_sd: Any, **options: Any) -> Any:
    scale = scale_variable("prior_scale", shrinkage.scale) * shrinkage.factor
    if shrinkage.relative:
        scale = scale * noise_sd
    if shrinkage.covariance is not None:
        root = scale[:, None] * np.linalg.cholesky(shrinkage.covariance)
        return pm.MvNormal(name, mu=shrinkage.mean, chol=root, **options)
    prior = families.form("prior", shrinkage.name)
    return prior(shrinkage.family, name, shrinkage.mean, scale, **shrinkage.further_at(noise_sd), **options)


def _assembled(statement: Statement, noise_sd: Any) -> Any:
    """The weights, where they do not all have the one prior."""
    weights = pt.zeros(len(statement.features))
    if (shrinkage := statement.shrinkage) is not None:
        shrunk = _shrunk("penalized", shrinkage, noise_sd, shape=len(shrinkage.mean))
        if shrinkage.products is not None:
            shrunk = shrinkage.mean + pt.dot(shrinkage.products, shrunk - shrinkage.mean)
        if count := len(shrinkage.baselines):
            pm.modelcontext(None).add_coord("baseline", shrinkage.baselines)
            pm.Deterministic("baseline_weights", shrunk[-count:], dims="baseline")
            shrunk = shrunk[:-count]
        weights = weights[np.flatnonzero(statement.penalised)].set(shrunk)
    if len(flat := np.flatnonzero(statement.flat)):
        weights = weights[flat].set(pm.Flat("unpenalized", shape=len(flat)))
    for name, smooth in statement.smooths.items():
        sd = sd_variable(f"sd({name})", statement.spreads[f"sd({name})"], noise_sd)
        standard = pm.Normal(label(f"standard|{name}"), mu=0.0, sigma=1.0, shape=len(smooth.columns))
        weights = weights[smooth.columns].set(sd * smooth.factor * standard)
    return weights


def _group_term(grouping: Grouping, level: Array, Z: Array, statement: Statement, noise_sd: Any) -> Any:
    """Each row's level has an effect for each term, and Z holds what the row multiplies those by."""
    _, (level_dim, term_dim) = effect_names(grouping)
    pm.modelcontext(None).add_coords({level_dim: grouping.levels, term_dim: grouping.terms})
    effects = effects_variable(grouping, statement, noise_sd)
    index = pm.Data(label(f"index|{grouping.name}"), level, dims="row")
    values = pm.Data(label(f"Z|{grouping.name}"), Z, dims=("row", term_dim))
    return pt.sum(values * effects[index], axis=1)


def _observe(statement: Statement, line: Any, noise_sd: Any, rows: Rows) -> None:
    likelihood = statement.likelihood
    noise = families.form("likelihood", statement.likelihood_name)
    shapes = statement.shapes.variables()
    y = np.array(rows.y)
    if rows.counts is None:
        noise(likelihood, "y", line, noise_sd, observed=y, dims="row", **shapes)
        return

    counts = np.array(rows.counts)

    def once(line: Any, noise_sd: Any, *others: Any) -> Any:
        """PyMC passes the shapes, and then a size."""
        options = dict(zip([*shapes, "size"], others, strict=False))
        return families.detached(noise, likelihood, line, noise_sd, **options)

    def log_density(y: Any, line: Any, noise_sd: Any, *others: Any) -> Any:
        """A row with a count of 3 adds its log density three times."""
        return counts * pm.logp(once(line, noise_sd, *others), y)

    pm.CustomDist("y", line, noise_sd, *shapes.values(), dist=once, logp=log_density, observed=y, dims="row")


def _observe_an_outcome(statement: Statement, line: Any, noise_sd: Any, precision: Any, rows: Rows) -> None:
    details, shapes, y = statement.details, statement.shapes.variables(), np.array(rows.y)
    columns = dict(zip(details.columns, rows.X[:, len(statement.features) :].T.astype(float), strict=False))
    if details.offset:
        line = line + pm.Data("offset", columns[OFFSET], dims="row")
    if statement.likelihood_name in families.OUTCOMES:
        trials = 1 if precision is None else precision.astype("int64")
        distribution = families.OUTCOMES[statement.likelihood_name](line, trials, **shapes)
        y = np.rint(y * rows.each_precision).astype(np.int64)
    else:
        root_precision = 1 if precision is None else pt.sqrt(precision)
        distribution = structured(details, columns, y, line, noise_sd, root_precision, **shapes)

    if rows.counts is None:
        pm.modelcontext(None).register_rv(distribution, "y", observed=y, dims=("row",))
    else:
        pm.Potential("y", np.array(rows.counts) * pm.logp(distribution, y))
    if statement.added_trials:  # Each adds log p + log(1 − p).
        pm.Potential(
            "added trials", -statement.added_trials * rows.each_weight * (pt.softplus(line) + pt.softplus(-line))
        )


def _weights_are_free(statement: Statement) -> bool:
    """Whether the weights are one variable, and not put together from others."""
    if statement.shrinkage is None:
        return bool(statement.flat.all())
    return bool(statement.penalised.all()) and statement.shrinkage.products is None


def contents(model: Any) -> dict[str, bytes]:
    """The name of all that adds to a model's density, and a digest of each array of its data."""
    terms = {term.name: b"" for term in (*model.basic_RVs, *model.potentials)}
    return terms | {data.name: sha256(data.get_value(borrow=True).tobytes()).digest() for data in model.data_vars}


def free_values(statement: Statement, values: Mapping[str, Array]) -> dict[str, Array]:
    """From the weights, intercept and two scales of ``idata_``, a draw to a row, to the model's own variables.

    group_effects.py does the same for group effects and smooths.
    """
    free = dict(values) | statement.shapes.free_values(values)
    free |= free_scale("noise_sd", statement.noise, values["noise_sd"])
    free |= free_scale("prior_scale", statement.shrinkage and statement.shrinkage.scale, values["prior_scale"])
    if _weights_are_free(statement):
        return free
    free["unpenalized"] = values["weights"][:, statement.flat]
    if (shrinkage := statement.shrinkage) is not None:
        shrunk = values["weights"][:, statement.penalised]
        if shrinkage.baselines:
            shrunk = np.hstack([shrunk, values["baseline_weights"]])
        free["penalized"] = shrinkage.own_weights(shrunk)
    return free


def latents(statement: Statement, free: Mapping[str, Array]) -> families.Latents:
    """From ``free_values`` on to the prior's own variables, if it has any. They are never a sampler's."""
    shrinkage = statement.shrinkage
    if shrinkage is None or shrinkage.name not in families.LATENTS:
        return families.Latents({}, np.zeros(len(free["weights"])))
    scale = np.outer(free["prior_scale"] * (free["noise_sd"] if shrinkage.relative else 1.0), shrinkage.factor)
    shrunk = free.get("penalized", free["weights"])
    further = shrinkage.further_at(free["noise_sd"][:, None])
    result: families.Latents = families.LATENTS[shrinkage.name](shrinkage.family, shrunk, scale, **further)
    return result
