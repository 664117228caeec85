"""Dask arrays and DataFrames: each partition is summarised where it lies, and the summaries merge in a tree."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..arrays import dense
from .rows import Rows, check_rows
from .summary import Summary


def is_partitioned(values: Any) -> bool:
    return hasattr(values, "to_delayed")


def _delayed_parts(values: Any) -> list[Any]:
    if hasattr(values, "chunks") and values.ndim == 2:
        values = values.rechunk({1: -1})
    return list(values.to_delayed().ravel() if hasattr(values, "chunks") else values.to_delayed())


def computed_parts(X: Any) -> Iterator[Any]:
    return (part.compute() for part in _delayed_parts(X))


def header(X: Any) -> Any:
    """An empty table with the columns of X."""
    return np.zeros((0, *X.shape[1:])) if hasattr(X, "chunks") else X.head(0, compute=False)._meta


def summarise_rows(X: Any, y: Any, counts: Any) -> Summary | None:
    return Summary.of(X, y, counts) if len(y) and (counts is None or counts.any()) else None


def merge(first: Summary | None, second: Summary | None = None) -> Summary | None:
    return first.merge(second) if first and second else first or second


def _summarise_part(X: Any, y: Any, counts: Any) -> Summary | None:
    return summarise_rows(*check_rows(BaseEstimator(), X, y, counts, reset=True, allow_empty=True))


def _aligned(values: Any, name: str, X: Any, count: int) -> list[Any]:
    import dask.array

    if hasattr(X, "chunks") and not np.isnan(X.shape[0]) and (hasattr(values, "chunks") or not is_partitioned(values)):
        values = dask.array.asarray(values)
        if values.shape[0] != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows but {name} has {values.shape[0]}. Pass one value for each row.")
        values = values.rechunk({0: X.chunks[0]})
    parts = _delayed_parts(values) if is_partitioned(values) else []
    if len(parts) != count:
        raise ValueError(f"{name} must be partitioned like X, in {count} parts. Take both from one Dask collection.")
    return parts


def summarise_partitions(X: Any, y: Any, sample_weight: Any) -> Summary | None:
    import dask

    parts = _delayed_parts(X)
    targets = _aligned(y, "y", X, len(parts))
    counts = [None] * len(parts) if sample_weight is None else _aligned(sample_weight, "sample_weight", X, len(parts))
    level = [dask.delayed(_summarise_part)(*part) for part in zip(parts, targets, counts, strict=True)]
    while len(level) > 1:
        level = [dask.delayed(merge)(*level[i : i + 2]) for i in range(0, len(level), 2)]
    summary: Summary | None = level[0].compute()
    return summary


def gathered(estimator: Any, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> Rows:
    """Checked rows as dense arrays in memory, wherever they lay."""
    if is_partitioned(X):
        import dask

        X, y, sample_weight = dask.compute(X, y, sample_weight)
    rows = check_rows(estimator, X, y, sample_weight, reset=reset)
    return rows._replace(X=dense(rows.X))
