"""The PyMC form of each prior and likelihood, under the name that its analytic class has."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..analytic.interface import Array, Defaults, ScalePrior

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
    """Decorate ``variable(likelihood, name, line, noise_sd, **options)``, the PyMC form of that ``Likelihood``."""
    return _registrar("likelihood", name)


class Sizes(NamedTuple):
    """What a prior's own defaults may depend on."""

    even_scale: float
    """At this scale, the columns together are expected to explain as much as the noise does."""
    factor: Array
    """Each weight's scale, over the prior's."""
    rows: float
    mean_row: float
    """The noise sd of a row of mean weight, over σ."""


class Settled(NamedTuple):
    default_scale: ScalePrior
    constants: Mapping[str, Any] = {}
    per_noise_sd: Mapping[str, Any] = {}
    """These two are further arguments of the prior's PyMC form. The second are multiplied by the noise sd first."""


OWN_DEFAULTS: dict[str, Callable[[Any, Defaults, Sizes], Settled]] = {}
"""For the priors that have any, by name."""


class Shapes:
    """A likelihood's own parameters, such as degrees of freedom. These are none."""

    def __init__(self, stated: Any, defaults: Defaults) -> None:
        """``stated`` is the user's argument: the family's name, or an object."""

    def variables(self) -> dict[str, Any]:
        """Add any to the model in context, and return them as arguments of the likelihood's PyMC form."""
        return {}

    def free_values(self, values: Mapping[str, Array]) -> dict[str, Array]:
        """The way back, from the variables of ``idata_`` to the model's own."""
        return {}

    def log_jacobian(self, values: Mapping[str, Array]) -> Array | float:
        """Of that map, where PyMC does not know it as a transform."""
        return 0.0


OUTCOMES: dict[str, Variable] = {}
"""For the likelihoods that have a link, by name: ``distribution(line, trials, **shapes)``."""

SHAPES: dict[str, type[Shapes]] = {}
"""For the likelihoods that have any, by name."""


class Latents(NamedTuple):
    """Values of a prior's own PyMC variables that give certain weights, a draw to a row."""

    values: dict[str, Array]
    log_conditional: Array
    """The log of the model's density at those values, over the density of the weights alone."""


LATENTS: dict[str, Variable] = {}
"""For the priors that PyMC builds from other variables: ``latents(stated, weights, scale)``."""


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
