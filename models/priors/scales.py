"""Priors on a scale. Their analytic forms are in analytic/priors/scales.py."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import log


def _inverse_gamma(name: str, shape: Any, scale: Any) -> Any:
    """The sd whose square is inverse-gamma."""

    def root(shape: Any, scale: Any, size: Any) -> Any:
        return pt.sqrt(pm.InverseGamma.dist(alpha=shape, beta=scale, size=size))

    def log_density(s: Any, shape: Any, scale: Any) -> Any:
        return pm.logp(pm.InverseGamma.dist(alpha=shape, beta=scale), s**2) + pt.log(2 * s)

    return pm.CustomDist(name, shape, scale, dist=root, logp=log_density, default_transform=log)


def _jeffreys(name: str, floor: Any = 0.0) -> Any:
    """p(s) = 1/s, which PyMC lacks. A floor far below the data's rounding keeps an exact fit from driving s to 0."""

    def log_density(s: Any, floor: Any) -> Any:
        return -pt.log(s) - (floor / s) ** 2 / 2

    def start(s: Any, size: Any, floor: Any) -> Any:
        return pt.ones((), dtype="float64")

    return pm.CustomDist(name, floor, logp=log_density, support_point=start, default_transform=log)


_VARIABLES: dict[str, Callable[..., Any]] = {
    "LogNormal": lambda name, median, log_sd: pm.LogNormal(name, mu=pt.log(median), sigma=log_sd),
    "HalfNormal": lambda name, scale: pm.HalfNormal(name, sigma=scale),
    "HalfCauchy": lambda name, scale: pm.HalfCauchy(name, beta=scale),
    "HalfStudentT": lambda name, df, scale: pm.HalfStudentT(name, nu=df, sigma=scale),
    "Exponential": lambda name, scale: pm.Exponential(name, lam=1 / scale),
    "Gamma": lambda name, alpha, beta: pm.Gamma(name, alpha=alpha, beta=beta),
    "Uniform": lambda name, lower, upper: pm.Uniform(name, lower=lower, upper=upper),
    "InverseGamma": _inverse_gamma,
    "Jeffreys": _jeffreys,
    "FlooredJeffreys": _jeffreys,
    "Flat": pm.HalfFlat,
}


def scale_variable(name: str, scale: Any) -> Any:
    """Add a scale with this prior to the model in context. A number stays a constant."""
    if isinstance(scale, float):
        return pt.constant(scale, dtype="float64")
    if (kind := type(scale).__name__) not in _VARIABLES:
        raise ValueError(f"The scale prior {kind} has no PyMC form. Use one of {', '.join(_VARIABLES)}.")
    # Left to itself, PyTensor would store a number such as 300.0 in single precision, and take its log in that.
    parameters = {key: pt.constant(value, dtype="float64") for key, value in scale.parameters.items()}
    return _VARIABLES[kind](name, **parameters)


def free_scale(name: str, prior: Any, values: Any) -> dict[str, Any]:
    """A scale's values as PyMC works on them, under its name for that: their logs, or log odds between two bounds."""
    if type(prior).__name__ == "Uniform":
        return {f"{name}_interval__": np.log(values - prior.lower) - np.log(prior.upper - values)}
    return {f"{name}_log__": np.log(values)}
