"""Either estimator, on a raw DataFrame."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import NotFittedError

from ...analytic import AnalyticRegressor
from ...analytic.interface import Array, BayesianRegressor, Distribution, listed, unchanged_on_error, warn
from ..samplers.settings import whole_number
from .encoding import Encoding, require_columns
from .expression import MOST_DEGREE, Expression
from .formula import Formula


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
    """

    estimator_: BayesianRegressor[Any]
    encoding_: Encoding

    def __init__(self, estimator: Any = None, formula: str | None = None, *, degree: int = 1) -> None:
        self.estimator = estimator
        self.formula = formula
        self.degree = degree

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_") and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"This TableRegressor has no {name!r}. If that is a result, call fit first.")

    @property
    def _inner(self) -> Any:
        if "estimator_" not in vars(self):
            raise NotFittedError("This TableRegressor is not fitted yet. Call fit or partial_fit first.")
        return self.estimator_

    @property
    def feature_names_in_(self) -> Array:
        """The table's columns that predictions need."""
        return np.array(self.encoding_.columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.encoding_.columns)

    def fit(self, X: pd.DataFrame, y: Any = None, sample_weight: Any = None) -> Self:
        """``y`` and ``sample_weight`` are each a column's name or a value per row. A formula may name the target.

        Rows with a missing value are dropped, with a warning.
        """
        with unchanged_on_error(self):
            self.learn_encoding(X, y, sample_weight)
            self.estimator_.fit(*self.training_rows(X, y, sample_weight))
        return self

    def partial_fit(self, X: pd.DataFrame, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, under the encoding of the first batch. Names given then need not be repeated."""
        with unchanged_on_error(self):
            if "estimator_" not in vars(self):
                self.learn_encoding(X, y, sample_weight)
            self.estimator_.partial_fit(*self.training_rows(X, y, sample_weight))
        return self

    def learn_encoding(self, X: pd.DataFrame, y: Any, sample_weight: Any) -> None:
        X, estimator = _table(X), clone(AnalyticRegressor() if self.estimator is None else self.estimator)
        if not isinstance(estimator, BayesianRegressor):
            raise ValueError(f"estimator must be an AnalyticRegressor or an MCMCRegressor, not {estimator!r}.")
        named = [name for name in (y, sample_weight) if isinstance(name, str)]
        require_columns(X, named)
        columns, degree = ([name for name in X.columns if name not in named], whole_number(self.degree, "degree", 1))
        if degree > (MOST_DEGREE if self.formula is None else 1):
            raise ValueError(f"degree must be at most {MOST_DEGREE}, and cannot go with a formula: use poly() there.")
        formula = Formula(None, [(Expression.column(name),) for name in columns], True)
        if self.formula is not None:
            formula = Formula.parse(self.formula, columns)
        if (formula.target is None) == (y is None):
            raise ValueError("Give the target once: on the left of the formula's '~', or as y.")
        formula = formula._replace(intercept=bool(formula.intercept and estimator.fit_intercept))
        if isinstance(y, str):
            formula = formula._replace(target=Expression.column(y))
        weight = sample_weight if isinstance(sample_weight, str) else None
        complete = X[formula.columns + ([weight] if weight and weight not in formula.columns else [])].dropna()
        if not len(complete):
            raise ValueError("No row is complete. Drop the columns that are mostly missing, or fill them in.")
        self.encoding_ = Encoding.learn(complete, formula, weight, degree if self.formula is None else None)
        self.estimator_ = estimator.set_params(
            fit_intercept=formula.intercept, unpenalized=self._expanded(estimator.unpenalized)
        )

    def _expanded(self, unpenalized: Any) -> list[Any]:
        """The name of a category, or of a term such as ``poly(x, 2)``, stands for all its columns."""
        encoding = self.encoding_
        terms = {":".join(factor.expression.label for factor in block): block for block in encoding.blocks}
        names = (
            [unpenalized]
            if isinstance(unpenalized, str | int)
            else list(unpenalized if unpenalized is not None else ())
        )
        return [part for name in names for part in (encoding.names(terms[name]) if name in terms else [name])]

    def training_rows(self, X: pd.DataFrame, y: Any, sample_weight: Any) -> tuple[pd.DataFrame, Array, Array | None]:
        """The encoded X, y and sample weights of the complete rows."""
        _, X, encoding = self._inner, _table(X), self.encoding_
        given = {
            "y": encoding.target if y is None else y,
            "sample_weight": encoding.weight if sample_weight is None else sample_weight,
        }
        if given["y"] is None:
            raise ValueError("This model was fitted to a separate y, so it needs one here too. Pass y.")
        sources = {key: Expression.column(v) if isinstance(v, str) else v for key, v in given.items() if v is not None}
        needed = encoding.columns + [name for v in sources.values() if isinstance(v, Expression) for name in v.columns]
        require_columns(X, needed)
        gaps = X[list(dict.fromkeys(needed))].isna()
        keep = ~gaps.any(axis=1).to_numpy()
        if not keep.all():
            warn(
                f"Dropped {(~keep).sum():,} of {len(X):,} rows for missing values "
                f"in {listed(gaps.columns[gaps.any()])}."
            )
            X = X[keep]
        values = {}
        for key, source in sources.items():
            if not isinstance(source, Expression) and np.shape(source)[:1] != keep.shape:
                raise ValueError(
                    f"X has {len(keep)} rows but {key} has shape {np.shape(source)}. Pass one value per row."
                )
            values[key] = (
                source.evaluate(X, encoding.state)[:, 0] if isinstance(source, Expression) else np.asarray(source)[keep]
            )
        return encoding.matrix(X), values["y"], values.get("sample_weight")

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """The numeric columns that ``estimator_`` sees. Other columns, and their order, do not matter."""
        _, X = self._inner, _table(X)
        return self.encoding_.matrix(X).set_axis(X.index)

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        return self._inner.summary(prob)

    def predict(self, X: pd.DataFrame, return_std: bool = False) -> Any:
        """On the scale of the formula's target: for ``log(y) ~ …``, of log y."""
        return self._inner.predict(self.transform(X), return_std)

    def predict_interval(self, X: pd.DataFrame, prob: float = 0.95, noise: bool = True) -> Array:
        return np.asarray(self._inner.predict_interval(self.transform(X), prob, noise))

    def predictive(self, X: pd.DataFrame) -> Distribution:
        predictive: Distribution = self._inner.predictive(self.transform(X))
        return predictive

    def loo(self, X: pd.DataFrame, y: Any = None, sample_weight: Any = None) -> Array:
        """``AnalyticRegressor.loo``, for the complete rows."""
        return np.asarray(self._inner.loo(*self.training_rows(X, y, sample_weight)))

    def check(self, X: pd.DataFrame | None = None, y: Any = None, sample_weight: Any = None) -> Any:
        """``MCMCRegressor.check``."""
        return self._inner.check(*((None, y, sample_weight) if X is None else self.training_rows(X, y, sample_weight)))

    def to_arviz(self, X: pd.DataFrame, y: Any = None, sample_weight: Any = None, **options: Any) -> Any:
        """``MCMCRegressor.to_arviz``."""
        return self._inner.to_arviz(*self.training_rows(X, y, sample_weight), **options)


def _table(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        raise ValueError(
            f"X must be a pandas DataFrame, not a {type(X).__name__}. For an array, use estimator_ itself."
        )
    X = X.set_axis(X.columns.map(str), axis=1)
    if X.columns.has_duplicates:
        raise ValueError(f"X repeats the column names {listed(X.columns[X.columns.duplicated()])}. Rename them.")
    return X


def unwrapped(model: Any) -> Any:
    """The estimator that holds the posterior."""
    return model._inner if isinstance(model, TableRegressor) else model
