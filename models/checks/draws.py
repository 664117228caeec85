"""The posterior and predictive parts: the draws against the analytic twin's distributions."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...analytic.interface import TIME, Array, Draws, Regression, Rows, Solution, density, law_of, spaced
from ..inference_data import Chains, effect_labels
from . import robust
from .identities.whitened import direction_names
from .report import POSTERIOR, PREDICTIVE
from .statistics import FARTHEST, normal_scores, standard_normal, zero_mean

_PROBES = 4
_FAR = 10.0
"""A far row lies at least this many sds out, and on tall data so far that the weights' error outweighs the noise.
An outcome's lies only one sd out along each column, since a link would take it to the end of its range."""
_MOST_PREDICTED = 32
_MOST_EFFECTS = 40
"""Of each grouping. The score identities test many more."""
_MOST_BLURRED = 0.01
"""The share of draws that rounding may blur, before a comparison that magnifies rounding is left out."""


class Predicted(NamedTuple):
    """New observations at the rows of X, one for each draw: ``values`` has shape (all draws, rows)."""

    names: list[str]
    X: Array
    values: Array


def probe_rows(regression: Regression, X: Array | None, rng: np.random.Generator) -> tuple[list[str], Array]:
    """A few rows among the data, made up from the summary if none are given, and a few far outside.

    The last of each has a new level of every grouping.
    """
    data = regression.data
    if X is None:
        X = data.equivalent_rows().X if data.cells or regression.model.outcome else data.typical_rows(_PROBES, rng)
    near = np.array(X[np.linspace(0, len(X) - 1, _PROBES).astype(int)], dtype=float)
    start = data.width + len(regression.model.details.columns)
    for grouping in regression.model.groupings:
        near[-1, start] = len(grouping.levels)
        start += 1 + len(grouping.terms)
    far = near.copy()
    distance = (1.0 if regression.model.outcome else np.sqrt(_FAR**2 + data.count)) * data.spread(centred=True)[:-1]
    far[:, : data.width] = data.mean[:-1] + distance * rng.standard_normal((_PROBES, data.width))
    if regression.model.details.serial:  # They are forecasts.
        time = data.width + regression.model.details.columns.index(TIME)
        far[:, time] = X[:, time].max() + 1 + np.arange(_PROBES)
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
    labels = {name: model.centred.get(name, name) for name in model.sampled}
    scales = [normal_scores(draws.scales[name][:, None], reference.marginal(label)) for name, label in labels.items()]
    names = [*model.names, *labels.values()]
    for place, (grouping, effects) in enumerate(zip(model.groupings, draws.effects, strict=True)):
        chosen = spaced(grouping.size, _MOST_EFFECTS)
        level, term = np.divmod(chosen, len(grouping.terms))
        reported = np.vecdot(effects[:, level], model.term_matrices[place][term])
        scales.append(normal_scores(reported, reference.effects(place, chosen)))
        names += effect_labels(grouping, chosen)
    tables = [standard_normal(POSTERIOR, names, np.hstack([coefficients, *scales]), chains, reference.components)]

    if regression.data.width > 1:
        pooled = (regression.weights(coefficients) ** 2).mean(axis=1, keepdims=True) - 1
        response = np.array([2.0])  # An sd that is 1% too large makes the mean square 2% too large.
        tables.append(
            zero_mean(
                POSTERIOR, ["all weights"], "spread", pooled, response, chains, reference.components.effective_draws
            )
        )

    names, rows = _directions(regression)
    if regression.size > 1 and names and _are_clear(draws, least_noise):
        along = normal_scores(draws.theta @ rows.T, reference.linear(rows))
        tables.append(standard_normal(POSTERIOR, names, along, chains, reference.components).assign(joint=True))
    return tables


def predictive(
    regression: Regression, reference: Solution | None, chains: Chains, predicted: Predicted, least_noise: float
) -> list[pd.DataFrame]:
    """Against the reference's predictive, and against each draw's own line, which needs no reference."""
    kept = spaced(len(predicted.X), _MOST_PREDICTED)
    names = [predicted.names[i] for i in kept]
    X = predicted.X[kept]
    values = predicted.values[:, kept]
    tables = []
    known = np.ones(len(X), dtype=bool)  # A new level's effects are not among the draws.
    for grouping, member in zip(regression.model.groupings, regression.members(X), strict=True):
        known &= member.level < len(grouping.levels)
    if regression.model.outcome:  # A value with a probability of its own takes any level within its step of the cdf.
        rows = Rows(X[known], values[:, known])
        law = law_of(regression, chains.draws, rows, forecast=True)
        levels = law.cdf(rows.y) - law.atom(rows.y) * np.random.default_rng(0).uniform(size=rows.y.shape)
        labels = [f"noise at {name}" for name in np.array(names)[known]]
        return (
            [standard_normal(PREDICTIVE, labels, ndtri(levels).clip(-FARTHEST, FARTHEST), chains, None)]
            if labels
            else []
        )
    if known.any() and _are_clear(chains.draws, least_noise):
        noise = density.standard_residuals(regression, chains.draws, Rows(X[known], values[:, known]))
        if not regression.model.likelihood.is_gaussian:
            noise = robust.normal_scores(regression.model, noise, chains.draws)
        tables.append(
            standard_normal(PREDICTIVE, [f"noise at {name}" for name in np.array(names)[known]], noise, chains, None)
        )
    if reference is not None:
        scores = normal_scores(values, reference.predictive(X))
        tables.append(standard_normal(PREDICTIVE, names, scores, chains, reference.components))
    return tables
