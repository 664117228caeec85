"""Judging and ranking fitted models: held-out scores, and evidence."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .arrays import Array, log_sum_exp, sum_of_squares
from .data.partitions import in_memory
from .data.rows import per_row
from .estimator import AnalyticRegressor
from .model import NOISE_SD, PRIOR_SCALE
from .posterior.distributions.frozen import Distribution, interval_levels
from .priors.scales import Conjugate

_SAME_TARGET = 1e-9
"""In sds of y. Summaries of the same rows, in another order or in batches, differ by far less."""
_ROUNDING = 1e-14
"""Relative. It covers the mean of a y that is far from zero beside its sd."""
_SAME_COLUMN = 1e-7
"""Relative. Looser than for y, since a cross product can cancel."""


class _HeldOut(NamedTuple):
    predictive: Distribution
    y: Array
    counts: Any


def _held_out(estimator: Any, X: Any, y: Any, sample_weight: Any) -> _HeldOut:
    from sklearn.pipeline import Pipeline  # It would double the time that this package takes to import.

    estimator = getattr(estimator, "best_estimator_", estimator)
    if isinstance(estimator, Pipeline):
        return _held_out(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X, y, sample_weight)
    precision = None
    if sample_weight is not None and estimator.state_.arguments.weight_kind == "precision":
        precision, sample_weight = sample_weight, None
    if hasattr(estimator, "target_values"):  # A formula says what is predicted.
        y = estimator.target_values(X, y)
        predictive = estimator.as_recorded(X, y, precision)
    else:
        predictive = estimator.predictive(X, sample_weight=precision)
    return _HeldOut(predictive, per_row(y, "y", predictive.shape[0]), sample_weight)


def log_density_score(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """The mean log predictive density of held-out rows; higher is better. Usable as ``scoring=``."""
    predictive, y, counts = _held_out(estimator, *in_memory(X, y, sample_weight))
    return float(np.average(predictive.logpdf(y), weights=counts))


def coverage_score(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None, *, prob: float = 0.95) -> float:
    """The share of held-out rows inside their predictive interval; near ``prob`` is best. Usable as ``scoring=``."""
    interval_levels(prob)
    predictive, y, counts = _held_out(estimator, *in_memory(X, y, sample_weight))
    return float(np.average(predictive.covers(y, prob), weights=counts))


def rank_by_evidence(models: Mapping[str, Any]) -> pd.DataFrame:
    """Models, best first, with their log evidence, log Bayes factor against the best, and probability.

    The probabilities assume equal prior odds. An improper prior has an arbitrary constant, so models
    are refused unless they share their y, sample weights and improper factors.
    """
    models = {name: getattr(model, "estimator_", model) for name, model in models.items()}  # Of a table model.
    if not models or not all(isinstance(model, AnalyticRegressor) for model in models.values()):
        raise ValueError("rank_by_evidence takes a dict of names to fitted analytic models, with at least one.")
    first = next(iter(models))
    for name, model in models.items():
        if np.isnan(model.log_evidence_):
            raise ValueError(f"{name!r} has no evidence, as all its weights are flat. Compare by loo instead.")
        if difference := _difference(models[first], model):
            raise ValueError(
                f"The evidences of {first!r} and {name!r} are not comparable: they differ in {difference}. "
                "Make that the same in both, or compare by loo or log_density_score."
            )
    table = pd.DataFrame({"log_evidence": {name: model.log_evidence_ for name, model in models.items()}})
    evidence = table["log_evidence"].to_numpy()
    return table.assign(
        error=[model.accuracy_.log_evidence_error for model in models.values()],
        log_bayes_factor=evidence - evidence.max(),
        probability=np.exp(evidence - log_sum_exp(evidence)),
    ).sort_values("log_evidence", ascending=False)


def _difference(first: AnalyticRegressor, second: AnalyticRegressor) -> str | None:
    """What keeps the arbitrary constants of two evidences from cancelling, if anything does."""
    if not _same_target(first, second):
        return "y or the sample weights"
    if _atoms(first) != _atoms(second):
        return "which values of y have a probability, and which a density"
    if first.prior_.flat_intercept != second.prior_.flat_intercept:
        return "the flat intercept"
    if not _same_flat_columns(first, second):
        return "their unpenalized columns"
    for name in (NOISE_SD, PRIOR_SCALE):
        if _improper_power(first, name) != _improper_power(second, name):
            return f"the improper prior of {name}"
    if _improper_power(first, PRIOR_SCALE) is not None:
        return _difference_of_scales(first, second)
    return None


def _atoms(model: AnalyticRegressor) -> tuple[object, ...]:
    """What decides that."""
    outcome, details = model.prior_.outcome, model.prior_.details
    return bool(outcome and outcome.link), details.lower, details.upper, details.events


def _same_target(first: AnalyticRegressor, second: AnalyticRegressor) -> bool:
    ours = first.state_.data
    theirs = second.state_.data
    sd = ours.spread(centred=True)[-1]
    return bool(
        np.isclose(theirs.count, ours.count, rtol=_SAME_TARGET, atol=0)
        and np.isclose(theirs.spread(centred=True)[-1], sd, rtol=_SAME_TARGET, atol=0)
        and np.isclose(theirs.mean[-1], ours.mean[-1], rtol=_ROUNDING, atol=_SAME_TARGET * sd)
    )


def _same_flat_columns(first: AnalyticRegressor, second: AnalyticRegressor) -> bool:
    ours = _fingerprints(first, ~first.prior_.penalised)
    theirs = _fingerprints(second, ~second.prior_.penalised)
    return ours.shape == theirs.shape and np.allclose(
        np.sort(ours, axis=0), np.sort(theirs, axis=0), rtol=_SAME_COLUMN, atol=0
    )


def _fingerprints(model: AnalyticRegressor, chosen: Array) -> Array:
    """xᵀx and |xᵀy| for each chosen column, which identify it whatever its name and place."""
    root = model.state_.data.root(centred=model.prior_.flat_intercept)
    columns = root[:, :-1][:, chosen]
    return np.column_stack([sum_of_squares(columns.T), np.abs(root[:, -1] @ columns)])


def _improper_power(model: AnalyticRegressor, name: str) -> float | None:
    """k, where the scale has the improper prior p(log s) = s⁻ᵏ."""
    prior = model.prior_.hyperpriors.get(name)
    return prior.pseudo_data[0] if isinstance(prior, Conjugate) and not prior.proper else None


def _difference_of_scales(first: AnalyticRegressor, second: AnalyticRegressor) -> str | None:
    """A flat prior has density 1 per unit of the scale, so it cancels only where that is the same quantity."""
    ours = first.prior_.block
    theirs = second.prior_.block
    if ours.prior.name != theirs.prior.name:
        return "the family of prior whose scale has an improper prior"
    if ours.relative != theirs.relative:
        return "whether the improper prior_scale is relative to the noise"
    if ours.standardised != theirs.standardised:
        return "whether the improper prior_scale is standardised"
    if ours.standardised:
        return None
    # The scale is then per unit of the columns, which only a column that both have can tie together.
    pairs = _fingerprints(first, ours.columns)[:, None], _fingerprints(second, theirs.columns)
    shared = np.isclose(*pairs, rtol=_SAME_COLUMN, atol=0).all(axis=-1).any()
    return None if shared else "the columns that give the improper prior_scale its units"
