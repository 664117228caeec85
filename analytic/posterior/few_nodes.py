"""A sketch of the predictive, without group effects: a mixture of a few components in place of dozens.

The components then differ so little that the cdf of each is a short Taylor series about the standard quantile, and no
cdf need be evaluated.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.special import ndtri, stdtrit

from ..arrays import EPSILON, Array
from ..regression import Functions
from .sketch import Estimate, Sketch

_NODES = 6


@dataclass(frozen=True, eq=False)
class FewNodes(Sketch):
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

    def estimate(self, functions: Functions, levels: Array) -> Estimate:
        """Arrays over the components have the shape (nodes, rows)."""
        rows = functions.rows
        standard = ndtri(levels) if math.isinf(self.df) else stdtrit(self.df, levels)
        mass = self.mass
        shift = self.shifts @ rows.T
        line_variance = self.variances @ np.square(rows @ self.root).T
        scales = self.noise[:, None] * np.sqrt(1 + line_variance)
        scale = mass @ scales
        inverse = scale / scales
        shift /= scales

        quantiles = np.empty((len(standard), len(rows)))
        error = np.zeros(len(rows))
        for k, z in enumerate(standard):
            a, b, c, e = _series(z, self.df)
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
        return Estimate(quantiles + rows @ self.centre, scale, error, variation)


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
