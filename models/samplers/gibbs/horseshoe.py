"""The kernel for the horseshoe prior. The notation is in __init__.py and sparse.py.

Here √λ_j is half-Cauchy, and u_j has the variance σ²w_j, where 1/w_j = 1/(ρ²λ_j) + the slab's precision. A sweep draws

    1. σ, ρ       given λ, with the weights integrated out      collapsed.py
    2. u          given all the scales
    3. λ_j, u_j   given the other weights, for each j
    4. ρ          given each ρ²λ_j, which is all that the data see
    5. swaps      of (λ_j, u_j) with those of a column that is correlated with j

Steps 1 and 4 hold different things still, so ρ moves freely whether the data pin the weights' variances down or not.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ....analytic.interface import Array
from . import collapsed, linalg, slicing, sparse, weights
from .compiling import compiled, entry_point
from .scales import LogScales, ScaleModel, log_prior
from .sparse import Equations, SparseKernel, State
from .weights import Marginal

_SCHEDULE = collapsed.Schedule(proposals=2, jump_share=0.15)
_SWEEPS_PER_DRAW = 2
_PASSES = 2
"""Of steps 3 to 5 in a sweep. They need no factorisation, so they are the cheaper."""
_RIVALS = 2
"""A column tries swaps with so many others: those that are most correlated with it."""


class Given(NamedTuple):
    equations: Equations
    local: Array
    slab_precision: float
    gram: Array
    """QᵀΛQ, where one serves for every ρ: on wide data with no slab. Otherwise it is empty."""


@compiled
def sweep(
    equations: Equations,
    model: ScaleModel,
    slab: float,
    rivals: Array,
    state: State,
    tuning: bool,
    rng: np.random.Generator,
) -> State:
    local = state.local.copy()
    gram = np.empty((0, 0))
    if _is_wide(equations) and slab == 0:
        gram = weights.gram_matrix(equations.directions, local)
    given = Given(equations, local, slab, gram)
    scales, step, marginal = collapsed.move(
        _marginalise, given, model, _SCHEDULE, state.scales, state.step, tuning, rng
    )

    if _is_wide(equations):
        u = weights.draw(equations.directions, _bounded(given, scales.ratio), scales, marginal.lower, rng)
    else:
        u = sparse.draw(equations, np.arange(len(local)), marginal.lower, scales.noise, rng)
    for _ in range(_PASSES):
        _draw_each(equations, slab, scales, local, u, rng)
        if model.learn_scale:
            scales = _draw_ratio(model, scales, local, rng)
        _swap_rivals(equations, rivals, math.exp(scales.noise), local, u, rng)
    return State(scales, step, local, u)


@compiled
def _is_wide(equations: Equations) -> bool:
    """Then K, whose size is the data's rank, is the cheaper matrix to factorise."""
    width, rank = equations.directions.basis.shape
    return bool(2 * width > 3 * rank)


@compiled
def _bounded(given: Given, log_ratio: float) -> Array:
    """w / ρ²."""
    bounded = np.empty(len(given.local))
    stiffness = given.slab_precision * math.exp(2 * log_ratio)
    for j in range(len(bounded)):
        bounded[j] = given.local[j] / (1 + stiffness * given.local[j])
    return bounded


@compiled
def _marginalise(log_ratio: float, given: Given) -> Marginal:
    directions = given.equations.directions
    variances = _bounded(given, log_ratio)
    if _is_wide(given.equations):
        gram = given.gram if len(given.gram) else weights.gram_matrix(directions, variances)
        return weights.marginalise(log_ratio, (directions, gram))
    for j in range(len(variances)):
        variances[j] *= math.exp(2 * log_ratio)
    return sparse.marginalise(given.equations, np.arange(len(variances)), variances)


@compiled
def _draw_each(
    equations: Equations, slab: float, scales: LogScales, local: Array, u: Array, rng: np.random.Generator
) -> None:
    """Step 3, in place. The angle arctan √λ_j is uniform under the prior, so it is slice-sampled on its whole range."""
    noise = math.exp(scales.noise)
    ratio = math.exp(scales.ratio)
    fitted = linalg.times(equations.gram, u)
    for j in range(len(u)):
        information = equations.gram[j, j]
        pull = equations.cross[j] - fitted[j] + information * u[j]
        z_squared = (pull / noise) ** 2 / information if information > 0 else 0.0
        given = (ratio, slab, information, z_squared)
        angle = math.atan(math.sqrt(local[j]))
        level = _log_likelihood(angle, given) - rng.standard_exponential()
        local[j] = math.tan(slicing.draw_within(_log_likelihood, given, angle, level, 0.0, math.pi / 2, rng)) ** 2

        variance = 1 / (information + 1 / (ratio**2 * local[j]) + slab)
        drawn = pull * variance + noise * math.sqrt(variance) * rng.standard_normal()
        change = drawn - u[j]
        u[j] = drawn
        for k in range(j + 1, len(u)):
            fitted[k] += equations.gram[j, k] * change


@compiled
def _log_likelihood(angle: float, given: tuple[float, float, float, float]) -> float:
    """Of one λ_j, with its weight integrated out. That weight's z-score is Normal(0, 1 + G_jj·w_j)."""
    ratio, slab, information, z_squared = given
    unbounded = (ratio * math.tan(angle)) ** 2
    spread = 1 + information * unbounded / (1 + slab * unbounded)
    return -(math.log(spread) + z_squared / spread) / 2


@compiled
def _draw_ratio(model: ScaleModel, scales: LogScales, local: Array, rng: np.random.Generator) -> LogScales:
    """Step 4. It changes λ in place."""
    change = slicing.move(_log_density_of_change, (model, scales, local), 0.0, rng)
    factor = math.exp(-2 * change)
    for j in range(len(local)):
        local[j] *= factor
    return LogScales(scales.noise, scales.ratio + change)


@compiled
def _log_density_of_change(change: float, given: tuple[ScaleModel, LogScales, Array]) -> float:
    """In log ρ, with each log √λ_j going the other way. That has the density √λ_j / (1 + λ_j)."""
    model, scales, local = given
    factor = math.exp(-2 * change)
    density = log_prior(model, LogScales(scales.noise, scales.ratio + change)) - len(local) * change
    for j in range(len(local)):
        density -= math.log1p(factor * local[j])
    return density


@compiled
def _swap_rivals(
    equations: Equations, rivals: Array, noise: float, local: Array, u: Array, rng: np.random.Generator
) -> None:
    """Step 5, in place, by Metropolis. A swap leaves the prior as it is, so the likelihood decides."""
    gram = equations.gram
    fitted = linalg.times(gram, u)
    for j in range(len(u)):
        for k in rivals[j]:
            if k == j or max(u[j] ** 2, u[k] ** 2) * gram[j, j] < noise**2:  # Two small weights gain nothing by it.
                continue
            sign = math.copysign(1.0, gram[j, k])
            change = sign * u[k] - u[j]  # And u_k changes by −sign times this.
            pull = equations.cross[j] - fitted[j] - sign * (equations.cross[k] - fitted[k])
            curvature = gram[j, j] + gram[k, k] - 2 * abs(gram[j, k])
            if (change * pull - change**2 * curvature / 2) / noise**2 > -rng.standard_exponential():
                u[j], u[k] = sign * u[k], sign * u[j]
                local[j], local[k] = local[k], local[j]
                for i in range(len(u)):
                    fitted[i] += change * (gram[j, i] - sign * gram[k, i])


def _rivals(gram: Array) -> Array:
    """For each column, the places of those that are most correlated with it."""
    count = min(_RIVALS, len(gram))
    closeness = np.abs(gram) / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    np.fill_diagonal(closeness, -1.0)
    return np.ascontiguousarray(np.argpartition(closeness, -count, axis=1)[:, -count:])


@entry_point
def _advance(
    equations: Equations,
    model: ScaleModel,
    slab: float,
    rivals: Array,
    state: State,
    tuning: bool,
    rng: np.random.Generator,
    trace: Array,
) -> State:
    for row in range(len(trace)):
        for _ in range(_SWEEPS_PER_DRAW):
            state = sweep(equations, model, slab, rivals, state, tuning, rng)
        sparse.record(state, trace[row])
    return state


class Kernel(SparseKernel):
    @staticmethod
    def local_at(x: Array, rank: int) -> Array:
        return np.asarray(1 + x**2)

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
        slab = float(prior.given(1.0).slab_precision)
        return _advance(equations, model, slab, _rivals(equations.gram), state, tuning, rng, trace)


kernel = Kernel
