"""Simulation-based calibration (Talts et al., 2018), with the log likelihood ranked too (Modrák et al., 2023)."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone

from ...analytic import BayestwinWarning
from ...analytic.arrays import Array, Seed, generator
from ...analytic.base import BayesianRegressor
from ...analytic.inputs import check_rows
from ...analytic.priors import EVIDENCE
from ...analytic.problem import Draws, Problem
from ...analytic.resolved import ResolvedPrior
from ...analytic.summary import Summary
from .. import progress as progress_bar
from ..estimator import MCMCRegressor
from ..settings import whole_number
from ..workflow import pointwise_log_likelihood, prior_draws
from .report import FAIL, PASS
from .verdict import LEVEL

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

    def plot(self) -> "Figure":
        """ArviZ's ECDF difference plot, for up to twelve quantities, the least uniform first."""
        from ..plots.sampler import plot_calibration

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
    model, rng = clone(estimator), generator(random_state)
    rows = check_rows(model, X, np.zeros(len(X)), None, reset=True)
    data = Summary.of(*rows)
    problem = Problem.of(data, model._specification().resolve(data, model._features()))
    _require_proper(problem.prior)
    count, fixed = whole_number(simulations, "simulations", 10), problem.prior.fixed
    scales = {name: np.full(count, fixed.get(name, 1.0)) for name in problem.prior.scales}
    truths = prior_draws(problem, Draws(np.zeros((count, problem.size)), **scales), rng)

    ranks = []
    with progress_bar.bar("Calibrating", count, progress_bar.wanted(progress)) as advance, warnings.catch_warnings():
        warnings.simplefilter("ignore", BayestwinWarning)
        for k in range(count):
            truth = truths.take(slice(k, k + 1))
            y = problem.rows(rows.X) @ truth.theta[0] + truth.noise_sd * rng.standard_normal(len(rows.X))
            if isinstance(model, MCMCRegressor):
                draws = model.set_params(random_state=rng, progress=False).fit(X, y).state_.chains.draws
                draws = draws.take(np.unique(np.linspace(0, len(draws.theta) - 1, _RANKED).astype(int)))
            else:
                draws = model.fit(X, y).posterior_.sample(_RANKED, rng)
            below = (_quantities(model.state_.problem, draws, rows.X, y) < _quantities(problem, truth, rows.X, y)).sum(
                axis=0
            )
            ranks.append((below + rng.uniform(size=len(below))) / (len(draws.theta) + 1))
            advance(1)
    return Calibration(
        pd.DataFrame(ranks, columns=[*problem.prior.names, *problem.prior.hyperpriors, "log likelihood"])
    )


def _quantities(problem: Problem, draws: Draws, X: Array, y: Array) -> Array:
    scales = [draws.scales[name] for name in problem.prior.hyperpriors]
    likelihood = pointwise_log_likelihood(problem, draws, X, y).sum(axis=1)
    return np.column_stack([problem.coefficients(draws.theta), *scales, likelihood])


def _require_proper(prior: ResolvedPrior) -> None:
    cause = None
    if prior.flat:
        cause = "the weights are flat. Pass a Gaussian or Laplace prior"
    elif EVIDENCE in prior.scales.values():
        cause = "'evidence' sets a scale from y. Fix the scale, or give it a prior"
    elif improper := [name for name, hyperprior in prior.hyperpriors.items() if not hyperprior.proper]:
        cause = (
            f"the prior of {improper[0]} is improper. Pass a number, or a prior "
            "such as HalfNormal(1) or LogNormal(1, 1)"
        )
    elif not prior.relative and "prior_scale" in prior.hyperpriors and getattr(prior.stated, "scale", None) is None:
        cause = "the default prior of an absolute scale is set from y. Pass a scale prior such as LogNormal(1, 1)"
    if cause:
        raise ValueError(f"Calibration simulates from the prior, which must be proper, but {cause}.")
