"""All that a Gaussian likelihood needs from the rows, in a form that merges."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ..arrays import EPSILON, Array, blocks, dense, one_thread, sum_of_squares
from .rows import Rows

_BLOCK_ROWS = 2048
_NARROW = 128
"""Below this many columns, a QR is fastest on one thread and in short panels."""


def triangular_factor(matrix: Array) -> Array:
    """R of a Householder QR, with a non-negative diagonal. A Fortran-ordered input is overwritten."""
    size = min(matrix.shape)
    if size == 0:
        return np.zeros((0, matrix.shape[1]))
    packed, _, _ = lapack.dgeqrt(_panel(size), matrix, overwrite_a=True)
    return _with_positive_diagonal(np.triu(packed[:size]))


def _factor_of_rows(X: Array, y: Array, counts: Array | None, origin: Array) -> Array:
    width = len(origin) + 1
    factor = np.zeros((0, width))
    step = max(_BLOCK_ROWS, 4 * width)
    for start in range(0, len(y), step):
        rows: slice | Array = slice(start, start + step)
        if counts is not None:
            rows = start + np.flatnonzero(counts[rows])
        block = np.empty((len(y[rows]), width), order="F")
        block[:, 0] = 1.0
        block[:, 1:-1] = dense(X[rows])
        block[:, -1] = y[rows]
        block[:, 1:] -= origin
        if counts is not None:
            block *= np.sqrt(counts[rows])[:, None]
        factor = _extended(factor, block)
    return factor


def _extended(factor: Array, block: Array) -> Array:
    """The factor after more rows, which may be overwritten. For a narrow one, skipping its zeros pays."""
    size, width = factor.shape
    if not (size == width < _NARROW and len(block)):
        return triangular_factor(np.vstack([np.asfortranarray(factor), block]) if size else block)
    return _with_positive_diagonal(lapack.dtpqrt(0, _panel(size), factor, block, overwrite_b=True)[0])


def _panel(size: int) -> int:
    """How many reflections LAPACK applies at once."""
    return min(size, 8 if size < _NARROW else 32)


def _with_positive_diagonal(factor: Array) -> Array:
    factor[factor.diagonal() < 0] *= -1
    return factor


@dataclass(frozen=True, eq=False)
class Summary:
    """The R factor of the weighted rows ``[1, x − origin, y − origin]``.

    Its first row holds the count and the means, and the rest is the factor of the centred ``[X y]``.
    The origin is one of the rows, so that a large offset, such as a timestamp's, cancels exactly
    and a constant column is exactly zero.
    """

    origin: Array
    factor: Array
    count: float
    """The sum of the sample weights."""
    audit: float = 0.0
    """The worst ``mismatch`` of any batch with its own rows."""

    @classmethod
    def of(cls, X: Array, y: Array, counts: Array | None = None) -> "Summary":
        """Summarise checked rows, a block at a time. At least one count must be positive."""
        first = 0 if counts is None else int(np.argmax(counts > 0))
        origin = np.append(dense(X[first : first + 1]), y[first]).astype(float)
        with one_thread() if len(origin) < _NARROW else nullcontext():
            factor = _factor_of_rows(X, y, counts, origin)
            summary = cls(origin, factor, float(len(y) if counts is None else counts.sum()))
            return replace(summary, audit=summary.mismatch(X, y, counts))

    def merge(self, other: "Summary") -> "Summary":
        """The summary of both sets of rows."""
        moved = other.factor.copy()
        moved[0, 1:] += moved[0, 0] * (other.origin - self.origin)
        factor = triangular_factor(np.vstack([self.factor, moved]))
        return Summary(self.origin, factor, self.count + other.count, max(self.audit, other.audit))

    @property
    def width(self) -> int:
        return len(self.origin) - 1

    @cached_property
    def offset(self) -> Array:
        """The means of ``[X y]``, less the origin."""
        return np.asarray(self.factor[0, 1:] / self.factor[0, 0])

    @property
    def mean(self) -> Array:
        return np.asarray(self.origin + self.offset)

    def root(self, centred: bool) -> Array:
        """A matrix with the same cross products as the weighted ``[X y]``, centred or as given."""
        if centred:
            return self.factor[1:, 1:]
        return np.vstack([np.sqrt(self.count) * self.mean, self.factor[1:, 1:]])

    def spread(self, centred: bool) -> Array:
        """The weighted sd (ddof 0), or the root mean square, of each column of ``[X y]``."""
        return np.asarray(np.sqrt(sum_of_squares(self.root(centred).T) / self.count))

    def equivalent_rows(self) -> Rows:
        """A few made-up rows, with counts, that have this same summary."""
        root = self.root(centred=True) if len(self.factor) > 1 else np.zeros((1, self.width + 1))
        rows = self.mean + np.sqrt(len(root) / self.count) * np.vstack([root, -root])
        return Rows(rows[:, :-1], rows[:, -1], np.full(len(rows), self.count / len(rows)))

    def mismatch(self, X: Array, y: Array, counts: Array | None = None) -> float:
        """Compare with the rows' own residuals under a fixed, arbitrary set of weights.

        The result is in units of what rounding can explain: above 1, these are not the summarised rows.
        """
        spread = self.spread(centred=True)
        size = self.spread(centred=False)
        unit = np.where(spread > 0, spread, np.where(size > 0, size, 1.0))
        probe = np.cos(np.arange(1.0, len(unit) + 1)) / unit
        level = self.mean @ probe + 1
        count = total = squares = 0.0
        for rows in blocks(len(y), self.width):
            residuals = X[rows] @ probe[:-1] + y[rows] * probe[-1] - level
            weights = np.ones(len(residuals)) if counts is None else counts[rows]
            count += weights.sum()
            total += weights @ residuals
            squares += weights @ residuals**2
        expected = self.count + sum_of_squares(self.root(centred=True) @ probe)
        gaps = np.array([count - self.count, total + self.count, squares - expected])
        rounding = 1e-11 + 64 * EPSILON * (size @ np.abs(probe))
        return float(np.abs(gaps).max() / (expected * rounding))
