"""Leave-one-out predictives under a Gaussian or flat prior, without refitting.

At given scales, removing a row turns its residual e and leverage h into a predictive error e / (1 − h)
with variance σ² / (1 − h). Dividing the grid's mass by that density gives the scales' posterior without the row:

    1 / p(yᵢ | the rest) = Σ mass / p(yᵢ | the rest, scales).
"""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Array, blocks, log_sum_exp, sum_of_squares
from ...data.rows import Rows
from ...posterior.distributions.mixture import standard_cdf, standard_logpdf
from ...posterior.loo import NO_LEVERAGE, LeaveOneOut
from ...regression import Regression
from ..scales.quadrature import THOROUGH, Grid, alternating_signs
from .components import Components
from .gaussian import GaussianPosterior

_LEAST_SQUARES_LEFT = 1e-15
"""The share of a sum of squares that is left, by rounding alone, when a row that made up all of it is removed."""

# A row gets a grid of its own when the posterior without it has too much mass on the fringe of the shared one,
# is too narrow for its spacing, or has moved most of its mass.
_FRINGE_DEPTH = THOROUGH.depth - 5
_MOST_ON_FRINGE = 1e-6
_MOST_HALVING_ERROR = 1e-3
_MOST_MOVED = 0.5


class Leverages(NamedTuple):
    """Of each row under least squares. What the prior changes is then added to these, so nothing cancels."""

    left: Array
    """The row of U, where the penalised columns are U·diag(singular)·basisᵀ."""
    slack: Array
    """1 − h."""
    residual: Array

    def take(self, index: Array | slice) -> "Leverages":
        return Leverages(self.left[index], self.slack[index], self.residual[index])


class _Predictive(NamedTuple):
    """Of each row without itself, at each point of the scales. Shapes are (rows, points)."""

    error: Array
    z: Array
    """The standardised error."""
    log_density: Array


class _Scores(NamedTuple):
    log_density: Array
    pit: Array
    error: Array


def leave_one_out(posterior: GaussianPosterior, observed: Rows) -> LeaveOneOut:
    """A row of count 0 gets its ordinary predictive. A row that alone determines a flat coefficient gets −inf."""
    X, y = observed.X, observed.y
    counts = observed.each_count
    log_density = np.full(len(y), -np.inf)
    pit, error = np.full((2, len(y)), np.nan)

    absent = counts == 0
    if absent.any():
        predictive = posterior.predictive(X[absent])
        log_density[absent] = predictive.logpdf(y[absent])
        pit[absent] = predictive.cdf(y[absent])
        error[absent] = y[absent] - predictive.mean()
    if posterior.df > 1:  # Otherwise the posterior is improper without any one row.
        present = np.flatnonzero(~absent)
        for part in blocks(len(present), max(len(posterior.mass), posterior.regression.size)):
            index = present[part]
            own = leverages(posterior.regression, observed.take(index))
            log_density[index], pit[index], error[index] = _scores(posterior, own)
        log_density[present] += np.log(observed.each_precision[present]) / 2
        error[present] /= np.sqrt(observed.each_precision[present])
    return LeaveOneOut(log_density, pit, error, counts, "exact", np.ones(len(y)))


def leverages(regression: Regression, rows: Rows) -> Leverages:
    """A row with a precision is an ordinary row, once it is multiplied by the root of that."""
    spectrum = regression.spectrum
    root = np.sqrt(rows.each_precision)
    constant, penalised, flat = regression.project(root[:, None] * regression.rows(rows.X))
    left = penalised @ spectrum.basis / spectrum.singular
    slack = 1 - sum_of_squares(flat) - sum_of_squares(left)
    slack[slack < NO_LEVERAGE] = 0.0
    residual = root * rows.y - constant - left @ spectrum.signal
    fitted_exactly = (slack == 0) | (spectrum.residual == 0)
    return Leverages(left, slack, np.where(fitted_exactly, 0.0, residual))


def _predictive(components: Components, rows: Leverages, points: Array) -> _Predictive:
    spectrum = components.regression.spectrum
    df = components.df
    nodes = components.at(points)
    held_back = 1 / (1 + np.outer(spectrum.singular, nodes.ratio) ** 2)  # The share of each direction's signal.
    slack = rows.slack[:, None] + rows.left**2 @ held_back
    residual = rows.residual[:, None] + (rows.left * spectrum.signal) @ held_back
    variance = nodes.noise**2
    if math.isfinite(df):  # The row also takes its own share out of the squares that estimate σ².
        squares = df * variance
        variance = np.maximum(squares - residual**2 / slack, _LEAST_SQUARES_LEFT * squares) / (df - 1)
    scale = np.sqrt(variance / slack)
    error = residual / slack
    z = error / scale
    return _Predictive(error, z, standard_logpdf(z, df - 1) - np.log(scale))


def _scores(posterior: GaussianPosterior, rows: Leverages) -> _Scores:
    grid = posterior.grid
    with np.errstate(divide="ignore", invalid="ignore"):
        predictive = _predictive(posterior.components, rows, grid.points)
        log_mass = grid.log_mass - predictive.log_density
        log_total = log_sum_exp(log_mass)
        mass = np.exp(log_mass - log_total[:, None])
        error = np.vecdot(mass, predictive.error)
    pit = np.vecdot(mass, standard_cdf(predictive.z, posterior.df - 1))

    alone_for_flat = (rows.slack == 0) & (sum_of_squares(rows.left) <= NO_LEVERAGE)
    defined = np.isfinite(log_total) & ~alone_for_flat
    scores = _Scores(np.where(defined, -log_total, -np.inf), *np.where(defined, [pit, error], np.nan))
    for row in np.flatnonzero(defined & _strains(grid, mass)):
        own = rows.take(slice(row, row + 1))
        scores.log_density[row], scores.pit[row], scores.error[row] = _on_its_own_grid(posterior, own)
    return scores


def _strains(grid: Grid, mass: Array) -> Array:
    """Which rows of reweighted masses the grid does not suit."""
    fringe = grid.log_mass < grid.log_mass.max() - _FRINGE_DEPTH
    on_fringe = mass[:, fringe].sum(axis=1)
    halving_error = np.abs(mass @ alternating_signs(grid.index)).sum(axis=1)
    moved = np.abs(mass - grid.mass).sum(axis=1) / 2
    return np.asarray((on_fringe > _MOST_ON_FRINGE) | (halving_error > _MOST_HALVING_ERROR) | (moved > _MOST_MOVED))


def _on_its_own_grid(posterior: GaussianPosterior, row: Leverages) -> tuple[float, float, float]:
    """One row's log density, which is log p(y) − log p(the rest), its pit and its error."""
    components = posterior.components

    def without_row(log_scale: Array, log_noise: Array) -> Array:
        own = _predictive(components, row, components.space.points(log_scale, log_noise))
        return np.asarray(components.log_likelihood(log_scale, log_noise) - own.log_density[0])

    grid = components.grid_for(without_row)
    predictive = _predictive(components, row, grid.points)
    pit = standard_cdf(predictive.z[0], components.df - 1) @ grid.mass
    return posterior.grid.log_total - grid.log_total, float(pit), float(predictive.error[0] @ grid.mass)
