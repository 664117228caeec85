"""Sets of the rows' weights, from which the search for modes starts.

A climb from least squares finds only one mode. So climbs also start from fits to a few random rows, and from fits that
leave out a group of rows with unusual predictors.
"""

import numpy as np

from ...arrays import Array
from .rowwise import Rowwise

LEFT_OUT = 1e-9
"""The weight of a row that a start leaves out. It only settles what the others leave open."""
_STARTS = (16, 48)
_WORK = 1e8
"""Between those limits, there are as many starts as make so many multiplications in one step."""
_TRIMMED = 0.35
"""The share of rows that a trimmed start leaves out."""
_PURSUIT_STEPS = 6


def starting_weights(rowwise: Rowwise, rng: np.random.Generator) -> Array:
    """A row for each start."""
    each = int(np.clip(_WORK / (len(rowwise.y) * rowwise.size**2), *_STARTS)) // 2
    kept = np.vstack([np.ones(len(rowwise.y), dtype=bool), _few(rowwise, each, rng), _trimmed(rowwise, each, rng)])
    weights = np.where(kept, rowwise.counts, LEFT_OUT)
    return np.asarray(weights * rowwise.count / weights.sum(axis=1, keepdims=True))


def _few(rowwise: Rowwise, count: int, rng: np.random.Generator) -> Array:
    """Masks of just enough random rows to fit."""
    size = max(1, min(rowwise.regression.size + 1, len(rowwise.y) // 2))
    arrivals = rng.exponential(size=(count, len(rowwise.y))) / rowwise.counts
    return np.asarray(arrivals <= np.partition(arrivals, size - 1)[:, size - 1 : size])


def _trimmed(rowwise: Rowwise, count: int, rng: np.random.Generator) -> Array:
    """Masks without the rows at the ends of a direction in which some stand apart.

    With many columns, hardly any random set of rows is free of outliers, and this is what finds a cluster of them. Each
    direction starts as a random row's, and is turned toward greater kurtosis.
    """
    basis = np.linalg.qr(rowwise.A[:, : rowwise.regression.size]).Q
    along = basis[rng.integers(len(basis), size=count)] @ basis.T
    for _ in range(_PURSUIT_STEPS):
        along -= np.median(along, axis=1, keepdims=True)
        along = np.nan_to_num(along / np.abs(along).max(axis=1, keepdims=True))
        along = (along * along * along) @ basis @ basis.T
    distance = np.abs(along - np.median(along, axis=1, keepdims=True))
    return np.asarray(distance <= np.quantile(distance, 1 - _TRIMMED, axis=1, keepdims=True))
