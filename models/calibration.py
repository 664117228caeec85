"""Simulation-based calibration (Talts et al., 2018), with the log likelihood ranked too (Modrák et al., 2023)."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone

from ..analytic import BayestwinWarning
from ..analytic.interface import (
    AUTO,
    EVIDENCE,
    PRIOR_SCALE,
    Array,
    BayesianRegressor,
    Draws,
    Model,
    Regression,
    Rows,
    Seed,
    density,
    generator,
    prior_draws,
    repeated,
    spaced,
)
from . import progress as progress_bar
from .checks.report import FAIL, PASS
from .checks.verdict import LEVEL
from .estimator import MCMCRegressor
from .samplers.settings import whole_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RANKED = 99
"""Draws kept from each fit: few enough to be nearly independent."""


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    ranks: pd.DataFrame
    """A row per simulation and a column per quantity: the truth's rank among the draws, scaled to (0, 1)."""

    @property
    def table(self) -> pd.DataFrame:
        """P-values of Kolmogorov–Smirnov tests: ``bias`` on the ranks, ``spread`` on their distance from the middle."""
        ranks = self.ranks.to_numpy()
        tests = {"bias": ranks, "spread": np.abs(2 * ranks - 1)}
        table = pd.DataFrame({name: stats.kstest(u, "uniform").pvalue for name, u in tests.items()}, self.ranks.columns)
        return table.assign(passed=table.min(axis=1) >= LEVEL / table.size)

    @property
    def verdict(self) -> str:
        return PASS if self.table["passed"].all() else FAIL

    def __bool__(self) -> bool:
        return self.verdict == PASS

    def plot(self) -> "Figure":
        """ArviZ's ECDF difference plot, for up to twelve quantities, the least uniform first."""
        from .plots.sampler import plot_calibration

        return plot_calibration(self.ranks[self.table[["bias", "spread"]].min(axis=1).nsmallest(12).index])

    def __str__(self) -> str:
        least = self.table[["bias", "spread"]].min(axis=1)
        return (
            f"Calibration: {self.verdict}, over {len(self.ranks):,} simulations and {len(least)} quantities. The least "
            f"uniform ranks are those of {least.idxmin()!r}: p = {least.min():.2g}, limit {LEVEL / 2 / len(least):.2g}."
        )

    __repr__ = __str__


def calibrate(
    estimator: BayesianRegressor[Any],
    X: Any,
    simulations: int = 500,
    *,
    random_state: Seed = None,
    progress: bool | str = "auto",
) -> Calibration:
    """Draw parameters from the prior, simulate y at the rows of X, fit, and rank the truth among the draws.

    If the estimator is right, every quantity's ranks are uniform. The weights and scales need proper priors.
    The intercept and unpenalised columns may stay flat, as their ranks do not depend on their true values.
    """
    rng = generator(random_state)
    count = whole_number(simulations, "simulations", 10)
    model = clone(estimator).set_terms(estimator.arguments().terms)
    if model.prior == AUTO:  # The weak prior takes its size from y, which is about to be simulated.
        model.set_params(prior="gaussian")
    no_y = np.zeros(np.shape(X)[0])
    fitted = model.partial_fit(X, no_y).state_
    rows = model.observed_rows(X, no_y, None).X
    _require_proper(fitted.stated)
    regression = Regression.of(fitted.data, fitted.stated)
    truths = prior_draws(
        regression, Draws(np.zeros((count, regression.size)), repeated(fitted.stated.fixed, count)), rng
    )

    ranks = []
    with progress_bar.bar("Calibrating", count, progress_bar.wanted(progress)) as advance, warnings.catch_warnings():
        warnings.simplefilter("ignore", BayestwinWarning)
        for k in range(count):
            truth = truths.take(slice(k, k + 1))
            noise = truth.noise_sd * fitted.stated.additive.standard_draws((1, len(rows)), truth.scales, rng)[0]
            y = regression.line(truth, regression.functions(rows))[0] + noise
            draws = _posterior_draws(model, X, y, rng)
            gaps = _quantities(model.state_.regression, draws, rows, y) - _quantities(regression, truth, rows, y)
            places = 1 + (gaps == 0).sum(axis=0)  # On a spike the truth ties with many draws, and takes any place.
            ranks.append(((gaps < 0).sum(axis=0) + places * rng.uniform(size=len(places))) / (len(gaps) + 1))
            advance(1)
    names = [*fitted.stated.names, *fitted.stated.sampled, "log likelihood"]
    return Calibration(pd.DataFrame(ranks, columns=names))


def _posterior_draws(model: BayesianRegressor[Any], X: Any, y: Array, rng: np.random.Generator) -> Draws:
    if not isinstance(model, MCMCRegressor):
        return model.fit(X, y).posterior_.components.sample(_RANKED, rng)
    draws = model.set_params(random_state=rng, progress=False).fit(X, y).state_.chains.draws
    return draws.take(spaced(len(draws.theta), _RANKED))


def _quantities(regression: Regression, draws: Draws, X: Array, y: Array) -> Array:
    reported = regression.model.reported(draws.scales)
    scales = [reported[name] for name in regression.model.sampled]
    likelihood = density.pointwise_log_likelihood(regression, draws, Rows(X, y)).sum(axis=1)
    return np.column_stack([regression.coefficients(draws.theta), *scales, likelihood])


def _require_proper(model: Model) -> None:
    if model.outcome:
        raise ValueError(f"Calibration is for additive noise, and not for a {model.outcome.title} outcome. Use check.")
    cause = None
    if model.flat and (model.features or model.intercept_prior is None):
        cause = "the weights are flat. Pass a Gaussian or Laplace prior"
    elif EVIDENCE in model.scales.values():
        cause = "'evidence' sets a scale from y. Fix the scale, or give it a prior"
    elif improper := [name for name, hyperprior in model.hyperpriors.items() if not hyperprior.proper]:
        cause = (
            f"the prior of {improper[0]} is improper. Pass a number, or a prior "
            "such as HalfNormal(1) or LogNormal(1, 1)"
        )
    elif not model.block.relative and PRIOR_SCALE in model.hyperpriors and model.block.prior.scale is None:
        cause = "the default prior of an absolute scale is set from y. Pass a scale prior such as LogNormal(1, 1)"
    if cause:
        raise ValueError(f"Calibration simulates from the prior, which must be proper, but {cause}.")
