"""The search for the modes of a posterior under Student-t noise.

Each way of telling good rows from outliers can hold a mode, and a climb from least squares finds only one. So climbs
also start from fits to a few random rows, and from fits that leave out a group of rows with unusual predictors.

A climb is variational EM. It alternates the conjugate posterior at the rows' weights with the weights that it implies,

    λ = (ν + 1) / (ν + E[r²]/σ²).

Since E[r²] includes the line's variance, it seeks mass, and not the narrow spikes where a line meets a few rows.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ... import stacks
from ...arrays import Array, blocks, log_sum_exp, one_thread, sum_of_squares
from ...likelihoods.base import NOISE_DF
from ...model import NOISE_SD
from .dense import Dense, Points, Weighted
from .existence import require_no_collapse

_STARTS = (16, 48)
_WORK = 1e8
"""Between those limits, there are as many starts as make so many multiplications in one step."""
_LEFT_OUT = 1e-9
"""The weight of a row that a start leaves out. It only settles what the others leave open."""
_TRIMMED = 0.35
"""The share of rows that a trimmed start leaves out."""
_PURSUIT_STEPS = 6
_MOST_STEPS = 100
_SETTLED = 2e-3
"""A climb has ended when a step gains less log mass than this."""
_SAME = (1.0, 0.05)
"""Two climbs have met when their squared distance, in sds, is below the first plus the second for each dimension."""
_STEP = 0.05
"""In a log scale, for differences."""
_WIDEST = 2.0
"""The sd of a log scale, where its curvature says nothing."""
_NEGLIGIBLE = 15.0
"""A mode whose log mass is this far below the best one's is dropped. That leaves room for the estimate's error."""
NOTABLE = 0.01
"""A mode with this share of the mass must not be missed."""


class Modes(NamedTuple):
    """A row for each, with the heaviest first."""

    points: Points
    widths: Array
    """Roughly the sd of each log scale, with the others held still."""
    weights: Array
    """Each row's λ times its count."""
    log_mass: Array
    """A lower bound, up to a constant."""
    hits: Array
    """How many starts led to it."""

    def take(self, index: Array) -> "Modes":
        return Modes(self.points.take(index), *(values[index] for values in self[1:]))

    @property
    def shares(self) -> Array:
        return np.asarray(np.exp(self.log_mass - log_sum_exp(self.log_mass)))

    @property
    def is_saturated(self) -> bool:
        """Whether every mode that matters was found twice. If one was not, more starts may well find another."""
        return bool((self.hits[self.shares >= NOTABLE] > 1).all())


def search(dense: Dense, rng: np.random.Generator, further: Array | None = None) -> Modes:
    """``further`` holds sets of the rows' weights to start from as well. Then no mode is too light to be returned."""
    with one_thread(), np.errstate(all="ignore"):
        require_no_collapse(dense, dense.rows.y - np.median(dense.rows.y))
        starts = _starts(dense, rng)
        modes = _first_fits(dense, starts if further is None else np.vstack([starts, further]))
        for _ in range(_MOST_STEPS):
            climbed = _step(dense, modes)
            gain = np.abs(climbed.log_mass - modes.log_mass)
            modes = _merged(dense, climbed)
            if not (gain > _SETTLED).any():
                break
        for residuals in dense.residuals(modes.points.xi):
            require_no_collapse(dense, residuals)
    if further is not None:
        return modes
    return modes.take(modes.log_mass >= modes.log_mass[0] - _NEGLIGIBLE)


def squared_distances(dense: Dense, modes: Modes, residuals: Array) -> Array:
    """From each mode, in its own sds, to the fits that have these residuals: shape (modes, fits)."""
    variances = dense.space.scales(modes.points.logs)[NOISE_SD] ** 2
    own = zip(dense.residuals(modes.points.xi), modes.weights, variances, strict=True)
    return np.array([(residuals - centre) ** 2 @ weights / variance for centre, weights, variance in own])


def _starts(dense: Dense, rng: np.random.Generator) -> Array:
    """Sets of the rows' weights: all rows, a few random ones, and all but those at the ends of some direction."""
    rows = len(dense.y)
    each = int(np.clip(_WORK / (rows * dense.size**2), *_STARTS)) // 2
    few = max(1, min(dense.regression.size + 1, rows // 2))
    ranks = rng.exponential(size=(each, rows)) / dense.counts
    random = ranks <= np.partition(ranks, few - 1)[:, few - 1 : few]
    reach = np.abs(_projections(dense, each, rng))
    trimmed = reach <= np.quantile(reach, 1 - _TRIMMED, axis=1, keepdims=True)
    weights = np.where(np.vstack([np.ones(rows, dtype=bool), random, trimmed]), dense.counts, _LEFT_OUT)
    return np.asarray(weights * dense.count / weights.sum(axis=1, keepdims=True))


def _projections(dense: Dense, count: int, rng: np.random.Generator) -> Array:
    """The rows along directions in which some stand apart: kurtosis is pursued from the direction of a random row.

    With many columns, hardly any random set of rows is free of outliers, and this is what finds a cluster of them.
    """
    basis = np.linalg.qr(dense.A[:, : dense.regression.size])[0]
    along = basis[rng.integers(len(basis), size=count)] @ basis.T
    for _ in range(_PURSUIT_STEPS):
        along -= np.median(along, axis=1, keepdims=True)
        along = np.nan_to_num(along / np.abs(along).max(axis=1, keepdims=True))
        along = (along * along * along) @ basis @ basis.T
    return np.asarray(along - np.median(along, axis=1, keepdims=True))


def _first_fits(dense: Dense, weights: Array) -> Modes:
    """Each start's fit, with the median size of its residuals for σ."""
    count = len(weights)
    spread = float(np.median(np.abs(dense.y - np.median(dense.y))) or dense.y.std() or 1.0)
    logs = np.tile(dense.space.typical(spread), (count, 1))
    xi = dense.conditional(dense.weighted(weights, np.zeros((count, dense.size))), logs).xi()
    residuals = dense.residuals(xi)
    if NOISE_SD in dense.space.place:
        sizes = np.median(np.abs(residuals), axis=1)
        logs[:, dense.space.place[NOISE_SD]] = np.log(np.maximum(sizes, _LEFT_OUT * spread))
    weights = _implied_weights(dense, residuals, logs)
    return Modes(Points(xi, logs), np.ones(logs.shape), weights, np.full(count, -np.inf), np.ones(count, dtype=int))


def _implied_weights(dense: Dense, sizes: Array, logs: Array) -> Array:
    scales = dense.space.scales(logs)
    return np.asarray(dense.counts * dense.model.likelihood.weights(sizes / scales[NOISE_SD][:, None], scales))


def _step(dense: Dense, modes: Modes) -> Modes:
    """The scales, then the coefficients, then ν, then the rows' weights."""
    logs, widths = modes.points.logs.copy(), modes.widths.copy()
    weighted = dense.weighted(modes.weights, modes.points.xi)
    for name, k in dense.space.place.items():
        if name != NOISE_DF:
            logs[:, k], widths[:, k] = _newton(partial(_given_weights, dense, weighted), logs, k)

    conditional = dense.conditional(weighted, logs)
    xi = conditional.xi()
    spread = stacks.solve(conditional.root, np.broadcast_to(np.eye(dense.size), conditional.root.shape)).mT
    squares = dense.residuals(xi) ** 2
    for part in blocks(len(xi), dense.A.size):
        squares[part] += sum_of_squares(dense.A @ spread[part])
    sizes = np.sqrt(squares)
    if (df := dense.space.place.get(NOISE_DF)) is not None:
        logs[:, df], widths[:, df] = _newton(partial(_given_sizes, dense, sizes), logs, df)

    precision, log_root = dense.prior_precision(dense.space.scales(logs))
    expected_penalty = np.vecdot(xi, np.matvec(precision, xi)) + (spread * (precision @ spread)).sum(axis=(1, 2))
    entropy = -stacks.log_determinant(conditional.root)
    log_mass = _given_sizes(dense, sizes, logs) + log_root - expected_penalty / 2 + entropy
    return Modes(Points(xi, logs), widths, _implied_weights(dense, sizes, logs), log_mass, modes.hits)


def _given_weights(dense: Dense, weighted: Weighted, logs: Array) -> Array:
    return dense.conditional(weighted.each(len(logs) // len(weighted.origin)), logs).log_density


def _given_sizes(dense: Dense, sizes: Array, logs: Array) -> Array:
    scales = dense.space.scales(logs)
    copies = np.repeat(sizes, len(logs) // len(sizes), axis=0)
    return np.asarray(dense.log_likelihood(copies, scales[NOISE_SD], scales[NOISE_DF]) + dense.space.log_prior(logs))


def _newton(function: Callable[[Array], Array], logs: Array, k: int) -> tuple[Array, Array]:
    """The k-th coordinate after a step uphill of at most 1, and the sd that its curvature implies."""
    tried = np.repeat(logs, 3, axis=0)
    tried[:, k] += np.tile([-_STEP, 0.0, _STEP], len(logs))
    below, here, above = function(tried).reshape(-1, 3).T
    curvature = np.fmax((2 * here - below - above) / _STEP**2, _WIDEST**-2)
    step = np.nan_to_num((above - below) / (2 * _STEP) / curvature)
    return logs[:, k] + np.clip(step, -1.0, 1.0), curvature**-0.5


def _merged(dense: Dense, modes: Modes) -> Modes:
    """Of climbs that have met, the highest goes on, and takes the others' hits."""
    sound = np.flatnonzero(np.isfinite(modes.log_mass))
    if not len(sound):
        raise ValueError("The posterior under Student-t noise is lost in rounding. Pass a known noise sd.")
    modes = modes.take(sound[np.argsort(-modes.log_mass[sound])])
    distances = squared_distances(dense, modes, dense.residuals(modes.points.xi))
    met = np.maximum(distances, distances.T) < _SAME[0] + _SAME[1] * dense.size
    leader = np.arange(len(met))
    for k in range(len(met)):
        leader[k] = leader[np.append(met[k, :k], True).argmax()]
    hits = np.bincount(leader, modes.hits, len(leader)).astype(int)
    return modes._replace(hits=hits).take(np.unique(leader))
