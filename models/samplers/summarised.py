"""The model on the data's summary, preconditioned by the Gaussian twin.

A gradient costs nothing per row. The sampler moves z, and θ = m(scales) + L(scales)·z, where m and LLᵀ are the mean
and covariance under a Gaussian prior of the same variance. This is ``Coordinates.draws``, written in PyTensor. Then

    log p(z, log scales) = log likelihood(θ) + log prior(θ) + log hyperpriors + log |det L| + Σ log scales.

The prior and the likelihood are still plain densities of θ, so a mistake in m would slow the chain but not move its
target. Every number is a ``pm.Data``, so one compiled model serves all data of the same ``structure``.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...analytic.interface import BASELINES, INTERCEPT, NOISE_SD, PRIOR_SCALE, WEIGHTS, Array, Regression
from .. import families, priors  # noqa: F401 (Importing the priors registers their PyMC forms.)
from ..inference_data import FEATURE
from ..priors.scales import scale_log_density
from .coordinates import Coordinates

Tensor = Any
Given = dict[str, Tensor]
"""The model's numbers by name, as parts of its ``pm.Data``."""

_HELD_AS_DATA = ("mean", "scale", "cov", "relative_to_noise")
"""The fields that all priors may have. A family's others, such as degrees of freedom, are constants in the graph."""


def build(coordinates: Coordinates) -> Any:
    regression = coordinates.regression
    model = regression.model
    if model.likelihood.name != "normal":
        raise ValueError(
            f"The data's summary is not enough for the likelihood {model.likelihood.name!r}. Pass sampler='textbook'."
        )
    # With model=None, it does not become a part of any model that the caller has open.
    with pm.Model(coords={FEATURE: model.features}, model=None) as summarised:
        given = _add_data(coordinates)
        noise = _scale(regression, NOISE_SD, given)
        z = pm.Flat("z", shape=regression.size)
        theta = _theta(regression, given, z, noise)

        residuals = pt.dot(given["summary"], pt.concatenate([-theta, [1.0]]))  # y − X·θ, from [X, y].
        pm.Potential("likelihood", -given["count"] * pt.log(noise) - pt.sum((residuals / noise) ** 2) / 2)

        weights = pm.Deterministic(WEIGHTS, regression.weights(theta), dims=FEATURE)
        if model.baselines:
            pm.Deterministic(BASELINES, regression.baselines(theta))
        if model.intercept:
            pm.Deterministic(INTERCEPT, theta[0] - pt.dot(given["column_means"], weights))
    return summarised


def _scale(regression: Regression, name: str, given: Given) -> Tensor:
    """A fixed scale, or a learned one, which adds its standardised log and its prior to the model."""
    if name in regression.model.fixed:
        return given[name]
    hyperprior = regression.model.hyperpriors[name]
    log_value = given[f"{name}_centre"] + given[f"{name}_width"] * pm.Flat(f"{name}_z")
    value = pm.Deterministic(name, pt.exp(log_value))
    parameters = {key: given[f"{name}_{key}"] for key in hyperprior.parameters}
    pm.Potential(f"{name}_prior", scale_log_density(hyperprior, value, parameters))
    pm.Potential(f"{name}_jacobian", log_value)
    return value


def _theta(regression: Regression, given: Given, z: Tensor, noise: Tensor) -> Tensor:
    """θ from z, whose first entries are for the flat coefficients and the rest for the penalised weights."""
    if regression.model.flat:
        return _flat_coefficients(given, noise * z, noise, regression.size)

    flat_count = int(np.count_nonzero(~regression.penalised))
    u, weights = _penalised_weights(regression, given, z[flat_count:], noise)
    if flat_count == 0:
        return weights

    flat_error = noise * z[:flat_count] - pt.dot(given["coupling"], u)
    flat_first = pt.concatenate([_flat_coefficients(given, flat_error, noise, flat_count), weights])
    if regression.model.penalised.all():  # Only the intercept is flat, and it belongs first.
        return flat_first
    places_in_theta = np.argsort(regression.penalised, kind="stable")
    return flat_first[np.argsort(places_in_theta)]


def _flat_coefficients(given: Given, error: Tensor, noise: Tensor, count: int) -> Tensor:
    """Least squares, moved by an error that has the noise sd in each of ``count`` directions."""
    pm.Potential("flat_jacobian", count * pt.log(noise))
    return given["flat_centre"] + pt.dot(given["flat_root"], error)


def _penalised_weights(regression: Regression, given: Given, z: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """u, and the weights w = mean + unit·u. It adds their prior to the model."""
    block = regression.model.block
    scale = block.absolute_scale({NOISE_SD: noise, PRIOR_SCALE: _scale(regression, PRIOR_SCALE, given)})
    u = _precondition(regression, given, z, noise, block.prior.standard_sd * scale)
    times = pt.mul if regression.model.unit.diagonal else pt.dot
    weights = given["prior_mean"] + times(given["unit"], u)

    # The prior is taken at the weights that the likelihood sees, and not at the u that they were made from.
    in_units = times(given["inverse_unit"], weights - given["prior_mean"])
    variable = families.detached(families.form("prior", block.prior.name), block.prior, 0.0, scale)
    pm.Potential("weights_prior", pm.logp(variable, in_units).sum())
    return u, weights


def _precondition(regression: Regression, given: Given, z: Tensor, noise: Tensor, prior_sd: Tensor) -> Tensor:
    """The u that lies z sds from the Gaussian twin's mean.

    Along a singular direction of the data, that posterior has the precision (singular/σ)² + 1/prior_sd². Along any
    that the data have not seen, it is the prior.
    """
    singular = given["directions"][0]
    signal = given["directions"][1]
    basis = given["directions"][2:]
    relative_variance = 1 / (singular**2 + (noise / prior_sd) ** 2)
    mean = relative_variance * singular * signal
    sd = noise * pt.sqrt(relative_variance)
    unseen_count = len(regression.spectrum.basis) - singular.shape[0]
    pm.Potential("weights_jacobian", pt.log(sd).sum() + unseen_count * pt.log(prior_sd))

    z_seen = pt.dot(z, basis)
    if regression.spectrum.full_rank:
        return pt.dot(basis, mean + sd * z_seen)
    return pt.dot(basis, mean + (sd - prior_sd) * z_seen) + prior_sd * z


def structure(regression: Regression) -> Hashable:
    """Equal for regressions whose models differ in their ``data`` alone."""
    model = regression.model
    prior = model.block.prior
    own_parameters = [value for name, value in vars(prior).items() if name not in _HELD_AS_DATA]
    family = (families.form("prior", prior.name), repr(own_parameters), model.likelihood.name)
    hyperpriors = tuple((name, type(hyperprior)) for name, hyperprior in model.hyperpriors.items())
    layout = (regression.penalised.tobytes(), len(model.baselines), model.unit.diagonal, regression.spectrum.full_rank)
    return family, model.block.relative, model.intercept, hyperpriors, layout


def data(coordinates: Coordinates) -> dict[str, Array]:
    """Packed into three arrays, since nutpie's compiling time grows with the square of their number."""
    regression = coordinates.regression
    spectrum = regression.spectrum
    X, y, _ = regression.least_squares
    values = {
        "constants": np.concatenate([np.ravel(value) for value in _constants(coordinates).values()]),
        "summary": np.column_stack([X, y]),
    }
    if not regression.model.flat:
        values["directions"] = np.vstack([spectrum.singular, spectrum.signal, spectrum.basis])
    return {name: np.ascontiguousarray(value) for name, value in values.items()}


def _constants(coordinates: Coordinates) -> dict[str, Any]:
    """The numbers whose shapes are set by the ``structure``."""
    regression = coordinates.regression
    model = regression.model
    spectrum = regression.spectrum
    values: dict[str, Any] = {
        "count": regression.data.count,
        "column_means": regression.data.mean[:-1],
        "flat_centre": regression.expand(np.zeros(len(spectrum.basis)))[~regression.penalised],
        "flat_root": np.linalg.inv(spectrum.flat_factor),
        "coupling": spectrum.coupling,
        "prior_mean": model.mean,
        "unit": model.unit.forward,
        "inverse_unit": model.unit.inverse,
        **model.fixed,
    }
    for name, hyperprior in model.hyperpriors.items():
        centre, width = coordinates.guide.standardisation[name]
        values[f"{name}_centre"] = centre
        values[f"{name}_width"] = width
        for key, value in hyperprior.parameters.items():
            values[f"{name}_{key}"] = value
    return values


def _add_data(coordinates: Coordinates) -> Given:
    """Add the ``data`` to the model in context, and unpack the constants."""
    given = {name: pm.Data(name, value) for name, value in data(coordinates).items()}
    packed = given["constants"]
    start = 0
    for name, value in _constants(coordinates).items():
        shape = np.shape(value)
        stop = start + np.size(value)
        part = packed[start:stop].reshape(shape) if shape else packed[start]
        given[name] = pt.specify_shape(part, shape)
        start = stop
    return given
