"""A first pass over a table: its complete rows, its categories, and a sample that fits in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ...analytic.interface import listed
from ...models.tabular.categories import require_few_categories
from ..text import counted
from . import sources
from .sources import naming
from .table import Schema, Table, pieces


@dataclass(frozen=True, eq=False)
class Survey:
    table: Table
    schema: Schema
    weight: str | None
    rows: int
    sample: pd.DataFrame
    """Complete rows, drawn evenly with a fixed seed and in the files' order. Categories list all their levels."""
    notes: list[str]

    @property
    def whole(self) -> bool:
        return len(self.sample) == self.rows

    def chunks(self, description: str, features: int) -> Iterator[tuple[Path, pd.DataFrame]]:
        """All the complete rows."""
        at_hand = [(self.table.sources[0].path, self.sample)] if self.whole and len(self.table.sources) == 1 else []
        for path, chunk in at_hand or self.table.chunks(self.schema, description):
            for piece in pieces(_complete(chunk, self.weight), features):
                yield path, piece


def _complete(chunk: pd.DataFrame, weight: str | None) -> pd.DataFrame:
    chunk = chunk.dropna()
    if weight is None:
        return chunk
    if (negative := chunk[weight] < 0).any():
        raise ValueError(
            f"the weight {weight!r} is negative at {chunk.index.name} "
            f"{negative.idxmax()}. Weights count rows, so they must be 0 or more"
        )
    return chunk[chunk[weight] > 0]


def survey(table: Table, schema: Schema, weight: str | None) -> Survey:
    most, rng = max(100, sources.CHUNK_CELLS // len(schema.names)), np.random.default_rng(0)
    levels: dict[str, set[str]] = {name: set() for name in schema.categories}
    gaps, seen, incomplete, rows = pd.Series(0, schema.names), 0, 0, 0
    sample, tickets = pd.DataFrame(), np.zeros(0)
    for path, chunk in table.chunks(schema, "Reading"):
        missing = chunk.isna()
        gaps, seen, incomplete = (gaps + missing.sum(), seen + len(chunk), incomplete + int(missing.any(axis=1).sum()))
        with naming(path):
            chunk = _complete(chunk, weight)
            for name, known in levels.items():
                known.update(chunk[name].unique())
                require_few_categories(name, len(known))
        drawn = rng.random(len(chunk))  # The rows with the lowest tickets are kept.
        kept = drawn < (tickets.max() if len(tickets) == most else 1.0)
        sample, tickets = (
            pd.concat([sample, chunk[kept]]) if len(sample) else chunk[kept],
            np.append(tickets, drawn[kept]),
        )
        lowest = np.sort(np.argsort(tickets)[:most])
        sample, tickets, rows = sample.iloc[lowest], tickets[lowest], rows + len(chunk)

    where = ", ".join(f"{name!r} ({count:,})" for name, count in gaps[gaps > 0].nlargest(12).items())
    if not rows:
        cause = (
            f"every row lacks a value, in {where}. Leave such columns out with --drop"
            if incomplete
            else "pass a table with data"
        )
        raise ValueError(f"There are no rows to use: {cause}.")
    notes = [f"Dropped {counted(incomplete, 'row')} of {seen:,} for missing values in {where}."] * bool(incomplete)
    for name, words in table.read_as_missing.items():
        notes += [f"Read {listed(words)} in {name!r} as missing. If it is a category, pass --categorical."] * bool(
            words
        )
    for name, known in levels.items():
        _require_distinct_spellings(name, known, literal=bool(schema.categories[name]))
    sample = sample.astype({name: pd.CategoricalDtype(_ordered(known)) for name, known in levels.items()})
    order = [name for name in table.names if name in sample.columns]
    return Survey(table, schema, weight, rows, sample[list(dict.fromkeys(order))], notes)


def _ordered(levels: set[str]) -> list[str]:
    names = pd.Series(sorted(levels))
    numbers = pd.to_numeric(names, errors="coerce")
    return list(names if numbers.isna().any() else names[numbers.argsort(kind="stable")])


def _require_distinct_spellings(name: str, levels: set[str], literal: bool) -> None:
    spellings = pd.Series(sorted(levels), dtype="str")
    twins = spellings[spellings.str.casefold().str.normalize("NFKC").str.split().str.join(" ").duplicated(keep=False)]
    if len(twins) and not literal:
        raise ValueError(
            f"The column {name!r} has categories that differ only in case or spacing: {listed(twins)}. "
            "Spell them alike, or pass --categorical to keep them apart."
        )
