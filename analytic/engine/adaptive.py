"""A distribution of the coefficients and the scales that adapts to a posterior, by rounds of importance sampling.

At any scales ξ is whitened, which takes out the funnel between the coefficients and their scales. In those coordinates
each mode gets two multivariate t's: a narrow one for the bulk, and a broad one that keeps the weights bounded.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri

from ..arrays import EPSILON, Array, log_sum_exp, sum_of_squares
from .coordinates import Points
from .sobol import GOOD, efficiency, flattened, refitted, uniforms

MOST_MODES = 8
_BROAD_DF = 3.0
_BROAD_SHARE = 0.15
_BROAD_STRETCH = 2.0
"""Of the scales alone, whose tails are the longest. A chain sticks wherever the proposal's are much the lighter."""
_LEAST_SHARE = 0.03
"""Of the points, for any mode. A light mode that lies far off still shows in the sds."""
ROUND = 2048
_DOUBT = 20.0
"""In adapting, the old values count for at least so many effective points."""


class Whitening(Protocol):
    size: int

    def points(self, coordinates: Array) -> Points: ...

    def coordinates(self, points: Points) -> tuple[Array, Array]:
        """(z, logs), and the log determinant of the map to them."""


@dataclass(frozen=True, eq=False)
class Part:
    """The two t's of one mode."""

    whitening: Whitening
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

    def adapted(self, points: Points, mass: Array) -> "Part":
        """Moved toward the moments of the points, as far as their effective number warrants."""
        share = float(mass.sum())
        if not share > EPSILON or mass.max() > share / 2:  # One point has no moments.
            return replace(self, share=_LEAST_SHARE)
        used = mass > 0
        coordinates, _ = self.whitening.coordinates(points.take(used))
        centre, root = refitted(self.centre, self.root, coordinates, mass[used] / share, _DOUBT)
        return Part(self.whitening, centre, root, max(share, _LEAST_SHARE))

    def _standard(self, coordinates: Array) -> Array:
        return np.asarray(solve_triangular(self.root, (coordinates - self.centre).T, lower=True, check_finite=False).T)


class Proposal:
    efficiency: float
    """The share of its points that were effective when it was last tried."""

    def __init__(
        self,
        parts: list[Part],
        log_posterior: Callable[[Points], Array],
        rng: np.random.Generator,
        rounds: int,
        count: int = ROUND,
    ) -> None:
        self.dimensions = len(parts[0].centre)
        self._set([replace(part, share=max(part.share, _LEAST_SHARE)) for part in parts])
        for _ in range(rounds):
            points = self.draw(count, rng)
            with np.errstate(all="ignore"):
                own = self._log_densities(points)
                log_weight = finite(log_posterior(points) - log_sum_exp(own))
                belonging = np.nan_to_num(np.exp(own - log_sum_exp(own)[:, None]))
            self.efficiency = efficiency(log_weight)
            mass = flattened(log_weight)
            self._set([part.adapted(points, mass * belonging[:, k]) for k, part in enumerate(self._parts)])
            if self.efficiency > GOOD:
                break

    def _set(self, parts: list[Part]) -> None:
        total = sum(part.share for part in parts)
        self._parts = [replace(part, share=part.share / total) for part in parts]

    def _log_densities(self, points: Points) -> Array:
        return np.column_stack([part.log_density(points) for part in self._parts])

    def log_density(self, points: Points) -> Array:
        with np.errstate(all="ignore"):
            return log_sum_exp(self._log_densities(points))

    def draw(self, count: int, rng: np.random.Generator) -> Points:
        return self._place(rng.uniform(size=count), rng.standard_normal((count, self.dimensions)), rng)

    def evenly(self, count: int, rng: np.random.Generator) -> Points:
        """From Sobol points. The scales shape all else, so they get the first dimensions, which are the most even."""
        levels = uniforms(count, 1 + self.dimensions)
        return self._place(levels[:, 0], np.roll(ndtri(levels[:, 1:]), self._parts[0].whitening.size, axis=1), rng)

    def _place(self, choices: Array, normals: Array, rng: np.random.Generator) -> Points:
        """Points from standard normals, each in the t that its uniform choice falls on."""
        kinds = [(part, part.share * share, df, stretch) for part in self._parts for share, df, stretch in part.kinds]
        chosen = np.searchsorted(np.cumsum([share for _, share, *_ in kinds])[:-1], choices)
        xi, logs = np.hsplit(np.empty(normals.shape), [self._parts[0].whitening.size])
        with np.errstate(all="ignore"):
            for k, (part, _, df, stretch) in enumerate(kinds):
                own = chosen == k
                standard = stretch * normals[own] * np.sqrt(df / rng.chisquare(df, (own.sum(), 1)))
                xi[own], logs[own] = part.whitening.points(part.centre + standard @ part.root.T)
        return Points(xi, logs)


def finite(log_weight: Array) -> Array:
    """Far out in a tail a scale overflows, and the point has no weight."""
    return np.where(np.isfinite(log_weight), log_weight, -np.inf)
