"""The posterior and predictive parts: the draws against the analytic twin's distributions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...analytic.interface import Array, Draws, Regression, Solution, density
from ..inference_data import Chains
from .identities import direction_names
from .report import POSTERIOR, PREDICTIVE
from .statistics import normal_scores, standard_normal, zero_mean

_PROBES = 4
_FAR = 10.0
"""A far row lies at least this many sds out, and on tall data so far that the weights' error outweighs the noise."""
_MOST_PREDICTED = 32
_MOST_BLURRED = 0.01
"""The share of draws that rounding may blur, before a comparison that magnifies rounding is left out."""


class Predicted(NamedTuple):
    """New observations at the rows of X, one for each draw: ``values`` has shape (all draws, rows)."""

    names: list[str]
    X: Array
    values: Array


def probe_rows(regression: Regression, X: Array | None, rng: np.random.Generator) -> tuple[list[str], Array]:
    """A few rows among the data, made up from the summary if none are given, and a few far outside."""
    data = regression.data
    root = data.root(centred=True)[:, :-1]
    near = data.mean[:-1] + rng.standard_normal((_PROBES, len(root))) @ root / np.sqrt(data.count)
    if X is not None:
        near = X[np.linspace(0, len(X) - 1, _PROBES).astype(int)]
    distance = np.sqrt(_FAR**2 + data.count) * data.spread(centred=True)[:-1]
    far = data.mean[:-1] + distance * rng.standard_normal((_PROBES, data.width))
    return [f"{where} row {k + 1}" for where in ("near", "far") for k in range(_PROBES)], np.vstack([near, far])


def _directions(regression: Regression) -> tuple[list[str], Array]:
    """Linear functions of θ that a Gaussian prior makes independent. They expose wrong correlations."""
    spectrum = regression.spectrum
    flat = len(spectrum.flat_factor)
    rows = np.zeros((flat + spectrum.rank, regression.size))
    rows[:flat, ~regression.penalised] = spectrum.flat_factor
    rows[:, regression.penalised] = regression.model.unit.per_weight(np.vstack([spectrum.coupling, spectrum.basis.T]))
    return [f"flat direction {k + 1}" for k in range(flat)] + direction_names(regression), rows


def _are_clear(draws: Draws, least_noise: float) -> bool:
    return bool((draws.noise_sd < least_noise).mean() < _MOST_BLURRED)


def posterior(reference: Solution, chains: Chains, least_noise: float) -> list[pd.DataFrame]:
    regression = reference.regression
    model = regression.model
    draws = chains.draws
    coefficients = normal_scores(regression.coefficients(draws.theta), reference.marginals())
    scales = [normal_scores(draws.scales[name][:, None], reference.marginal(name)) for name in model.hyperpriors]
    names = [*model.names, *model.hyperpriors]
    tables = [standard_normal(POSTERIOR, names, np.hstack([coefficients, *scales]), chains, reference)]

    if regression.data.width > 1:
        pooled = (regression.weights(coefficients) ** 2).mean(axis=1, keepdims=True) - 1
        response = np.array([2.0])  # An sd that is 1% too large makes the mean square 2% too large.
        tables.append(
            zero_mean(POSTERIOR, ["all weights"], "spread", pooled, response, chains, reference.effective_draws)
        )

    names, rows = _directions(regression)
    if regression.size > 1 and names and _are_clear(draws, least_noise):
        along = normal_scores(draws.theta @ rows.T, reference.linear(rows))
        tables.append(standard_normal(POSTERIOR, names, along, chains, reference).assign(joint=True))
    return tables


def predictive(
    regression: Regression, reference: Solution | None, chains: Chains, predicted: Predicted, least_noise: float
) -> list[pd.DataFrame]:
    """Against the reference's predictive, and against each draw's own line, which needs no reference."""
    kept = np.unique(np.linspace(0, len(predicted.X) - 1, _MOST_PREDICTED).astype(int))
    names = [predicted.names[i] for i in kept]
    X = predicted.X[kept]
    values = predicted.values[:, kept]
    tables = []
    if _are_clear(chains.draws, least_noise):
        noise = density.standard_residuals(regression, chains.draws, X, values)
        tables.append(standard_normal(PREDICTIVE, [f"noise at {name}" for name in names], noise, chains, None))
    if reference is not None:
        scores = normal_scores(values, reference.predictive(X))
        tables.append(standard_normal(PREDICTIVE, names, scores, chains, reference))
    return tables
