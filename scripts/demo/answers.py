"""One posterior found in three ways: by formula, by ``pm.sample`` on the plain model, and by the fast sampler."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from ...analytic import AnalyticRegressor
from ...analytic.interface import WEIGHTS, Array, Distribution
from ...models import MCMCRegressor, check_draws, pymc_model
from ...models.checks.report import CheckReport
from ...models.samplers.nuts import quietly

_SEED = 0
_CHAINS, _DRAWS = 4, 2500
"""NUTS moves slowly along these correlated columns. With 1,000 draws, its R-hat comes close to the limit of 1.01."""


@dataclass(frozen=True, eq=False)
class Quantity:
    """A parameter or a new observation, as each of the three ways has it."""

    exact: Distribution
    pymc: Array
    fast: Array
    mode: float | None
    """The MAP. Only the intercept and the weights have one."""


@dataclass(frozen=True, eq=False)
class Answers:
    parameters: dict[str, Quantity]
    predictions: dict[str, Quantity]
    pymc_check: CheckReport
    fast_check: CheckReport


def three_ways(fast: MCMCRegressor, fast_check: CheckReport, X: pd.DataFrame, y: Any, new: pd.DataFrame) -> Answers:
    """Set the other two ways beside ``fast``, a checked fit to X and y. The index of ``new`` names the predictions."""
    exact = fast.twin_

    with quietly(), pymc_model(exact, X, y):
        draws = pm.sample(_DRAWS, chains=_CHAINS, nuts_sampler="nutpie", random_seed=_SEED, progressbar=False)
        pm.set_data({"X": new}, coords={"row": new.index})
        predicted = pm.sample_posterior_predictive(draws, predictions=True, random_seed=_SEED, progressbar=False)
    new_y = predicted.predictions["y"]

    return Answers(
        parameters=_parameters(exact, draws.posterior, fast.idata_.posterior),
        predictions=_predictions(exact, new_y, fast, new),
        pymc_check=check_draws(draws, exact, predictive=new_y, X=new),
        fast_check=fast_check,
    )


def _parameters(exact: AnalyticRegressor, pymc: Any, fast: Any) -> dict[str, Quantity]:
    modes = dict(zip(exact.feature_names_in_, exact.map_coef_, strict=True))
    modes["intercept"] = exact.map_intercept_
    return {
        name: Quantity(exact.posterior_.marginal(name), _pooled(pymc, name), _pooled(fast, name), modes.get(name))
        for name in exact.summary().index
    }


def _pooled(posterior: Any, name: str) -> Array:
    """All chains' draws of the variable with this name, or of this column's weight."""
    if name in posterior:
        return np.ravel(posterior[name])
    return np.ravel(posterior[WEIGHTS].sel(feature=name))


def _predictions(exact: AnalyticRegressor, new_y: Any, fast: MCMCRegressor, new: pd.DataFrame) -> dict[str, Quantity]:
    rng = np.random.default_rng(_SEED)
    predictions = {}
    for name in new.index:
        row = new.loc[[name]]
        pymc_draws = np.ravel(new_y.sel(row=name))
        fast_draws = np.ravel(fast.predictive(row).rvs(len(pymc_draws), random_state=rng))
        predictions[name] = Quantity(exact.predictive(row), pymc_draws, fast_draws, mode=None)
    return predictions
