"""Leave-one-out predictives under a Gaussian or flat prior, without refitting.

At given scales, removing a row turns its residual e and leverage h into a predictive error e / (1 − h)
with variance σ² / (1 − h). Dividing the grid's mass by that density gives the scales' posterior without the row.
"""

import math

import numpy as np

from ...arrays import Array, blocks, log_sum_exp, sum_of_squares
from ...data.rows import Rows
from ...posterior.distributions.mixture import standard_cdf, standard_logpdf
from ...posterior.loo import LeaveOneOut
from .gaussian import GaussianPosterior


class _Leverages:
    """Residuals and leverages, split into their unpenalised limit and what the prior adds, so nothing cancels."""

    def __init__(self, posterior: GaussianPosterior, rows: Rows) -> None:
        self.components, regression = posterior.components, posterior.regression
        spectrum = regression.spectrum
        # A row with a precision is an ordinary row, once it is multiplied by the root of that.
        root = np.sqrt(rows.each_precision)
        y = root * rows.y
        constant, penalised, flat = regression.project(root[:, None] * regression.rows(rows.X))
        self.left = penalised @ spectrum.basis / spectrum.singular
        self.slack = 1 - sum_of_squares(flat) - sum_of_squares(self.left)
        self.slack[self.slack < 1e-10] = 0.0
        self.error = (y - constant - self.left @ spectrum.signal) * (self.slack > 0) * (spectrum.residual > 0)

    def predictive(self, points: Array, rows: slice = slice(None)) -> tuple[Array, Array]:
        """Standardised errors and their log densities: shape (rows, points)."""
        spectrum, df = self.components.regression.spectrum, self.components.df
        _, ratio, noise = self.components.at(points)
        shrinkage = 1 / (1 + np.outer(spectrum.singular, ratio) ** 2)
        slack = self.slack[rows, None] + self.left[rows] ** 2 @ shrinkage
        error = self.error[rows, None] + (self.left[rows] * spectrum.signal) @ shrinkage
        variance = noise**2
        if math.isfinite(df):
            variance = np.maximum(df * variance - error**2 / slack, 1e-15 * df * variance) / (df - 1)
        scale = np.sqrt(variance / slack)
        z = error / slack / scale
        return z, standard_logpdf(z, df - 1) - np.log(scale)

    def alone(self, row: int) -> tuple[float, float]:
        """For a row so influential that the scales' posterior without it needs a grid of its own."""
        components, own = self.components, slice(row, row + 1)
        space = components.space

        def likelihood(log_scale: Array, log_noise: Array) -> Array:
            points = space.points(log_scale, log_noise)
            return np.asarray(components.log_likelihood(log_scale, log_noise) - self.predictive(points, own)[1][0])

        grid = components.grid(likelihood)
        return grid.log_total, float(
            standard_cdf(self.predictive(grid.points, own)[0][0], components.df - 1) @ grid.mass
        )


def leave_one_out(posterior: GaussianPosterior, observed: Rows) -> LeaveOneOut:
    """A row of count 0 gets its ordinary predictive. A row that alone determines a flat coefficient gets −inf."""
    X, y, counts = observed.X, observed.y, observed.each_count
    grid = posterior.grid
    result = LeaveOneOut(np.full(len(y), -np.inf), np.full(len(y), np.nan), counts, "exact")
    if (absent := counts == 0).any():
        predictive = posterior.predictive(X[absent])
        result.log_density[absent], result.pit[absent] = (predictive.logpdf(y[absent]), predictive.cdf(y[absent]))
    present = np.flatnonzero(~absent) if posterior.df > 1 else np.zeros(0, dtype=int)
    fringe, alternating = grid.log_mass < grid.log_mass.max() - 25, 1.0 - 2.0 * (grid.index % 2)
    for part in blocks(len(present), max(len(grid.log_mass), posterior.regression.size)):
        index = present[part]
        rows = _Leverages(posterior, observed.take(index))
        with np.errstate(divide="ignore", invalid="ignore"):
            z, log_density = rows.predictive(grid.points)
            log_mass = grid.log_mass - log_density
            total = log_sum_exp(log_mass)
            mass = np.exp(log_mass - total[:, None])
        defined = np.isfinite(total) & ((rows.slack > 0) | (sum_of_squares(rows.left) > 1e-10))
        result.log_density[index[defined]] = -total[defined]
        result.pit[index[defined]] = np.vecdot(mass, standard_cdf(z, posterior.df - 1))[defined]
        strained = (mass[:, fringe].sum(axis=1) > 1e-6) | (np.abs(mass @ alternating).sum(axis=1) > 1e-3)
        strained |= np.abs(mass - grid.mass).sum(axis=1) > 1
        for row in np.flatnonzero(strained & defined).tolist():
            log_total, result.pit[index[row]] = rows.alone(row)
            result.log_density[index[row]] = grid.log_total - log_total
    result.log_density[present] += np.log(observed.each_precision[present]) / 2
    return result
