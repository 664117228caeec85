"""The scikit-learn interface that the analytic and the sampled estimator share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from . import density, partitions
from .arrays import Array
from .distributions.frozen import Distribution, interval_levels
from .fitted import Fitted
from .inputs import Rows, check_columns, check_rows, feature_names
from .posterior import Posterior
from .problem import Draws
from .resolved import PRIOR_SCALE, ResolvedPrior, Specification
from .scale_priors import positive_number
from .summary import Summary

FittedT = TypeVar("FittedT", bound=Fitted)


@contextmanager
def unchanged_on_error(estimator: object) -> Iterator[None]:
    """A call that fails leaves the estimator as it was."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


class BayesianRegressor(RegressorMixin, BaseEstimator, ABC, Generic[FittedT]):  # type: ignore[misc]
    """y = intercept + X·w + Normal(0, noise_sd²). It keeps a summary of the data, never the rows."""

    _state: FittedT

    def __init__(
        self,
        prior: Any = "gaussian",
        *,
        noise: Any = None,
        fit_intercept: bool = True,
        standardize: bool | str = "auto",
        unpenalized: Any = (),
    ) -> None:
        self.prior = prior
        self.noise = noise
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.unpenalized = unpenalized

    @abstractmethod
    def _new_state(self, data: Summary, rows: Rows | None) -> FittedT:
        """``rows`` is given when it holds all the data."""

    def _specification(self) -> Specification:
        return Specification(self.prior, self.noise, self.fit_intercept, self.standardize, self.unpenalized)

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    @property
    def state_(self) -> FittedT:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        return self._state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, d) and y of shape (n,). A sample weight of 3 means the row three times."""
        with unchanged_on_error(self):
            self._absorb(None, X, y, sample_weight)
            _ = self.state_.posterior.mean
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. Any batching ends at the posterior of one fit, which is found when results are next read."""
        with unchanged_on_error(self):
            self._absorb(self._state.data if self.__sklearn_is_fitted__() else None, X, y, sample_weight)
        return self

    def _absorb(self, earlier: Summary | None, X: Any, y: Any, sample_weight: Any) -> None:
        rows = None
        if partitions.is_partitioned(X):
            check_columns(self, partitions.header(X), reset=not earlier, allow_empty=True)
            batch = partitions.summarise_partitions(X, y, sample_weight)
        else:
            rows = check_rows(self, X, y, sample_weight, reset=not earlier)
            batch = partitions.summarise_rows(*rows)
        data = partitions.merge(earlier, batch)
        if data is None:
            raise ValueError("There are no rows to fit: X is empty or every sample_weight is zero. Pass at least one.")
        self._state = self._new_state(data, None if earlier else rows)

    def _features(self) -> list[str]:
        return feature_names(self)

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        data, rows = self.state_.data, check_rows(self, X, y, sample_weight, reset=False)
        if data.mismatch(*rows) > 1:
            raise ValueError(
                "These are not the rows that the model was fitted to. Pass the same X, y and sample_weight, "
                "with every batch, in any order."
            )
        return rows

    def _new_rows(self, X: Any) -> Array:
        _ = self.state_
        if not partitions.is_partitioned(X):
            return check_columns(self, X, reset=False)
        return np.vstack(
            [check_columns(self, part, reset=False, allow_empty=True) for part in partitions.computed_parts(X)]
        )

    @property
    def posterior_(self) -> Posterior:
        """The joint posterior, intercept first: ``names``, ``mean``, ``cov``, ``marginal``, ``contrast``, ``rvs``."""
        return self.state_.posterior

    @property
    def prior_(self) -> ResolvedPrior:
        """The prior with its defaults settled. Print it."""
        return self.state_.problem.prior

    @property
    def notes_(self) -> list[str]:
        """What a reader of this fit should be told, in plain words."""
        return list(self.state_.notes)

    @property
    def n_samples_seen_(self) -> float:
        """The sum of the sample weights."""
        return self.state_.data.count

    @property
    def coef_(self) -> Array:
        return self.state_.problem.weights(self.posterior_.mean)

    @property
    def intercept_(self) -> float:
        return float(self.posterior_.mean[0]) if self.prior_.intercept else 0.0

    @property
    def map_coef_(self) -> Array:
        """The mode of the weights at ``map_scales_``: ridge, the lasso with exact zeros, or least squares."""
        return self.state_.problem.weights(self.state_.mode)

    @property
    def map_intercept_(self) -> float:
        return float(self.state_.mode[0]) if self.prior_.intercept else 0.0

    @property
    def map_scales_(self) -> dict[str, Any]:
        """``noise_sd`` and ``prior_scale`` as given, or else their posterior medians."""
        scales: dict[str, Any] = dict(self.state_.median_scales)
        stated = getattr(self.prior_.stated, "scale", None)
        if self.prior_.flat or self.prior_.unit.ndim == 2:
            del scales[PRIOR_SCALE]
        elif isinstance(stated, tuple | dict):
            scales[PRIOR_SCALE] = np.array(stated) if isinstance(stated, tuple) else dict(stated)
        return scales

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per parameter: mean, sd, equal-tailed interval, P(> 0), and the mean × the column's sd."""
        return self.state_.table(prob)

    def predictive(self, X: Any) -> Distribution:
        """The distribution of a new observation at each row of X."""
        return self.posterior_.predictive(self._new_rows(X))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean, shape (n,), and with ``return_std`` also the sd of a new observation."""
        predictive = self.predictive(X)
        return (predictive.mean(), predictive.std()) if return_std else predictive.mean()

    def predict_interval(self, X: Any, prob: float = 0.95, noise: bool = True) -> Array:
        """Equal-tailed limits, shape (n, 2), for a new observation, or for the line with ``noise=False``."""
        levels = interval_levels(prob)[:, None]
        return np.asarray(self.posterior_.predictive(self._new_rows(X), noise).ppf(levels).T)

    def log_likelihood(self, coef: ArrayLike, intercept: ArrayLike = 0.0, *, noise_sd: float | None = None) -> Any:
        """log p(y | w) = −n log(σ√2π) − RSS / 2σ² on the fitted data, for ``coef`` of shape (..., d).

        σ defaults to that of ``map_scales_``.
        """
        draws, shape = self._points(coef, intercept, noise_sd)
        return density.log_likelihood(self.state_.problem, draws).reshape(shape)[()]

    def log_posterior(self, coef: ArrayLike, intercept: ArrayLike = 0.0) -> Any:
        """log p(y | w) + log p(w) at ``map_scales_``: the log posterior up to a constant, greatest at the MAP."""
        problem, (draws, shape) = self.state_.problem, self._points(coef, intercept, None)
        values = density.log_likelihood(problem, draws) + density.log_weight_priors(problem, draws).sum(axis=1)
        return values.reshape(shape)[()]

    def _points(self, coef: ArrayLike, intercept: ArrayLike, noise_sd: float | None) -> tuple[Draws, tuple[int, ...]]:
        problem, coef = self.state_.problem, np.atleast_1d(np.asarray(coef, dtype=float))
        if coef.shape[-1] != problem.data.width:
            raise ValueError(f"coef has shape {coef.shape}. Its last axis must hold the {problem.data.width} weights.")
        if not problem.prior.intercept and np.any(intercept):
            raise ValueError("This model has no intercept. Leave intercept at 0, or fit with fit_intercept=True.")
        shape = np.broadcast_shapes(coef.shape[:-1], np.shape(intercept))
        points = np.empty((*shape, problem.data.width + 1))
        points[..., 0], points[..., 1:] = intercept, coef
        theta = problem.theta(points[..., -problem.size :].reshape(-1, problem.size))
        noise, scale = self.state_.median_scales.values()
        noise = positive_number(noise if noise_sd is None else noise_sd, "noise_sd")
        return Draws(theta, np.full(len(theta), noise), np.full(len(theta), scale)), shape
