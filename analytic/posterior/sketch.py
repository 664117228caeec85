"""Predictive quantiles for very many rows, from a mixture of a few components in place of dozens.

The components then differ so little that the cdf of each is a short Taylor series about the standard quantile, and no
cdf need be evaluated. Two estimates guard this. A row goes the plain way if the series' next term is too large. And
all rows do, if the sketch misses the plain quantiles of those rows whose components differ most.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.special import ndtri, stdtrit

from ..arrays import EPSILON, Array, blocks, side_by_side

FEWEST_ROWS = 5000
"""With fewer, the probes would cost a good part of what the sketch saves."""
_NODES = 6
_CELLS_PER_ROW = 256
"""For sizing blocks: these then stay in the processor's cache."""
_PROBES = 64
_MARGIN = 2.0
"""Another row may err by this many times as much as the worst probe."""


class Sketch(NamedTuple):
    """At node k, a new observation at x has the centre x·(centre + shifts[k]), and the squared scale

    noise[k]² × (1 + (x·root)² · variances[k]).
    """

    mass: Array
    centre: Array
    shifts: Array
    root: Array
    variances: Array
    noise: Array
    df: float
    tolerance: float
    """In sds of the predictive."""


class _Estimate(NamedTuple):
    """Shapes are (levels, rows) for the first, and (rows,) for the rest."""

    quantiles: Array
    scale: Array
    error: Array
    """The series' own, in scales."""
    variation: Array
    """How much more the components differ than their noise does. The sketch's own error grows with it."""


def gauss_nodes(x: Array, mass: Array) -> tuple[Array, Array]:
    """A few points and masses with the same first moments as these, by Lanczos's recurrence (Golub and Welsch)."""
    diagonal, beside = [], []
    previous, current, norm = np.zeros(len(x)), np.sqrt(mass), 0.0
    for _ in range(_NODES):
        diagonal.append(current @ (x * current))
        following = (x - diagonal[-1]) * current - norm * previous
        norm = float(np.linalg.norm(following))
        if norm <= math.sqrt(EPSILON) * np.abs(x).max():  # There are no more distinct points than nodes so far.
            break
        beside.append(norm)
        previous, current = current, following / norm
    nodes, vectors = eigh_tridiagonal(diagonal, beside[: len(diagonal) - 1])
    return nodes, vectors[0] ** 2


def quantiles(
    sketch: Sketch, rows: Callable[[slice], Array], count: int, levels: Array, plain: Callable[[Array], Array]
) -> Array | None:
    """Of shape (levels, count), or ``None`` if the sketch is not accurate. ``plain`` gives those of a few rows."""
    standard = _standard(sketch, levels)
    result = np.empty((len(levels), count))
    parts = list(blocks(count, max(_CELLS_PER_ROW, len(sketch.centre))))
    tolerance = _tolerance(sketch)

    def fill(part: slice) -> tuple[Array, Array]:
        """Which rows are doubtful, and the other row whose components differ most."""
        own = rows(part)
        estimate = _estimate(sketch, own, standard)
        result[:, part] = estimate.quantiles
        is_doubtful = ~(estimate.error <= tolerance / 2)
        trusted = np.flatnonzero(~is_doubtful)
        worst = trusted[np.argsort(estimate.variation[trusted])[-math.ceil(_PROBES / len(parts)) :]]
        return is_doubtful, own[worst]

    doubtful, candidates = zip(*side_by_side(fill, parts), strict=True)
    probes = np.vstack(candidates)
    if not len(probes):
        return None
    probes = probes[np.argsort(_estimate(sketch, probes, standard).variation)[-_PROBES:]]
    estimate = _estimate(sketch, probes, standard)
    rounding = 4 * EPSILON * np.abs(estimate.quantiles)
    if not (_MARGIN * (np.abs(estimate.quantiles - plain(probes)) - rounding) <= tolerance * estimate.scale).all():
        return None
    for part, is_doubtful in zip(parts, doubtful, strict=True):
        if is_doubtful.any():
            result[:, part][:, is_doubtful] = plain(rows(part)[is_doubtful])
    return result


def serves(sketch: Sketch, rows: Array, levels: Array, plain: Callable[[Array], Array]) -> Array:
    """Which of a few rows would get their quantiles from it, if there were many like them."""
    is_trusted = _estimate(sketch, rows, _standard(sketch, levels)).error <= _tolerance(sketch) / 2
    trusted = rows[is_trusted]
    is_accurate = len(trusted) > 0 and quantiles(sketch, trusted.__getitem__, len(trusted), levels, plain) is not None
    return np.asarray(is_trusted & is_accurate)


def _standard(sketch: Sketch, levels: Array) -> Array:
    return np.asarray(ndtri(levels) if math.isinf(sketch.df) else stdtrit(sketch.df, levels))


def _tolerance(sketch: Sketch) -> float:
    return max(sketch.tolerance, float(EPSILON**0.75))


def _estimate(sketch: Sketch, rows: Array, standard: Array) -> _Estimate:
    """Arrays over the components have the shape (nodes, rows)."""
    mass = sketch.mass
    shift = sketch.shifts @ rows.T
    line_variance = sketch.variances @ np.square(rows @ sketch.root).T
    scales = sketch.noise[:, None] * np.sqrt(1 + line_variance)
    scale = mass @ scales
    inverse = scale / scales
    shift /= scales

    quantiles = np.empty((len(standard), len(rows)))
    error = np.zeros(len(rows))
    for k, z in enumerate(standard):
        a, b, c, e = _series(z, sketch.df)
        # At the trial point, z scales from the centre, each component is d beyond its own quantile. Its cdf is then
        # level + density × (d + a·d² + b·d³ + c·d⁴ + e·d⁵ …), and the mixture's must come back to the level.
        d = z * (inverse - 1) - shift
        excess = mass @ (d * (1 + d * (a + d * (b + d * c))))
        step = -excess / (mass @ (inverse * (1 + d * (2 * a + d * (3 * b + d * 4 * c)))))
        quantiles[k] = scale * (z + step - a * step**2)
        squares = d * d
        size = np.sqrt(mass @ squares)
        left_out = (abs(e) + abs(c) * size) * (mass @ (squares * squares * np.abs(d)))
        error = np.maximum(error, left_out + (1 + z * z) * step**2 * (size + np.abs(step)))
    variation = mass @ shift**2 + (mass @ line_variance) ** 2
    return _Estimate(quantiles + rows @ sketch.centre, scale, error, variation)


def _series(z: float, df: float) -> Array:
    """The Taylor coefficients of d² to d⁵ in (cdf(z + d) − cdf(z)) / density(z), for Student's t.

    The density f satisfies (1 + x²/df)·f′ = −(1 + 1/df)·x·f, which gives each of its own coefficients from two others.
    """
    share = 1 / df
    density = [0.0, 1.0]
    for n in range(4):
        before, last = density[-2:]
        rise = (1 + share + 2 * share * n) * z * last + (1 + share * n) * before
        density.append(-rise / ((n + 1) * (1 + share * z * z)))
    return np.asarray(density[2:] / np.arange(2, 6))
