"""A distribution that is close to the posterior under heavy-tailed noise, for a model with one block of weights.

Near a mode the likelihood is about Gaussian in ξ. So at any scales ξ can be whitened, which takes out the funnel
between the weights and their scale. In those coordinates each mode gets two multivariate t's: a narrow one for the
bulk, and a broad one that keeps the importance weights bounded. Rounds of importance sampling then adapt them.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from ...arrays import EPSILON, TINY, Array, log_sum_exp, sum_of_squares
from ...engine.sobol import efficiency, flattened
from ...model import NOISE_SD, PRIOR_SCALE
from .rowwise import Points, Rowwise
from .search import Modes

MOST_MODES = 8
_BROAD_DF = 3.0
_BROAD_SHARE = 0.15
_BROAD_STRETCH = 2.0
"""Of the scales alone, whose tails are the longest. A chain sticks wherever the proposal's are much the lighter."""
_LEAST_SHARE = 0.03
"""Of the points, for any mode. A light mode that lies far off still shows in the sds."""
_INFLATION = 1.5
"""The search's widths hold the rows' weights and the other scales still, so they are too small."""
_TALL = 10.0
"""With more rows than this for each coefficient, the line moves so little that the curvature at the mode holds."""
_LEAST_CURVATURE = 0.01
_STEP = 1e-3
"""In log z, for a difference."""
_ROUND = 2048
_MOST_ROUNDS = 5
_GOOD = 0.75
"""Adapting ends once this share of the points is effective."""
_DOUBT = 20.0
"""In adapting, the old values count for at least so many effective points."""


class _Whitening:
    """z from ξ, for one mode. In the coordinates η = ξ·rotationᵀ, both the likelihood and the prior are diagonal."""

    def __init__(self, rowwise: Rowwise, mode: Modes) -> None:
        origin = mode.points.xi[0]
        pull = (mode.weights[0] * rowwise.residuals(origin)) @ rowwise.A

        # Each row's curvature, as a share of its weight: at the mode itself, and on average, which is Fisher's.
        # The slope of the log density is −z × weight, so that share is 1 + d log weight / d log z.
        likelihood, scales = rowwise.model.likelihood, rowwise.space.scales(mode.points.logs)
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


@dataclass(frozen=True, eq=False)
class _Part:
    """The two t's of one mode."""

    whitening: _Whitening
    centre: Array
    root: Array
    share: float

    @property
    def kinds(self) -> tuple[tuple[float, float, Array], ...]:
        """The share, degrees of freedom and stretch of each. In many dimensions, a t needs many df to be narrow."""
        size = len(self.centre)
        of_the_scales = np.where(np.arange(size) < self.whitening.size, 1.0, _BROAD_STRETCH)
        return (1 - _BROAD_SHARE, 10.0 + 2 * size, np.ones(size)), (_BROAD_SHARE, _BROAD_DF, of_the_scales)

    def log_density(self, points: Points) -> Array:
        coordinates, log_jacobian = self.whitening.coordinates(points)
        size = len(self.centre)
        standard = self._standard(coordinates)
        terms = []
        for share, df, stretch in self.kinds:
            squares = sum_of_squares(standard / stretch)
            constant = math.lgamma((df + size) / 2) - math.lgamma(df / 2) - size / 2 * math.log(df * math.pi)
            constant -= np.log(stretch).sum()
            terms.append(math.log(self.share * share) + constant - (df + size) / 2 * np.log1p(squares / df))
        return np.asarray(np.logaddexp(*terms) + log_jacobian - np.log(self.root.diagonal()).sum())

    def adapted(self, points: Points, mass: Array) -> "_Part":
        """Moved toward the moments of the points, as far as their effective number warrants."""
        share = float(mass.sum())
        if not share > EPSILON or mass.max() > share / 2:  # One point has no moments.
            return replace(self, share=_LEAST_SHARE)
        used = mass > 0
        mass = mass[used] / share
        effective = 1 / float(mass @ mass)
        standard = self._standard(self.whitening.coordinates(points.take(used))[0])
        shift = mass @ standard
        covariance = (standard - shift).T * mass @ (standard - shift)
        sds = np.sqrt(np.maximum(covariance.diagonal(), TINY))
        identity = np.eye(len(sds))

        correlations = identity + _shrunk(covariance / np.outer(sds, sds) - identity, effective)
        root = np.exp(_shrunk(np.log(sds), 2 * effective))[:, None] * np.linalg.cholesky(correlations)
        centre = self.centre + self.root @ _shrunk(shift, effective)
        return _Part(self.whitening, centre, self.root @ root, max(share, _LEAST_SHARE))

    def _standard(self, coordinates: Array) -> Array:
        return np.asarray(solve_triangular(self.root, (coordinates - self.centre).T, lower=True, check_finite=False).T)


def _shrunk(estimates: Array, effective: float) -> Array:
    """James and Stein's rule, for estimates whose variance is 1 / effective. In many dimensions most of it is noise."""
    noise = estimates.size / effective
    trust = max(0.0, 1 - noise / max(float(np.sum(estimates**2)), TINY))
    return np.asarray(estimates * trust * effective / (effective + _DOUBT))


class Weighed(NamedTuple):
    points: Points
    log_weight: Array
    """The log of the posterior's density over the proposal's."""


class Proposal:
    efficiency: float
    """The share of its points that were effective when it was last tried."""

    def __init__(self, rowwise: Rowwise, modes: Modes, rng: np.random.Generator) -> None:
        self.rowwise = rowwise
        self.dimensions = rowwise.size + len(rowwise.space.names)
        parts = []
        for k, share in enumerate(modes.shares[:MOST_MODES]):
            mode = modes.take(np.array([k]))
            centre = np.append(np.zeros(rowwise.size), mode.points.logs[0])
            root = block_diag(np.eye(rowwise.size), np.diag(_INFLATION * mode.widths[0]))[: len(centre)]
            parts.append(_Part(_Whitening(rowwise, mode), centre, root, max(share, _LEAST_SHARE)))
        self._set(parts)
        for _ in range(_MOST_ROUNDS):
            points, log_weight = self.draw(_ROUND, rng)
            self.efficiency = efficiency(log_weight)
            mass = flattened(log_weight)
            own = self._log_densities(points)
            belonging = np.nan_to_num(np.exp(own - log_sum_exp(own)[:, None]))
            self._set([part.adapted(points, mass * belonging[:, k]) for k, part in enumerate(self._parts)])
            if self.efficiency > _GOOD:
                break

    def _set(self, parts: list[_Part]) -> None:
        total = sum(part.share for part in parts)
        self._parts = [replace(part, share=part.share / total) for part in parts]

    def _log_densities(self, points: Points) -> Array:
        with np.errstate(all="ignore"):
            return np.column_stack([part.log_density(points) for part in self._parts])

    def log_weight(self, points: Points) -> Array:
        with np.errstate(all="ignore"):
            log_weight = self.rowwise.log_density(points) - log_sum_exp(self._log_densities(points))
        return np.where(np.isfinite(log_weight), log_weight, -np.inf)  # Far out in a tail, a scale overflows.

    def draw(self, count: int, rng: np.random.Generator) -> Weighed:
        return self.place(rng.uniform(size=count), rng.standard_normal((count, self.dimensions)), rng)

    def place(self, choices: Array, normals: Array, rng: np.random.Generator) -> Weighed:
        """Points from standard normals, each in the t that its uniform choice falls on."""
        kinds = [(part, part.share * share, df, stretch) for part in self._parts for share, df, stretch in part.kinds]
        chosen = np.searchsorted(np.cumsum([share for _, share, *_ in kinds])[:-1], choices)
        xi, logs = np.hsplit(np.empty(normals.shape), [self.rowwise.size])
        with np.errstate(all="ignore"):
            for k, (part, _, df, stretch) in enumerate(kinds):
                own = chosen == k
                standard = stretch * normals[own] * np.sqrt(df / rng.chisquare(df, (own.sum(), 1)))
                xi[own], logs[own] = part.whitening.points(part.centre + standard @ part.root.T)
        points = Points(xi, logs)
        return Weighed(points, self.log_weight(points))
