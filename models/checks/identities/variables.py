"""Score identities in the variables themselves (see whitened.py).

Each gradient is taken with all else held still, so it is sharp about one variable that is out of place: swapped
levels, say, or effects that do not fit their sd or their correlation.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ....analytic.interface import NOISE_SD, Array, Draws, Regression, density, spaced
from ...inference_data import Chains, effect_labels
from ..report import IDENTITIES
from ..statistics import zero_mean

_MOST_EFFECTS = 1000
"""Of each grouping, evenly spaced. Each costs an estimate of its ESS."""
_STEP = 1e-4
"""For a central difference: its own error is then about 1e-8."""


def compare(regression: Regression, chains: Chains) -> list[pd.DataFrame]:
    names, x, score = coefficients(regression, chains, np.ones(regression.size, dtype=bool))
    pooled = (-(x - x.mean(axis=0)) * score - 1).mean(axis=1, keepdims=True)
    return [
        _location(names, x, score, chains),
        zero_mean(IDENTITIES, ["all coefficients"], "spread", pooled, np.ones(1), chains),
        *(_location([name], x, score, chains) for name, x, score in scales(regression, chains)),
    ]


def compare_the_rest(
    regression: Regression, chains: Chains, chosen: Array, further_scores: Mapping[str, Array]
) -> list[pd.DataFrame]:
    """Of the ``chosen`` entries of θ, the effects and the scales, whose scores by their logs have a further part."""
    tested = [coefficients(regression, chains, chosen)]
    for name, x, score in scales(regression, chains):
        further = further_scores.get(name, 0.0) * _log_slope(regression, chains.draws, name)
        tested.append(([name], x, score + np.reshape(further, (-1, 1))))
    tables = []
    for names, x, score in tested:
        if names:
            spread = -(x - x.mean(axis=0)) * score - 1
            tables += [_location(names, x, score, chains), zero_mean(IDENTITIES, names, "spread", spread, None, chains)]
    return tables


def coefficients(regression: Regression, chains: Chains, chosen: Array) -> tuple[list[str], Array, Array]:
    """The names, draws and scores of the ``chosen`` entries of θ, and of the group effects."""
    model = regression.model
    draws = chains.draws
    tested = [spaced(grouping.size, _MOST_EFFECTS) for grouping in model.groupings]
    names = [name for name, is_chosen in zip([*model.names, *model.baselines], chosen, strict=True) if is_chosen]
    values = [draws.theta[:, chosen]]
    for grouping, effects, index in zip(model.groupings, draws.effects, tested, strict=True):
        names += effect_labels(grouping, index)
        values.append(effects.reshape(len(effects), -1)[:, index])
    scores = np.delete(density.gradient(regression, draws, tested), np.flatnonzero(~chosen), axis=1)
    return names, np.hstack(values), scores


def scales(regression: Regression, chains: Chains) -> Iterator[tuple[str, Array, Array]]:
    model = regression.model
    # Among three or more correlated terms, a step in one correlation can leave the valid matrices.
    pairs = [
        name for g in model.groupings for terms in g.sets if len(terms) == 2 for name in g.correlation_names(terms)
    ]
    for name in model.sampled:
        if name in model.hyperpriors or name in pairs:
            x, score = _scale_score(regression, chains.draws, name)
            yield name, x[:, None], score[:, None]


def _location(names: list[str], x: Array, score: Array, chains: Chains) -> pd.DataFrame:
    """Shifting one variable by δ moves the mean of its score by −δ × the score's variance."""
    return zero_mean(IDENTITIES, names, "location", score, -score.var(axis=0) * x.std(axis=0), chains)


def _scale_score(regression: Regression, draws: Draws, name: str) -> tuple[Array, Array]:
    """x, which is a scale's coordinate or a correlation's artanh, and the derivative of the log density by it."""
    prior = regression.model.hyperpriors.get(name)
    x = prior.coordinate(draws.scales[name]) if prior else np.arctanh(draws.scales[name])

    # The likelihood's part is needed only for its own scales, and for σ it has a closed form under additive noise.
    is_the_noises = name in regression.model.shapes or (name == NOISE_SD and regression.model.outcome)
    terms = density.log_joint if is_the_noises else density.log_prior

    def log_density(step: float) -> Array:
        moved = prior.value(x + step) if prior else np.tanh(x + step)
        log_jacobian = prior.log_jacobian(x + step) if prior else np.log1p(-(moved**2))
        return np.asarray(terms(regression, draws._replace(scales={**draws.scales, name: moved})) + log_jacobian)

    score = (log_density(_STEP) - log_density(-_STEP)) / (2 * _STEP)
    if name == NOISE_SD and not is_the_noises:
        by_log = density.residual_squares(regression, draws) / draws.noise_sd**2 - regression.data.count
        score += by_log * _log_slope(regression, draws, name)
    return x, score


def _log_slope(regression: Regression, draws: Draws, name: str) -> Array | float:
    """The derivative of a scale's log by its coordinate."""
    if (prior := regression.model.bounded.get(name)) is None:
        return 1.0
    return np.asarray(np.exp(prior.log_jacobian(prior.coordinate(draws.scales[name]))) / draws.scales[name])
