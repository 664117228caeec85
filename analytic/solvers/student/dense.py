"""The posterior under Student-t noise, on one dense matrix of the rows.

    y = A·ξ + σ × t_ν,   ξ = (flat_error, u, group effects)

The first two are the coordinates of ``Regression``, and each row is multiplied by the root of its precision. Given a
weight λ for each row and a local variance for each of the prior's weights, ξ has the conjugate posterior.
"""

from typing import NamedTuple

import numpy as np

from ... import stacks
from ...arrays import TINY, Array, Scales, blocks, side_by_side, sum_of_squares
from ...data.cells import indicators
from ...likelihoods.base import NOISE_DF
from ...likelihoods.student import log_peak
from ...model import NOISE_SD, Model
from ...priors import groups
from ...regression import Draws, Regression
from .space import Space

MOST_EFFECTS = 300
"""Each group effect is a dense column here. Beyond so many, NUTS on the plain model is the cheaper."""
_CACHE_SHARE = 8
"""Residuals are worked on in place, in blocks this much smaller than usual, which stay in the processor's cache."""
_SCATTER = 0.5
"""Of the points at which the density is tried, around the typical log scales."""


def fits_densely(model: Model) -> bool:
    return model.effect_count <= MOST_EFFECTS


class Points(NamedTuple):
    """Points of the joint posterior, one to a row."""

    xi: Array
    logs: Array
    """The scales, in the coordinates of ``Space``."""

    def take(self, index: Array | slice | list[int]) -> "Points":
        return Points(self.xi[index], self.logs[index])

    @classmethod
    def joined(cls, parts: "list[Points]") -> "Points":
        return cls(np.concatenate([part.xi for part in parts]), np.concatenate([part.logs for part in parts]))


class Weighted(NamedTuple):
    """The rows' products under several sets of weights W, with r the residuals at ``origin``.

    Taking them about a good fit keeps the sum of squares from cancelling where the noise is small.
    """

    origin: Array
    gram: Array
    """AᵀWA."""
    pull: Array
    """AᵀWr."""
    squares: Array
    """rᵀWr."""

    def each(self, times: int) -> "Weighted":
        return Weighted(*(np.repeat(values, times, axis=0) for values in self))


class Conditional(NamedTuple):
    """The Gaussian posterior of ξ, given the rows' weights and all the scales."""

    origin: Array
    root: Array
    """The lower triangular L, where L·Lᵀ is the precision."""
    target: Array
    log_density: Array
    """Of the scales, with ξ integrated out, up to a term that depends on the weights alone."""

    def xi(self, normals: Array | float = 0.0) -> Array:
        """The mean, or a draw."""
        shift = stacks.solve(self.root, (self.target + normals)[..., None], transposed=True)
        return np.asarray(self.origin + shift[..., 0])


class Dense:
    def __init__(self, regression: Regression) -> None:
        model = regression.model
        kept = regression.kept_rows
        rows = kept.take(kept.each_count > 0)
        constant, penalised, flat = regression.project(regression.rows(rows.X))
        pairs = zip(regression.members(rows.X), model.groupings, strict=True)
        Z = [indicators(member, len(grouping.levels)).toarray() for member, grouping in pairs]
        root_precision = np.sqrt(rows.each_precision)

        self.regression = regression
        self.model = model
        self.space = Space(model)
        self.rows = rows
        self.A = np.hstack([flat, penalised, *Z]) * root_precision[:, None]
        self.y = (rows.y - constant) * root_precision
        self.counts = rows.each_count
        self.count = float(self.counts.sum())
        self.size: int = self.A.shape[1]
        self.flat: int = flat.shape[1]
        self.penalised = np.arange(self.flat, regression.size)
        ends = regression.size + np.cumsum([grouping.size for grouping in model.groupings], dtype=int)
        self._effects = [
            np.arange(end - grouping.size, end).reshape(len(grouping.levels), -1)
            for grouping, end in zip(model.groupings, ends, strict=True)
        ]

    def draws(self, points: Points) -> Draws:
        theta = self.regression.expand(points.xi[:, self.penalised], points.xi[:, : self.flat])
        return Draws(theta, self.space.scales(points.logs), tuple(points.xi[:, index] for index in self._effects))

    def residuals(self, xi: Array) -> Array:
        return np.asarray(self.y - xi @ self.A.T)

    def standardised(self, xi: Array, scales: Scales) -> Array:
        """u over its scale, which has the prior's standard density."""
        return np.asarray(xi[:, self.penalised] / self.model.absolute_scales(scales))

    # With the rows' weights and the local variances integrated out

    def log_density(self, points: Points) -> Array:
        """log p(y, ξ, scales), less half the sum of the logs of the rows' precisions."""
        with np.errstate(all="ignore"):
            scales = self.space.scales(points.logs)
            total = self.space.log_prior(points.logs) + self._log_prior(points.xi, scales)
            total += self.log_likelihood_at(points.xi, scales)
        return np.where(np.isnan(total), -np.inf, total)

    def log_likelihood_at(self, xi: Array, scales: Scales) -> Array:
        def of(part: slice) -> Array:
            return self.log_likelihood(self.residuals(xi[part]), scales[NOISE_SD][part], scales[NOISE_DF][part])

        return np.concatenate(side_by_side(of, blocks(len(xi), _CACHE_SHARE * len(self.y))))

    def log_likelihood(self, residuals: Array, noise_sd: Array, df: Array) -> Array:
        """The residuals are overwritten."""
        residuals *= (1 / (noise_sd * np.sqrt(df)))[:, None]
        logs = np.log1p(np.square(residuals, out=residuals), out=residuals)
        return np.asarray(self.count * (log_peak(df) - np.log(noise_sd)) - (df + 1) / 2 * (logs @ self.counts))

    def _log_prior(self, xi: Array, scales: Scales) -> Array:
        scale = self.model.absolute_scales(scales)
        x = xi[:, self.penalised] / scale
        total = -np.log(scale).sum(axis=1)
        for block in self.model.blocks:
            total += block.prior_at(scales).log_density(x[:, self.model.places(block)]).sum(axis=1)
        for grouping, index in zip(self.model.groupings, self._effects, strict=True):
            total += groups.log_density(grouping, xi[:, index], scales).sum(axis=1)
        return np.asarray(total)

    def trial(self, count: int, rng: np.random.Generator) -> tuple[Draws, Array]:
        """Some arbitrary points and their ``log_density``, for the check to hold against the plain model."""
        typical = self.space.typical(float(self.y.std()) or 1.0)
        logs = typical + _SCATTER * rng.standard_normal((count, len(typical)))
        weighted = self.weighted(np.ones((1, len(self.y))), np.zeros((1, self.size))).each(count)
        points = Points(self.conditional(weighted, logs).xi(rng.standard_normal((count, self.size))), logs)
        return self.draws(points), self.log_density(points)

    # Given them

    def weighted(self, weights: Array, origin: Array) -> Weighted:
        """``weights`` has a row for each set, and includes the counts."""
        gram = np.empty((len(weights), self.size, self.size))
        for part in blocks(len(weights), self.A.size):
            scaled = np.sqrt(weights[part])[..., None] * self.A
            gram[part] = scaled.mT @ scaled
        residuals = self.residuals(origin)
        return Weighted(origin, gram, (weights * residuals) @ self.A, np.vecdot(weights, residuals**2))

    def prior_precision(self, scales: Scales, local: Array | None = None) -> tuple[Array, Array]:
        """Of ξ, and half the log determinant of its proper part.

        Without ``local`` variances, the estimator's prior is taken as the Gaussian with the same sd.
        """
        model = self.model
        variances = model.absolute_scales(scales) ** 2
        variances[:, model.places(model.block)] *= model.block.prior.standard_sd**2 if local is None else local
        precision = np.zeros((len(variances), self.size, self.size))
        precision[:, self.penalised, self.penalised] = 1 / variances
        log_root = -np.log(variances).sum(axis=1) / 2
        for grouping, index in zip(model.groupings, self._effects, strict=True):
            root = groups.covariance_root(grouping, scales)
            precision[:, index[:, :, None], index[:, None, :]] = stacks.inverse(root)[:, None]
            log_root -= len(index) * stacks.log_determinant(root)
        return precision, log_root

    def conditional(self, weighted: Weighted, logs: Array, local: Array | None = None) -> Conditional:
        """analytic/conjugate.py's formula, for a set of scales beside each set of weights."""
        with np.errstate(all="ignore"):
            scales = self.space.scales(logs)
            variance = scales[NOISE_SD] ** 2
            precision, log_root = self.prior_precision(scales, local)
            held_back = np.matvec(precision, weighted.origin)
            squares = weighted.squares / variance + np.vecdot(weighted.origin, held_back)

            # With the pull for a last row, one factorisation also gives the target, L⁻¹·pull. Any large corner will do.
            matrix = np.empty((len(logs), self.size + 1, self.size + 1))
            matrix[:, :-1, :-1] = precision + weighted.gram / variance[:, None, None]
            matrix[:, -1, :-1] = matrix[:, :-1, -1] = weighted.pull / variance[:, None] - held_back
            matrix[:, -1, -1] = 1 / TINY
            stacks.diagonal(matrix)[:] = stacks.padded(stacks.diagonal(matrix))
            lower = stacks.cholesky(matrix)
            root, target = lower[:, :-1, :-1], lower[:, -1, :-1]

            squares -= sum_of_squares(target)
            log_evidence = log_root - stacks.log_determinant(root) - (self.count * np.log(variance) + squares) / 2
            log_density = log_evidence + self.space.log_prior(logs)
        return Conditional(weighted.origin, root, target, np.where(np.isnan(log_density), -np.inf, log_density))
