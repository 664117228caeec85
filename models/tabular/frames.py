"""The tables that users pass, as pandas DataFrames whose columns are named by text."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from ...analytic.interface import listed, warn

LONGEST_SHOWN = 60
"""Characters of a cell that a message quotes."""


def as_frame(X: Any) -> pd.DataFrame:
    frame = X
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
        frame = X.to_pandas()
    if not isinstance(frame, pd.DataFrame):
        library = type(X).__module__.partition(".")[0]
        raise ValueError(
            f"X must be a pandas or polars DataFrame, not {library}'s {type(X).__name__}. "
            "Collect a lazy table first: only fit and partial_fit take Dask's. "
            "For an array, use estimator_ itself."
        )
    frame = frame.set_axis(frame.columns.map(str), axis=1)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()]
        raise ValueError(f"X repeats the column names {listed(repeated)}. Rename them.")
    if not isinstance(X, pd.DataFrame):
        _sort_categories(frame)
    return frame


def _sort_categories(frame: pd.DataFrame) -> None:
    """A polars Categorical lists its levels as it met them. Only an Enum, which arrives ordered, declares them."""
    for name in frame.select_dtypes("category"):
        if not frame[name].cat.ordered:
            used = frame[name].cat.remove_unused_categories()
            frame[name] = used.cat.reorder_categories(used.cat.categories.sort_values())


def require_columns(frame: pd.DataFrame, needed: Iterable[str]) -> None:
    if missing := [name for name in needed if name not in frame.columns]:
        raise ValueError(f"The table has no column {listed(missing)}. Its columns are {listed(frame.columns, 30)}.")


def warn_of_gaps(has_gaps: pd.Series, dropped: int, rows: int) -> None:
    """``has_gaps`` is by column."""
    if dropped:
        warn(f"Dropped {dropped:,} of {rows:,} rows for missing values in {listed(has_gaps.index[has_gaps])}.")


def place(index: pd.Index, position: int) -> str:
    """A row as messages name it: "row 7", or "line 9" where the index is so named."""
    return f"{index.name or 'row'} {index[position]}"


def first_cell(text: pd.Series) -> str:
    """As messages name it: "'soon' at line 9"."""
    return f"{text.iloc[0][:LONGEST_SHOWN]!r} at {place(text.index, 0)}"
