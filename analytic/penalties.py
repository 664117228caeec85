"""Priors as penalties: scikit-learn's ``alpha`` both ways, and coefficient paths."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .estimator import AnalyticRegressor
from .priors.base import PRIORS, WeightPrior
from .priors.scales import positive_number


def ridge_alpha(scale: float, noise_sd: float) -> float:
    """``Ridge(alpha=σ²/τ²)`` is the mode under ``Gaussian(scale=τ)`` with ``noise=σ``."""
    return (positive_number(noise_sd, "noise_sd") / positive_number(scale, "scale")) ** 2


def gaussian_scale(alpha: float, noise_sd: float) -> float:
    """τ = σ/√alpha: the inverse of ``ridge_alpha``."""
    return positive_number(noise_sd, "noise_sd") / math.sqrt(positive_number(alpha, "alpha"))


def lasso_alpha(scale: float, noise_sd: float, n_samples: float) -> float:
    """``Lasso(alpha=σ²/(n·b))`` is the mode under ``Laplace(scale=b)`` with ``noise=σ``."""
    variance = positive_number(noise_sd, "noise_sd") ** 2
    return variance / (positive_number(n_samples, "n_samples") * positive_number(scale, "scale"))


def laplace_scale(alpha: float, noise_sd: float, n_samples: float) -> float:
    """b = σ²/(n·alpha): the inverse of ``lasso_alpha``, which is its own inverse."""
    return lasso_alpha(positive_number(alpha, "alpha"), noise_sd, n_samples)


def coefficient_path(
    X: Any, y: Any, scales: Any, *, prior: Any = "gaussian", sample_weight: Any = None, **options: Any
) -> pd.DataFrame:
    """The MAP weights, one row for each of the prior's fixed ``scales`` and one column per feature.

    ``prior`` gives the family and the mean; ``options`` go to ``AnalyticRegressor``. Pass ``noise=`` a
    number for the classical path, since a learned noise sd is learned afresh at each scale.
    """
    stated = PRIORS.instance(prior)
    if not isinstance(stated, WeightPrior):
        raise ValueError("A flat prior has no scale to vary. Pass prior='gaussian' or 'laplace'.")
    index = pd.Index([positive_number(scale, "Each of scales") for scale in np.ravel(scales)], name="scale")
    model = AnalyticRegressor(replace(stated, scale=1.0), **options).partial_fit(X, y, sample_weight)
    path = []
    for scale in index:
        arguments = replace(model.state_.arguments, prior=replace(stated, scale=scale))
        path.append(model.restore(model.state_.data, arguments, model.feature_names()).map_coef_)
    return pd.DataFrame(path, index=index, columns=model.feature_names())
