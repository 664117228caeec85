"""The log posterior of the scales between the nodes of EP's grid, where running EP again would be too dear."""

import numpy as np
from scipy.interpolate import RBFInterpolator, RectBivariateSpline, make_interp_spline

from ...arrays import Array
from ..scales.modes import LogFunction, evaluate
from ..scales.quadrature import THRIFTY, Grid

_MOST_CENTRES = 600
"""Of the radial basis functions, whose cost is the cube of their number."""
_SMOOTHING = 1e-6
"""Just enough to keep their equations well conditioned."""


def interpolated(grid: Grid, gaussian: LogFunction) -> LogFunction:
    """The log posterior under a Gaussian prior, which is cheap anywhere, plus a spline of the smooth difference."""
    log_density = grid.log_density
    guide = gaussian
    if np.ptp(log_density - gaussian(grid.points)) > np.ptp(log_density):  # The prior and the data conflict.
        guide = _level

    low = grid.index.min(axis=0) - 1
    high = grid.index.max(axis=0) + 1
    ticks = [np.arange(first, last + 1.0) for first, last in zip(low, high, strict=True)]
    table, guessed = _filled(ticks, grid.index, log_density - guide(grid.points))
    spline = RectBivariateSpline(*ticks, table).ev if len(ticks) == 2 else make_interp_spline(*ticks, table)
    # The grid dropped nodes because their mass was negligible, so a guess must not give them more.
    least_log_volume = np.min(grid.log_mass - log_density)
    negligible = grid.log_mass.max() - THRIFTY.depth - least_log_volume

    def function(points: Array) -> Array:
        index = np.column_stack([axis.index(x) for axis, x in zip(grid.axes, points.T, strict=True)])
        inside = np.clip(index, low, high)
        values = evaluate(guide, points) + spline(*inside.T)
        nearest = tuple(np.rint(inside - low).astype(int).T)
        values = np.where(guessed[nearest], np.minimum(values, negligible), values)
        return np.where((inside == index).all(axis=1), values, -np.inf)

    return function


def _level(points: Array) -> Array:
    return np.zeros(len(points))


def _filled(ticks: list[Array], index: Array, values: Array) -> tuple[Array, Array]:
    """A spline needs a full rectangle. This is one that has the values at ``index``, and a mask of its other cells."""
    lattice = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1)
    corner = np.array([axis[0] for axis in ticks], dtype=int)
    table = np.full(lattice.shape[:-1], np.nan)
    table[tuple((index - corner).T)] = values
    guessed = np.isnan(table)
    few = slice(None, None, 1 + len(values) // _MOST_CENTRES)
    table[guessed] = RBFInterpolator(index[few], values[few], kernel="cubic", smoothing=_SMOOTHING)(lattice[guessed])
    return table, guessed
