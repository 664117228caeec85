"""The scikit-learn interface that the analytic and the sampled estimator share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import fields, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from . import density
from .arguments import AUTO, Arguments, Terms
from .arrays import Array, threads_for
from .data import audit, leverage, partitions
from .data.rows import Rows, check_columns, check_rows, feature_names, per_row
from .data.summary import Summary
from .errors import listed
from .levels import require_within_limits
from .likelihoods.choice import likelihood_of
from .likelihoods.outcome import ImpossibleTargetError, Observed, Outcome
from .model import NOISE_SD, PRIOR_SCALE, Model
from .posterior.components import Components
from .posterior.distributions.frozen import Distribution, interval_levels
from .posterior.joint import Posterior
from .priors.base import PRIORS
from .priors.scales import positive_number
from .regression import Draws, repeated
from .state import State

StateT = TypeVar("StateT", bound=State)

_DRAWS_FOR_WEIGHTS = 4000


@contextmanager
def unchanged_on_error(estimator: object) -> Iterator[None]:
    """A call that fails leaves the estimator as it was."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


class BayesianRegressor(RegressorMixin, BaseEstimator, ABC, Generic[StateT]):  # type: ignore[misc]
    """y = intercept + X·w + noise. It keeps a summary of the data, and the rows too unless the noise is normal."""

    _state: StateT
    _terms = Terms()

    def __init__(
        self,
        prior: Any = AUTO,
        *,
        noise: Any = None,
        intercept_prior: Any = None,
        fit_intercept: bool = True,
        standardize: bool | str = "auto",
        unpenalized: Any = (),
        likelihood: Any = "normal",
        weight_kind: str | None = None,
    ) -> None:
        self.prior = prior
        self.noise = noise
        self.intercept_prior = intercept_prior
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.unpenalized = unpenalized
        self.likelihood = likelihood
        self.weight_kind = weight_kind

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __dir__(self) -> list[str]:
        """Results are left out, since a notebook's display reads all that is listed, and reading one can sample."""
        return [name for name in object.__dir__(self) if not isinstance(getattr(type(self), name, None), property)]

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. A name such as ``prior__scale`` replaces the prior with a changed copy."""
        for name in ("prior", "intercept_prior"):
            start = f"{name}__"
            if changes := {key.removeprefix(start): params.pop(key) for key in list(params) if key.startswith(start)}:
                prior = PRIORS.instance(params.get(name, getattr(self, name)) or "gaussian")
                known = [field.name for field in fields(prior)]
                if unknown := sorted(set(changes) - set(known)):
                    raise ValueError(f"{prior!r} has no argument {listed(unknown)}. It has {listed(known) or 'none'}.")
                params[name] = replace(prior, **changes)
        super().set_params(**params)
        return self

    # Fitting

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, d) and y of shape (n,). ``weight_kind`` says what a sample weight means."""
        with unchanged_on_error(self):
            self._absorb(None, X, y, sample_weight)
            _ = self.posterior_.mean  # Results are found when first read, so this is what solves or samples.
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, discount: float = 1.0) -> Self:
        """Add rows. Any batching ends at the posterior of one fit, which is found when results are next read.

        From now on, each earlier row counts ``discount`` times as much as it did.
        """
        if positive_number(discount, "discount") > 1:
            raise ValueError(
                f"discount is the share that earlier rows keep, so it cannot be {discount!r}. Pass at most 1."
            )
        with unchanged_on_error(self):
            self._absorb(self._state if self.__sklearn_is_fitted__() else None, X, y, sample_weight, discount)
        return self

    def _absorb(self, earlier: State | None, X: Any, y: Any, sample_weight: Any, discount: float = 1.0) -> None:
        first = earlier is None
        if earlier is not None:
            earlier.data.require_whole()
        require_within_limits(self._terms)
        rows = None
        arguments, details = self.arguments(), self._terms.details
        likelihood = likelihood_of(arguments)
        needs_rows = not likelihood.is_gaussian
        if needs_rows and earlier is not None and earlier.data.rows is None:
            raise ValueError(
                f"This {likelihood.title} likelihood needs the earlier rows, which normal noise did not keep. Call fit."
            )
        if partitions.is_partitioned(X):
            if needs_rows:
                raise ValueError(
                    f"This {likelihood.title} likelihood needs all the rows in memory, so it takes no Dask input. "
                    "Call compute() on it first, or use normal noise."
                )
            check_columns(self, partitions.header(X), reset=first, allow_empty=True)
            data = partitions.summarise_partitions(X, y, sample_weight, self.weight_kind, self._terms.widths)
        else:
            rows = check_rows(self, X, y, sample_weight, reset=first).of_kind(self.weight_kind)
            data = partitions.summarise_rows(rows, self._terms.widths, len(details.columns))
            if needs_rows and data is not None:
                data = replace(data, rows=rows.copied())
        parts = [(data, 1.0)] if data else []
        if earlier is not None:
            parts.append((earlier.data, discount / earlier.data.count_per_weight))
            kept = earlier.data.as_weighted().discounted(discount)
            data = kept.merge(data) if data else kept
            arguments = replace(arguments, defaults=earlier.arguments.defaults)
        if data is None:
            raise ValueError("There are no rows to fit: X is empty or every sample_weight is zero. Pass at least one.")
        # Partitions are not at hand for a second look, and cells or kept rows give rows away as they stand.
        can_hide = data.cells is None and not needs_rows and (earlier is None or earlier.data.hides_rows)
        with threads_for(len(data.factor) ** 3):
            data = replace(data, hides_rows=can_hide and rows is not None and leverage.hides(data, rows))
        if self.weight_kind == "sampling":
            data = data.at_effective_size()
        if earlier is not None or self.weight_kind == "sampling":
            data = data.audited(*((part, share * data.count_per_weight) for part, share in parts))
        if isinstance(likelihood, Outcome) and data.rows and rows:
            _require_possible(likelihood, data, len(rows.y), arguments)
        if earlier is not None and not _keeps_the_levels(earlier.arguments.terms, arguments.terms):
            data = replace(data, audit=np.inf)
        self._state = self._new_state(data, arguments, _counted(rows, data) if first and rows else None)

    @abstractmethod
    def _new_state(self, data: Summary, arguments: Arguments, rows: Rows | None) -> StateT:
        """``rows`` is given when it holds all the data."""

    # Results

    @property
    def posterior_(self) -> Posterior[Components]:
        """The joint posterior, intercept first: ``names``, ``mean``, ``cov``, ``marginal``, ``contrast``, ``rvs``."""
        return self.state_.posterior

    @property
    def prior_(self) -> Model:
        """The prior with its defaults settled. Print it."""
        return deepcopy(self.state_.regression.model)

    @property
    def notes_(self) -> list[str]:
        """What a reader of this fit should be told, in plain words."""
        return list(self.state_.prepared.notes)

    @property
    def n_samples_seen_(self) -> float:
        """How many rows have been fitted: the sum of any counts, or the effective number under sampling weights."""
        return self.state_.data.count

    @property
    def coef_(self) -> Array:
        return self.state_.regression.weights(self.posterior_.mean)

    @property
    def intercept_(self) -> float:
        return float(self.posterior_.mean[0]) if self.state_.stated.intercept else 0.0

    @property
    def map_coef_(self) -> Array:
        """The mode of the weights at ``map_scales_``: ridge, the lasso with exact zeros, or least squares.

        A sparse prior or Student-t noise gives several peaks: docs/methods.md says which this is.
        """
        return self.state_.regression.weights(self.state_.mode).copy()

    @property
    def map_intercept_(self) -> float:
        return float(self.state_.mode[0]) if self.state_.stated.intercept else 0.0

    @property
    def map_scales_(self) -> dict[str, Any]:
        """Each scale as given, or else its posterior median. Centred group terms give what their medians come to."""
        scales: dict[str, Any] = self.state_.stated.reported_at(self.state_.median_scales)
        block = self.state_.stated.block
        if not self.state_.stated.has_noise_sd:
            del scales[NOISE_SD]
        if not block.columns.any() or getattr(block.prior, "cov", None) is not None:
            del scales[PRIOR_SCALE]
        elif isinstance(block.prior.scale, tuple):
            scales[PRIOR_SCALE] = np.array(block.prior.scale)
        elif isinstance(block.prior.scale, dict):
            scales[PRIOR_SCALE] = dict(block.prior.scale)
        return scales

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per parameter: mean, sd, equal-tailed interval, P(> 0), and the mean × the column's sd."""
        return self.state_.table(prob)

    def subsets(self, count: int = 10) -> pd.DataFrame:
        """Under a spike-and-slab prior, the most probable sets of columns: ``included``, ``size``, ``probability``."""
        if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
            raise ValueError(f"count cannot be {count!r}. Pass a whole number of at least 1.")
        return self.state_.subsets_table(count)

    def row_weights(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Array:
        """How much the noise lets each row count: about 1 for an ordinary row, and near 0 for an outlier.

        Under Student-t noise it is the posterior mean of (ν + 1) / (ν + z²), where z is the row's residual over the
        noise's scale. Without X, the rows are the fitted ones, in their order.
        """
        fitted = self.state_
        if X is None and (y is not None or sample_weight is not None):
            raise ValueError("row_weights was given y or sample_weight without X. Pass X and y, or nothing.")
        if X is None:
            fitted.data.require_whole()
        rows = fitted.data.rows if X is None else self.observed_rows(X, y, sample_weight)
        if rows is None:
            raise ValueError("Under normal noise every row has the weight 1. Fit with likelihood='student'.")
        if fitted.stated.likelihood.is_gaussian or fitted.stated.outcome:
            return np.ones(len(rows.y))
        draws = fitted.draws(_DRAWS_FOR_WEIGHTS)
        ordinary = fitted.stated.additive.weights(np.ones(1), draws.scales).mean()  # Of a row one scale away.
        return np.asarray(density.row_weights(fitted.regression, draws, rows) / ordinary)

    def predictive(self, X: Any, noise: bool = True, *, sample_weight: Any = None) -> Distribution:
        """The distribution of a new observation at each row of X, or of the line with ``noise=False``.

        Where weights are precisions, ``sample_weight`` gives those of the new rows. By default they are 1.
        """
        # The distribution reads its rows whenever it is used, and the caller may have changed X by then.
        return self._predictive(self.new_rows(X).copy(), noise, sample_weight)

    def predict(self, X: Any, return_std: bool = False, *, sample_weight: Any = None) -> Any:
        """The predictive mean, shape (n,), and with ``return_std`` also the sd of a new observation."""
        predictive = self._predictive(self.new_rows(X), True, sample_weight)
        return (predictive.mean(), predictive.std()) if return_std else predictive.mean()

    def predict_interval(self, X: Any, prob: float = 0.95, noise: bool = True, *, sample_weight: Any = None) -> Array:
        """Equal-tailed limits, shape (n, 2), for a new observation, or for the line with ``noise=False``."""
        levels = interval_levels(prob)[:, None]
        return np.asarray(self._predictive(self.new_rows(X), noise, sample_weight).ppf(levels).T)

    def _predictive(self, rows: Array, noise: bool, sample_weight: Any) -> Distribution:
        predictive = self.posterior_.predictive(rows, noise)
        if sample_weight is None:
            return predictive
        if self.state_.arguments.weight_kind != "precision":
            raise ValueError("A count does not change a row's prediction. Leave sample_weight out, or fit precisions.")
        if np.isscalar(sample_weight):
            sample_weight = np.full(rows.shape[0], sample_weight)
        precision = per_row(sample_weight, "sample_weight", rows.shape[0])
        if (precision <= 0).any():
            raise ValueError(f"sample_weight is not above 0 at row {np.argmax(precision <= 0)}. Pass 1 / its variance.")
        return predictive.with_precision(precision)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictive mean."""
        return float(super().score(*partitions.in_memory(X, y, sample_weight)))

    def log_likelihood(self, coef: ArrayLike, intercept: ArrayLike = 0.0, *, noise_sd: float | None = None) -> Any:
        """log p(y | w) = −n log(σ√2π) − RSS / 2σ² on the fitted data, for ``coef`` of shape (..., d).

        σ defaults to that of ``map_scales_``. Under Student-t noise it is the sum of the rows' t densities.
        """
        draws, shape = self._points(coef, intercept, noise_sd)
        return density.log_likelihood(self.state_.regression, draws).reshape(shape)[()]

    def log_posterior(self, coef: ArrayLike, intercept: ArrayLike = 0.0) -> Any:
        """log p(y | w) + log p(w) at ``map_scales_``: the log posterior up to a constant, greatest at the MAP."""
        regression = self.state_.regression
        if regression.model.baselines:
            raise ValueError(
                "This prior gives each level of a category its own weight, which the differences between levels do not "
                "determine. Use to_arviz, or pymc_model."
            )
        draws, shape = self._points(coef, intercept, None)
        log_prior = density.log_coefficient_priors(regression, draws)
        return (density.log_likelihood(regression, draws) + log_prior).reshape(shape)[()]

    def _points(self, coef: ArrayLike, intercept: ArrayLike, noise_sd: float | None) -> tuple[Draws, tuple[int, ...]]:
        """The given coefficients as draws, and the shape that they broadcast to."""
        regression = self.state_.regression
        if regression.model.groupings:
            raise ValueError(
                "With group effects, the weights alone do not determine the likelihood. Use to_arviz or loo."
            )
        width = regression.data.width
        coef = np.atleast_1d(np.asarray(coef, dtype=float))
        if coef.shape[-1] != width:
            raise ValueError(f"coef has shape {coef.shape}. Its last axis must hold the {width} weights.")
        if not regression.model.intercept and np.any(intercept):
            raise ValueError("This model has no intercept. Leave intercept at 0, or fit with fit_intercept=True.")
        shape = np.broadcast_shapes(coef.shape[:-1], np.shape(intercept))
        points = np.empty((*shape, width + 1))
        points[..., 0] = intercept
        points[..., 1:] = coef
        theta = regression.theta(
            points[..., 1 - regression.model.intercept :].reshape(-1, regression.coefficient_count)
        )
        if noise_sd is not None and not regression.model.has_noise_sd:
            raise ValueError("This model has no single noise sd. Leave noise_sd out.")
        scales = dict(self.state_.median_scales)
        scales[NOISE_SD] = positive_number(scales[NOISE_SD] if noise_sd is None else noise_sd, NOISE_SD)
        return Draws(theta, repeated(scales, len(theta))), shape

    # For the rest of bayestwin. These are not part of the public interface.

    @property
    def state_(self) -> StateT:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        return self._state

    def arguments(self) -> Arguments:
        """A copy of the model's arguments as they stand now. Those of the last fit are in ``state_``."""
        names = [field.name for field in fields(Arguments) if field.name not in ("terms", "defaults")]
        return Arguments(**{name: deepcopy(getattr(self, name)) for name in names}, terms=self._terms)

    def set_terms(self, terms: Terms) -> Self:
        """Say what a formula knows about the columns of later fits."""
        self._terms = terms
        return self

    def restore(self, data: Summary, arguments: Arguments, names: Sequence[str] | None) -> Self:
        """Become the fit to these summarised data. ``names`` are those of the columns, if they had any."""
        self.n_features_in_ = data.width + arguments.terms.further_columns
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        self._terms = arguments.terms
        self._state = self._new_state(data, arguments, None)
        return self

    @contextmanager
    def adding(self, rows: int, weight: float, discount: float) -> Iterator[None]:
        """Audit a caller's batches as a whole: so many rows of positive weight, with this sum, after one discount."""
        earlier = self._state.data.total if self.__sklearn_is_fitted__() else 0.0
        yield
        expected = discount * earlier + (rows if self.weight_kind == "precision" else weight)
        data = self._state.data
        self._state.data = replace(data, audit=max(data.audit, abs(data.total / expected - 1) / audit.ROUNDING))

    def feature_names(self) -> list[str]:
        return feature_names(self)

    def new_rows(self, X: Any) -> Array:
        """X, checked against the fitted columns. A sparse matrix stays sparse."""
        _ = self.state_
        if not partitions.is_partitioned(X):
            return check_columns(self, X, reset=False)
        parts = partitions.computed_parts(X)
        return np.vstack([check_columns(self, part, reset=False, allow_empty=True) for part in parts])

    def observed_rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        """Rows with their y, checked against the fitted columns, as dense arrays in memory."""
        fitted = self.state_
        rows = partitions.gathered(self, X, y, sample_weight, reset=False).of_kind(fitted.arguments.weight_kind)
        return _counted(rows, fitted.data)


def _counted(rows: Rows, data: Summary) -> Rows:
    """With any sampling weights scaled as those of the summary were."""
    return rows if data.count_per_weight == 1 else rows._replace(counts=data.count_per_weight * rows.each_count)


def _require_possible(outcome: Outcome, data: Summary, new: int, arguments: Arguments) -> None:
    """All the rows are judged together, and a fault is told by its place among the last so many."""
    assert data.rows is not None
    try:
        outcome.require(data.rows, Observed.of(data.rows, data.width, arguments.terms.details), arguments.weight_kind)
    except ImpossibleTargetError as error:
        error.row -= len(data.rows.y) - new
        raise


def _keeps_the_levels(earlier: Terms, later: Terms) -> bool:
    """The summary knows a level by its number, so new levels must come after the known ones."""
    pairs = zip(earlier.groupings, later.groupings, strict=True)
    return all(after.levels[: len(before.levels)] == before.levels for before, after in pairs)
