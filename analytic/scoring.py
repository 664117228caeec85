"""Judging and ranking fitted models: held-out scores, and evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .arrays import Array, log_sum_exp
from .distributions.frozen import Distribution, interval_levels
from .estimator import AnalyticRegressor
from .inputs import per_row
from .resolved import NOISE_SD
from .scale_priors import Conjugate


def _predictive(estimator: Any, X: Any, y: Any) -> tuple[Distribution, Array]:
    estimator = getattr(estimator, "best_estimator_", estimator)
    if isinstance(estimator, Pipeline):
        return _predictive(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X, y)
    if hasattr(estimator, "target_values"):
        y = estimator.target_values(X, y)
    predictive = estimator.predictive(X)
    return predictive, per_row(y, "y", predictive.shape[0])


def log_density_score(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """The mean log predictive density of held-out rows; higher is better. Usable as ``scoring=``."""
    predictive, y = _predictive(estimator, X, y)
    return float(np.average(predictive.logpdf(y), weights=sample_weight))


def coverage_score(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None, *, prob: float = 0.95) -> float:
    """The share of held-out rows inside their predictive interval; near ``prob`` is best. Usable as ``scoring=``."""
    lower, upper = interval_levels(prob)
    predictive, y = _predictive(estimator, X, y)
    level = predictive.cdf(y)
    return float(np.average((lower <= level) & (level <= upper), weights=sample_weight))


def rank_by_evidence(models: Mapping[str, AnalyticRegressor]) -> pd.DataFrame:
    """Models, best first, with their log evidence, log Bayes factor against the best, and probability.

    The probabilities assume equal prior odds. An improper prior has an arbitrary constant, so models
    are refused unless they share their y, sample weights and improper factors.
    """
    if not models or not all(isinstance(model, AnalyticRegressor) for model in models.values()):
        raise ValueError("rank_by_evidence takes a dict of names to fitted AnalyticRegressors, with at least one.")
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
    def target(model: AnalyticRegressor) -> Array:
        data = model.state_.data
        return np.array([data.count, data.spread(centred=True)[-1], data.mean[-1]])

    def improper_scales(model: AnalyticRegressor) -> list[tuple[str, float]]:
        priors = model.prior_.hyperpriors.items()
        return [(name, p.pseudo_data[0]) for name, p in priors if isinstance(p, Conjugate) and not p.proper]

    def flat_columns(model: AnalyticRegressor) -> Array:
        """Cross products with themselves and y, which identify the columns whatever their names and order."""
        root = model.state_.data.root(centred=model.prior_.intercept)
        flat = root[:, :-1][:, ~model.prior_.penalised]
        return np.concatenate([np.sort((flat * flat).sum(axis=0)), np.sort(np.abs(root[:, -1] @ flat))])

    ours, theirs = target(first), target(second)
    if (np.abs(ours - theirs) > 1e-9 * ours[[0, 1, 1]] + 1e-14 * abs(ours)).any():
        return "y or the sample weights"
    if first.prior_.intercept != second.prior_.intercept:
        return "the flat intercept"
    ours, theirs = flat_columns(first), flat_columns(second)
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=1e-7, atol=0):
        return "their unpenalized columns"
    if different := set(improper_scales(first)) ^ set(improper_scales(second)):
        return f"the improper prior of {NOISE_SD if NOISE_SD in dict(different) else 'prior_scale'}"
    return None
