"""Quantiles of distributions that have only a cdf and a density: solving cdf(x) = q.

Newton's method settles nearly all in two or three steps, which is what makes a million intervals affordable. It can
cycle on a mixture of a spike and a slab, so whatever it leaves goes to SciPy's bracketing root finder, which cannot.

Both match normal scores, Φ⁻¹(cdf(x)) = Φ⁻¹(q), with x = centre + width × sinh(v). From v to the score is a nearly
straight map, even for heavy tails.
"""

import numpy as np
from scipy.optimize.elementwise import bracket_root, find_root
from scipy.special import ndtri

from ...arrays import EPSILON, LOG_2PI, Array
from .batch import Batch

_NEWTON_STEPS = 8
"""Where Newton's method works at all, it has converged by then."""
_LONGEST_STEP = 2.0
"""In v. Where the density is almost zero, the tangent points far beyond the root."""
_NEARLY_THERE = 1e-5
"""A step squares the error of the score, so the one that is taken from here leaves about ``_SCORE_TOLERANCE``."""
_SHORT_STEP = 1e-3
"""In v. A longer step from a score that is nearly right crosses a gap between two modes, and may land anywhere."""
_SCORE_TOLERANCE = 1e-10
_LARGEST_SCORE = 40.0
"""Stands in for the infinite score of a cdf of 0 or 1. No other float64 has one this large."""
_FARTHEST = 400.0
"""In v: 1e173 widths, which is beyond any quantile and short of overflow."""


def invert(batch: Batch, q: Array, centre: Array, width: Array, start: Array) -> Array:
    """Solve cdf(x) = q, of shape (points, k), from the guess x = centre + width × start."""
    target, centre, width, start = np.broadcast_arrays(ndtri(q), centre, width, start)
    with np.errstate(all="ignore"):  # Far out in a tail, densities underflow and steps overflow.
        x, settled = _newton(batch, target, centre, width, np.arcsinh(start))
        if not settled.all():
            x[~settled] = _bracketed(batch, target, centre, width, x, ~settled)
    return x


def _score(batch: Batch, x: Array) -> Array:
    return np.asarray(np.clip(ndtri(np.clip(batch.cdf(x), 0.0, 1.0)), -_LARGEST_SCORE, _LARGEST_SCORE))


def _newton(batch: Batch, target: Array, centre: Array, width: Array, v: Array) -> tuple[Array, Array]:
    """The last x, and a mask of where that is the root."""
    settled = np.zeros(v.shape, dtype=bool)
    x = centre + width * np.sinh(v)
    rounding = EPSILON * np.abs(centre) / width  # The gap between floats, in widths. It matters after an exact fit.
    for _ in range(_NEWTON_STEPS):
        score = _score(batch, x)
        score_per_x = np.exp(batch.logpdf(x) + (score**2 + LOG_2PI) / 2)  # pdf(x) / φ(score)
        x_per_v = width * np.cosh(v)
        step = np.clip(np.nan_to_num((target - score) / (score_per_x * x_per_v)), -_LONGEST_STEP, _LONGEST_STEP)
        v = np.where(settled, v, v + step)
        x = centre + width * np.sinh(v)
        settled |= (np.abs(target - score) < _NEARLY_THERE + rounding) & (np.abs(step) < _SHORT_STEP + rounding)
        if settled.all():
            break
    return x, settled


def _bracketed(batch: Batch, target: Array, centre: Array, width: Array, guess: Array, wanted: Array) -> Array:
    """The roots at the places in the mask ``wanted``."""
    places = tuple(np.nonzero(wanted))

    def excess(x: Array, point: Array, column: Array) -> Array:
        """SciPy passes only the unsolved places, and a batch takes a table. So stack each column's x from the top."""
        order = np.argsort(column, axis=None, kind="stable")
        columns = column.ravel()[order]
        rows = np.arange(len(columns)) - np.searchsorted(columns, columns)
        table = np.tile(guess[0], (rows.max(initial=0) + 1, 1))
        table[rows, columns] = x.ravel()[order]
        scores = np.empty(len(order))
        scores[order] = _score(batch, table)[rows, columns]
        return np.asarray(scores.reshape(x.shape) - target[point, column])

    def position(v: Array, point: Array, column: Array) -> Array:
        return np.asarray(centre[point, column] + width[point, column] * np.sinh(np.clip(v, -_FARTHEST, _FARTHEST)))

    doublings = int(np.log2(_FARTHEST)) + 1
    search = bracket_root(lambda v, *at: excess(position(v, *at), *at), -1.0, 1.0, args=places, maxiter=doublings)
    # The search goes on in x itself, which resolves a spike at zero however far off the centre is.
    ends = [position(v, *places) for v in search.bracket]
    root = find_root(excess, ends, args=places, tolerances={"fatol": _SCORE_TOLERANCE, "xrtol": 2 * EPSILON})
    # There is no bracket about a point mass, or for a q within rounding of 1. The guess is then as good as any.
    return np.where(search.success & root.success, root.x, guess[wanted])
