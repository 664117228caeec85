"""Every scale prior as the coefficients of one formula, so that a kernel is compiled once for them all."""

from collections.abc import Callable
from math import inf, log, sqrt
from typing import NamedTuple

from ....analytic.interface import ScalePrior


class Hyperprior(NamedTuple):
    """With s the scale in units of exp(log_unit), the log density of log s is, up to a constant,

    power·log s − normal·(log s)² − linear·s − square·s² − inverse/s² − student·log(1 + s²).

    The density is that of the log, so ``power`` includes 1 for the Jacobian. It is 0 unless least ≤ s ≤ most.
    """

    log_unit: float = 0.0
    power: float = 0.0
    normal: float = 0.0
    linear: float = 0.0
    square: float = 0.0
    inverse: float = 0.0
    student: float = 0.0
    least: float = 0.0
    most: float = inf


FORMS: dict[str, Callable[..., Hyperprior]] = {
    "LogNormal": lambda median, log_sd: Hyperprior(log(median), normal=0.5 / log_sd**2),
    "HalfNormal": lambda scale: Hyperprior(log(scale), power=1.0, square=0.5),
    "Exponential": lambda scale: Hyperprior(log(scale), power=1.0, linear=1.0),
    "HalfCauchy": lambda scale: Hyperprior(log(scale), power=1.0, student=1.0),
    "HalfStudentT": lambda df, scale: Hyperprior(log(scale * sqrt(df)), power=1.0, student=(df + 1) / 2),
    "Gamma": lambda alpha, beta: Hyperprior(-log(beta), power=alpha, linear=1.0),
    "Uniform": lambda lower, upper: Hyperprior(log(upper), power=1.0, least=lower / upper, most=1.0),
    "InverseGamma": lambda shape, scale: Hyperprior(log(sqrt(scale)), power=-2 * shape, inverse=1.0),
    "FlooredJeffreys": lambda floor: Hyperprior(log(floor), inverse=0.5),
    "Jeffreys": lambda: Hyperprior(),
    "Flat": lambda: Hyperprior(power=1.0),
}
"""By the scale prior's registered name. Each takes that prior's parameters."""


def form(prior: ScalePrior | None) -> Hyperprior:
    """A fixed scale, ``None``, adds nothing to the density."""
    if prior is None:
        return Hyperprior()
    return FORMS[type(prior).__name__](**prior.parameters)
