"""Identities for any density, from its gradient g at the draws.

Take a direction v, a coordinate u that rises by 1 along it, and any bounded function h. Integration by parts gives

    E[(g·v) h(u) + h′(u)] = 0.

An even h tests the location along v, and an odd one the spread. Directions are fitted to one half of the draws and
tested on the other, so they lend power and cannot cause a failure.

A wall or a jump in the density adds a term to that identity. So one that seems to fail is tried again as a balance of
fluxes, which holds for every density, and tends to the same series as its step s shrinks:

    E[b(x, x + sv) h(u + s/2) − b(x, x − sv) h(u − s/2)] = 0,   with Barker's b(x, y) = p(y) / (p(x) + p(y)).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ....analytic.interface import Array
from ..report import IDENTITIES
from ..statistics import Chained, zero_mean
from ..verdict import bonferroni

MOST_IN_FULL = 256
"""Coordinates that get every test. Any others get that of their location."""
_DRAWS_PER_COORDINATE = 8
"""Fewer would give no usable covariance."""
_MOST_WITH_TAILS = 32
_EXTREMES = 2
"""Directions in which the draws seem most too wide, and as many in which they seem most too narrow."""
_REACH = 3.0
"""In sds. Further out h fades, so that heavy tails do not swamp the series."""
_TAIL, _TAIL_SHARPNESS = 1.5, 3.0
_FLUX_STEP = 0.5
"""In sds. A shorter one is noisier at a wall, and a longer one is seldom accepted."""
_JUDGED = 1 / 8
"""The least share of these tests that a verdict counts, which gives the least limit that it can set."""
_CLEAR, _ENOUGH = 7.0, 3
"""So many failures by this many standard errors settle the verdict, and the other suspects are dropped untried."""
_FLOOR = 1e-12
"""Of a covariance's eigenvalues, relative to the largest."""
_LEAST_CURVATURE = 0.01
"""Relative to the draws' own precision. Between two walls, a density may be level."""
_QUARTILE = 0.6745


class Scored(NamedTuple):
    """Draws in unconstrained coordinates, and the gradient of the log density at each."""

    names: list[str]
    x: Array
    score: Array


def _even(u: Array) -> tuple[Array, Array]:
    """Each of these gives h and h′."""
    h = 1 / (1 + (u / _REACH) ** 2)
    return h, -2 * u * (h / _REACH) ** 2


def _odd(u: Array) -> tuple[Array, Array]:
    h, slope = _even(u)
    return u * h, h + u * slope


def _upper(u: Array) -> tuple[Array, Array]:
    h = expit(_TAIL_SHARPNESS * (u - _TAIL))
    return h, _TAIL_SHARPNESS * h * (1 - h)


def _lower(u: Array) -> tuple[Array, Array]:
    h, slope = _upper(-u)
    return h, -slope


@dataclass(frozen=True)
class _Tests:
    """One function along several directions. ``u`` and ``slope``, which is g·v, have a column for each."""

    names: list[str]
    u: Array
    slope: Array
    move: Callable[[int, float], tuple[Array, float]]
    """The draws after a step along one direction, and the log of that map's Jacobian."""
    draws: Array | slice
    statistic: str = "location"
    h: Callable[[Array], tuple[Array, Array]] = _even
    response: Array | None = None
    joint: bool = False

    @property
    def series(self) -> Array:
        h, derivative = self.h(self.u)
        return np.asarray(self.slope * h + derivative)

    def flux(self, k: int, log_density: Callable[[Array], Array], at_draws: Array) -> Array:
        s = _FLUX_STEP / max(1.0, float(np.median(np.abs(self.slope[:, k]))) / _QUARTILE)
        fluxes = []
        for step in (s, -s):
            moved, log_jacobian = self.move(k, step)
            b = expit(log_density(moved[self.draws]) + log_jacobian - at_draws[self.draws])
            fluxes.append(b * self.h(self.u[:, k] + step / 2)[0])
        return np.asarray(2 * (fluxes[0] - fluxes[1]) / s)[:, None]

    def of_spread(self, names: list[str]) -> "_Tests":
        """On a Gaussian, draws that are wider by ε move the mean by −2ε·E[h′]."""
        return replace(self, names=names, statistic="spread", h=_odd, response=-2 * _odd(self.u)[1].mean(axis=0))

    def rows(self, chains: Chained, series: Array | None = None, k: slice = slice(None)) -> pd.DataFrame:
        response = None if self.response is None else self.response[k]
        series = self.series if series is None else series
        table = zero_mean(IDENTITIES, self.names[k], self.statistic, series, response, chains)
        if self.statistic == "spread":  # The series is linear in the variance.
            table["error"] = np.sqrt(np.maximum(1 + 2 * table["error"], 0.0)) - 1
        return table.assign(joint=True) if self.joint else table


def compare(
    scored: Scored,
    chains: Chained,
    log_density: Callable[[Array], Array] | None = None,
    tolerance: float = 0.0,
) -> list[pd.DataFrame]:
    """The first coordinates are tested in full. Without ``log_density``, the density must have no wall or jump."""
    tests = list(_all_tests(scored, chains.number))
    tables = [own.rows(chains) for own in tests]
    if log_density is None:
        return tables

    def excess(table: pd.DataFrame) -> Array:
        beyond = (table["error"].abs() - tolerance) / table["standard_error"]
        return np.asarray(np.minimum(table["score"], beyond) if tolerance else table["score"].fillna(np.inf))

    least_limit = bonferroni(_JUDGED * sum(map(len, tables)))
    suspects = [(z, t, k) for t, table in enumerate(tables) for k, z in enumerate(excess(table)) if z > least_limit]
    at_draws = log_density(scored.x) if suspects else scored.x
    clear = 0
    # A parameter's own tests come first, since they are the ones to report.
    for _, t, k in sorted(suspects, key=lambda suspect: (tests[suspect[1]].joint, -suspect[0])):
        tables[t] = tables[t].drop(index=k)
        if clear < _ENOUGH:
            tables.append(tests[t].rows(chains, tests[t].flux(k, log_density, at_draws), slice(k, k + 1)))
            clear += excess(tables[-1])[0] > _CLEAR
    return tables


def in_full(coordinates: int, draws: int) -> int:
    return min(coordinates, MOST_IN_FULL, max(draws // _DRAWS_PER_COORDINATE, 1))


def _all_tests(scored: Scored, chains: int) -> Iterator[_Tests]:
    names, x, score = scored
    length = len(x) // chains
    half = np.tile(np.arange(length) >= length - length // 2, chains).astype(int)
    centre = np.array([x[half != own].mean(axis=0) for own in (0, 1)])[half]
    yield _all_together(x, score, centre)

    size = in_full(len(names), len(x))
    if size < len(names):
        yield _alone(scored, size)
    sds = np.maximum(x[:, :size].std(axis=0), _FLOOR * np.abs(x[:, :size]).max(axis=0) + _FLOOR**10)
    z, g = (x - centre)[:, :size] / sds, score[:, :size] * sds
    covariances = [_covariance(z[half != own], g[half != own]) for own in (0, 1)]

    def along(names: list[str], pairs: list[tuple[Array, Array]], draws: Array | slice = slice(None)) -> _Tests:
        """For each half, rows of directions v and of the functionals that give u, in any scale."""
        u, slope = np.empty((2, len(x), len(names)))
        steps = np.zeros((2, len(names), x.shape[1]))
        for own, (v, functional) in enumerate(pairs):
            spread = np.maximum((z[half != own] @ functional.T).std(axis=0), _FLOOR)
            v = v * (spread / np.vecdot(v, functional))[:, None]
            u[half == own] = z[half == own] @ functional.T / spread
            slope[half == own] = g[half == own] @ v.T
            steps[own, :, :size] = v * sds
        return _Tests(names, u[draws], slope[draws], lambda k, s: (x + s * steps[half, k], 0.0), draws)

    # With the others following as they do in the posterior, g·v is about −u, so this tests each marginal.
    marginal = along(names[:size], [(covariance, np.eye(size)) for covariance in covariances])
    stretch = np.mean([z.var(axis=0) / covariance.diagonal() for covariance in covariances], axis=0)
    yield replace(marginal, response=-stretch * _even(marginal.u)[0].mean(axis=0))
    yield marginal.of_spread(names[:size])
    first = slice(_MOST_WITH_TAILS)
    tails = replace(marginal, names=marginal.names[first], u=marginal.u[:, first], slope=marginal.slope[:, first])
    yield replace(tails, statistic="lower tail", h=_lower)
    yield replace(tails, statistic="upper tail", h=_upper)
    if size == 1:
        return

    # With the others held still, it is sharp about one parameter that is out of place.
    conditional = along(names[:size], [(np.eye(size), np.linalg.inv(covariance)) for covariance in covariances])
    conditional = replace(conditional, joint=True)
    yield replace(conditional, response=-((g - g.mean(axis=0)) * conditional.series).mean(axis=0))
    yield conditional.of_spread([f"{name} given the others" for name in names[:size]])

    # These follow the first half's noise, so testing each half by the other's would count that noise twice.
    v, functional = _most_wrong(z[half == 0], g[half == 0], covariances[1])
    mixtures = [_mixture_name(names, row) for row in functional]
    yield replace(along(mixtures, [(v, functional)] * 2, np.flatnonzero(half)), joint=True).of_spread(mixtures)


def _all_together(x: Array, score: Array, centre: Array) -> _Tests:
    """Stretching every coordinate about the centre at once. The rate gives its series a variance of 1."""
    size = x.shape[1]
    rate = (2 * size) ** -0.5
    slope = rate * (np.vecdot(score, x - centre) + size)[:, None]

    def stretched(_: int, s: float) -> tuple[Array, float]:
        return centre + np.exp(rate * s) * (x - centre), size * rate * s

    def one(u: Array) -> tuple[Array, Array]:
        return np.ones(u.shape), np.zeros(u.shape)

    response = np.array([-2 * size * rate])
    return _Tests(["all parameters"], slope, slope, stretched, slice(None), "spread", one, response)


def _alone(scored: Scored, start: int) -> _Tests:
    """The location of each coordinate from ``start`` on, with the others held still."""
    names, x, score = scored.names[start:], scored.x, scored.score[:, start:]
    widths = 1 / np.maximum(score.std(axis=0), 0.1 / x[:, start:].std(axis=0))
    slope = score * widths

    def moved(k: int, s: float) -> tuple[Array, float]:
        return x + s * widths[k] * (np.arange(x.shape[1]) == start + k), 0.0

    response = -slope.var(axis=0) * x[:, start:].std(axis=0) / widths
    return _Tests(names, np.zeros((1, len(names))), slope, moved, slice(None), response=response)


def _power(matrix: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, _FLOOR * max(values[-1], 1.0)) ** exponent @ vectors.T)


def _covariance(z: Array, g: Array) -> Array:
    """The Σ that solves Σ·cov(g)·Σ = cov(z). For a Gaussian posterior that is its own, however wrong the draws are."""
    root = _power(np.atleast_2d(np.cov(z.T)), 0.5)
    curvature = np.atleast_2d(np.cov((g @ root).T)) + _LEAST_CURVATURE**2 * np.eye(len(root))
    return np.asarray(root @ _power(curvature, -0.5) @ root)


def _most_wrong(z: Array, g: Array, covariance: Array) -> tuple[Array, Array]:
    """The extreme eigenvectors of −E[g zᵀ], whitened, which for right draws is the identity matrix."""
    root, inverse = _power(covariance, 0.5), _power(covariance, -0.5)
    products = -root @ g.T @ (z - z.mean(axis=0)) @ inverse
    vectors = np.linalg.eigh(products + products.T).eigenvectors.T
    extremes = vectors[np.unique(np.clip(np.arange(-_EXTREMES, _EXTREMES), -len(root), len(root) - 1) % len(root))]
    return extremes @ root, extremes @ inverse


def _mixture_name(names: list[str], functional: Array) -> str:
    first, second = np.argsort(-np.abs(functional))[:2]
    sign = "+" if functional[first] * functional[second] > 0 else "−"
    return f"{names[first]} {sign} {names[second]}" + (" …" if len(functional) > 2 else "")
