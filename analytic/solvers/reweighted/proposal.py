"""A distribution that is close to the posterior under heavy-tailed noise, for a model with one block of weights.

Near a mode the likelihood is about Gaussian in ξ, which gives the whitening that engine/adaptive.py needs.
"""

import math

import numpy as np
from scipy.linalg import block_diag

from ...arrays import Array
from ...engine import adaptive
from ...engine.coordinates import Points
from ...model import NOISE_SD, PRIOR_SCALE
from .rowwise import Rowwise
from .search import Modes

_INFLATION = 1.5
"""The search's widths hold the rows' weights and the other scales still, so they are too small."""
_TALL = 10.0
"""With more rows than this for each coefficient, the line moves so little that the curvature at the mode holds."""
_LEAST_CURVATURE = 0.01
_STEP = 1e-3
"""In log z, for a difference."""
_MOST_ROUNDS = 5


class _Whitening:
    """z from ξ, for one mode. In the coordinates η = ξ·rotationᵀ, both the likelihood and the prior are diagonal."""

    def __init__(self, rowwise: Rowwise, mode: Modes) -> None:
        origin = mode.points.xi[0]
        pull = (mode.weights[0] * rowwise.residuals(origin)) @ rowwise.A

        # Each row's curvature, as a share of its weight: at the mode itself, and on average, which is Fisher's.
        # The slope of the log density is −z × weight, so that share is 1 + d log weight / d log z.
        likelihood, scales = rowwise.model.additive, rowwise.space.scales(mode.points.logs)
        weights = mode.weights / rowwise.counts
        at_the_mode = 1 + np.log(likelihood.weights(mode.z * math.exp(_STEP), scales) / weights) / _STEP
        on_average = np.average(weights * mode.z**2, weights=mode.weights)
        tallness = 0.0 if likelihood.has_kink(scales) else rowwise.count / (rowwise.count + _TALL * rowwise.size)
        shares = np.maximum(tallness * at_the_mode + (1 - tallness) * on_average, _LEAST_CURVATURE)
        information = rowwise.grams(mode.weights * shares, mode.points.xi)[0, :-1, :-1]
        if (row := rowwise.regression.intercept_row) is not None:  # As it weighs at the mode's σ.
            weight = (scales[NOISE_SD][0] / row.sd) ** 2
            information = information + weight * np.outer(row.slopes, row.slopes)
            pull += weight * (row.target - row.slopes @ origin) * row.slopes

        flat = rowwise.regression.flat_count
        root = np.linalg.cholesky(information[:flat, :flat])
        coupling = np.linalg.solve(root, information[:flat, flat:])
        squares, basis = np.linalg.eigh(information[flat:, flat:] - coupling.T @ coupling)

        self._rowwise = rowwise
        self.size = rowwise.size
        self._rotation = np.block([[root.T, coupling], [np.zeros(coupling.T.shape), basis.T]])
        self._inverse = np.linalg.inv(self._rotation)
        self._log_determinant = float(np.log(root.diagonal()).sum())
        self._information = np.append(np.ones(flat), np.maximum(squares, 0.0))
        self._signal = self._information * (self._rotation @ origin) + pull @ self._inverse

    def _moments(self, logs: Array) -> tuple[Array, Array]:
        rowwise = self._rowwise
        noise_sd = np.exp(rowwise.space.log_noise(logs))[:, None]
        ratio = rowwise.model.block.prior.standard_sd * rowwise.space.ratios(logs)[PRIOR_SCALE][:, None]
        precision = self._information + rowwise.in_first_block / ratio**2
        return self._signal / precision, noise_sd / np.sqrt(precision)

    def points(self, coordinates: Array) -> Points:
        z, logs = np.hsplit(coordinates, [self._rowwise.size])
        mean, sd = self._moments(logs)
        return Points((mean + sd * z) @ self._inverse.T, logs)

    def coordinates(self, points: Points) -> tuple[Array, Array]:
        """(z, logs), and the log determinant of the map to them."""
        mean, sd = self._moments(points.logs)
        z = (points.xi @ self._rotation.T - mean) / sd
        return np.hstack([z, points.logs]), self._log_determinant - np.log(sd).sum(axis=1)


class Proposal(adaptive.Proposal):
    def __init__(self, rowwise: Rowwise, modes: Modes, rng: np.random.Generator) -> None:
        self.rowwise = rowwise
        parts = []
        for k, share in enumerate(modes.shares[: adaptive.MOST_MODES]):
            mode = modes.take(np.array([k]))
            centre = np.append(np.zeros(rowwise.size), mode.points.logs[0])
            root = block_diag(np.eye(rowwise.size), np.diag(_INFLATION * mode.widths[0]))[: len(centre)]
            parts.append(adaptive.Part(_Whitening(rowwise, mode), centre, root, share))
        super().__init__(parts, rowwise.log_density, rng, _MOST_ROUNDS)

    def log_weight(self, points: Points) -> Array:
        """The log of the posterior's density over the proposal's."""
        with np.errstate(all="ignore"):
            return adaptive.finite(self.rowwise.log_density(points) - self.log_density(points))
