"""Finding the peaks of a log density of one or two log scales, and their widths, without derivatives."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...arrays import EPSILON, Array

LogFunction = Callable[[Array], Array]
"""Points of shape (count, dimensions) in, one logarithm per point out."""
Box = Sequence[tuple[float, float]]
"""The two ends of each axis."""

_SCAN_SPACING = 0.5
"""On a line, and twice this on a plane. Distinct modes of a scale lie several log units apart."""
_MOST_PEAKS = 4
"""More than any posterior here has. The rest are ripples on a plateau."""
_MOST_MOVES = 400
_LEAST_GAIN = 0.01
"""A move must raise the density by 1%: the grid needs only a rough centre."""
_LONGEST_STEP = 1.0
"""A longer one could jump a valley."""
_RESOLVED_DROP = 1.0
"""Steps resolve a peak once the log density falls by less than this over one of them."""
_ROUNDINGS = 8
"""About how many roundings, each the size of the result's, go into a log density."""


class Mode(NamedTuple):
    point: Array
    width: Array
    """The sd along each axis, but at most 1."""
    log_mass: float
    """Up to a constant that all modes share."""


def evaluate(function: LogFunction, points: Array) -> Array:
    """Overflow far out in a tail means a density of zero."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        values = function(points)
    return np.where(np.isnan(values), -np.inf, values)


def rounding_of(log_density: float) -> float:
    """Differences smaller than this, between log densities of this size, mean nothing."""
    return _ROUNDINGS * EPSILON * abs(log_density)


def scan(function: LogFunction, box: Box) -> Array:
    """The highest few local maxima on a coarse lattice over the box, best first."""
    spacing = _SCAN_SPACING * len(box)
    ticks = [np.linspace(low, high, int((high - low) / spacing) + 2) for low, high in box]
    points = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1)
    values = evaluate(function, points.reshape(-1, len(box))).reshape(points.shape[:-1])
    peaks = (values == ndimage.maximum_filter(values, size=3)) & np.isfinite(values)
    best_first = np.argsort(-values[peaks], kind="stable")
    return np.asarray(points[peaks][best_first[:_MOST_PEAKS]])


def climb(function: LogFunction, point: Array, step: Array | float = _SCAN_SPACING) -> Mode:
    """Walk uphill, in steps that grow while they gain and then shrink until they resolve the peak."""
    size = len(point)
    moves = np.array(list(product((0, -1, 1), repeat=size)))  # The first is to stay.
    back = 3 ** np.arange(size)[::-1]  # Which move is one step back along each axis,
    forward = 2 * back  # and which is one step forward.
    step = np.broadcast_to(step, size)
    last_move = moves[0]
    for _ in range(_MOST_MOVES):
        values = evaluate(function, point + moves * step)
        here = float(values[0])
        if np.isfinite(here):
            noise = rounding_of(here)
            drop = here - (values[back] + values[forward]) / 2
        else:
            noise = 0.0
            drop = np.full(size, _RESOLVED_DROP)
        too_long = drop > _RESOLVED_DROP + noise

        if values.max() > here + _LEAST_GAIN + noise:
            move = moves[values.argmax()]
            point = point + move * step
            step = np.where(move * last_move > 0, np.minimum(2 * step, _LONGEST_STEP), step)
            last_move = move
        elif too_long.any():
            step = np.where(too_long, step / 2, step)
            last_move = moves[0]
        else:
            break
    curvature = 2 * drop / step**2
    width = 1 / np.sqrt(np.maximum(curvature, 1.0))
    return Mode(point, width, here + float(np.log(width).sum()))
