"""What a fit's rows say about it: its effects over them, how well it predicts them, and any signs of a bad fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..analytic.interface import Array, law_of, leave_one_out
from ..models.tabular.categories import labels
from ..models.tabular.effects import Effects
from ..models.tabular.estimator import TableRegressor
from ..models.tabular.targets import is_censored
from ..models.tabular.variables import Kind
from . import contrasts, influence, measures, misfit, pooled, quality, shrinkage
from .misfit.commands import command
from .misfit.signs import Residuals, Sign, quantile_residuals
from .tables.others import beside_sample
from .tables.survey import Survey
from .tables.table import pieces

_MOST_ROWS = 5000
_MOST_SMOOTHED_ROWS = 2000
"""Where leave-one-out needs importance sampling, which takes about a millisecond a row."""
_MOST_REFITS = 5
"""Of an analytic fit, for rows that leave-one-out cannot score otherwise. Only ``compare`` samples again."""
_FEW_DRAWS = 8
_EXACT = 1e-9
"""Residuals with less than this share of the target's sd are rounding."""


class Advice(NamedTuple):
    sign: Sign
    command: str | None


@dataclass(frozen=True, eq=False)
class Assessment:
    sample: pd.DataFrame
    """The rows that all this rests on."""
    effects: Effects
    effect_table: pd.DataFrame
    interactions: pd.DataFrame
    """It is empty where effects rest on a prior that the user did not choose."""
    quality: quality.Quality
    residuals: Residuals | None
    """``None`` for the zero-noise limit."""
    advice: list[Advice]
    influence: influence.Influence
    offer: shrinkage.Offer | None
    pooled: pooled.Pooled | None

    @property
    def is_undermined(self) -> bool:
        return any(sign.undermines for sign, _ in self.advice)


def assess(model: TableRegressor, found: Survey, prob: float) -> Assessment:
    fitted = model.estimator_.state_
    sample = _thinned(found.sample, _MOST_ROWS if fitted.has_exact_loo else _MOST_SMOOTHED_ROWS)
    effects = model.effects_over(sample)
    residuals = errors = suited = offer = None
    signs = [Sign("exact", "The columns fit the target exactly. Is it computed from them?")]
    if not fitted.regression.model.noiseless:
        X, y, weights = model.training_rows(sample, None, None)
        rows = model.estimator_.observed_rows(X, y, weights)
        offset = model.encoding_.offset(sample)
        predicted = _line(model, X) + offset
        loo = leave_one_out(fitted, rows, _MOST_REFITS if fitted.has_exact_loo else 0)
        target, stated = model.target_values(sample), fitted.stated
        is_atom = is_censored(model.encoding_, sample) | model.encoding_.details.has_link
        residuals = Residuals(_axes(effects), target, predicted, rows.each_precision, loo, is_atom, not stated.outcome)
        suited = measures.of(stated, residuals)
        errors = None if suited else quality.errors_of(residuals, offset, model.encoding_)
        offer = shrinkage.offer(model, rows, loo)
        spectrum = fitted.regression.spectrum
        if np.std(residuals.y - predicted) > _EXACT * np.std(y) or spectrum.residual or spectrum.rank >= len(y) - 1:
            signs, ignored = misfit.between_rows(model, beside_sample(found), _errors(model, found.sample))
            signs += misfit.of_rows(model, X, residuals, _categories(effects), prob, ignored)
    pull = influence.of(model, effects)
    interactions = contrasts.interactions(effects, prob)
    return Assessment(
        sample=sample,
        effects=effects,
        effect_table=effects.table(prob, {}),
        interactions=interactions[:0] if pull.effects.unclaimed else interactions,
        quality=quality.of(fitted, model.encoding_, errors, suited, prob),
        residuals=residuals,
        advice=[Advice(sign, command(model, sign.remedy) if sign.remedy else None) for sign in signs],
        influence=pull,
        offer=offer,
        pooled=pooled.of(model, sample, prob),
    )


def _thinned(sample: pd.DataFrame, most: int) -> pd.DataFrame:
    if len(sample) <= most:
        return sample
    by_content = np.argsort(pd.util.hash_pandas_object(sample, index=False).to_numpy())  # The same in any order.
    return sample.iloc[np.sort(np.random.default_rng(0).choice(by_content, most, replace=False))]


def _line(model: TableRegressor, X: pd.DataFrame) -> Array:
    """The posterior's centre stands in where it has no mean."""
    fitted = model.estimator_.state_
    if fitted.stated.outcome:
        mean = model.estimator_.predictive(X, noise=False)
        return np.asarray(mean.median() if np.isinf(found := mean.mean()).any() else found)
    if model.encoding_.groups:
        return np.asarray(model.estimator_.predict(X))
    return np.asarray(fitted.regression.rows(X.to_numpy()) @ fitted.posterior.centre)


def _errors(model: TableRegressor, sample: pd.DataFrame) -> Array:
    """Of all the rows at hand, since thinning would part neighbours. Each is scaled by its precision."""
    fitted, parts = model.estimator_.state_, []
    for piece in pieces(sample, len(model.encoding_.matrix_names)):
        X, y, weights = model.training_rows(piece, None, None)
        rows = model.estimator_.observed_rows(X, y, weights)
        if fitted.stated.outcome:  # At one draw of the posterior, they are standard normal if the model is right.
            law = law_of(fitted.regression, fitted.draws(_FEW_DRAWS).take(slice(1)), rows)
            parts.append(quantile_residuals(law.cdf(y)[0] - law.atom(y)[0] / 2, law.atom(y)[0]))
        else:
            parts.append((y - _line(model, X)) * np.sqrt(rows.each_precision))
    return np.concatenate(parts)


def _axes(effects: Effects) -> pd.DataFrame:
    axes: dict[str, Array] = {}
    for name, variable in effects.variables.items():
        values = effects.averages.values(variable)
        if variable.kind is Kind.CATEGORY:
            axes |= {f"{name} = {level}": values == place for place, level in enumerate(variable.levels) if place}
        else:
            axes[name] = values
    return pd.DataFrame(axes, effects.averages.frame.index, dtype=float)


def _categories(effects: Effects) -> pd.DataFrame:
    """The table's own columns that the model takes as categories, or as 0 and 1."""
    frame = effects.averages.frame
    names = [name for name, item in effects.variables.items() if item.kind is not Kind.NUMBER and name in frame.columns]
    return frame[names].apply(labels)
