"""All that a Gaussian likelihood needs from the rows, in a form that merges."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ..arrays import Array, dense, one_thread, sum_of_squares, threads_for
from . import audit, gram
from .cells import Cells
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


def _factor_of_rows(X: Array, y: Array, weights: Array | None, origin: Array) -> Array:
    width = len(origin) + 1
    factor = np.zeros((0, width))
    step = max(_BLOCK_ROWS, 4 * width)
    for start in range(0, len(y), step):
        rows: slice | Array = slice(start, start + step)
        if weights is not None:
            rows = start + np.flatnonzero(weights[rows])
        block = np.empty((len(y[rows]), width), order="F")
        block[:, 0] = 1.0
        block[:, 1:-1] = dense(X[rows])[:, : width - 2]
        block[:, -1] = y[rows]
        block[:, 1:] -= origin
        if weights is not None:
            block *= np.sqrt(weights[rows])[:, None]
        factor = extended(factor, block)
    return factor


def extended(factor: Array, block: Array) -> Array:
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
    The origin is one of the rows, or their mean, so that a large offset, such as a timestamp's, cancels exactly
    and a constant column is exactly zero.
    """

    origin: Array
    factor: Array
    count: float
    """How many rows there are."""
    audit: float = 0.0
    """The worst mismatch so far: of a batch with its own rows, or of a merge or a discount with what went into it."""
    mean_precision: float = 1.0
    log_precision: float = 0.0
    """The sum, over the rows, of the log of their precision."""
    has_fractions: bool = False
    """Whether any row was given a count that is not a whole number."""
    count_squares: float = 0.0
    """The sum of the squares of the rows' counts."""
    count_per_weight: float = 1.0
    """What sampling weights have been multiplied by, to make them counts."""
    hides_rows: bool = False
    """Whether it is known that no row can be worked out from the factor: see leverage.py."""
    cells: Cells | None = None
    """For a model with group effects."""
    rows: Rows | None = None
    """For a likelihood that needs them all."""

    @classmethod
    def of(cls, rows: Rows, widths: tuple[int, ...] = (), details: int = 0) -> "Summary":
        """Summarise checked rows, a block at a time. At least one count must be positive.

        ``widths`` are those of the groupings that X ends with. So many ``details`` come before them.
        """
        X, y, counts, precision = rows
        first = 0 if counts is None else int(np.argmax(counts > 0))
        width = X.shape[1] - details - len(widths) - sum(widths)
        origin = np.append(dense(X[first : first + 1])[0, :width], y[first]).astype(float)
        with one_thread() if len(origin) < _NARROW else threads_for(len(y) * len(origin) ** 2):
            factor = gram.factor(X, y, rows.weights, origin)
            if factor is None:
                factor = _factor_of_rows(X, y, rows.weights, origin)
            summary = cls(
                origin, factor, float(len(y)), count_squares=float(len(y) if counts is None else counts @ counts)
            )
            if counts is not None:
                summary = replace(summary, count=float(counts.sum()), has_fractions=bool((counts % 1).any()))
            if precision is not None:
                mean = float(rows.each_count @ precision) / summary.count
                summary = replace(
                    summary, mean_precision=mean, log_precision=float(rows.each_count @ np.log(precision))
                )
            if widths:
                summary = replace(summary, cells=Cells.of(rows, widths, origin))
            return replace(summary, audit=summary.mismatch(rows))

    def merge(self, other: "Summary") -> "Summary":
        """The summary of both sets of rows."""
        shift = other.origin - self.origin
        moved = other.factor.copy()
        moved[0, 1:] += moved[0, 0] * shift
        return Summary(
            origin=self.origin,
            factor=triangular_factor(np.vstack([self.factor, moved])),
            count=self.count + other.count,
            audit=max(self.audit, other.audit),
            mean_precision=(self.weight + other.weight) / (self.count + other.count),
            log_precision=self.log_precision + other.log_precision,
            has_fractions=self.has_fractions or other.has_fractions,
            count_squares=self.count_squares + other.count_squares,
            cells=self.cells and other.cells and self.cells.merge(other.cells.moved(shift)),
            rows=self.rows and other.rows and self.rows.followed_by(other.rows),
        )

    def discounted(self, share: float) -> "Summary":
        """The summary of the same rows, each with this share of its count."""
        return replace(
            self,
            factor=np.sqrt(share) * self.factor,
            count=share * self.count,
            count_squares=share**2 * self.count_squares,
            log_precision=share * self.log_precision,
            cells=self.cells and replace(self.cells, values=np.sqrt(share) * self.cells.values),
            rows=self.rows and (self.rows if share == 1 else self.rows._replace(counts=share * self.rows.each_count)),
        )

    def at_effective_size(self) -> "Summary":
        """With sampling weights w scaled to add up to Kish's effective number of rows, (Σw)² / Σw²."""
        factor = self.count / self.count_squares
        return replace(self.discounted(factor), count_per_weight=factor, has_fractions=False)

    def as_weighted(self) -> "Summary":
        """The inverse of ``at_effective_size``, so that more rows can be merged in."""
        return replace(self.discounted(1 / self.count_per_weight), count_per_weight=1.0)

    def about_the_mean(self) -> "Summary":
        """The same, with the means as its origin in place of a row. It must have no cells."""
        factor = self.factor.copy()
        factor[0, 1:] = factor[0, 0] * (self.origin - self.mean + self.offset)
        return replace(self, origin=self.mean, factor=factor)

    def require_whole(self) -> None:
        """What stands in for the summary of a model that was loaded without its data raises an error here."""

    @property
    def width(self) -> int:
        return len(self.origin) - 1

    @property
    def weight(self) -> float:
        """The sum of the rows' weights: their count, unless they have precisions."""
        return self.count * self.mean_precision

    @property
    def total(self) -> float:
        """The sum of the counts as they were given."""
        return self.count / self.count_per_weight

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
        return np.vstack([np.sqrt(self.weight) * self.mean, self.factor[1:, 1:]])

    def spread(self, centred: bool) -> Array:
        """The weighted sd (ddof 0), or the root mean square, of each column of ``[X y]``."""
        return np.asarray(np.sqrt(sum_of_squares(self.root(centred).T) / self.weight))

    def typical_rows(self, count: int, rng: np.random.Generator) -> Array:
        """Draws of X from the Gaussian with the data's means and covariance."""
        root = self.root(centred=True)[:, :-1]
        return np.asarray(self.mean[:-1] + rng.standard_normal((count, len(root))) @ root / np.sqrt(self.weight))

    def equivalent_rows(self) -> Rows:
        """A few made-up rows, with counts, that have this same summary. Or the real ones, if they were kept."""
        if self.rows is not None:
            return self.rows
        if self.cells is not None:
            return self.cells.equivalent_rows(self.origin, self.count)
        root = self.root(centred=True) if len(self.factor) > 1 else np.zeros((1, self.width + 1))
        rows = self.mean + np.sqrt(len(root) / self.weight) * np.vstack([root, -root])
        precision = None if self.mean_precision == 1 else np.full(len(rows), self.mean_precision)
        return Rows(rows[:, :-1], rows[:, -1], np.full(len(rows), self.count / len(rows)), precision)

    def mismatch(self, rows: Rows) -> float:
        """In units of what rounding can explain: above 1, these are not the summarised rows."""
        return audit.mismatch(self, [(rows, 1.0)])

    def audited(self, *parts: "tuple[Summary, float]") -> "Summary":
        """With its ``audit`` against the summaries that it came from, and the factor for the counts of each."""
        squares = sum(share**2 * part.count_squares for part, share in parts)
        of_squares = np.nan_to_num(abs(self.count_squares / squares - 1)) / audit.ROUNDING  # Older files lack them.
        return replace(self, audit=max(self.audit, audit.mismatch(self, list(parts)), of_squares))
