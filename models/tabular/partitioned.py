"""A Dask DataFrame, in two passes: one for a sample to learn the encoding from, and one to encode each partition."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...analytic.interface import Array, merged_in_a_tree
from .categories import MOST_CATEGORIES
from .columns import Reader
from .contents import holds_numbers
from .encoding import Encoding
from .formula import Formula
from .frames import as_frame, require_columns, warn_of_gaps
from .groups import MOST_LEVELS

_MOST_ROWS, _MOST_CELLS = 100_000, 2_000_000
"""Of the random part of the sample."""
_Y, _WEIGHT = "\0y", "\0weight"
"""Names that no feature has."""


class _Survey(NamedTuple):
    """Of some partitions."""

    sample: pd.DataFrame
    """Complete rows: an even draw, and a row for each level and for either end of each number's range."""
    tickets: Array
    """A random number for each of them. The even draw is of the lowest."""
    counts: pd.Series
    """Of all ``rows``, of the ``complete`` ones and of those of ``positive`` weight; and the sum of the ``weight``."""
    gaps: pd.Series
    """Whether each column has a missing value."""


class Partitioned:
    """Making one is the first pass. ``encoding`` is that of any earlier fit, without which the formula is read."""

    def __init__(
        self, table: Any, y: Any, weight: Any, text: str | None, encoding: Encoding | None, noise_by: str | None
    ) -> None:
        import dask

        if not (isinstance(y, str | None) and isinstance(weight, str | None)):
            raise ValueError(
                "Beside a Dask DataFrame, y and sample_weight must be the names of its columns. Add them with assign()."
            )
        head = as_frame(table._meta)
        weight = weight or (encoding.weight if encoding else None)
        named = [name for name in (y, weight, noise_by) if name is not None]
        if encoding:
            used, groups = [*encoding.columns, *encoding.target_columns * (y is None)], encoding.groups
            keys, expressions = [group.columns for group in groups], encoding.expressions
        else:
            formula = Formula.parse(text, list(head), removable=None) if text else Formula(None, [], True)
            used, expressions = formula.columns if text else list(head), formula.expressions
            keys = [group.columns for group in formula.groups]
        needed = list(dict.fromkeys([*used, *named]))
        require_columns(head, needed)
        categories = [name for name in needed if not holds_numbers(head[name]) or head[name].dtype in (bool, object)]
        categories += [name for item in expressions if item.function == "C" for name in item.columns]
        # One more level than its limit is enough to be refused.
        levels = {(name,): MOST_CATEGORIES + 1 for name in categories} | dict.fromkeys(keys, MOST_LEVELS + 1)

        self._table = table[[name for name in table.columns if str(name) in needed or str(name) in (text or "")]]
        self._needed, self._weight = needed, weight
        thinned = partial(_thinned, min(_MOST_ROWS, _MOST_CELLS // len(needed)), levels, weight)
        survey = dask.delayed(partial(_survey, needed, weight, thinned))
        parts = [survey(seed, part) for seed, part in enumerate(self._table.to_delayed())]
        sample, _, counts, gaps = merged_in_a_tree(parts, partial(_merge, thinned))
        # Partitions that each list their own categories lose that type when they are joined.
        self.sample = sample.astype({name: "category" for name in head.select_dtypes("category") if name in sample})
        self.count, self.total = int(counts["positive"]), float(counts["weight"])
        warn_of_gaps(gaps, int(counts["rows"] - counts["complete"]), int(counts["rows"]))

    def encoded(self, encoding: Encoding, encode: Callable[[pd.DataFrame], Sequence[Any]]) -> tuple[Any, Any, Any]:
        """X, y and any weights, as Dask collections. ``encode`` gives them for a frame of complete rows."""
        meta = pd.DataFrame(columns=[*encoding.matrix_names, _Y, _WEIGHT], dtype=float)
        rows = self._table.map_partitions(partial(_encode, encoding, encode, self._needed, meta), meta=meta)
        return rows[encoding.matrix_names], rows[_Y], rows[_WEIGHT] if self._weight else None


def _survey(needed: list[str], weight: str | None, thinned: Any, seed: int, part: pd.DataFrame) -> Any:
    frame = as_frame(part)
    gaps = frame[needed].isna()
    rows = frame[~gaps.any(axis=1).to_numpy()]
    weights = _weights(rows, weight)
    counts = {"rows": len(frame), "complete": len(rows), "positive": np.sum(weights > 0), "weight": weights.sum()}
    return thinned(_Survey(rows, np.random.default_rng(seed).random(len(rows)), pd.Series(counts), gaps.any()))


def _weights(rows: pd.DataFrame, weight: str | None) -> Array:
    return np.ones(len(rows)) if weight is None else np.asarray(Reader().numbers(rows[weight]))


def _merge(thinned: Any, *parts: _Survey) -> Any:
    samples, tickets, counts, gaps = zip(*parts, strict=True)
    return thinned(_Survey(pd.concat(samples), np.concatenate(tickets), sum(counts), sum(gaps) > 0))


def _thinned(size: int, levels: dict[tuple[str, ...], int], weight: str | None, found: _Survey) -> _Survey:
    if len(found.sample) <= size:
        return found
    rows = found.sample.reset_index(drop=True)
    kept = found.tickets < np.partition(found.tickets, size)[size]
    # Rows that count come first, so that a level or a range is seen in those if it can be.
    counts = _weights(rows, weight) > 0
    ordered = rows if counts.all() else rows.iloc[np.argsort(~counts, kind="stable")]
    for columns, most in levels.items():
        kept[ordered[list(columns)].drop_duplicates().index[:most]] = True
    for _, column in rows.select_dtypes(["number", "datetime", "datetimetz"]).items():
        if len(values := column[counts].dropna()):
            kept[[values.idxmin(), values.idxmax()]] = True
    return found._replace(sample=found.sample[kept], tickets=found.tickets[kept])


def _encode(encoding: Encoding, encode: Any, needed: list[str], empty: pd.DataFrame, part: pd.DataFrame) -> Any:
    frame = as_frame(part).dropna(subset=needed)
    if not len(frame):
        return empty
    X, y, weights = encode(frame)
    if any(X[f"level({group.name})"].max() >= len(group.levels) for group in encoding.groups):
        raise ValueError("The table's rows changed between two readings. Call persist() on it, or write it to files.")
    return X.assign(**{_Y: y, _WEIGHT: 1.0 if weights is None else weights})
