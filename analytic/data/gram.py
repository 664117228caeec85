"""A shortcut to the summary of many rows: the Cholesky factor of their cross products.

It is over twice as fast as a QR factorisation, and loses twice as many digits to correlated columns. So it is used
only where its estimated error is too small to show.
"""

import numpy as np
from scipy.sparse import issparse

from ..arrays import EPSILON, Array, side_by_side

_FEWEST_ROWS = 50_000
"""With fewer, the QR takes less than a hundredth of a second for every twenty columns."""
_MOST_COLUMNS = 128
_BLOCK_ROWS = 1024
"""A block then stays in the processor's cache while it is shifted and multiplied."""
_RUN_ROWS = 32 * _BLOCK_ROWS
MOST_ERROR = 1e-10
"""Relative, of the cross products along their weakest direction: ε times their condition number."""


def factor(X: Array, y: Array, weights: Array | None, origin: Array) -> Array | None:
    """R of the weighted ``[1, X − origin, y − origin]``, or ``None`` where this way will not do."""
    if len(y) < _FEWEST_ROWS or len(origin) > _MOST_COLUMNS or issparse(X):
        return None
    X = X[:, : len(origin) - 1]
    # About a point near their means, the columns are nearly orthogonal to the ones.
    spaced = slice(None, None, len(y) // _BLOCK_ROWS)
    centre = np.append(X[spaced].mean(axis=0, dtype=float), y[spaced].mean())

    def products(run: slice) -> Array:
        return _cross_products(X[run], y[run], None if weights is None else weights[run], centre)

    if not _is_accurate(products(spaced), 2 * MOST_ERROR):  # A sample spares most tables a wasted pass.
        return None
    runs = [slice(start, start + _RUN_ROWS) for start in range(0, len(y), _RUN_ROWS)]
    gram = np.sum(side_by_side(products, runs), axis=0)
    if not _is_accurate(gram, MOST_ERROR):
        return None
    upper = np.linalg.cholesky(gram, upper=True)
    upper[0, 1:] += upper[0, 0] * (centre - origin)
    return upper


def _cross_products(X: Array, y: Array, weights: Array | None, centre: Array) -> Array:
    gram = np.zeros((len(centre) + 1, len(centre) + 1))
    buffer = np.empty((_BLOCK_ROWS, len(gram)), order="F" if X.strides[0] < X.strides[1] else "C")
    for start in range(0, len(y), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        block = buffer[: len(y[rows])]
        block[:, 0] = 1.0
        np.subtract(X[rows], centre[:-1], out=block[:, 1:-1])
        block[:, -1] = y[rows] - centre[-1]
        if weights is not None:
            block *= np.sqrt(weights[rows])[:, None]
        gram += block.T @ block
    return gram


def _is_accurate(gram: Array, most_error: float) -> bool:
    sizes = np.sqrt(gram.diagonal())
    if not (np.isfinite(gram).all() and (gram.diagonal() > np.finfo(float).tiny / EPSILON).all()):
        return False
    eigenvalues = np.linalg.eigvalsh(gram / sizes / sizes[:, None])
    return bool(EPSILON * eigenvalues[-1] < most_error * eigenvalues[0])
