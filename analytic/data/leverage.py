"""Whether a summary gives a row away.

With Z = [1, X, y], the summary determines ZᵀZ, and so vᵀZᵀZ for any v: the sum of the rows, each multiplied by its
entry of Z·v. A row's leverage is the greatest share of ‖Z·v‖² that it can have. At 1, that sum is the row itself, as
for the only row of a category's level, or for any row of a table with no more rows than columns.
"""

import numpy as np
from scipy.linalg import solve_triangular

from ..arrays import Array, blocks, dense, side_by_side, sum_of_squares
from .rows import Rows
from .summary import Summary, extended

_TELLING = 0.5
"""From this leverage on, a row outweighs all the others together. Each row of a level that has two has more."""
_ROUNDING = 1e-10
"""A direction with less than this share of its columns' lengths is collinearity, and holds no row."""
_PROBES = 8
_SUSPECT = 0.1 * _TELLING
"""A row's squared length along the probes is its leverage × χ²₈, which is below 0.1 three times in ten million."""


def hides(summary: Summary, rows: Rows) -> bool:
    """Whether each of these rows, which are among the summarised ones, has a low leverage.

    Further rows can only lower it. Random projections clear most rows of a tall table at little cost.
    """
    size, width = summary.factor.shape
    if size < width:
        return False
    lengths = np.sqrt(sum_of_squares(summary.factor.T))
    factor = extended(summary.factor, np.diag(np.where(lengths > 0, _ROUNDING * lengths, 1.0)))
    probes = solve_triangular(factor, np.random.default_rng(0).standard_normal((width, _PROBES)))
    constant = probes[0] - summary.origin @ probes[1:]

    def hides_part(part: slice) -> bool:
        own = rows.take(part)
        projected = own.X @ probes[1:-1] + np.outer(own.y, probes[-1]) + constant
        suspects = own.take(np.flatnonzero(own.each_weight * sum_of_squares(projected) > _SUSPECT))
        return bool((_leverages(factor, summary.origin, suspects) < _TELLING).all())

    return all(side_by_side(hides_part, blocks(len(rows.y), width)))


def _leverages(factor: Array, origin: Array, rows: Rows) -> Array:
    shifted = np.column_stack([dense(rows.X), rows.y]) - origin
    whitened = solve_triangular(factor, np.column_stack([np.ones(len(shifted)), shifted]).T, trans="T")
    return np.asarray(rows.each_weight * sum_of_squares(whitened.T))
