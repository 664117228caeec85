"""Finding the peak of a log density that is cheapest to evaluate at many points at once."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...arrays import Array

LogFunction = Callable[[Array], Array]
"""Points of shape (count, dimensions) in, one logarithm per point out."""

_SCAN = np.arange(-8.0, 12.5, 1.0)
"""Around a typical value. A smooth can have a second peak, far up from the first."""
_STEP = 1e-3
"""For central differences: their own error is about 1e-7, and so is rounding's."""
_LONGEST_MOVE = 2.0
_FRACTIONS = 0.5 ** np.arange(8)
_MOST_MOVES = 60
_WIDEST = 3.0
"""The sd that stands for a direction in which the density is level."""


class Peak(NamedTuple):
    point: Array
    precision: Array
    """Minus the Hessian there, made positive definite."""

    @property
    def covariance(self) -> Array:
        return np.asarray(np.linalg.inv(self.precision))


def scanned(function: LogFunction, start: Array, reach: Array) -> Array:
    """The best point along each axis in turn, twice over if there are several."""
    point = start.copy()
    for axis in [*range(len(start))] * min(len(start), 2):
        offsets = _SCAN[np.abs(_SCAN) < reach[axis] / 2]
        line = np.tile(point, (len(offsets), 1))
        line[:, axis] = start[axis] + offsets
        point = line[function(line).argmax()]
    return point


def climb(function: LogFunction, point: Array, tolerance: float) -> Peak:
    """Newton's method, until a step would gain less than ``tolerance`` in log density."""
    for _ in range(_MOST_MOVES):
        value, gradient, hessian = _derivatives(function, point)
        curvatures, directions = np.linalg.eigh(-hessian)
        move = directions @ (directions.T @ gradient / np.maximum(np.abs(curvatures), tolerance))
        move *= _LONGEST_MOVE / np.abs(move).max(initial=_LONGEST_MOVE)
        if gradient @ move / 2 < tolerance:
            break
        # A generator, so that the first fraction that gains is the last that is evaluated.
        gaining = (share for share in _FRACTIONS if function((point + share * move)[None])[0] > value)
        if (share := next(gaining, None)) is None:
            break
        point = point + share * move
    return Peak(point, directions * np.maximum(curvatures, _WIDEST**-2) @ directions.T)


def _derivatives(function: LogFunction, point: Array) -> tuple[float, Array, Array]:
    size = len(point)
    axes = np.eye(size)
    pairs = list(combinations(range(size), 2))
    steps = np.vstack([axes, *(axes[i] + axes[j] for i, j in pairs)])
    values = function(point + _STEP * np.vstack([np.zeros(size), steps, -steps]))
    up, down = np.split(np.nan_to_num(values[1:] - values[0], nan=-1.0, neginf=-1.0), 2)

    along = (up + down) / _STEP**2
    hessian = np.diag(along[:size])
    for k, (i, j) in enumerate(pairs):
        hessian[i, j] = hessian[j, i] = (along[size + k] - along[i] - along[j]) / 2
    return float(values[0]), (up - down)[:size] / (2 * _STEP), hessian
