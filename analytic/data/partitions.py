"""Dask arrays and DataFrames: each partition is summarised where it lies, and the summaries merge in a tree.

A merge, sort or shuffle leaves the rows in a different order each time that it runs. So X, y and the weights must come
out of one run of it, and where that cannot be arranged, they are refused.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..arrays import dense
from ..errors import warn
from .rows import Rows, check_rows
from .summary import Summary

_SHUFFLE_TASKS = ("zpartd-", "shuffle-barrier-")
"""Dask makes one task with such a name for each shuffle: on disk, and between workers."""
_PERSIST = "Call persist() on the table after its merge, sort or shuffle, and take the columns from the result."


def is_partitioned(values: Any) -> bool:
    return hasattr(values, "to_delayed")


def header(X: Any) -> Any:
    """An empty table with the columns of X."""
    return np.zeros((0, *X.shape[1:])) if _is_array(X) else X.head(0, compute=False)._meta


def summarise_rows(rows: Rows, widths: tuple[int, ...], details: int = 0) -> Summary | None:
    """``None`` stands for no rows."""
    if len(rows.y) == 0 or (rows.counts is not None and not rows.counts.any()):
        return None
    return Summary.of(rows, widths, details)


def merge(first: Summary | None, second: Summary | None = None) -> Summary | None:
    if first is None or second is None:
        return first or second
    return first.merge(second).audited((first, 1.0), (second, 1.0))


def summarise_partitions(
    X: Any, y: Any, sample_weight: Any, weight_kind: str | None, widths: tuple[int, ...]
) -> Summary | None:
    import dask

    columns = {"y": y} if sample_weight is None else {"y": y, "sample_weight": sample_weight}
    aligned = [_aligned(values, name, X) for name, values in columns.items()]
    parts = [dask.delayed(_summarise_part)(part, weight_kind, widths) for part in _paired_parts([X, *aligned])]
    summary: Summary | None = merged_in_a_tree(parts, merge)
    return summary


def merged_in_a_tree(level: list[Any], merge: Callable[..., Any]) -> Any:
    """Compute delayed parts. ``merge`` takes one or two neighbours."""
    import dask

    while len(level) > 1:
        level = [dask.delayed(merge)(*level[i : i + 2]) for i in range(0, len(level), 2)]
    return level[0].compute()


def in_memory(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """The same three with their rows still paired, and none of them a Dask collection."""
    given = [values for values in (X, y, sample_weight) if _has_rows(values)]
    if not any(map(is_partitioned, given)):
        return X, y, sample_weight
    import dask

    if all(map(_is_frame, given)) and len({frame.npartitions for frame in given}) == 1:
        parts = dask.compute(*_paired_parts(given))
        computed = map(pd.concat, zip(*parts, strict=True))
    else:
        _require_shared_shuffles(given, together=given)
        computed = iter(dask.compute(*given))
    X, y, sample_weight = (next(computed) if _has_rows(values) else values for values in (X, y, sample_weight))
    return X, y, sample_weight


def gathered(estimator: Any, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> Rows:
    """Checked rows as dense arrays in memory, wherever they lay."""
    rows = check_rows(estimator, *in_memory(X, y, sample_weight), reset=reset)
    return rows._replace(X=dense(rows.X))


def computed_parts(X: Any) -> Sequence[Any]:
    """The partitions of rows that are to be predicted, from one run of their graph."""
    import dask

    parts = _delayed_parts(X)
    if _count_shuffles([X]):
        warn(f"Dask orders these rows anew each time, so the predictions cannot be matched to them. {_PERSIST}")
    return list(dask.compute(*parts))


def _has_rows(values: Any) -> bool:
    """A single weight, or a column's name, has no order to lose."""
    return values is not None and not np.isscalar(values)


def _is_array(values: Any) -> bool:
    return is_partitioned(values) and hasattr(values, "chunks")


def _is_frame(values: Any) -> bool:
    return is_partitioned(values) and not _is_array(values)


def _delayed_parts(values: Any) -> list[Any]:
    if _is_frame(values):
        return list(values.to_delayed())
    whole_rows = values.rechunk({1: -1}) if values.ndim == 2 else values
    return list(whole_rows.to_delayed().ravel())


def _aligned(values: Any, name: str, X: Any) -> Any:
    """``values`` as a Dask collection that is cut where X is."""
    import dask.array

    if _is_array(X) and not np.isnan(X.shape[0]) and not _is_frame(values):
        values = dask.array.asarray(values)
        if values.shape[0] != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows but {name} has {values.shape[0]}. Pass one value for each row.")
        return values.rechunk({0: X.chunks[0]})
    if not is_partitioned(values) or _count_parts(values) != _count_parts(X):
        raise ValueError(
            f"{name} must be partitioned like X, in {_count_parts(X)} parts. Take both from one Dask collection."
        )
    return values


def _count_parts(values: Any) -> int:
    return int(values.numblocks[0] if _is_array(values) else values.npartitions)


def _paired_parts(collections: Sequence[Any]) -> list[Any]:
    """For each partition, a delayed tuple with that partition of every collection."""
    import dask

    if all(map(_is_frame, collections)):
        # Planned one by one, each frame would get a shuffle of its own, and its own grouping of Parquet files.
        first, *others = collections
        boxes = first.map_partitions(_box, *others, meta=(None, object), enforce_metadata=False, align_dataframes=False)
        _require_shared_shuffles(collections, together=[boxes])
        return [box.item() for box in boxes.to_delayed()]

    _require_shared_shuffles(collections, together=collections)
    parts = [_delayed_parts(values) for values in collections]
    if len(set(map(len, parts))) > 1:
        raise ValueError("Dask cuts X and y into different partitions. Pass both as columns of one Dask DataFrame.")
    return [dask.delayed(part) for part in zip(*parts, strict=True)]


def _box(*parts: Any) -> pd.Series:
    """A partition must be a pandas object, so this is one whose only entry holds the parts."""
    return pd.Series({0: parts})


def _summarise_part(part: tuple[Any, ...], weight_kind: str | None, widths: tuple[int, ...]) -> Summary | None:
    X, y, *rest = part
    counts = rest[0] if rest else None
    rows = check_rows(BaseEstimator(), X, y, counts, reset=True, allow_empty=True)
    return summarise_rows(rows.of_kind(weight_kind), widths)


def _count_shuffles(collections: Sequence[Any]) -> int:
    """How many shuffles run when these are computed side by side."""
    planned = [values.optimize() if _is_frame(values) else values for values in collections if is_partitioned(values)]
    keys = {key[0] if isinstance(key, tuple) else key for values in planned for key in values.__dask_graph__()}
    return sum(str(key).startswith(_SHUFFLE_TASKS) for key in keys)


def _require_shared_shuffles(collections: Sequence[Any], together: Sequence[Any]) -> None:
    """Every shuffle in the plan for computing them ``together`` must be one that each of the collections has."""
    count = _count_shuffles(together)
    if count and any(_count_shuffles([values]) != count for values in collections):
        raise ValueError(f"Dask would put the rows of X and y in different orders, and mismatch them. {_PERSIST}")
