"""A first pass over a table: its complete rows, its categories, and a sample that fits in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...analytic.interface import Array
from ...models.tabular.categories import in_order, require_few_categories
from ...models.tabular.groups import require_few_levels
from .gaps import about_gaps, blamed
from .sources import naming, rows_per_chunk
from .spool import Spool
from .table import Schema, Table, pieces


@dataclass(frozen=True, eq=False)
class Survey:
    table: Table
    schema: Schema
    weight: str | None
    rows: int
    total: float
    """The sum of their weights."""
    sample: pd.DataFrame
    """Complete rows, drawn evenly with a fixed seed and in the files' order. Categories list all their levels."""
    notes: list[str]
    spool: Spool

    @property
    def whole(self) -> bool:
        return len(self.sample) == self.rows

    def only(self, chosen: Array) -> "Survey":
        """As if the table had just these rows of the sample. Its ``total`` is not kept."""
        return replace(self, rows=len(chosen), total=np.nan, sample=self.sample.iloc[chosen])

    def chunks(self, description: str, features: int) -> Iterator[tuple[Path, pd.DataFrame]]:
        """All the complete rows."""
        for path, chunk in self._again(description):
            for piece in pieces(chunk, features):
                yield path, piece

    def _again(self, description: str) -> Iterator[tuple[Path, pd.DataFrame]]:
        if self.whole and len(self.table.sources) == 1:
            yield self.table.sources[0].path, self.sample
        elif self.spool.is_whole:
            yield from self.spool.chunks(description)
        else:
            for path, chunk in self.table.chunks(self.schema, description, every_row=False):
                yield path, _complete(chunk, self.weight)


class _Lottery:
    """An even sample of a stream of rows: each draws a ticket, and those with the lowest are kept."""

    def __init__(self, size: int) -> None:
        self.rows = pd.DataFrame()
        self._size = size
        self._tickets = np.zeros(0)
        self._rng = np.random.default_rng(0)

    def add(self, chunk: pd.DataFrame) -> None:
        drawn = self._rng.random(len(chunk))
        to_beat = self._tickets.max() if len(self._tickets) == self._size else 1.0
        entrants = chunk[drawn < to_beat]
        rows = pd.concat([self.rows, entrants]) if len(self.rows) else entrants
        tickets = np.append(self._tickets, drawn[drawn < to_beat])
        lowest = np.sort(np.argsort(tickets)[: self._size])
        self.rows = rows.iloc[lowest]
        self._tickets = tickets[lowest]


def _complete(chunk: pd.DataFrame, weight: str | None) -> pd.DataFrame:
    chunk = chunk.dropna()
    if weight is None:
        return chunk
    if (negative := chunk[weight] < 0).any():
        raise ValueError(
            f"the weight {weight!r} is negative at {chunk.index.name} {negative.idxmax()}. Weights must be 0 or more"
        )
    return chunk[chunk[weight] > 0]


def survey(table: Table, schema: Schema, weight: str | None) -> Survey:
    lottery = _Lottery(rows_per_chunk(len(schema.names)))
    levels: dict[str, set[str]] = {name: set() for name in schema.categories}
    gaps = pd.Series(0, schema.names)
    spool = Spool(table)
    seen = incomplete = rows = 0
    total = 0.0
    for path, chunk in table.chunks(schema, "Reading", every_row=False):
        missing = chunk.isna()
        gaps += missing.sum()
        seen += len(chunk)
        incomplete += int(missing.any(axis=1).sum())
        with naming(path):
            complete = _complete(chunk, weight)
            for name, known in levels.items():
                known.update(complete[name].unique())
                (require_few_levels if name in schema.groupings else require_few_categories)(name, len(known))
        lottery.add(complete)
        spool.add(path, complete)
        rows += len(complete)
        total += len(complete) if weight is None else complete[weight].to_numpy(dtype=float).sum()

    if not rows and incomplete:
        raise ValueError(
            f"There are no rows to use: every row lacks a value, in {blamed(gaps)}. Leave such columns out with --drop."
        )
    if not rows:
        raise ValueError("There are no rows to use. Pass a table with data.")
    orders = {name: _ordered(known, table.declared_levels(name)) for name, known in levels.items()}
    sample = lottery.rows.astype({name: pd.CategoricalDtype(order) for name, order in orders.items()})
    notes = [*table.notes, *about_gaps(gaps, incomplete, seen)]
    return Survey(table, schema, weight, rows, total, sample, notes, spool)


def _ordered(levels: set[str], declared: list[str]) -> list[str]:
    """As the file declares them, or else sorted."""
    if levels <= set(declared):
        return [level for level in declared if level in levels]
    return list(in_order(pd.Series(list(levels))))
