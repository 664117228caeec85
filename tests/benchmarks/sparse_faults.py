"""Faults under the sparse priors. The benchmark and the tests share them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayestwin.analytic.interface import DEFAULTS
from bayestwin.models import MCMCRegressor
from bayestwin.models.checks.report import CheckReport

from .planting import IN_THE_DRAWS, Fault
from .problems import Data

_GIBBS = "bayestwin.models.samplers.gibbs"


def _with_a_slab(right: Callable[..., Any], equations: Any, model: Any, slab: float, *rest: Any) -> Any:
    return right(equations, model, slab + 1.0, *rest)


def _other_defaults(right: Callable[..., Any], prior: Any, penalised: Any, arguments: Any, *rest: Any) -> Any:
    defaults = replace(DEFAULTS, global_log_sd=0.9, included_columns=1.1)
    return right(prior, penalised, replace(arguments, defaults=defaults), *rest)


_WRONG_CONDITIONAL = {
    "horseshoe": Fault(f"{_GIBBS}.horseshoe:_advance", _with_a_slab),
    "spike-and-slab": Fault(f"{_GIBBS}.spike_and_slab:prior_log_odds", lambda right, *args: right(*args) + np.log(1.5)),
}
"""A slab of one noise sd that the prior does not have; and odds of inclusion that are half as large again."""
BUGS = ("a wrong conditional in the kernel", "a default 10% off in shared code")
FAULTS = (*IN_THE_DRAWS, *BUGS)


def checked(name: str, prior: str, data: Data, seed: int) -> CheckReport:
    bugs = _WRONG_CONDITIONAL[prior], Fault("bayestwin.analytic.defaults:_proper_prior", _other_defaults)
    fault = (IN_THE_DRAWS | dict(zip(BUGS, bugs, strict=True)))[name]
    return fault.checked(MCMCRegressor(prior, cores=1, random_state=seed, progress=False), data)
