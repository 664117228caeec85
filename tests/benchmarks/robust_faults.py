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

_SAMPLER = "bayestwin.models.samplers.student"
_IN_THE_SWEEP = "the rows' weights drawn with twice the df"
_IN_THE_PRIOR = "the prior of the df twice as wide"


def _wider_prior(right: Callable[..., Any], likelihood: Any, defaults: Any, by_name: bool) -> Any:
    return right(likelihood, replace(defaults, df_rate=defaults.df_rate / 2), by_name)


def _gaussian_tails(right: Callable[..., Any], mixture: Any, mass: Array, loc: Array, scale: Array, df: Array) -> Any:
    return right(mixture, mass, loc, scale, 1e6 * df)


BUGS = {
    _IN_THE_SWEEP: Fault(f"{_SAMPLER}:Sweeper.row_weights", lambda right, sweeper, z, df: right(sweeper, z, 2 * df)),
    "one more df in the shared density": Fault(
        "bayestwin.analytic.solvers.student.dense:Dense.log_likelihood",
        lambda right, dense, residuals, noise_sd, df: right(dense, residuals, noise_sd, df + 1),
    ),
    _IN_THE_PRIOR: Fault("bayestwin.analytic.likelihoods.student:StudentT.shapes", _wider_prior),
    "a predictive with Gaussian tails": Fault(
        "bayestwin.analytic.posterior.distributions.student:StudentMixture.__init__", _gaussian_tails
    ),
}
FAULTS = IN_THE_DRAWS | BUGS


def checked(name: str, prior: str, data: Data, seed: int) -> CheckReport:
    likelihood = StudentT(None if name == _IN_THE_PRIOR else 4.0)
    model = MCMCRegressor(prior, likelihood=likelihood, random_state=seed, progress=False)
    if name != _IN_THE_SWEEP:
        return FAULTS[name].checked(model, data)
    with mock.patch(f"{_SAMPLER}._MOST_FITTED", 0):  # The jumps would repair it.
        return FAULTS[name].checked(model, data)
