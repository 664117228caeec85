"""The statistical parts of the check: the posterior, the score identities and the posterior predictive."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...analytic import scores
from ...analytic.arrays import Array
from ...analytic.posterior import Linear, Solution
from ...analytic.problem import Problem
from ..trace import Chains
from .report import IDENTITIES, POSTERIOR, PREDICTIVE
from .statistics import compare, normal_scores, zero_mean

_MARGIN = 100.0
_PROBES = 4
_MOST_PREDICTED = 32


class Predicted(NamedTuple):
    """New observations at the rows of X, one for each draw: ``values`` has shape (all draws, rows)."""

    names: list[str]
    X: Array
    values: Array


def least_noise(reference: Solution) -> float:
    """The noise sd below which a draw's residuals are mostly rounding."""
    return _MARGIN * float(reference.problem.resolution(reference.centre))


def probe_rows(problem: Problem, X: Array | None, rng: np.random.Generator) -> tuple[list[str], Array]:
    """A few rows among the data, made up from the summary if none are given, and a few far outside."""
    data = problem.data
    root, spread = data.root(centred=True)[:, :-1], data.spread(centred=True)[:-1]
    near = data.mean[:-1] + rng.standard_normal((_PROBES, len(root))) @ root / np.sqrt(data.count)
    if X is not None:
        near = X[np.linspace(0, len(X) - 1, _PROBES).astype(int)]
    far = data.mean[:-1] + np.sqrt(100 + data.count) * spread * rng.standard_normal((_PROBES, data.width))
    return [f"{where} row {k + 1}" for where in ("near", "far") for k in range(_PROBES)], np.vstack([near, far])


def _directions(problem: Problem) -> tuple[list[str], Array]:
    """Linear functions of θ that the Gaussian twin makes independent. They expose wrong correlations."""
    reduction, flat = problem.reduction, len(problem.reduction.flat_factor)
    rows = np.zeros((flat + reduction.rank, problem.size))
    rows[:flat, ~problem.penalised] = reduction.flat_factor
    rows[:, problem.penalised] = problem.prior.per_weight(np.vstack([reduction.coupling, reduction.basis.T]))
    return [f"flat direction {k + 1}" for k in range(flat)] + scores.direction_names(problem), rows


def posterior(reference: Solution, chains: Chains) -> list[pd.DataFrame]:
    problem, draws, precision = reference.problem, chains.draws, reference.effective_draws
    names = [*problem.prior.names, *problem.prior.hyperpriors]
    z = [normal_scores(problem.coefficients(draws.theta), reference.marginals())]
    z += [normal_scores(draws.scales[name][:, None], reference.marginal(name)) for name in problem.prior.hyperpriors]
    tables = [compare(POSTERIOR, names, np.hstack(z), chains, reference)]
    if problem.data.width > 1:
        pooled = (problem.weights(z[0]) ** 2).mean(axis=1, keepdims=True) - 1
        tables.append(zero_mean(POSTERIOR, ["all weights"], "spread", pooled, np.array([2.0]), chains, precision))
    names, rows = _directions(problem)
    if problem.size > 1 and names and (draws.noise_sd < least_noise(reference)).mean() < 0.01:
        along = normal_scores(draws.theta @ rows.T, Linear(reference, (len(rows),), rows.__getitem__))
        tables.append(compare(POSTERIOR, names, along, chains, reference).assign(joint=True))
    return tables


def identities(reference: Solution, chains: Chains) -> list[pd.DataFrame]:
    return [
        zero_mean(IDENTITIES, names, statistic, series, response, chains)
        for statistic, names, series, response in scores.identities(
            reference.problem, chains.draws, least_noise(reference)
        )
    ]


def predictive(reference: Solution, chains: Chains, predicted: Predicted) -> list[pd.DataFrame]:
    """Against the reference's predictive, and against each draw's own line, which needs no reference."""
    kept = np.unique(np.linspace(0, len(predicted.X) - 1, _MOST_PREDICTED).astype(int))
    names, X, values = [predicted.names[i] for i in kept], predicted.X[kept], predicted.values[:, kept]
    draws = chains.draws
    noise = (values - draws.theta @ reference.problem.rows(X).T) / draws.noise_sd[:, None]
    tables = []
    if (draws.noise_sd < least_noise(reference)).mean() < 0.01:
        tables.append(compare(PREDICTIVE, [f"noise at {name}" for name in names], noise, chains, None))
    if not reference.accuracy.approximate:
        z = normal_scores(values, reference.predictive(X))
        tables.append(compare(PREDICTIVE, names, z, chains, reference))
    return tables
