"""Every scale prior as one row of numbers, so that a single compiled kernel serves them all."""

import math
from collections.abc import Callable

from ....analytic.interface import ScalePrior
from .kernel import Hyperprior

_FORMS: dict[str, Callable[..., Hyperprior]] = {
    "LogNormal": lambda median, log_sd: Hyperprior(math.log(median), normal=0.5 / log_sd**2),
    "HalfNormal": lambda scale: Hyperprior(math.log(scale), power=1.0, square=0.5),
    "Exponential": lambda scale: Hyperprior(math.log(scale), power=1.0, linear=1.0),
    "HalfCauchy": lambda scale: Hyperprior(math.log(scale), power=1.0, student=1.0),
    "HalfStudentT": lambda df, scale: Hyperprior(math.log(scale * math.sqrt(df)), power=1.0, student=(df + 1) / 2),
    "InverseGamma": lambda shape, scale: Hyperprior(math.log(scale) / 2, power=-2 * shape, inverse=1.0),
    "FlooredJeffreys": lambda floor: Hyperprior(math.log(floor), inverse=0.5),
    "Jeffreys": Hyperprior,
    "Flat": lambda: Hyperprior(power=1.0),
}


def form(prior: ScalePrior | None) -> Hyperprior:
    """A fixed scale, ``None``, adds nothing to the density."""
    return Hyperprior(*map(float, _FORMS[type(prior).__name__](**prior.parameters))) if prior else Hyperprior()
