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

from ...analytic.interface import NOISE_SD, PRIOR_SCALE, Array, Regression
from .. import families, priors  # noqa: F401
from ..priors.scales import scale_log_density
from .coordinates import Coordinates


def structure(regression: Regression) -> Hashable:
    """Equal for regressions whose models differ in their ``data`` alone."""
    model = regression.model
    prior = model.block.prior
    # A family's own parameters, such as degrees of freedom, are constants in the graph.
    shape = [value for name, value in vars(prior).items() if name not in ("mean", "scale", "cov", "relative_to_noise")]
    family = (families.form("prior", prior.name), repr(shape))
    hyperpriors = tuple((name, type(hyperprior)) for name, hyperprior in model.hyperpriors.items())
    layout = (regression.penalised.tobytes(), model.unit.diagonal, regression.spectrum.full_rank)
    return family, model.block.relative, model.intercept, hyperpriors, layout


def _constants(coordinates: Coordinates) -> dict[str, Any]:
    """The numbers whose shapes are set by the ``structure``."""
    regression = coordinates.regression
    model, spectrum = regression.model, regression.spectrum
    values: dict[str, Any] = {"count": regression.data.count, "column_means": regression.data.mean[:-1], **model.fixed}
    for name, hyperprior in model.hyperpriors.items():
        values[f"{name}_centre"], values[f"{name}_width"] = coordinates.guide.standardisation[name]
        values |= {f"{name}_{key}": value for key, value in hyperprior.parameters.items()}
    return values | {
        "flat_centre": regression.expand(np.zeros(len(spectrum.basis)))[~regression.penalised],
        "flat_root": np.linalg.inv(spectrum.flat_factor),
        "coupling": spectrum.coupling,
        "prior_mean": model.mean,
        "unit": model.unit.forward,
        "inverse_unit": model.unit.inverse,
    }


def data(coordinates: Coordinates) -> dict[str, Array]:
    """Packed into three arrays, since nutpie's compiling time grows with the square of their number."""
    regression, spectrum = coordinates.regression, coordinates.regression.spectrum
    values = {
        "constants": np.concatenate([np.ravel(value) for value in _constants(coordinates).values()]),
        "summary": np.column_stack(regression.least_squares[:2]),
    }
    if not regression.model.flat:
        values["directions"] = np.vstack([spectrum.singular, spectrum.signal, spectrum.basis])
    return {name: np.ascontiguousarray(value) for name, value in values.items()}


def _unpacked(coordinates: Coordinates) -> dict[str, Any]:
    given = {name: pm.Data(name, value) for name, value in data(coordinates).items()}
    start = 0
    for name, value in _constants(coordinates).items():
        shape = np.shape(value)
        stop = start + np.size(value)
        part = given["constants"][start:stop].reshape(shape) if shape else given["constants"][start]
        given[name] = pt.specify_shape(part, shape)
        start = stop
    return given


def build(coordinates: Coordinates) -> Any:
    regression = coordinates.regression
    model = regression.model
    with pm.Model(coords={"feature": model.features}) as summarised:
        given = _unpacked(coordinates)
        noise = _scale(regression, NOISE_SD, given)
        theta = _theta(regression, given, pm.Flat("z", shape=regression.size), noise)

        residuals = pt.dot(given["summary"], pt.concatenate([-theta, [1.0]])) / noise
        pm.Potential("likelihood", -given["count"] * pt.log(noise) - pt.sum(residuals**2) / 2)
        weights = pm.Deterministic("weights", theta[int(model.intercept) :], dims="feature")
        if model.intercept:
            pm.Deterministic("intercept", theta[0] - pt.dot(given["column_means"], weights))
    return summarised


def _theta(regression: Regression, given: dict[str, Any], z: Any, noise: Any) -> Any:
    """θ from z, whose first entries are for the flat coefficients. It adds the prior and the Jacobians to the model."""
    model = regression.model
    flat_count = int((~regression.penalised).sum())
    flat_error = noise * z[:flat_count]
    parts = []
    if not model.flat:
        prior = model.block.prior
        scale = model.block.absolute_scale({NOISE_SD: noise, PRIOR_SCALE: _scale(regression, PRIOR_SCALE, given)})
        u = _precondition(regression, given, z[flat_count:], noise, prior.standard_sd * scale)
        times = pt.mul if model.unit.diagonal else pt.dot
        weights = given["prior_mean"] + times(given["unit"], u)
        variable = families.detached(families.form("prior", prior.name), prior, 0.0, scale)
        in_units = times(given["inverse_unit"], weights - given["prior_mean"])
        pm.Potential("weights_prior", pm.logp(variable, in_units).sum())
        parts.append(weights)
        if flat_count:
            flat_error -= pt.dot(given["coupling"], u)
    if flat_count:
        parts.insert(0, given["flat_centre"] + pt.dot(given["flat_root"], flat_error))
        pm.Potential("flat_jacobian", flat_count * pt.log(noise))

    theta = pt.concatenate(parts)
    if model.flat or model.penalised.all():
        return theta
    flat_first = np.argsort(regression.penalised, kind="stable")
    return theta[np.argsort(flat_first)]


def _scale(regression: Regression, name: str, given: dict[str, Any]) -> Any:
    if name in regression.model.fixed:
        return given[name]
    hyperprior = regression.model.hyperpriors[name]
    log_value = given[f"{name}_centre"] + given[f"{name}_width"] * pm.Flat(f"{name}_z")
    value = pm.Deterministic(name, pt.exp(log_value))
    parameters = {key: given[f"{name}_{key}"] for key in hyperprior.parameters}
    pm.Potential(f"{name}_prior", scale_log_density(hyperprior, value, parameters))
    pm.Potential(f"{name}_jacobian", log_value)
    return value


def _precondition(regression: Regression, given: dict[str, Any], z: Any, noise: Any, prior_sd: Any) -> Any:
    """The penalised weights, in the prior's units, that lie z sds from the Gaussian twin's mean."""
    singular, signal, basis = (given["directions"][rows] for rows in (0, 1, slice(2, None)))
    variance = 1 / (singular**2 + (noise / prior_sd) ** 2)
    mean, sd, along = variance * singular * signal, noise * pt.sqrt(variance), pt.dot(z, basis)
    unseen = len(regression.spectrum.basis) - singular.shape[0]
    pm.Potential("weights_jacobian", pt.log(sd).sum() + unseen * pt.log(prior_sd))
    if regression.spectrum.full_rank:
        return pt.dot(basis, mean + sd * along)
    return pt.dot(basis, mean + (sd - prior_sd) * along) + prior_sd * z
