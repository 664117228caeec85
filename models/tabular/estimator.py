"""Either estimator, on a raw DataFrame."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import NotFittedError

from ...analytic import AnalyticRegressor
from ...analytic.interface import (
    LIKELIHOODS,
    Array,
    BayesianRegressor,
    ImpossibleTargetError,
    is_partitioned,
    unchanged_on_error,
    warn,
)
from ..samplers.settings import whole_number
from . import means, targets
from .averages import Averages
from .codings import codings
from .effects import Effects, Together, in_percent
from .encoding import Encoding
from .evaluation import State
from .expression import Expression
from .formula import term_label
from .frames import as_frame, place, require_columns, warn_of_gaps
from .functions import MOST_DEGREE
from .groups import natural_order
from .partitioned import Partitioned
from .roles import Request, learn_from
from .screening import Screening
from .shifted import Shifted
from .training import Extent

_TRIALS_ALONE = "With cbind(), each row counts by its trials, and takes no other weight. Leave the weights out."


class FirstFit(NamedTuple):
    """What was asked for and what was learned, safe from whatever later calls change. The check starts from it."""

    formula: str | None
    estimator: BayesianRegressor[Any]
    """Unfitted."""
    group_scale: Any
    noise_by: str | None
    levels: dict[str, list[str]]
    constants: State
    rows: int
    """How many rows of positive weight those were learned from. It is 0 for a loaded model."""


class TableRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Encodes categories, powers or a formula, and fits ``estimator`` to the result.

    Fitted attributes that it lacks, such as ``coef_``, ``posterior_`` and ``idata_``, are those of ``estimator_``.

    Parameters
    ----------
    estimator : AnalyticRegressor or MCMCRegressor, default ``AnalyticRegressor()``
    formula : str, optional
        Such as ``"log(Salary) ~ Hits * League + poly(Years, 2)"``. Without one, every column is a predictor.
    degree : int
        Without a formula, the highest power of each numeric column.
    group_scale : float, scale prior, "evidence", None, or a dict of these by name
        The sd of group effects such as ``(1 | g)``, and of smooths, in their own units; or how to learn it.
    noise_by : str, optional
        A column, each of whose levels has a noise sd of its own.
    as_written : list of str
        Columns that mean what they say, though they look like missing codes, totals, misspelt levels or row numbers,
        or lie far outside a spline's range. Those named for the first fit hold for all later rows too.
    """

    estimator_: BayesianRegressor[Any]
    encoding_: Encoding
    first_fit: FirstFit
    _weight_by_row: pd.Series | None = None
    _admitted: pd.Index | None = None

    def __init__(
        self,
        estimator: Any = None,
        formula: str | None = None,
        *,
        degree: int = 1,
        group_scale: Any = None,
        noise_by: str | None = None,
        as_written: Any = (),
    ) -> None:
        self.estimator = estimator
        self.formula = formula
        self.degree = degree
        self.group_scale = group_scale
        self.noise_by = noise_by
        self.as_written = as_written

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_") and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"This TableRegressor has no {name!r}. If that is a result, call fit first.")

    @property
    def feature_names_in_(self) -> Array:
        """The table's columns that predictions need."""
        return np.array(self.encoding_.columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.encoding_.columns)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """``y`` and ``sample_weight`` are each a column's name or a value per row. A formula may name the target.

        Rows with a missing value are dropped, with a warning. X may be a Dask DataFrame, which is read twice.
        """
        with unchanged_on_error(self):
            frame, lazy = self._at_hand(X, y, sample_weight, None)
            self._learn(Request(frame, y, sample_weight, Extent.ALL))
            self._warn_of_notes()
            self._require_no_totals(frame, y)
            with self.naming_rows():
                rows = self.admitted_rows(frame, y, sample_weight)
                self.estimator_.fit(*(self._lazily(lazy, y, sample_weight) if lazy else rows))
            self._remember_weights(frame, sample_weight)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, discount: float = 1.0) -> Self:
        """Add rows, under the encoding of the first batch. Names given then need not be repeated.

        A grouping takes on their new levels. From now on, each earlier row counts ``discount`` times as much.
        """
        with unchanged_on_error(self):
            frame, lazy = self._at_hand(X, y, sample_weight, vars(self).get("encoding_"))
            if "estimator_" not in vars(self):
                self._learn(Request(frame, y, sample_weight, Extent.FIRST_BATCH))
                self._warn_of_notes()
            self._require_no_totals(frame, y)
            with unchanged_on_error(self.estimator_), self.naming_rows():
                rows = self.admitted_rows(frame, y, sample_weight, is_update=True)
                weights = np.ones(len(rows[1])) if rows[2] is None else rows[2]
                count, total = int(np.count_nonzero(weights)), weights.sum()
                if lazy:
                    rows, count, total = self._lazily(lazy, y, sample_weight), lazy.count, lazy.total
                with self.estimator_.adding(count, total, discount):
                    self.estimator_.partial_fit(*rows, discount=discount)
            self._remember_weights(frame, sample_weight)
        return self

    def _at_hand(self, X: Any, y: Any, weight: Any, known: Encoding | None) -> tuple[pd.DataFrame, Partitioned | None]:
        """The rows to learn from and to screen. Of a Dask DataFrame, those are a sample that has every level."""
        if not (is_partitioned(X) and hasattr(X, "columns")):
            return as_frame(X), None
        lazy = Partitioned(X, y, weight, self.formula, known, self.noise_by)
        return lazy.sample, lazy

    def _lazily(self, lazy: Partitioned, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        """``training_rows`` of all its partitions, once its sample has been admitted."""
        _, sources = self._complete(lazy.sample, y, sample_weight)
        return lazy.encoded(self.encoding_, partial(self._encoded, self.encoding_, sources=sources))

    @contextmanager
    def naming_rows(self, source: str = "") -> Iterator[None]:
        """The estimator tells a target that it cannot hold by its position among the last ``admitted_rows``."""
        try:
            yield
        except ImpossibleTargetError as error:
            target = self.encoding_.target
            fault = error.at(repr(target.label) if target else "y", place(self._admitted, error.row))
            raise ValueError(source + fault) from None
        finally:
            self._admitted = None

    def _remember_weights(self, frame: pd.DataFrame, sample_weight: Any) -> None:
        """Effects are averages over rows, and need row weights that came as values again. They are never saved."""
        self._weight_by_row = None
        if sample_weight is None or isinstance(sample_weight, str) or self.estimator_.weight_kind == "precision":
            return
        values = np.asarray(sample_weight, dtype=float).ravel()
        copies = targets.copies_of(values, frame)
        self.encoding_ = replace(self.encoding_, weight_copies=copies)
        if not copies and self.encoding_.term_columns:
            self._weight_by_row = pd.Series(values).groupby(self._row_keys(frame)).mean()

    def _row_keys(self, frame: pd.DataFrame) -> Array:
        return np.asarray(pd.util.hash_pandas_object(frame[self.encoding_.term_columns]))

    def learn_encoding(
        self, X: Any, y: Any = None, sample_weight: Any = None, baselines: Mapping[str, object] | None = None
    ) -> None:
        """Set ``encoding_`` and an unfitted ``estimator_``, for a caller that feeds in ``admitted_rows`` itself.

        X may be a sample of the rows, without the columns that the formula subtracts. Its categorical columns
        declare just the levels that have rows somewhere. ``baselines`` gives a level by column. The caller shows
        ``encoding_.notes``.
        """
        self._learn(Request(as_frame(X), y, sample_weight, Extent.SAMPLE, baselines or {}))

    def _learn(self, request: Request) -> None:
        estimator = AnalyticRegressor() if self.estimator is None else self.estimator
        if not isinstance(estimator, BayesianRegressor):
            raise ValueError(f"estimator must be an AnalyticRegressor or an MCMCRegressor, not {estimator!r}.")
        degree = whole_number(self.degree, "degree", 1)
        if degree > (MOST_DEGREE if self.formula is None else 1):
            raise ValueError(f"degree must be at most {MOST_DEGREE}, and cannot go with a formula: use poly() there.")
        if not isinstance(self.noise_by, str | None):
            raise ValueError(f"noise_by must be the name of one column, not {self.noise_by!r}.")
        request = replace(
            request,
            as_written=self._as_written(),
            link=LIKELIHOODS.instance(estimator.likelihood).link,
            noise_by=self.noise_by,
            has_precisions=estimator.weight_kind == "precision",
        )
        encoding, intercept, rows = learn_from(request, self.formula, degree, bool(estimator.fit_intercept))
        unpenalized = _expanded(estimator.unpenalized, encoding)
        self.encoding_ = encoding
        Screening(encoding, encoding.as_written).require_plain_levels(request.frame)
        self.estimator_ = clone(estimator).set_params(fit_intercept=intercept, unpenalized=unpenalized)
        if encoding.has_trials:
            if request.sample_weight is not None:
                raise ValueError(_TRIALS_ALONE)
            self.estimator_.set_params(weight_kind="precision")
        self.estimator_.set_terms(replace(encoding.terms(self.group_scale), codings=codings(encoding)))
        self.remember_first_fit(estimator, rows)

    def remember_first_fit(self, estimator: BayesianRegressor[Any], rows: int) -> None:
        asked_and_learned = deepcopy((self.group_scale, self.noise_by, self.encoding_.levels, self.encoding_.state))
        self.first_fit = FirstFit(self.formula, clone(estimator), *asked_and_learned, rows)

    def _as_written(self) -> list[str]:
        return [self.as_written] if isinstance(self.as_written, str) else list(map(str, self.as_written or ()))

    def _screening(self) -> Screening:
        encoding = self._fitted_encoding()
        return Screening(encoding, {*encoding.as_written, *self._as_written()})

    def _require_no_totals(self, frame: pd.DataFrame, y: Any) -> None:
        is_plain = y is None or isinstance(y, str) or self.encoding_.reader.pairs
        values = None if is_plain else targets.source_of(y, "y", frame)
        is_apart = self.encoding_.target is None or self.encoding_.y_is_column
        self._screening().require_no_totals(frame, values if is_apart and isinstance(values, np.ndarray) else None)

    def _warn_of_notes(self) -> None:
        for note in self.encoding_.notes:
            warn(note)

    def _fitted_encoding(self) -> Encoding:
        unwrapped(self)
        return self.encoding_

    def training_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[pd.DataFrame, Array, Array | None]:
        """What ``estimator_`` is fitted to: the encoded X, y less any offset, and the weights, of the complete rows."""
        frame, sources = self._complete(X, y, sample_weight)
        return self._encoded(self.encoding_, frame, sources)

    def admitted_rows(
        self, X: Any, y: Any, sample_weight: Any, *, is_update: bool = False
    ) -> tuple[pd.DataFrame, Array, Array | None]:
        """``training_rows`` that are about to be fitted, so they are screened, and the groupings gain their levels."""
        frame, sources = self._complete(X, y, sample_weight)
        screening = self._screening()
        encoding = screening.admit(frame, None if isinstance(sources[0], Expression) else sources[0])
        rows = self._encoded(encoding, frame, sources)
        if is_update:
            screening.require_near_splines(frame)
        self.encoding_, self._admitted = encoding, frame.index
        terms = self.estimator_.arguments().terms
        self.estimator_.set_terms(replace(terms, groupings=encoding.groupings, details=encoding.stated_details))
        return rows

    def _complete(self, X: Any, y: Any, sample_weight: Any) -> tuple[pd.DataFrame, list[targets.Source]]:
        """The complete rows, and the sources of their target and of any weights."""
        encoding = self._fitted_encoding()
        target, frame = targets.target_source(y, encoding, as_frame(X))
        sources = [target]
        if sample_weight is None:
            sample_weight = encoding.weight
        if sample_weight is not None:
            sources.append(targets.source_of(sample_weight, "sample_weight", frame))

        in_sources = [name for source in sources if isinstance(source, Expression) for name in source.columns]
        in_event = encoding.details.event.columns if encoding.details.event else ()
        complete = _complete_rows(frame, [*encoding.columns, *in_sources, *in_event])
        if complete.all():
            return frame, sources
        return frame[complete], [source if isinstance(source, Expression) else source[complete] for source in sources]

    @staticmethod
    def _encoded(
        encoding: Encoding, frame: pd.DataFrame, sources: list[targets.Source]
    ) -> tuple[pd.DataFrame, Array, Array | None]:
        y = targets.values_of(sources[0], encoding, frame)
        weights = targets.weights_of(sources[1], encoding, frame) if sources[1:] else None
        return encoding.matrix(frame, y), y - encoding.offset(frame), _with_trials(encoding, frame, weights)

    def target_values(self, X: Any, y: Any = None) -> Array:
        """What ``predict`` aims at, per row of X: for ``log(price) ~ …``, the log of the price."""
        encoding = self._fitted_encoding()
        target, frame = targets.target_source(y, encoding, as_frame(X))
        self._screening().require_no_plain_codes(
            frame, None if isinstance(target, Expression) else target, training=True
        )
        return targets.values_of(target, encoding, frame)

    def transform(self, X: Any) -> pd.DataFrame:
        """The numeric columns that ``estimator_`` sees. Other columns, and their order, do not matter."""
        return self._matrix(as_frame(X), groups=True)

    def _matrix(self, frame: pd.DataFrame, groups: bool, y: Array | None = None) -> pd.DataFrame:
        """Without ``groups``, the columns that multiply the group effects are 0."""
        whole = self._fitted_encoding()
        encoding = whole if groups else whole.without_groups
        replace(self._screening(), encoding=encoding).require_predictable(frame)
        matrix = encoding.matrix(frame, y)
        for caution in encoding.cautions(frame):
            warn(caution)
        return matrix.reindex(columns=whole.matrix_names, fill_value=0.0).set_axis(frame.index)

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        return unwrapped(self).summary(prob)

    def subsets(self, count: int = 10) -> pd.DataFrame:
        self._fitted_encoding()
        return self.estimator_.subsets(count)

    def group_effects(self, name: str, prob: float = 0.95) -> pd.DataFrame:
        """The columns of ``summary``, for each level and term of a grouping. Each effect adds to the common weight."""
        table = unwrapped(self).state_.effects_table(name, prob)
        return table.sort_index(level="level", sort_remaining=False, key=lambda levels: levels.map(natural_order))

    def effects(
        self,
        table: Any,
        prob: float = 0.95,
        *,
        together: Together | None = None,
        percent: bool = False,
        sample_weight: Any = None,
    ) -> pd.DataFrame:
        """The columns of ``summary``, for each number's slope and each category against its baseline.

        Each is an average over the table's rows, through all interactions and transforms. ``together`` adds a row for
        each named list of columns, in which all rise by one sd. For a logged target, ``percent`` gives the quantiles
        as changes of the target itself.
        """
        over_rows = self.effects_over(table, sample_weight)
        effects = over_rows.table(prob, together or {})
        for note in over_rows.notes:
            warn(note)
        if not percent:
            return effects
        target = self.encoding_.target
        if target is None or target.log_base is None:
            raise ValueError(
                "Effects are percentages only under a logged target, with nothing added to it. "
                "Fit a formula such as 'log(y) ~ x'."
            )
        return in_percent(effects, target.log_base)

    def joint_effects(
        self, table: Any, prob: float = 0.95, *, together: Together | None = None, sample_weight: Any = None
    ) -> pd.DataFrame:
        """One answer for each column and each interaction, however many weights it has; or else for each named list.

        ``lower``, ``median`` and ``upper`` are of the sd, over the table's rows, of what it adds to the line.
        ``excludes_zero_at`` is the largest probability at which a credible ellipsoid leaves out no effect at all.
        """
        effects = self.effects_over(table, sample_weight)
        return effects.joint_table(
            prob, together or {name: [name] for name in (*effects.variables, *effects.interactions)}
        )

    def means(
        self, table: Any, column: str, by: str | None = None, *, balanced: bool = False, prob: float = 0.95
    ) -> pd.DataFrame:
        """The columns of ``summary``, for the average prediction if all the table's rows had each level of ``column``.

        ``by`` names a second column to set to each of its levels. ``balanced`` weights the levels of the other
        categories equally, as emmeans does.
        """
        return _with_warnings(means.Means(self.effects_over(table), column, by, balanced).table(prob))

    def contrasts(
        self, table: Any, column: str, by: str | None = None, *, balanced: bool = False, prob: float = 0.95
    ) -> pd.DataFrame:
        """The differences of ``means``: a row ``"b - a"`` for each level a and each later level b."""
        return _with_warnings(means.Means(self.effects_over(table), column, by, balanced).contrasts(prob))

    def effects_over(self, table: Any, sample_weight: Any = None) -> Effects:
        """Of the complete rows. They count as in fitting, unless ``sample_weight`` says how."""
        encoding = self._fitted_encoding()
        frame = as_frame(table)
        require_columns(frame, encoding.term_columns)
        if sample_weight is None:
            sample_weight = self._fitted_counts(frame)
        source = targets.source_of(sample_weight, "sample_weight", frame)
        is_named = isinstance(source, Expression)
        complete = _complete_rows(frame, encoding.term_columns + [sample_weight] * is_named)
        frame = frame[complete]
        counts = targets.values_of(source if isinstance(source, Expression) else source[complete], encoding, frame)
        if not (counts >= 0).all() or not counts.any():
            raise ValueError("Effects are averages over rows. Pass complete rows, whose counts are not 0 or below.")
        return Effects(self.estimator_.state_, Averages(encoding, frame[counts > 0], counts[counts > 0]))

    def _fitted_counts(self, frame: pd.DataFrame) -> str | Array:
        """The column of the row weights, or else those that these very rows were fitted with, or else ones."""
        encoding = self.encoding_
        ones = np.ones(len(frame))
        if self.estimator_.weight_kind == "precision":
            return ones
        for name in (encoding.weight, *(encoding.weight_copies or ())):
            if name in frame.columns:
                return str(name)
        if self._weight_by_row is not None:
            counts = self._weight_by_row.reindex(self._row_keys(frame))
            if counts.notna().all():
                return np.asarray(counts)
        if encoding.weight_copies is not None and len(frame) > 1:
            warn(
                "The model was fitted with row weights, but these rows count alike. To weight them, pass sample_weight."
            )
        return ones

    def predictive(self, X: Any, noise: bool = True, *, sample_weight: Any = None, groups: bool = True) -> Any:
        """The distribution of a new observation at each row, or of the line, on the scale of the formula's target.

        Where weights are precisions, ``sample_weight`` gives those of the new rows, by default 1. With
        ``groups=False`` the group effects count as 0, which predicts for the population, and X need not name levels.
        """
        frame = as_frame(X)
        return self._predictive(frame, self._matrix(frame, groups), noise, self._weights(frame, sample_weight))

    def as_recorded(self, X: Any, y: Array, sample_weight: Any = None) -> Any:
        """The predictive that scores rows with these ``target_values``: with their own trials, or censoring."""
        frame = as_frame(X)
        precision = _with_trials(self.encoding_, frame, self._weights(frame, sample_weight))
        return self._predictive(frame, self._matrix(frame, True, y), True, precision)

    def _predictive(self, frame: pd.DataFrame, matrix: pd.DataFrame, noise: bool, precision: Any) -> Any:
        predictive = unwrapped(self).predictive(matrix, noise, sample_weight=precision)
        if self.encoding_.offsets and not self.encoding_.details.holds_offset:
            return Shifted(predictive, self.encoding_.offset(frame))
        return predictive

    def predict(
        self,
        X: Any,
        return_std: bool = False,
        *,
        sample_weight: Any = None,
        original_units: bool = False,
        groups: bool = True,
    ) -> Any:
        """The mean, on the scale of the formula's target. For ``log(y) ~ …``, ``original_units`` gives y's median."""
        if original_units and return_std:
            raise ValueError("An sd does not carry over to the original units. Use predict_interval.")
        if original_units:
            return self._to_original_units(self.predictive(X, sample_weight=sample_weight, groups=groups).median())
        frame = as_frame(X)
        matrix = self._matrix(frame, groups)
        offset = self.encoding_.offset(frame)
        precision = self._weights(frame, sample_weight)
        if not return_std:
            return self.estimator_.predict(matrix, sample_weight=precision) + offset
        mean, sd = self.estimator_.predict(matrix, return_std=True, sample_weight=precision)
        return mean + offset, sd

    def predict_interval(
        self,
        X: Any,
        prob: float = 0.95,
        noise: bool = True,
        *,
        sample_weight: Any = None,
        original_units: bool = False,
        groups: bool = True,
    ) -> Array:
        frame = as_frame(X)
        precision = self._weights(frame, sample_weight)
        limits = unwrapped(self).predict_interval(self._matrix(frame, groups), prob, noise, sample_weight=precision)
        limits = np.asarray(limits + self.encoding_.offset(frame)[:, None])
        return self._to_original_units(limits) if original_units else limits

    def _to_original_units(self, quantiles: Array) -> Array:
        target = self.encoding_.target
        if target is None or target.is_column:
            return quantiles
        if target.inverse is None:
            raise ValueError(f"Only the logarithm of a column can be undone, not {target.label}. Convert it yourself.")
        with np.errstate(over="ignore"):
            return target.inverse(quantiles)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R², on the scale of the formula's target."""
        frame = as_frame(X)
        target = self.target_values(frame, y)
        weights = _with_trials(self.encoding_, frame, self._weights(frame, sample_weight))
        return float(super().score(frame, target, weights))

    def _weights(self, frame: pd.DataFrame, sample_weight: Any) -> Any:
        """The values of a column that is given by name. The estimator checks any others."""
        if not isinstance(sample_weight, str):
            return sample_weight
        source = targets.source_of(sample_weight, "sample_weight", frame)
        return targets.weights_of(source, self._fitted_encoding(), frame)

    def loo(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """``AnalyticRegressor.loo``, for the complete rows."""
        return np.asarray(unwrapped(self).loo(*self.training_rows(X, y, sample_weight)))

    def row_weights(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> pd.Series:
        """The estimator's ``row_weights``, for the complete rows of X under its index, or else for the fitted rows."""
        if X is None:
            return pd.Series(unwrapped(self).row_weights(None, y, sample_weight), name="weight")
        frame, sources = self._complete(X, y, sample_weight)
        values = unwrapped(self).row_weights(*self._encoded(self.encoding_, frame, sources))
        return pd.Series(values, frame.index, name="weight")

    def check(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Any:
        """``MCMCRegressor.check``. With the training rows, it starts from them and the formula's text."""
        return unwrapped(self).check_as(self, X, y, sample_weight)

    def to_arviz(self, X: Any, y: Any = None, sample_weight: Any = None, **options: Any) -> Any:
        """``MCMCRegressor.to_arviz``. For ``log(y) ~ …``, ``log_likelihood`` is that of y, so that targets compare."""
        frame, sources = self._complete(X, y, sample_weight)
        rows = self._encoded(self.encoding_, frame, sources)
        return unwrapped(self).to_arviz(*rows, log_jacobian=self._log_jacobian(frame), **options)

    def _log_jacobian(self, frame: pd.DataFrame) -> Array | float:
        target = self.encoding_.target
        if target is None or target.is_column:
            return 0.0
        try:
            require_columns(frame, target.columns)
            return targets.log_jacobian(self.encoding_, frame, targets.outcomes(target, self.encoding_.columns)[0])
        except ValueError as error:
            warn(f"log_likelihood is that of {target.label}, so compare it only with models of that target. {error}")
            return 0.0


def unwrapped(model: Any) -> Any:
    """The estimator that holds the posterior."""
    if not isinstance(model, TableRegressor):
        return model
    if "estimator_" not in vars(model):
        raise NotFittedError("This TableRegressor is not fitted yet. Call fit or partial_fit first.")
    return model.estimator_


def _with_trials(encoding: Encoding, frame: pd.DataFrame, weights: Any) -> Any:
    """The rows' weights, which for cbind() are their trials."""
    if encoding.target is None or not encoding.has_trials:
        return weights
    trials = encoding.evaluation(encoding.target, frame).trials()
    if weights is not None and not np.array_equal(weights, trials):
        raise ValueError(_TRIALS_ALONE)
    return trials


def _with_warnings(table: pd.DataFrame) -> pd.DataFrame:
    for note in means.notes(table):
        warn(note)
    return table


def _expanded(unpenalized: Any, encoding: Encoding) -> list[Any]:
    """The name of a category, or of a term such as ``poly(x, 2)``, stands for all its columns."""
    if unpenalized is None:
        return []
    if isinstance(unpenalized, str | int):
        unpenalized = [unpenalized]
    blocks = {term_label(block): block for block in encoding.blocks}
    features: list[Any] = []
    for name in unpenalized:
        features += encoding.names(blocks[name]) if name in blocks else [name]
    for smooth, curved in encoding.smooths.items():
        if any(name in features for name in curved):
            raise ValueError(
                f"{smooth.label} cannot be unpenalized, as its penalty is what makes it smooth. Name "
                f"{smooth.inner.label!r} to free its straight part, or use bs() for a spline with no penalty."
            )
    return features


def _complete_rows(frame: pd.DataFrame, needed: list[str]) -> Array:
    """Whether each row has all the needed values. It warns of those that do not."""
    require_columns(frame, needed)
    gaps = frame[list(dict.fromkeys(needed))].isna()
    incomplete = gaps.any(axis=1).to_numpy()
    warn_of_gaps(gaps.any(), incomplete.sum(), len(frame))
    return np.asarray(~incomplete)
