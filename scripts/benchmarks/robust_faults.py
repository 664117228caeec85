"""Faults in models with Student-t noise. The benchmark and the tests share them."""

from collections.abc import Callable
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, NamedTuple
from unittest import mock

from ...analytic import StudentT
from ...analytic.interface import Array
from ...models import MCMCRegressor
from ...models.checks.report import CheckReport
from ...models.inference_data import Chains
from ...models.samplers import student
from .problems import Data

_SAMPLER = "bayestwin.models.samplers.student"


class Fault(NamedTuple):
    target: str
    wrong: Callable[..., Any]
    """Stands in for the target. It gets the right function first, and then that function's arguments."""
    df: float | None = 4.0


def _in_the_draws(change: Callable[[Any, Chains], Any]) -> Fault:
    def wrong(right: Callable[..., Any], regression: Any, settings: Any) -> Any:
        chains, seconds = right(regression, settings)
        return chains._replace(draws=change(regression, chains)), seconds

    return Fault(f"{_SAMPLER}:sample", wrong)


def _shifted(regression: Any, chains: Chains) -> Any:
    theta = chains.draws.theta.copy()
    theta[:, -1] += 0.1 * theta[:, -1].std()
    return chains.draws._replace(theta=theta)


def _stretched(regression: Any, chains: Chains) -> Any:
    mean = chains.draws.theta.mean(axis=0)
    return chains.draws._replace(theta=mean + 1.05 * (chains.draws.theta - mean))


def _larger_scale(regression: Any, chains: Chains) -> Any:
    scales = chains.draws.scales
    return chains.draws._replace(scales={**scales, "prior_scale": 1.2 * scales["prior_scale"]})


def _weights_of_twice_the_df(right: Callable[..., Array], sweeper: Any, z: Array, df: Array) -> Array:
    return right(sweeper, z, 2 * df)


def _one_more_df(right: Callable[..., Array], dense: Any, residuals: Array, noise_sd: Array, df: Array) -> Array:
    return right(dense, residuals, noise_sd, df + 1)


def _other_default(**changes: float) -> Callable[..., Any]:
    return lambda right, likelihood, defaults, by_name: right(likelihood, replace(defaults, **changes), by_name)


def _gaussian_predictive(
    right: Callable[..., Any], mixture: Any, mass: Array, loc: Array, scale: Array, df: Any
) -> Any:
    return right(mixture, mass, loc, scale, 1e6 * df)


FAULTS = {
    "one weight shifted by 0.1 sd": _in_the_draws(_shifted),
    "all spreads 5% too wide": _in_the_draws(_stretched),
    "the prior's scale 20% too large": _in_the_draws(_larger_scale),
    "the rows' weights drawn with twice the df": Fault(f"{_SAMPLER}:Sweeper.row_weights", _weights_of_twice_the_df),
    "one more df in the shared density": Fault(
        "bayestwin.analytic.solvers.student.dense:Dense.log_likelihood", _one_more_df
    ),
    "the prior of the df twice as wide": Fault(
        "bayestwin.analytic.likelihoods.student:StudentT.shapes", _other_default(df_rate=0.05), df=None
    ),
    "a predictive with Gaussian tails": Fault(
        "bayestwin.analytic.posterior.distributions.student:StudentMixture.__init__", _gaussian_predictive
    ),
}


def checked(fault: Fault, prior: str, data: Data, seed: int) -> CheckReport:
    """A fault in the sweeps is planted with the jumps turned off, since they would repair it."""
    right = resolve_name(fault.target)
    model = MCMCRegressor(prior, likelihood=StudentT(fault.df), random_state=seed, progress=False)
    most_fitted = 0 if "Sweeper" in fault.target else student._MOST_FITTED
    with (
        mock.patch(f"{_SAMPLER}._MOST_FITTED", most_fitted),
        mock.patch(fault.target.replace(":", "."), lambda *args, **named: fault.wrong(right, *args, **named)),
    ):
        return model.fit(*data).check(*data)
