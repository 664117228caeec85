"""The model on the data's summary, preconditioned by the Gaussian twin.

A gradient costs nothing per row. The sampler moves z, and θ = m(scales) + L(scales)·z. The prior and
the likelihood are still plain densities of θ, so a mistake in m would slow the chain but not move its
target. Every number is a ``pm.Data``, so one compiled model serves all data of the same structure.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..analytic.arrays import Array
from ..analytic.density import residual_form
from ..analytic.problem import Problem
from .coordinates import Coordinates
from .priors import WEIGHTS, scale_log_density
from .textbook import places


def structure(problem: Problem) -> Hashable:
    """Equal for problems whose models differ in their ``data`` alone."""
    prior = problem.prior
    hyperpriors = tuple((name, type(hyperprior)) for name, hyperprior in prior.hyperpriors.items())
    layout = (problem.penalised.tobytes(), prior.unit.ndim, problem.reduction.full_rank)
    return prior.family, prior.relative, prior.intercept, hyperpriors, layout


def _constants(coordinates: Coordinates) -> dict[str, Any]:
    """The numbers whose shapes are set by the ``structure``."""
    problem = coordinates.problem
    prior, reduction = problem.prior, problem.reduction
    values: dict[str, Any] = {"count": problem.data.count, "column_means": problem.data.mean[:-1], **prior.fixed}
    for name, hyperprior in prior.hyperpriors.items():
        values[f"{name}_centre"], values[f"{name}_width"] = coordinates.standardisation[name]
        values |= {f"{name}_{key}": value for key, value in hyperprior.parameters.items()}
    return values | {
        "flat_centre": problem.expand(np.zeros(len(reduction.basis)))[~problem.penalised],
        "flat_root": np.linalg.inv(reduction.flat_factor),
        "coupling": reduction.coupling,
        "prior_mean": prior.mean,
        "unit": prior.unit,
        "inverse_unit": np.linalg.inv(prior.unit) if prior.unit.ndim == 2 else 1 / prior.unit,
    }


def data(coordinates: Coordinates) -> dict[str, Array]:
    """Packed into three arrays, since nutpie's compiling time grows with the square of their number."""
    problem, reduction = coordinates.problem, coordinates.problem.reduction
    values = {
        "constants": np.concatenate([np.ravel(value) for value in _constants(coordinates).values()]),
        "summary": np.column_stack(residual_form(problem)),
    }
    if not problem.prior.flat:
        values["directions"] = np.vstack([reduction.singular, reduction.signal, reduction.basis])
    return {name: np.ascontiguousarray(value) for name, value in values.items()}


def _unpacked(coordinates: Coordinates) -> dict[str, Any]:
    given, start = {name: pm.Data(name, value) for name, value in data(coordinates).items()}, 0
    for name, value in _constants(coordinates).items():
        shape, stop = np.shape(value), start + np.size(value)
        part = given["constants"][start:stop].reshape(shape) if shape else given["constants"][start]
        given[name], start = pt.specify_shape(part, shape), stop
    return given


def build(coordinates: Coordinates) -> Any:
    problem = coordinates.problem
    prior, flat_count = problem.prior, int((~problem.penalised).sum())
    with pm.Model(coords={"feature": prior.features}) as model:
        given = _unpacked(coordinates)
        noise = _scale(problem, "noise_sd", given)
        z = pm.Flat("z", shape=problem.size)
        parts, flat_error = [], noise * z[:flat_count]

        if not prior.flat:
            scale = prior.absolute_scale(noise, _scale(problem, "prior_scale", given))
            u = _precondition(problem, given, z[flat_count:], noise, prior.family.standard_sd * scale)
            times = pt.dot if prior.unit.ndim == 2 else pt.mul
            parts.append(given["prior_mean"] + times(given["unit"], u))
            standard = times(given["inverse_unit"], parts[0] - given["prior_mean"])
            pm.Potential("weights_prior", pm.logp(WEIGHTS[prior.family].dist(0.0, scale), standard).sum())
            if flat_count:
                flat_error -= pt.dot(given["coupling"], u)
        if flat_count:
            parts.insert(0, given["flat_centre"] + pt.dot(given["flat_root"], flat_error))
            pm.Potential("flat_jacobian", flat_count * pt.log(noise))

        theta = pt.concatenate(parts)
        if 0 < len(prior.mean) < len(prior.features):
            theta = theta[places(problem.penalised)]
        residuals = pt.dot(given["summary"], pt.concatenate([-theta, [1.0]])) / noise
        pm.Potential("likelihood", -given["count"] * pt.log(noise) - pt.sum(residuals**2) / 2)
        weights = pm.Deterministic("weights", theta[int(prior.intercept) :], dims="feature")
        if prior.intercept:
            pm.Deterministic("intercept", theta[0] - pt.dot(given["column_means"], weights))
    return model


def _scale(problem: Problem, name: str, given: dict[str, Any]) -> Any:
    if name in problem.prior.fixed:
        return given[name]
    hyperprior = problem.prior.hyperpriors[name]
    log_value = given[f"{name}_centre"] + given[f"{name}_width"] * pm.Flat(f"{name}_z")
    value = pm.Deterministic(name, pt.exp(log_value))
    parameters = {key: given[f"{name}_{key}"] for key in hyperprior.parameters}
    pm.Potential(f"{name}_prior", scale_log_density(type(hyperprior), value, parameters))
    pm.Potential(f"{name}_jacobian", log_value)
    return value


def _precondition(problem: Problem, given: dict[str, Any], z: Any, noise: Any, prior_sd: Any) -> Any:
    """The penalised weights, in the prior's units, that lie z sds from the Gaussian twin's mean."""
    singular, signal, basis = (given["directions"][rows] for rows in (0, 1, slice(2, None)))
    variance = 1 / (singular**2 + (noise / prior_sd) ** 2)
    mean, sd, along = variance * singular * signal, noise * pt.sqrt(variance), pt.dot(z, basis)
    unseen = len(problem.reduction.basis) - singular.shape[0]
    pm.Potential("weights_jacobian", pt.log(sd).sum() + unseen * pt.log(prior_sd))
    if problem.reduction.full_rank:
        return pt.dot(basis, mean + sd * along)
    return pt.dot(basis, mean + (sd - prior_sd) * along) + prior_sd * z
