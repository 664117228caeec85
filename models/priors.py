"""The priors, in PyMC's own distributions. Parameters may be numbers or ``pm.Data``."""

from collections.abc import Callable
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from ..analytic import priors, scale_priors
from ..analytic.scale_priors import ScalePrior

WEIGHTS: dict[type[priors.WeightPrior], Any] = {priors.Gaussian: pm.Normal, priors.Laplace: pm.Laplace}
"""Each takes a location and a scale, in that order."""

_DISTRIBUTIONS: dict[type[ScalePrior], Callable[..., tuple[Any, dict[str, Any]]]] = {
    scale_priors.LogNormal: lambda median, log_sd: (pm.LogNormal, {"mu": pt.log(median), "sigma": log_sd}),
    scale_priors.HalfNormal: lambda scale: (pm.HalfNormal, {"sigma": scale}),
    scale_priors.HalfCauchy: lambda scale: (pm.HalfCauchy, {"beta": scale}),
    scale_priors.HalfStudentT: lambda df, scale: (pm.HalfStudentT, {"nu": df, "sigma": scale}),
    scale_priors.Exponential: lambda scale: (pm.Exponential, {"lam": 1 / scale}),
    priors.Flat: lambda: (pm.HalfFlat, {}),
}

_DENSITIES: dict[type[ScalePrior], Callable[..., Any]] = {
    scale_priors.Jeffreys: lambda s: -pt.log(s),
    scale_priors.FlooredJeffreys: lambda s, floor: -pt.log(s) - (floor / s) ** 2 / 2,
    scale_priors.InverseGamma: lambda s, shape, scale: (
        pm.logp(pm.InverseGamma.dist(alpha=shape, beta=scale), s**2) + pt.log(2 * s)
    ),
}
"""Priors that PyMC has no distribution for, as log densities of the sd."""


def scale_variable(name: str, prior: ScalePrior) -> Any:
    """Add a scale to the model in context."""
    parameters = {key: pt.constant(value, dtype="float64") for key, value in prior.parameters.items()}
    if type(prior) in _DISTRIBUTIONS:
        distribution, arguments = _DISTRIBUTIONS[type(prior)](**parameters)
        return distribution(name, **arguments)
    variable = pm.HalfFlat(name)
    pm.Potential(f"{name}_prior", _DENSITIES[type(prior)](variable, **parameters))
    return variable


def scale_log_density(kind: type[ScalePrior], value: Any, parameters: dict[str, Any]) -> Any:
    if kind in _DENSITIES:
        return _DENSITIES[kind](value, **parameters)
    distribution, arguments = _DISTRIBUTIONS[kind](**parameters)
    return pm.logp(distribution.dist(**arguments), value)
