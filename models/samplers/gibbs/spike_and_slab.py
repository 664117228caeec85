"""The kernel for the spike-and-slab prior, under which λ_j is 1 or 0. The notation is in __init__.py and sparse.py.

The chain moves on the subset and the scales, with all weights integrated out. A sweep draws

    1. σ, ρ  given the subset                            collapsed.py
    2. λ_j   given the others and the scales, for each j
    3. swaps of an included column for one that is not, by Metropolis

and the weights are drawn only to be recorded. Step 2 keeps the included weights' mean and covariance up to date, so a
column costs the square of the subset's size, however many rows and columns there are.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ....analytic.interface import Array
from . import collapsed, sparse
from .compiling import compiled, entry_point
from .scales import LogScales, ScaleModel
from .sparse import Equations, SparseKernel, State
from .weights import Marginal

_SCHEDULE = collapsed.Schedule(proposals=2, jump_share=0.15)
_SWEEPS_PER_DRAW = 4
"""Correlated columns take each other's places by a swap, or by way of a subset that has both or neither."""


class Fit(NamedTuple):
    """The posterior of the included weights, which fill the leading places of each array."""

    columns: Array
    mean: Array
    covariance: Array
    """Over σ²."""
    slopes: Array
    """The regression on them of the column that was last looked at."""


@compiled
def sweep(
    equations: Equations, model: ScaleModel, log_odds: Array, state: State, tuning: bool, rng: np.random.Generator
) -> State:
    given = (equations, _columns(state.local))
    scales, step, _ = collapsed.move(_marginalise, given, model, _SCHEDULE, state.scales, state.step, tuning, rng)
    return State(scales, step, draw_subset(equations, log_odds, state.local, scales, rng), state.u)


@compiled
def _columns(local: Array) -> Array:
    return np.nonzero(local)[0]


@compiled
def _marginalise(log_ratio: float, given: tuple[Equations, Array]) -> Marginal:
    equations, columns = given
    return sparse.marginalise(equations, columns, np.full(len(columns), math.exp(2 * log_ratio)))


@compiled
def draw_subset(
    equations: Equations, log_odds: Array, local: Array, scales: LogScales, rng: np.random.Generator
) -> Array:
    """``log_odds`` is the prior's for a column, by how many others are included."""
    width = len(local)
    slab_precision = math.exp(-2 * scales.ratio)
    fit = Fit(np.empty(width, np.int64), np.empty(width), np.empty((width, width)), np.empty(width))
    size = 0
    for j in range(width):
        if local[j]:
            mean, variance = _if_added(equations, fit, size, j, slab_precision)
            _add(fit, size, j, mean, variance)
            size += 1

    drawn = np.zeros(width)
    for j in range(width):
        if local[j]:
            size -= 1
            _remove(fit, size, j)
        mean, variance = _if_added(equations, fit, size, j, slab_precision)
        log_bayes_factor = _log_bayes_factor(mean, variance, scales)
        if rng.random() * (1 + math.exp(-log_odds[size] - log_bayes_factor)) < 1:
            _add(fit, size, j, mean, variance)
            size += 1
            drawn[j] = 1.0
    for _ in range(min(size, width - size)):
        _swap(equations, fit, size, drawn, scales, rng)
    return drawn


@compiled
def _log_bayes_factor(mean: float, variance: float, scales: LogScales) -> float:
    """For a column whose weight would have mean m and variance σ²s once included, it is √(s/ρ²)·exp(m²/2σ²s)."""
    return (math.log(variance) + math.exp(-2 * scales.noise) * mean**2 / variance) / 2 - scales.ratio


@compiled
def _swap(equations: Equations, fit: Fit, size: int, local: Array, scales: LogScales, rng: np.random.Generator) -> None:
    """Where the signal is strong, a subset with both of two rival columns is too improbable to pass through."""
    leaving = fit.columns[int(rng.random() * size)]
    entering = int(rng.random() * len(local))
    if local[entering]:
        return
    slab_precision = math.exp(-2 * scales.ratio)
    _remove(fit, size - 1, leaving)
    mean, variance = _if_added(equations, fit, size - 1, leaving, slab_precision)
    level = _log_bayes_factor(mean, variance, scales) - rng.standard_exponential()
    mean, variance = _if_added(equations, fit, size - 1, entering, slab_precision)
    if _log_bayes_factor(mean, variance, scales) < level:
        entering = leaving
        mean, variance = _if_added(equations, fit, size - 1, leaving, slab_precision)
    _add(fit, size - 1, entering, mean, variance)
    local[leaving] = 0.0
    local[entering] = 1.0


@compiled
def _if_added(equations: Equations, fit: Fit, size: int, j: int, slab_precision: float) -> tuple[float, float]:
    """m and s for column j. It leaves the column's ``slopes`` in the fit."""
    unexplained = equations.gram[j, j]
    pull = equations.cross[j]
    for a in range(size):
        fit.slopes[a] = 0.0
    for a in range(size):
        product = equations.gram[fit.columns[a], j]
        pull -= product * fit.mean[a]
        for b in range(size):
            fit.slopes[b] += fit.covariance[a, b] * product
    for a in range(size):
        unexplained -= equations.gram[fit.columns[a], j] * fit.slopes[a]
    variance = 1 / (max(unexplained, 0.0) + slab_precision)
    return pull * variance, variance


@compiled
def _add(fit: Fit, size: int, j: int, mean: float, variance: float) -> None:
    for a in range(size):
        fit.mean[a] -= fit.slopes[a] * mean
        for b in range(size):
            fit.covariance[a, b] += variance * fit.slopes[a] * fit.slopes[b]
        fit.covariance[a, size] = -variance * fit.slopes[a]
        fit.covariance[size, a] = -variance * fit.slopes[a]
    fit.columns[size] = j
    fit.mean[size] = mean
    fit.covariance[size, size] = variance


@compiled
def _remove(fit: Fit, last: int, j: int) -> None:
    """Condition on this weight's being 0, and move the last one into its place."""
    place = 0
    while fit.columns[place] != j:
        place += 1
    mean = fit.mean[place]
    variance = fit.covariance[place, place]
    for a in range(last + 1):
        fit.slopes[a] = fit.covariance[place, a] / variance
    for a in range(last + 1):
        fit.mean[a] -= fit.slopes[a] * mean
        for b in range(last + 1):
            fit.covariance[a, b] -= variance * fit.slopes[a] * fit.slopes[b]

    fit.columns[place] = fit.columns[last]
    fit.mean[place] = fit.mean[last]
    for a in range(last + 1):
        fit.covariance[place, a] = fit.covariance[last, a]
    for a in range(last + 1):
        fit.covariance[a, place] = fit.covariance[a, last]


@entry_point
def _advance(
    equations: Equations,
    model: ScaleModel,
    log_odds: Array,
    state: State,
    tuning: bool,
    rng: np.random.Generator,
    trace: Array,
) -> State:
    for row in range(len(trace)):
        for _ in range(_SWEEPS_PER_DRAW):
            state = sweep(equations, model, log_odds, state, tuning, rng)
        columns = _columns(state.local)
        lower = _marginalise(state.scales.ratio, (equations, columns)).lower
        u = sparse.draw(equations, columns, lower, state.scales.noise, rng)
        state = State(state.scales, state.step, state.local, u)
        sparse.record(state, trace[row])
    return state


def prior_log_odds(prior: Any, width: int) -> Array:
    return np.asarray(np.diff(prior.log_subset_priors(width)))


class Kernel(SparseKernel):
    @staticmethod
    def local_at(x: Array, rank: int) -> Array:
        """The largest weights are included: all of them, or on wide data half as many as would fit y exactly."""
        local = np.asarray(x != 0, dtype=float)
        if len(x) > rank:
            local[np.argsort(-np.abs(x))[rank // 2 :]] = 0.0
        return local

    @staticmethod
    def run(
        prior: Any,
        equations: Equations,
        model: ScaleModel,
        state: State,
        tuning: bool,
        rng: np.random.Generator,
        trace: Array,
    ) -> State:
        return _advance(equations, model, prior_log_odds(prior, len(state.u)), state, tuning, rng, trace)


kernel = Kernel
