"""What a model with group effects needs from the rows, in a form that merges.

Rows that have the same level of every grouping form a cell. The effects reach them only through a few columns, so a
QR on those leaves the cell a row for each. What is left over owes nothing to any effect, and is pooled over all cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..arrays import EPSILON, Array, blocks, dense
from .rows import Rows

_DEPENDENT = 64 * EPSILON
"""A column with less than this share of its length left, within a cell, is a combination of those before it."""


class Membership(NamedTuple):
    """Each row's level of one grouping, and what it multiplies that level's effects by."""

    level: Array
    values: Array

    def line(self, effects: Array) -> Array:
        """Z·b at each draw of the effects: shape (draws, rows)."""
        flat, width = effects.reshape(len(effects), -1), self.values.shape[1]
        terms = (flat.take(self.level * width + k, axis=1) * self.values[:, k] for k in range(width))
        return np.asarray(reduce(np.add, terms))

    def take(self, index: Array | slice) -> "Membership":
        return Membership(self.level[index], self.values[index])


def memberships(X: Array, widths: Sequence[int]) -> tuple[Membership, ...]:
    """X ends with the groupings: for each, its level's number and then so many columns of values."""
    start = X.shape[1] - sum(widths) - len(widths)
    result = []
    for width in widths:
        result.append(Membership(X[:, start].astype(int), X[:, start + 1 : start + 1 + width].astype(float)))
        start += 1 + width
    return tuple(result)


def indicators(member: Membership, levels: int) -> sparse.csr_array:
    """Z, with a column for each level and term."""
    count, width = member.values.shape
    columns = member.level[:, None] * width + np.arange(width)
    return sparse.csr_array(
        (member.values.ravel(), columns.ravel(), width * np.arange(count + 1)), (count, levels * width)
    )


class Projected(NamedTuple):
    """A thin QR of each level's rows, on the first few columns."""

    directions: Array
    """Q, of shape (rows, few). A column is 0 in a level where it depends on earlier ones."""
    products: Array
    """Qᵀ times all the columns, of shape (levels, few, columns). It starts with R."""
    residuals: Array


def project_by_level(level: Array, levels: int, matrix: Array, few: int) -> Projected:
    """Modified Gram–Schmidt, in all the levels at once."""
    summing = sparse.csr_array((np.ones(len(level)), (level, np.arange(len(level)))), (levels, len(level)))
    residuals = np.array(matrix, dtype=float)
    lengths = np.sqrt(summing @ matrix[:, :few] ** 2)
    directions = np.zeros((len(level), few))
    products = np.zeros((levels, few, matrix.shape[1]))
    for k in range(few):
        length = np.sqrt(summing @ residuals[:, k] ** 2)
        length[length <= _DEPENDENT * lengths[:, k]] = np.inf
        directions[:, k] = residuals[:, k] / length[level]
        products[:, k] = summing @ (directions[:, k, None] * residuals)
        residuals -= directions[:, k, None] * products[level, k]
        residuals[:, k] = 0.0
    return Projected(directions, products, residuals)


@dataclass(frozen=True, eq=False)
class Cells:
    """A few rows with the same cross products as the weighted ``[1, Z, X − origin, y − origin]``, cell by cell."""

    levels: Array
    """Shape (rows, groupings)."""
    values: Array
    widths: tuple[int, ...]
    """How many of Z's columns each grouping has."""

    @classmethod
    def of(cls, rows: Rows, widths: tuple[int, ...], origin: Array) -> "Cells":
        weights = rows.each_weight
        parts = []
        for part in blocks(len(rows.y), rows.X.shape[1] // 4):
            X = dense(rows.X[part])
            members = memberships(X, widths)
            data = np.column_stack([X[:, : len(origin) - 1], rows.y[part]]) - origin
            values = np.column_stack([np.ones(len(X)), *(member.values for member in members), data])
            levels = np.column_stack([member.level for member in members])
            kept = weights[part] > 0
            if kept.any():
                parts.append(cls(levels[kept], (np.sqrt(weights[part, None]) * values)[kept], widths).compressed())
        return parts[0].merge(*parts[1:]) if parts[1:] else parts[0]

    def merge(self, *others: "Cells") -> "Cells":
        """They must share their origin."""
        levels = np.vstack([cells.levels for cells in (self, *others)])
        return Cells(levels, np.vstack([cells.values for cells in (self, *others)]), self.widths).compressed()

    def moved(self, shift: Array) -> "Cells":
        """The same, from an origin that lies ``shift`` lower."""
        values = self.values.copy()
        values[:, self._few :] += np.outer(self.ones, shift)
        return replace(self, values=values)

    def compressed(self) -> "Cells":
        cell, first = self._cells()
        _, products, residuals = project_by_level(cell, len(first), self.values, self._few)
        has_row = np.diagonal(products, axis1=1, axis2=2) > 0
        pooled = np.pad(np.linalg.qr(residuals[:, self._few :], mode="r"), ((0, 0), (self._few, 0)))
        owners = np.append(np.nonzero(has_row)[0], np.zeros(len(pooled), dtype=int))
        return Cells(self.levels[first][owners], np.vstack([products[has_row], pooled]), self.widths)

    def _cells(self) -> tuple[Array, Array]:
        """Each row's cell, and each cell's first row."""
        cell = np.zeros(len(self.levels), dtype=np.int64)
        for level in self.levels.T:
            cell = pd.factorize(cell * (level.max() + 1) + level)[0]
        return cell, np.unique(cell, return_index=True)[1]

    @property
    def _few(self) -> int:
        return 1 + sum(self.widths)

    @property
    def ones(self) -> Array:
        return self.values[:, 0]

    @property
    def data(self) -> Array:
        """The columns of X and y."""
        return self.values[:, self._few :]

    @property
    def members(self) -> tuple[Membership, ...]:
        values = np.split(self.values[:, 1 : self._few], np.cumsum(self.widths)[:-1], axis=1)
        return tuple(Membership(level, part) for level, part in zip(self.levels.T, values, strict=True))

    def spreads(self, place: int) -> Array:
        """The weighted sd of each of one grouping's columns."""
        values = self.members[place].values
        weight = self.ones @ self.ones
        return np.asarray(
            np.linalg.norm(values - np.outer(self.ones, self.ones @ values / weight), axis=0) / np.sqrt(weight)
        )

    def equivalent_rows(self, origin: Array, count: float) -> Rows:
        """Made-up rows with these same cells: pairs on either side of each cell's mean."""
        cell, first = self._cells()
        weight = self.ones[first] ** 2
        means = self.values[first] / self.ones[first, None]
        spreads = np.setdiff1d(np.arange(len(cell)), first)
        pairs = np.bincount(cell[spreads], minlength=len(first))
        steps = self.values[spreads] * np.sqrt(pairs / weight)[cell[spreads], None]

        alone = np.flatnonzero(pairs == 0)
        owner = np.concatenate([alone, cell[spreads], cell[spreads]])
        made_up = Cells(
            self.levels[first][owner],
            np.vstack([np.zeros((len(alone), steps.shape[1])), steps, -steps]) + means[owner],
            self.widths,
        )
        data = made_up.data + origin
        X = np.column_stack([data[:, :-1], *(np.column_stack(member) for member in made_up.members)])
        counts = np.full(len(owner), count / len(owner))
        return Rows(X, data[:, -1], counts, weight[owner] / np.maximum(2 * pairs[owner], 1) / counts)

    def probe(self, members: Sequence[Membership]) -> Array:
        """Z·b at these rows, for fixed and arbitrary effects of about the size of 1 / Z."""
        total = np.zeros(len(members[0].level))
        for own, (level, values) in zip(self.members, members, strict=True):
            size = np.linalg.norm(own.values, axis=0) / np.linalg.norm(self.ones)
            effects = np.cos(np.add.outer(level, np.arange(len(size))) * (1 + np.sqrt(level))[:, None])
            total += np.vecdot(effects, values / np.where(size > 0, size, 1.0))
        return total
