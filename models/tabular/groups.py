"""A grouping of a table's rows: its levels, which may grow, and the level of each row."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...analytic.interface import Array
from .categories import UNSEEN, canonical, labels, require_exact
from .formula import Block
from .frames import place

MOST_LEVELS = 100_000
_LEADING_ZEROS = r"(^|:)0+(\d)"
_PART = re.compile(r"((?:\\.|[^\\:])*):", re.DOTALL)
"""One column's label, in a level of several columns, and the colon after it."""
_PADDING = 20
"""Digits of the largest 64-bit integer."""


class Effects(NamedTuple):
    """What one group term gives each level. The empty block is the intercept."""

    blocks: list[Block]
    correlated: bool


@dataclass(frozen=True)
class Group:
    """All the group terms on one column, or on one combination of columns."""

    columns: tuple[str, ...]
    effects: list[Effects]
    levels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def blocks(self) -> list[Block]:
        return [block for effects in self.effects for block in effects.blocks]

    @cached_property
    def known_labels(self) -> dict[str, set[str]]:
        """By column, those that the known levels have in it."""
        if len(self.columns) == 1:
            return {self.columns[0]: set(self.levels)}
        parts = [_PART.findall(f"{level}:") for level in self.levels]
        return {
            name: {re.sub(r"\\([\\:])", r"\1", label) for label in {level[k] for level in parts}}
            for k, name in enumerate(self.columns)
        }

    def labels_of(self, column: pd.Series, escaped: bool = False) -> Array:
        """Each cell as text, with 308, 308.0 and "308" alike. ``escaped`` keeps a:b with c apart from a with b:c."""
        codes, distinct = pd.factorize(column)
        if (codes == UNSEEN).any():
            where = place(column.index, int(codes.argmin()))
            raise ValueError(
                f"The grouping column {column.name!r} has a missing value at {where}. "
                "Fill it in. Any label that the model has not seen stands for a new level."
            )
        require_exact(column)
        text = canonical(labels(pd.Series(distinct, dtype=object)), self.known_labels[str(column.name)])
        if escaped:
            text = text.str.replace(r"([\\:])", r"\\\1", regex=True)
        return np.asarray(text.to_numpy(dtype=object)[codes])

    def new_levels(self, frame: pd.DataFrame) -> pd.Series:
        """The level of each row that has a new one."""
        codes, found = self._distinct(frame)
        is_new = self._known_numbers(found, frame) == UNSEEN
        return pd.Series(found[codes], frame.index)[is_new[codes]]

    def numbers(self, frame: pd.DataFrame) -> Array:
        """Of each row's level. Each new level has its own number, past those of the known ones."""
        codes, found = self._distinct(frame)
        numbers = self._known_numbers(found, frame)
        is_new = numbers == UNSEEN
        numbers[is_new] = len(self.levels) + np.arange(is_new.sum())
        return np.asarray(numbers[codes])

    def grown(self, frame: pd.DataFrame) -> "Group":
        """With these rows' new levels after the known ones, which keep their numbers."""
        _, found = self._distinct(frame)
        new = found[self._known_numbers(found, frame) == UNSEEN]
        if new.empty:
            return self
        require_few_levels(self.name, len(self.levels) + len(new))
        return replace(self, levels=(*self.levels, *sorted(new, key=natural_order)))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.levels, dtype="str")

    def _distinct(self, frame: pd.DataFrame) -> tuple[Array, pd.Index]:
        """The levels that the rows have, after each row's place among them."""
        first, *others = (self.labels_of(frame[name], escaped=len(self.columns) > 1) for name in self.columns)
        for other in others:
            first = first + ":" + other
        codes, found = pd.factorize(first)
        return codes, pd.Index(found, dtype="str")

    def _known_numbers(self, found: pd.Index, frame: pd.DataFrame) -> Array:
        """``UNSEEN`` for a new level. A column of numbers has lost its leading zeros, so there 7 may be "007"."""
        numbers = self._index.get_indexer(found)
        unmatched = numbers == UNSEEN
        if unmatched.any() and any(pd.api.types.is_numeric_dtype(frame[name]) for name in self.columns):
            bare = self._index.str.replace(_LEADING_ZEROS, r"\1\2", regex=True)
            by_bare = pd.Series(np.arange(len(bare)), bare)[~bare.duplicated(keep=False)]
            numbers[unmatched] = by_bare.reindex(found[unmatched], fill_value=UNSEEN)
        return np.asarray(numbers)


def require_few_levels(name: str, count: int) -> None:
    if count > MOST_LEVELS:
        raise ValueError(
            f"The grouping {name!r} has more than the limit of {MOST_LEVELS:,} levels. "
            "Fit the rows of a random sample of its levels, or group by something coarser."
        )


def natural_order(level: str) -> str:
    """A key that sorts "plot 2" before "plot 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(_PADDING), level)
