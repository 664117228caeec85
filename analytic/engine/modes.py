"""Finding the peaks of a log density that is cheapest to evaluate at many points at once.

A coarse scan finds starting points, and Newton's method on central differences takes each to its peak.
"""

import math
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..arrays import EPSILON, Array

LogFunction = Callable[[Array], Array]
"""Points of shape (count, dimensions) in, one logarithm per point out."""

ROUGHLY = 1e-2
"""In log density. A rule of integration needs only a rough centre."""
_SPACING = 1.0
"""Of a scan, and half of this on a line. Distinct modes of a scale lie several log units apart."""
_MOST_SCANNED = 2
"""Dimensions of a lattice. With more, the scan goes along one axis after another."""
_MOST_PEAKS = 4
"""More than any posterior here has. The rest are ripples on a plateau."""
_MOST_MOVES = 60
_LONGEST_MOVE = 2.0
"""A longer one could cross a valley."""
_FRACTIONS = 0.5 ** np.arange(8)
"""Of a move, to try in turn."""
_SHORTEST_STEP = 1e-3
"""In sds, for central differences: their own error is then about 1e-7, and so is rounding's."""
_WIDEST = 3.0
"""The sd that stands for a direction in which the density is level."""
_ROUNDINGS = 8
"""About how many roundings, each the size of the result's, go into a log density."""
_CLEAR = 100.0
"""A second difference must be this many times its rounding."""


class Mode(NamedTuple):
    point: Array
    precision: Array
    """Minus the Hessian there, made positive definite."""
    log_density: float

    @property
    def covariance(self) -> Array:
        return np.asarray(np.linalg.inv(self.precision))

    @property
    def width(self) -> Array:
        """The sd along each axis, with the others held still. It is at most 1."""
        return np.asarray(np.maximum(self.precision.diagonal(), 1.0) ** -0.5)

    @property
    def log_mass(self) -> float:
        """Roughly, and up to a constant that all modes share."""
        return self.log_density + float(np.log(self.width).sum())


def evaluate(function: LogFunction, points: Array) -> Array:
    """Overflow far out in a tail means a density of zero."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        values = function(points)
    return np.where(np.isnan(values), -np.inf, values)


def rounding_of(log_density: float) -> float:
    """Differences smaller than this, between log densities of this size, mean nothing."""
    return _ROUNDINGS * EPSILON * abs(log_density)


def search(function: LogFunction, box: Array, start: Array, tolerance: float = ROUGHLY) -> list[Mode]:
    """The peaks of a cheap function within a box of shape (axes, 2), the heaviest first."""
    starts = _scan(function, box) if 0 < len(box) <= _MOST_SCANNED else [along_axes(function, box, start)]
    return sorted((maximise(function, point, tolerance) for point in starts), key=lambda mode: -mode.log_mass)


def _ticks(ends: Array, spacing: float) -> Array:
    return np.linspace(ends[0], ends[1], int((ends[1] - ends[0]) / spacing) + 2)


def _scan(function: LogFunction, box: Array) -> list[Array]:
    """The highest few local maxima on a coarse lattice."""
    spacing = _SPACING / 2 if len(box) == 1 else _SPACING
    points = np.stack(np.meshgrid(*(_ticks(ends, spacing) for ends in box), indexing="ij"), axis=-1)
    values = evaluate(function, points.reshape(-1, len(box))).reshape(points.shape[:-1])
    peaks = (values == ndimage.maximum_filter(values, size=3)) & np.isfinite(values)
    best_first = np.argsort(-values[peaks], kind="stable")
    return list(points[peaks][best_first[:_MOST_PEAKS]]) or [box.mean(axis=1)]


def along_axes(function: LogFunction, box: Array, point: Array) -> Array:
    """The best point along each axis in turn, twice over if there are several."""
    for axis in [*range(len(box))] * min(len(box), 2):
        ticks = np.append(point[axis], _ticks(box[axis], _SPACING))
        line = np.tile(point, (len(ticks), 1))
        line[:, axis] = ticks
        point = line[evaluate(function, line).argmax()]
    return point


def maximise(function: LogFunction, point: Array, tolerance: float = ROUGHLY, width: Array | float = 1.0) -> Mode:
    """The peak uphill from the point, to within this log density. ``width`` is a guess at the sd along each axis."""
    value = float(evaluate(function, point[None])[0])
    mode = Mode(point, np.eye(len(point)), value)
    if not len(point) or not math.isfinite(value):
        return mode
    for _ in range(_MOST_MOVES):
        step_in_sds = max(_SHORTEST_STEP, math.sqrt(tolerance), math.sqrt(_CLEAR * rounding_of(value)))
        steps = np.minimum(step_in_sds * np.broadcast_to(width, len(point)), _SPACING)
        gradient, hessian = derivatives(function, point, value, steps)
        curvatures, directions = np.linalg.eigh(-hessian)
        mode = Mode(point, directions * np.maximum(curvatures, _WIDEST**-2) @ directions.T, value)
        were_too_long = bool((mode.width < np.divide(width, 2)).any())
        width = mode.width

        move = directions @ (directions.T @ gradient / np.maximum(np.abs(curvatures), tolerance))
        move *= _LONGEST_MOVE / np.abs(move).max(initial=_LONGEST_MOVE)
        is_worth_trying = gradient @ move / 2 > tolerance + rounding_of(value)
        if is_worth_trying and (higher := _uphill(function, point, value, move)):
            point, value = higher
        elif not were_too_long:
            break
    return mode._replace(point=point, log_density=value)


def _uphill(function: LogFunction, point: Array, value: float, move: Array) -> tuple[Array, float] | None:
    for fraction in _FRACTIONS:
        if (found := float(evaluate(function, (point + fraction * move)[None])[0])) > value:
            return point + fraction * move, found
    return None


def derivatives(function: LogFunction, point: Array, value: float, steps: Array) -> tuple[Array, Array]:
    """The gradient and the Hessian, from steps along each axis and along each pair of axes together."""
    size = len(point)
    axes = np.diag(steps)
    pairs = list(combinations(range(size), 2))
    offsets = np.vstack([axes, *(axes[i] + axes[j] for i, j in pairs)])
    changes = evaluate(function, point + np.vstack([offsets, -offsets])) - value
    up, down = np.split(np.where(np.isfinite(changes), changes, -1.0), 2)

    second = up + down
    hessian = np.diag(second[:size])
    for k, (i, j) in enumerate(pairs):
        hessian[i, j] = hessian[j, i] = (second[size + k] - second[i] - second[j]) / 2
    return (up - down)[:size] / (2 * steps), hessian / np.outer(steps, steps)
