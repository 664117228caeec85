"""Faults in models with Student-t noise. The benchmark and the tests share them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from unittest import mock

from bayestwin.analytic import StudentT
from bayestwin.analytic.interface import Array
from bayestwin.models import MCMCRegressor
from bayestwin.models.checks.report import CheckReport

from .planting import IN_THE_DRAWS, Fault
from .problems import Data

_SAMPLER = "bayestwin.models.samplers.row_weights"
_STUDENT = "bayestwin.analytic.likelihoods.student:StudentT"
_IN_THE_SWEEP = "the rows' weights drawn with twice the df"
_IN_THE_PRIOR = "the prior of the df twice as wide"


def _wider_prior(right: Callable[..., Any], likelihood: Any, defaults: Any, by_name: bool) -> Any:
    return right(likelihood, replace(defaults, df_rate=defaults.df_rate / 2), by_name)


def _with_df(change: Callable[[Array], Array], place: int) -> Callable[..., Any]:
    """The call, with the degrees of freedom changed in the scales that are its argument at this place."""

    def wrong(right: Callable[..., Any], *args: Any) -> Any:
        scales = {**args[place], "noise_df": change(args[place]["noise_df"])}
        return right(*args[:place], scales, *args[place + 1 :])

    return wrong


BUGS = {
    _IN_THE_SWEEP: Fault(f"{_STUDENT}.redrawn_weights", _with_df(lambda df: 2 * df, 3)),
    "one more df in the shared density": Fault(f"{_STUDENT}.total_log_density", _with_df(lambda df: df + 1, 3)),
    _IN_THE_PRIOR: Fault(f"{_STUDENT}.shapes", _wider_prior),
    "a predictive with Gaussian tails": Fault(
        "bayestwin.analytic.posterior.distributions.noise:NoiseMixture.__init__", _with_df(lambda df: 1e6 * df, 5)
    ),
}
FAULTS = IN_THE_DRAWS | BUGS


def checked(name: str, prior: str, data: Data, seed: int) -> CheckReport:
    likelihood = StudentT(None if name == _IN_THE_PRIOR else 4.0)
    model = MCMCRegressor(prior, likelihood=likelihood, random_state=seed, progress=False)
    if name != _IN_THE_SWEEP:
        return FAULTS[name].checked(model, data)
    with mock.patch(f"{_SAMPLER}._MOST_FITTED", 0):  # The leaps would repair it.
        return FAULTS[name].checked(model, data)
