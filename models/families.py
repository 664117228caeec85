"""The PyMC form of each prior and likelihood, under the name that its analytic class has."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..analytic.interface import Array

Variable = Callable[..., Any]
"""``variable(stated, name, location, scale, **options)`` adds a variable to the PyMC model in context.

``stated`` is the user's prior or likelihood, for any parameters of its own. ``options``, such as ``dims`` and
``observed``, go on to PyMC.
"""

_FORMS: dict[tuple[str, str], Variable] = {}


def _registrar(what: str, name: str) -> Callable[[Variable], Variable]:
    def register(variable: Variable) -> Variable:
        _FORMS[what, name] = variable
        return variable

    return register


def pymc_prior(name: str) -> Callable[[Variable], Variable]:
    """Decorate ``variable(prior, name, mean, scale, **options)``, the PyMC form of the ``WeightPrior`` of this name."""
    return _registrar("prior", name)


def pymc_likelihood(name: str) -> Callable[[Variable], Variable]:
    return _registrar("likelihood", name)


class Latents(NamedTuple):
    """Values of a prior's own PyMC variables that give certain weights, a draw to a row."""

    values: dict[str, Array]
    log_conditional: Array
    """The log of the model's density at those values, over the density of the weights alone."""


LATENTS: dict[str, Variable] = {}
"""For the priors that PyMC builds from other variables: ``latents(stated, weights, scale)``."""


def pymc_latents(name: str) -> Callable[[Variable], Variable]:
    def register(latents: Variable) -> Variable:
        LATENTS[name] = latents
        return latents

    return register


def form(what: str, name: str) -> Variable:
    if (what, name) not in _FORMS:
        raise ValueError(
            f"The {what} {name!r} has no PyMC form. Write one, and decorate it with @pymc_{what}({name!r})."
        )
    return _FORMS[what, name]


def detached(variable: Variable, stated: Any, location: Any, scale: Any, **options: Any) -> Any:
    """The same variable outside any model, as ``pm.logp`` takes it."""
    import pymc as pm

    with pm.Model(model=None):
        return variable(stated, "detached", location, scale, **options)
