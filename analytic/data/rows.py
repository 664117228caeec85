"""Checking the rows that users pass, with errors that name the argument and the remedy."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from ..arrays import Array, blocks, dense, threads_for
from ..errors import listed

LARGEST = 1e100
"""Beyond this size, or its inverse, squares of products leave the range of float64."""


class Rows(NamedTuple):
    X: Array
    y: Array
    counts: Array | None = None
    """A count of 3 means the row three times."""
    precision: Array | None = None
    """The row's noise has the sd σ / √precision."""

    @property
    def each_precision(self) -> Array:
        return np.ones(self.X.shape[0]) if self.precision is None else self.precision

    @property
    def weights(self) -> Array | None:
        """What each row's squared residual is multiplied by."""
        return self.counts if self.precision is None else self.each_count * self.precision

    @property
    def each_weight(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def take(self, index: Array | slice) -> "Rows":
        return Rows(self.X[index], self.y[index], *(None if values is None else values[index] for values in self[2:]))

    def copied(self) -> "Rows":
        """Dense, and safe from whatever the caller does to its own arrays."""
        others = (None if values is None else np.array(values) for values in self[2:])
        return Rows(np.array(dense(self.X), dtype=float), np.array(self.y), *others)

    def followed_by(self, other: "Rows") -> "Rows":
        counts = precision = None
        if self.counts is not None or other.counts is not None:
            counts = np.append(self.each_count, other.each_count)
        if self.precision is not None or other.precision is not None:
            precision = np.append(self.each_precision, other.each_precision)
        return Rows(np.vstack([self.X, other.X]), np.append(self.y, other.y), counts, precision)

    def of_kind(self, weight_kind: object) -> "Rows":
        """These rows as ``check_rows`` made them, with their sample weights given their meaning."""
        if weight_kind not in (None, "counts", "precision", "sampling"):
            raise ValueError(f"weight_kind must be 'counts', 'precision', 'sampling' or None, not {weight_kind!r}.")
        if weight_kind is None and (fractions := self.each_count % 1).any():
            row = int(np.argmax(fractions > 0))
            raise ValueError(
                f"sample_weight is {self.each_count[row]:g} at row {row}, which is no count of rows. Say what the "
                "weights are: weight_kind='sampling' for survey or inverse-probability weights, 'precision' for "
                "inverse variances, or 'counts' if a row really stands for that many."
            )
        if weight_kind != "precision" or self.counts is None:
            return self
        present = self.counts > 0  # A row of no precision says nothing, and does not count.
        return Rows(
            self.X, self.y, None if present.all() else present.astype(float), np.where(present, self.counts, 1.0)
        )

    @property
    def each_count(self) -> Array:
        return np.ones(len(self.y)) if self.counts is None else self.counts

    @property
    def has_fractions(self) -> bool:
        """Whether any row counts for something, but for less than one."""
        return bool(((self.each_count > 0) & (self.each_count < 1)).any())


def feature_names(estimator: Any) -> list[str]:
    named = getattr(estimator, "feature_names_in_", None)
    return [f"x{j}" for j in range(estimator.n_features_in_)] if named is None else [str(name) for name in named]


def check_columns(estimator: Any, X: Any, *, reset: bool, allow_empty: bool = False) -> Array:
    """X as a finite float matrix, which stays sparse if it was.

    ``reset`` records its columns on the estimator; otherwise they must match.
    """
    if isinstance(X, pd.DataFrame):
        if X.columns.has_duplicates:
            raise ValueError(f"X repeats the column names {listed(X.columns[X.columns.duplicated()])}. Rename them.")
        kinds = X.infer_objects().dtypes.items()
        if text := [name for name, dtype in kinds if not pd.api.types.is_numeric_dtype(dtype) and len(X)]:
            raise ValueError(
                f"The columns {listed(text)} of X are not numeric. Convert or drop them, "
                "or use bayestwin.models.TableRegressor, which encodes categories."
            )
    if not allow_empty and getattr(X, "shape", (1,))[:1] == (0,):
        raise ValueError("X has no rows (0 samples). Pass at least one row.")
    if isinstance(X, pd.DataFrame) and X.columns.empty:  # The formula y ~ 1 makes this.
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return np.zeros(X.shape)
    if _is_ready(X, dimensions=2):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        _require_finite(X, "X", feature_names(estimator))
        return np.asarray(X)
    options = {"dtype": (np.float64, np.float32), "ensure_all_finite": False, "ensure_min_samples": 0}
    values: Array = validate_data(estimator, X, reset=reset, accept_sparse="csr", **options)
    _require_finite(values, "X", feature_names(estimator))
    return values if issparse(values) else np.asarray(values)


def check_rows(estimator: Any, X: Any, y: Any, sample_weight: Any, *, reset: bool, allow_empty: bool = False) -> Rows:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    X = check_columns(estimator, X, reset=reset, allow_empty=allow_empty)
    y = per_row(y, "y", X.shape[0])
    if sample_weight is None:
        return Rows(X, y)
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(y), sample_weight)
    counts = per_row(sample_weight, "sample_weight", len(y))
    if (counts < 0).any():
        raise ValueError(f"sample_weight is negative at row {np.argmax(counts < 0)}. Each weight must be 0 or more.")
    return Rows(X, y, counts)


def _is_ready(values: Any, dimensions: int) -> bool:
    """Then scikit-learn's conversions would change nothing, and cost a tenth of a small fit."""
    return type(values) is np.ndarray and values.dtype == float and values.ndim == dimensions and values.size > 0


def per_row(values: Any, name: str, rows: int) -> Array:
    array = values if _is_ready(values, dimensions=1) else _as_vector(values, name)
    if len(array) != rows:
        raise ValueError(f"X has {rows} rows but {name} has {len(array)}. Pass one value of {name} for each row of X.")
    _require_finite(array[:, None], name, None)
    return np.asarray(array)


def _as_vector(values: Any, name: str) -> Array:
    try:
        array = check_array(values, dtype=np.float64, ensure_2d=False, ensure_all_finite=False, ensure_min_samples=0)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold one real number per row of X. {error}") from None
    if array.ndim > 1 and array.shape[1] > 1:
        raise ValueError(f"{name} should be a 1d array, but its shape is {array.shape}. Pass a single column.")
    return np.asarray(column_or_1d(array, warn=name == "y"))


def _require_finite(values: Array, name: str, columns: list[str] | None) -> None:
    if not issparse(values) and values.flags.forc:
        flat = values.ravel(order="K")
        with np.errstate(all="ignore"), threads_for(len(flat)):
            if float(flat @ flat) < LARGEST**2:  # One quick pass. Any NaN, infinity or larger value would show.
                return
    for part in blocks(values.shape[0], 8 * values.shape[1]):
        block = dense(values[part])
        if not (float(block.min()) > -LARGEST and float(block.max()) < LARGEST):
            row, column = np.argwhere(~(np.abs(block.astype(float)) < LARGEST))[0]
            where = f"row {part.start + row}" + (f", column {columns[column]!r}" if columns else "")
            if np.isfinite(block[row, column]):
                raise ValueError(
                    f"{name} holds {block[row, column]:g} at {where}. Change its units: the limit is 1e100."
                )
            kind = "NaN" if np.isnan(block[row, column]) else "infinity"
            raise ValueError(f"{name} contains {kind} at {where}. Drop such rows or fill in their values.")
