"""Auditing a summary against what it was made from: rows, or earlier summaries whose rows are gone.

A few sums over the rows add up across batches. They are of the residuals under a fixed, arbitrary set of coefficients
and effects, so an error anywhere in the summary moves them. They share no code with summarising or merging.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import EPSILON, Array, blocks, dense, side_by_side, sum_of_squares
from .cells import memberships
from .rows import Rows

if TYPE_CHECKING:
    from .summary import Summary

ROUNDING = 1e-11
"""The share of a sum that its rounding can come to, beside what large offsets add."""


class _Sums(NamedTuple):
    rows: float
    weight: float
    residuals: float
    squares: float
    squares_with_effects: float
    log_precision: float


class _Probe:
    """The residual of a row is (its X and y, less the summary's means)·direction − 1."""

    def __init__(self, data: "Summary") -> None:
        self._data = data
        spread, size = data.spread(centred=True), data.spread(centred=False)
        unit = np.where(spread > 0, spread, np.where(size > 0, size, 1.0))
        self._direction = np.cos(np.arange(1.0, len(unit) + 1)) / unit
        self.rounding = ROUNDING + 64 * EPSILON * (size @ np.abs(self._direction))

    def of_rows(self, rows: Rows) -> Array:
        parts = blocks(len(rows.y), self._data.width)
        return np.asarray(np.sum(side_by_side(lambda part: self._of_a_block(rows.take(part)), parts), axis=0))

    def _of_a_block(self, rows: Rows) -> _Sums:
        data, direction, weights = self._data, self._direction, rows.each_weight
        X = rows.X if rows.X.shape[1] == data.width else rows.X[:, : data.width]
        residuals = X @ direction[:-1] + rows.y * direction[-1] - (data.mean @ direction + 1)
        effects = data.cells.probe(memberships(dense(rows.X), data.cells.widths)) if data.cells else 0.0
        return _Sums(
            rows=rows.each_count.sum(),
            weight=weights.sum(),
            residuals=weights @ residuals,
            squares=weights @ residuals**2,
            squares_with_effects=weights @ (residuals + effects) ** 2,
            log_precision=0.0 if rows.precision is None else float(rows.each_count @ np.log(rows.precision)),
        )

    def of_summary(self, part: "Summary") -> Array:
        data, direction = self._data, self._direction
        at_origin = (part.origin - data.origin - data.offset) @ direction - 1
        at_mean = at_origin + part.offset @ direction
        squares = with_effects = part.weight * at_mean**2 + sum_of_squares(part.root(centred=True) @ direction)
        if data.cells and part.cells:
            residuals = part.cells.data @ direction + part.cells.ones * at_origin
            with_effects = sum_of_squares(residuals + data.cells.probe(part.cells.members))
        return np.array(
            _Sums(part.count, part.weight, part.weight * at_mean, squares, with_effects, part.log_precision)
        )


def mismatch(data: "Summary", parts: "list[tuple[Rows | Summary, float]]") -> float:
    """``parts`` are what ``data`` should stand for, each with the factor that its counts were to be multiplied by.

    The result is in units of what rounding can explain: above 1, it does not stand for them.
    """
    probe = _Probe(data)
    expected = sum(
        share * (probe.of_rows(part) if isinstance(part, Rows) else probe.of_summary(part)) for part, share in parts
    )
    found = _Sums(*probe.of_summary(data))
    size = max(found.squares, found.squares_with_effects)
    sizes = _Sums(found.rows, size, size, size, size, found.rows + abs(found.log_precision))
    errors = np.abs(np.subtract(found, expected)) / sizes
    return float(np.nan_to_num(errors.max() / probe.rounding, nan=np.inf))
