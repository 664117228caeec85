"""Sliding Laplace weights along the ridges that collinear columns leave in their posterior.

Two copies of a column can trade a large weight freely, since neither the fit nor |u₁| + |u₂| changes. Given λ, though,
each is held near its present size, and they only creep. So with λ integrated out, slice-sample the distance s along
each ridge r. With m = Qᵀu − b, the misfit, and a = Qᵀr,

    log p(s) = −Σ|u_j + s·r_j| / t − (s·aᵀD⁻¹m + s²·aᵀD⁻¹a / 2) / σ².
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space, qr

from ....analytic.interface import Array
from . import linalg, slicing
from .compiling import compiled
from .directions import Directions
from .scales import LogScales

_WEAK = 0.3
"""Below this ratio of signal to noise, the data give a direction less than a tenth of the precision of its prior."""
_MOST_RIDGES = 32
"""More than this means wide data. Each ridge then involves most columns, and a slide costs much and hardly moves."""
_LOG_NARROWEST = 1.0
_LOG_WIDEST = 9.0
"""A ridge is as long as the weights on it are large, which may be many times t. So the bracket's width is drawn
between e and e⁹ times t, evenly on the log scale. One that is too wide costs only a few halvings."""


class Ridges(NamedTuple):
    rows: Array
    """Each r, of shape (ridges, weights). There may be none."""
    seen: Array
    """Each a = Qᵀr: how a step along the ridge looks to the data."""


class Line(NamedTuple):
    """The terms of log p(s) = −Σ|u_j + s·ridge_j| / scale − slope·s − curvature·s²/2."""

    u: Array
    ridge: Array
    scale: float
    slope: float
    curvature: float


def find(directions: Directions, signal_to_noise: Array) -> Ridges:
    """Ridges that span the directions in which the data hardly constrain u."""
    rows = _complement(directions.basis[:, signal_to_noise > _WEAK])
    return Ridges(rows, rows @ directions.basis)


def _complement(strong: Array) -> Array:
    """Rows that span what these columns do not, if those are few."""
    width, strong_count = strong.shape
    weak_count = width - strong_count
    if strong_count == 0 or weak_count == 0 or weak_count > _MOST_RIDGES:
        return np.zeros((0, width))
    # In echelon form, each row involves only one group of collinear columns.
    weak = null_space(strong.T).T
    _, order = qr(weak, mode="r", pivoting=True)
    pivots = order[:weak_count]
    return np.ascontiguousarray(np.linalg.solve(weak[:, pivots], weak))


@compiled
def slide(directions: Directions, ridges: Ridges, scales: LogScales, u: Array, rng: np.random.Generator) -> None:
    """Move u, in place, along each ridge in turn."""
    basis, estimate, error_variance = directions
    noise_variance = math.exp(2 * scales.noise)
    scale = math.exp(scales.noise + scales.ratio)
    fitted = linalg.transposed_times(basis, u)

    for k in range(len(ridges.rows)):
        ridge = ridges.rows[k]
        seen = ridges.seen[k]
        slope = 0.0
        curvature = 0.0
        for i in range(len(seen)):
            weighted = seen[i] / (noise_variance * error_variance[i])
            slope += weighted * (fitted[i] - estimate[i])
            curvature += weighted * seen[i]

        distance = _distance(Line(u, ridge, scale, slope, curvature), rng)
        for j in range(len(u)):
            u[j] += distance * ridge[j]
        for i in range(len(seen)):
            fitted[i] += distance * seen[i]


@compiled
def _distance(line: Line, rng: np.random.Generator) -> float:
    """A slice move from s = 0, in a bracket of random width."""
    level = -rng.standard_exponential()
    width = line.scale * math.exp(_LOG_NARROWEST + (_LOG_WIDEST - _LOG_NARROWEST) * rng.random())
    low = -width * rng.random()
    return slicing.draw_within(_log_density, line, 0.0, level, low, low + width, rng)


@compiled
def _log_density(s: float, line: Line) -> float:
    """log p(s) − log p(0)."""
    growth = 0.0
    for j in range(len(line.u)):
        growth += abs(line.u[j] + s * line.ridge[j]) - abs(line.u[j])
    return -growth / line.scale - line.slope * s - line.curvature * s * s / 2
