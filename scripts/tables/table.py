"""One or more files as a stream of typed chunks."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ...analytic.interface import listed
from ...models import progress
from . import cells
from .sources import CHUNK_CELLS, MISSING, Dialect, Source, naming, open_source

_TOTAL = re.compile(r"\W*((grand |sub-?)?totals?|sum|summe|gesamt|mean|average|合计|总计|合計)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Schema:
    numbers: Sequence[str]
    categories: Mapping[str, Collection[str]]
    """For each, the words for a missing value that are real categories of it."""
    copied: Sequence[str] = ()
    """Columns that are passed through as written, under the name ``(name,)``."""
    names: list[str] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", list(dict.fromkeys([*self.numbers, *self.categories])))


class Table:
    def __init__(self, paths: Sequence[Path], dialect: Dialect) -> None:
        if repeated := [path for path, count in Counter(path.resolve() for path in paths).items() if count > 1]:
            raise ValueError(f"{repeated[0].name} is given twice, so its rows would count twice. Give it once.")
        self.dialect, self.sources = dialect, [open_source(path, dialect) for path in paths]
        self.names = [name for name in self.sources[0].names if name]
        self.read_as_missing: dict[str, set[str]] = {}
        """Per category, the words in it that were taken for a missing value."""

    def require(self, names: Collection[str], source: Source | None = None) -> None:
        source = source or self.sources[0]
        counts = Counter(source.names)
        if absent := [name for name in names if not name or not counts[name]]:
            raise ValueError(
                f"{source.path} has no column {listed(absent)}. Its columns are "
                f"{listed(filter(None, source.names), 30)}. "
                "If those are not its names, add a header, or pass --skip-rows or --sep. " + " ".join(source.notes)
            )
        if repeated := [name for name in names if counts[name] > 1]:
            raise ValueError(f"{source.path} has several columns called {listed(repeated)}. Rename them.")

    def first_chunk(self) -> pd.DataFrame:
        """Raw, with the columns numbered."""
        source = self.sources[0]
        with naming(source.path):
            for chunk in source.chunks():
                return chunk
            raise ValueError("there are no rows below the header. Pass a table with data")

    def chunks(
        self, schema: Schema, description: str, *, refuse_totals: bool = True
    ) -> Iterator[tuple[Path, pd.DataFrame]]:
        for source in self.sources:
            self.require([*schema.names, *schema.copied], source)
        size = sum(source.size for source in self.sources)
        with progress.bar(description, size, progress.wanted("auto") and size > 2**20) as advance:
            for source in self.sources:
                place = {name: j for j, name in enumerate(source.names)}
                text = {place[name] for name in (*schema.categories, *schema.copied)}
                totals = _Totals(schema.numbers)
                with naming(source.path):
                    for raw in source.chunks(text, advance):
                        chunk = self._typed(raw, place, schema)
                        totals.add(raw, chunk)
                        yield source.path, chunk
                    if refuse_totals:
                        totals.refuse()

    def _typed(self, raw: pd.DataFrame, place: dict[str, int], schema: Schema) -> pd.DataFrame:
        columns: dict[object, pd.Series] = {}
        for name in schema.numbers:
            columns[name] = cells.as_numbers(raw[place[name]].rename(name), self.dialect)
        for name, keep in schema.categories.items():
            columns[name] = cells.as_labels(raw[place[name]], self.dialect, keep)
            words = set(raw[place[name]][columns[name].isna()].dropna()) & set(MISSING)
            self.read_as_missing.setdefault(name, set()).update(words)
        return pd.DataFrame(columns | {(name,): raw[place[name]] for name in schema.copied}, index=raw.index)


def pieces(chunk: pd.DataFrame, features: int) -> Iterator[pd.DataFrame]:
    """Runs of rows that stay a modest size when a few columns expand into many."""
    step = max(2 * features, 2 * CHUNK_CELLS // features)
    return (chunk.iloc[start : start + step] for start in range(0, len(chunk), step))


class _Totals:
    """Watches for a last row that sums, or averages, the rows above it."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.sums = list(names), np.zeros((4, len(names)))
        self.last: tuple[pd.Series, pd.DataFrame] | None = None

    def add(self, raw: pd.DataFrame, chunk: pd.DataFrame) -> None:
        values = chunk[self.names].to_numpy(dtype=float)
        self.last = raw.iloc[-1], chunk[self.names].iloc[-1:].copy()
        with np.errstate(all="ignore"):
            sizes = np.abs(values)
            self.sums += [np.nansum(values, 0), np.nansum(sizes, 0), (sizes > 0).sum(0), (sizes >= 0).sum(0)]

    def refuse(self) -> None:
        if self.last is None:
            return
        raw, row = self.last
        last, (total, size, nonzero, count) = row.to_numpy(dtype=float)[0], self.sums
        with np.errstate(all="ignore"):
            telling = np.isfinite(last) & (nonzero > 3)
            sums = telling & (np.abs(total - 2 * last) <= np.minimum(1e-3 * size, 5e-3 * np.abs(last) + 1e-9 * size))
            means = telling & (np.abs((total - last) / (count - 1) - last) <= 1e-2 * size / count)
        labelled = any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in raw)
        if (labelled and (sums | means).any()) or sums.sum() >= max(2, telling.sum() / 2):
            raise ValueError(
                f"the last row, {row.index.name} {row.index[0]}, is a total or average of the others, not an "
                "observation. Remove it, or pass --skip-footer 1. If it is a real row, move it up"
            )
