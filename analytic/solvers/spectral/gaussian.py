"""The exact posterior under a Gaussian or flat prior: a mixture over a grid of scales."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ...arrays import Array, blocks, sum_of_squares, weighted_mean
from ...limits import require_resolved
from ...model import NOISE_SD, PRIOR_SCALE
from ...posterior.accuracy import Accuracy
from ...posterior.distributions.frozen import Pieces
from ...posterior.distributions.mixture import Mixture
from ...posterior.distributions.scales import ScaleBatch, inverse_chi
from ...posterior.joint import Solution
from ...posterior.sketch import Sketch, gauss_nodes
from ...regression import Draws, Regression
from ..scales.quadrature import SDS_PER_GRID_ERROR, THOROUGH
from ..scales.space import ScaleSpace
from ..scales.tabulated import SPLINE_ERROR
from . import components, conditional

_LEAST_MASS = 1e-13
"""Beside the heaviest node's. Lighter ones carry no probability, and are there for the tails of the moments."""
_SKETCH_ERROR = SPLINE_ERROR / 2
"""In sds. A predictive needs no spline, so this stays within the stated error of its quantiles."""


def evidence_function(regression: Regression) -> Callable[[Regression], float]:
    """The log evidence, up to a constant, of regressions that differ from this one only in their scales."""
    return lambda variant: components.of(variant).grid().log_total


class GaussianPosterior(Solution):
    def __init__(self, regression: Regression) -> None:
        super().__init__(regression)
        self.components = components.of(regression)
        self.df = self.components.df
        self.grid = self.components.grid()
        require_resolved(self.grid.rounding)
        self.mass = self.grid.mass
        self.nodes = self.components.at(self.grid.points)
        self.directions = conditional.directions(regression.spectrum, self.nodes.ratio)
        self.log_evidence = math.nan if regression.model.flat else self.components.log_baseline + self.grid.log_total

    @cached_property
    def accuracy(self) -> Accuracy:
        names = self.components.space.names
        if not names:
            return Accuracy(f"closed form ({'Gaussian' if math.isinf(self.df) else 'Student-t'})", 0.0, 0.0, 0.0)
        method = f"quadrature over {' and '.join(names)} ({len(self.mass)} nodes)"
        error = SDS_PER_GRID_ERROR * self.grid.error
        return Accuracy(method, error, quantile_error=error + SPLINE_ERROR, log_evidence_error=self.grid.error)

    @cached_property
    def _seen_mean(self) -> Array:
        """The mean of u along ``basis``."""
        return weighted_mean(self.mass, self.directions.mean)

    @cached_property
    def _deviations(self) -> Array:
        """Of each node's mean from that."""
        return np.asarray(self.directions.mean - self._seen_mean)

    @cached_property
    def centre(self) -> Array:
        return self.regression.expand(self.regression.spectrum.basis @ self._seen_mean)

    @cached_property
    def _noise_mass(self) -> Array:
        """mass × E[σ² | node]. A Student-t's variance is df / (df − 2) times its squared scale, where it has one."""
        inflation = 1 / (1 - 2 / self.df) if self.df > 2 else 1.0
        return np.asarray(self.mass * self.nodes.noise**2 * inflation)

    @property
    def noise_variance(self) -> float:
        return float(self._noise_mass.sum())

    def _roots(self, rows: Array) -> list[Array]:
        """Factors whose outer products add up to the covariance: within the nodes, and between their means."""
        spectrum = self.regression.spectrum
        projection = self.regression.project(rows)
        seen = projection.penalised @ spectrum.basis
        unseen = spectrum.unseen(projection.penalised)
        return [
            projection.flat * math.sqrt(self.noise_variance),
            seen * np.sqrt(self._noise_mass @ self.directions.variance),
            unseen * math.sqrt(self._noise_mass @ self.nodes.ratio**2),
            seen @ self._between.T,
        ]

    @cached_property
    def _between(self) -> Array:
        return np.asarray(np.linalg.qr(np.sqrt(self.mass)[:, None] * self._deviations, "r"))

    def covariance(self, rows: Array) -> Array:
        return np.asarray(sum(root @ root.T for root in self._roots(rows)))

    def variance(self, rows: Array) -> Array:
        return np.asarray(sum(sum_of_squares(root) for root in self._roots(rows)))

    def pieces(self, rows: Array, noise: bool) -> Pieces:
        heavy = self.mass > _LEAST_MASS * self.mass.max()
        for part in blocks(len(rows), int(heavy.sum())):
            yield np.arange(part.start, part.stop), self._mixture(rows[part], noise, heavy)

    def _mixture(self, rows: Array, noise: bool, nodes: Array) -> Mixture:
        """At each node, x·θ is centred on xᵀm with variance xᵀSx. Shapes are (rows, nodes)."""
        spectrum = self.regression.spectrum
        projection = self.regression.project(rows)
        seen = projection.penalised @ spectrum.basis
        unseen = spectrum.unseen(projection.penalised)
        loc = (rows @ self.centre)[:, None] + seen @ self._deviations[nodes].T

        variance = seen**2 @ self.directions.variance[nodes].T  # In units of σ².
        variance += np.outer(sum_of_squares(unseen), self.nodes.ratio[nodes] ** 2)
        variance += sum_of_squares(projection.flat)[:, None]
        if noise:
            variance += 1
        mass = self.mass[nodes]
        return Mixture(mass / mass.sum(), loc, self.nodes.noise[nodes] * np.sqrt(variance), self.df)

    @cached_property
    def sketch(self) -> Sketch | None:
        """With one learned scale, the grid gives way to a few Gauss nodes."""
        spectrum = self.regression.spectrum
        if self.grid.points.shape[1] > 1 or not spectrum.full_rank or self.regression.model.noiseless:
            return None
        points, mass = self.grid.points, self.mass
        if points.shape[1]:
            line, mass = gauss_nodes(points[:, 0], mass)
            points = line[:, None]
        nodes = self.components.at(points)
        mean, variance = conditional.directions(spectrum, nodes.ratio)
        _, penalised, flat = self.regression.project(np.eye(self.regression.size))
        seen = penalised @ spectrum.basis
        return Sketch(
            mass=mass,
            centre=self.centre,
            shifts=(mean - self._seen_mean) @ seen.T,
            root=np.hstack([seen, flat]),
            variances=np.hstack([variance, np.ones((len(mass), flat.shape[1]))]),
            noise=nodes.noise,
            df=self.df,
            tolerance=_SKETCH_ERROR if points.shape[1] else 0.0,
        )

    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        spectrum = self.regression.spectrum
        node = rng.choice(len(self.mass), count, p=self.mass)
        noise = self.nodes.noise[node]
        if math.isfinite(self.df):
            noise = noise * np.sqrt(self.df / rng.chisquare(self.df, count))
        errors = noise[:, None] * rng.standard_normal((count, self.regression.size))
        penalised = errors[:, self.regression.penalised]
        seen = self.directions.mean[node] + np.sqrt(self.directions.variance[node]) * (penalised @ spectrum.basis)
        u = seen @ spectrum.basis.T + self.nodes.ratio[node, None] * spectrum.unseen(penalised)
        theta = self.regression.expand(u, flat_error=errors[:, ~self.regression.penalised])
        return Draws(theta, {NOISE_SD: noise, PRIOR_SCALE: self.nodes.prior_scale[node]})

    def scale_batch(self, name: str) -> ScaleBatch:
        space = self.components.space
        if name in space.names:
            return space.marginal(name, space.log_posterior(self.components.log_likelihood), self.grid)
        # This is σ, which the components have integrated out.
        if not space.names:
            return inverse_chi(self.df, squares=self.df * self.nodes.noise[0] ** 2)
        plane = ScaleSpace(self.regression)
        likelihood = partial(conditional.log_likelihood, self.regression)
        grid = plane.grid(likelihood, plane.modes(likelihood), THOROUGH)
        require_resolved(grid.rounding)
        return plane.marginal(name, plane.log_posterior(likelihood), grid)
