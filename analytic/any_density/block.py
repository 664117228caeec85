"""Finding the variables that are jointly Gaussian given the rest: those in which the log density is a quadratic."""

import numpy as np

from ..arrays import Array
from .target import Target, Variable, places_of

FAR = 2.0**50
"""A quadratic is the same at any distance. A step this long gives its curvature to full precision, in any units."""

_STEPS = np.append((-30.0) ** np.arange(-2, 10), [-FAR, FAR])
"""The units are unknown, so every length is tried, both ways."""
_ROUNDING = 1e-9
"""Relative to the terms of a sum. What slips through is caught later, when the form is confirmed at each point."""


def gaussian_variables(target: Target, bases: Array, rng: np.random.Generator) -> list[Variable]:
    """The largest first, as long as they stay jointly quadratic on lines through each of these points."""
    found: list[Variable] = []
    for variable in sorted(target.variables, key=lambda variable: -len(variable.places)):
        if _is_quadratic(target, bases, places_of([*found, variable]), rng):
            found.append(variable)
    return found


def _is_quadratic(target: Target, bases: Array, places: Array, rng: np.random.Generator) -> bool:
    """Its gradient must be affine along each line, and its rise that gradient's integral, which shows any jump."""
    directions = np.zeros(bases.shape)
    directions[:, places] = rng.standard_normal((len(bases), len(places)))
    t = np.append(0.0, _STEPS)[:, None]
    points = (bases + t[..., None] * directions).reshape(-1, bases.shape[1])
    values = target.log_density(points).reshape(len(t), len(bases))
    if not np.isfinite(values).all():
        return False
    slopes = target.gradient(points)[:, places].reshape(len(t), len(bases), -1)

    curvature = (slopes[-1] - slopes[0]) / FAR
    expected = slopes[0] + t[..., None] * curvature
    reach = np.abs(t) + np.abs(bases[:, places]).max(axis=1)
    terms = np.abs(slopes[0]) + reach[..., None] * np.abs(curvature).max(axis=0)
    is_affine = np.abs(slopes - expected) <= _ROUNDING * terms

    along = directions[:, places]
    rise = t * np.vecdot((slopes[0] + slopes) / 2, along)
    size = 1 + np.abs(values[0]) + reach * np.vecdot(terms, np.abs(along))
    return bool(is_affine.all() and (np.abs(values - values[0] - rise) <= _ROUNDING * size).all())
