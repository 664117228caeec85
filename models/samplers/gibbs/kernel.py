"""The compiled transition.

A Laplace weight is Normal(0, t²λ) with λ exponential of mean 2, and a Gaussian one has λ = 1. With the
flat coefficients integrated out, the data say b = Vᵀu + noise along the singular directions V, so

    b | λ ~ Normal(0, σ²K),   K = diag(1/singular²) + ρ²·VᵀΛV,   ρ = t/σ.

K has a row per direction that the data have seen, so wide data cost little. One sweep draws λ given u;
ρ and σ with u integrated out, which is what makes wide data converge; and u. Then, with λ integrated
out, it slides u along the ridges that collinear columns leave, and draws t again.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba import njit

from ....analytic.interface import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    jitted: Function = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(function)
    return jitted


class Hyperprior(NamedTuple):
    """With x = log s − shift, the log density of x is, up to a constant,

    power·x − normal·x² − linear·eˣ − square·e²ˣ − inverse·e⁻²ˣ − student·log(1 + e²ˣ).
    """

    shift: float = 0.0
    power: float = 0.0
    normal: float = 0.0
    linear: float = 0.0
    square: float = 0.0
    inverse: float = 0.0
    student: float = 0.0


class Target(NamedTuple):
    basis: Array
    estimate: Array
    """b, the least-squares estimate along each direction."""
    error_variance: Array
    """1/singular²."""
    ridges: Array
    """Rows: directions in which the data hardly constrain u, such as the difference of two duplicated columns."""
    residual: float
    dof: float
    laplace: bool
    relative: bool
    learn_noise: bool
    learn_scale: bool
    noise_prior: Hyperprior
    scale_prior: Hyperprior


NOISE, RATIO, STEP, TUNED = range(4)
"""A chain's state: log σ, log ρ, the log of the Metropolis step, and how often that has been adapted."""


@compiled
def _log_prior(prior: Hyperprior, log_value: float) -> float:
    x = log_value - prior.shift
    s = math.exp(x)
    value = (prior.power - prior.normal * x) * x - (prior.linear + prior.square * s) * s - prior.inverse / (s * s)
    return value - prior.student * math.log1p(s * s) if prior.student else value


@compiled
def _log_priors(target: Target, log_noise: float, log_ratio: float) -> float:
    log_scale = log_ratio if target.relative else log_ratio + log_noise
    return float(_log_prior(target.noise_prior, log_noise) + _log_prior(target.scale_prior, log_scale))


@compiled
def log_hyperpriors(target: Target, log_noise: Array, log_ratio: Array) -> Array:
    values = np.empty(len(log_noise))
    for i in range(len(values)):
        values[i] = _log_priors(target, log_noise[i], log_ratio[i])
    return values


@compiled
def _forward(lower: Array, vector: Array) -> Array:
    result = np.empty(len(vector))
    for i in range(len(vector)):
        total = vector[i]
        for j in range(i):
            total -= lower[i, j] * result[j]
        result[i] = total / lower[i, i]
    return result


@compiled
def _backward(lower: Array, vector: Array) -> Array:
    for i in range(len(vector) - 1, -1, -1):
        value = vector[i] = vector[i] / lower[i, i]
        for j in range(i):
            vector[j] -= lower[i, j] * value
    return vector


@compiled
def _factorise(gram: Array, factor: float, diagonal: Array, lower: Array) -> None:
    """Cholesky of factor·gram + diag(diagonal). Taking four rows at a time makes it faster than a call to LAPACK."""
    last = len(gram) - 1
    for j in range(last + 1):
        pivot = diagonal[j] + factor * gram[j, j]
        for k in range(j):
            pivot -= lower[j, k] ** 2
        lower[j, j] = math.sqrt(pivot)
        inverse = 1 / lower[j, j]
        for i in range(j + 1, last + 1, 4):
            # Unsigned indices spare Numba's test for negative ones. Past the end, the last row is done again.
            p, q, r, s = (
                np.uint64(i),
                np.uint64(min(i + 1, last)),
                np.uint64(min(i + 2, last)),
                np.uint64(min(i + 3, last)),
            )
            a, b, c, d = factor * gram[j, p], factor * gram[j, q], factor * gram[j, r], factor * gram[j, s]
            for k in range(j):
                a -= lower[j, k] * lower[p, k]
                b -= lower[j, k] * lower[q, k]
                c -= lower[j, k] * lower[r, k]
                d -= lower[j, k] * lower[s, k]
            lower[p, j], lower[q, j], lower[r, j], lower[s, j] = a * inverse, b * inverse, c * inverse, d * inverse


@compiled
def _collapse(target: Target, gram: Array, log_ratio: float, lower: Array) -> tuple[float, float]:
    """The RSS with u integrated out, and ½ log det K. Under a Laplace prior, K's factor is left in ``lower``."""
    ratio_squared, squares, volume = math.exp(2 * log_ratio), target.residual, 0.0
    if target.laplace:
        _factorise(gram, ratio_squared, target.error_variance, lower)
        for i, value in enumerate(_forward(lower, target.estimate)):
            squares += value * value
            volume += math.log(lower[i, i])
    else:
        for i in range(len(target.estimate)):
            pivot = target.error_variance[i] + ratio_squared
            squares += target.estimate[i] ** 2 / pivot
            volume += math.log(pivot) / 2
    return squares, volume


@compiled
def _conditional(target: Target, which: int, x: float, other: float, total: float) -> float:
    """The log density of log σ given ρ and the collapsed RSS, or of log ρ given σ and Σ|u|/σ."""
    if which == NOISE:
        return float(-target.dof * x - total * math.exp(-2 * x) / 2 + _log_priors(target, x, other))
    return float(-len(target.basis) * x - total * math.exp(-x) + _log_priors(target, other, x))


@compiled
def _slice(target: Target, which: int, state: Array, total: float, rng: np.random.Generator) -> None:
    """Neal's (2003) slice sampler, with stepping out, on one entry of the state."""
    start, other = state[which], state[1 - which]
    level = _conditional(target, which, start, other, total) - rng.standard_exponential()
    low = start - rng.random()
    high = low + 1.0
    while _conditional(target, which, low, other, total) > level:
        low -= 1.0
    while _conditional(target, which, high, other, total) > level:
        high += 1.0
    for _ in range(100):
        x = low + (high - low) * rng.random()
        if _conditional(target, which, x, other, total) >= level:
            state[which] = x
            return
        low, high = (x, high) if x < start else (low, x)


@compiled
def _move_scales(
    target: Target, gram: Array, factors: Array, state: Array, tuning: bool, rng: np.random.Generator
) -> int:
    """Update ρ and σ with u integrated out. Return which of the two ``factors`` belongs to the final ρ."""
    current, prior = 0, target.noise_prior
    squares, volume = _collapse(target, gram, state[RATIO], factors[current])
    floor = 2 * prior.inverse * math.exp(2 * prior.shift)
    tied = target.learn_noise and not (target.learn_scale or target.relative)  # Then t = ρσ is fixed.
    for _ in range((1 if target.laplace else 10) if target.learn_scale or tied else 0):
        # Steps near the tuned size mix best; a long one crosses plateaus and finds other modes.
        usual = rng.random() < (0.85 if target.laplace else 0.6)
        size = math.exp(state[STEP]) * (0.5 + rng.random()) if usual else math.exp(3.3 * rng.random())
        step = size if rng.random() < 0.5 else -size
        new_squares, new_volume = _collapse(target, gram, state[RATIO] + step, factors[1 - current])
        shift = -step if tied else 0.0
        if target.learn_noise and not tied and squares + floor > 0:  # σ follows the RSS along the ridge.
            shift = math.log((new_squares + floor) / (squares + floor)) / 2
        gain = _conditional(target, NOISE, state[NOISE] + shift, state[RATIO] + step, new_squares) - new_volume
        gain -= _conditional(target, NOISE, state[NOISE], state[RATIO], squares) - volume
        accepted = gain > -rng.standard_exponential()
        if accepted:
            state[NOISE] += shift
            state[RATIO] += step
            current, squares, volume = 1 - current, new_squares, new_volume
        if tuning and usual:
            state[TUNED] += 1
            state[STEP] += (accepted - 0.35) / math.sqrt(state[TUNED])
    if target.learn_noise and not tied:
        _slice(target, NOISE, state, squares, rng)
    return current


@compiled
def _local_variance(distance: float, rng: np.random.Generator) -> float:
    """λ given |u|/t. Its inverse is inverse-Gaussian (Michael, Schucany and Haas, 1976), here without cancellation."""
    half = rng.standard_normal() ** 2 / 2
    root = distance + half + math.sqrt(half * (half + 2 * distance))
    return root if rng.random() * (root + distance) <= root else distance * distance / root


@compiled
def _draw_weights(target: Target, lower: Array, local: Array, state: Array, u: Array, rng: np.random.Generator) -> None:
    """Move a draw of the prior and of the noise to the posterior (Bhattacharya et al., 2016)."""
    noise, ratio, basis = math.exp(state[NOISE]), math.exp(state[RATIO]), target.basis
    width, rank = basis.shape
    for j in range(width):
        u[j] = noise * ratio * math.sqrt(local[j]) * rng.standard_normal()
    goal = np.empty(rank)
    for i in range(rank):
        goal[i] = target.estimate[i] - noise * math.sqrt(target.error_variance[i]) * rng.standard_normal()
    for _ in range(2):  # The second pass removes the rounding of the first, which shows under a very wide prior.
        gap = goal.copy()
        for j in range(width):
            for i in range(rank):
                gap[i] -= basis[j, i] * u[j]
        pull = _backward(lower, _forward(lower, gap))
        for j in range(width):
            total = 0.0
            for i in range(rank):
                total += basis[j, i] * pull[i]
            u[j] += ratio * ratio * local[j] * total
        for i in range(rank):
            goal[i] -= target.error_variance[i] * pull[i]


@compiled
def _slide(target: Target, sights: Array, state: Array, u: Array, rng: np.random.Generator) -> None:
    """Slice-sample along each ridge. Large weights on collinear columns can trade freely, but given λ only creep."""
    precision, scale = (math.exp(-2 * state[NOISE]) / target.error_variance, math.exp(state[NOISE] + state[RATIO]))
    misfit = u @ target.basis - target.estimate
    for k in range(len(target.ridges)):
        ridge = target.ridges[k]
        seen, slope, curvature = sights[k], 0.0, 0.0
        for i in range(len(seen)):
            slope += precision[i] * seen[i] * misfit[i]
            curvature += precision[i] * seen[i] * seen[i] / 2
        width, allowance = scale * math.exp(1 + 8 * rng.random()), rng.standard_exponential()
        low = -width * rng.random()
        high = low + width
        for _ in range(100):
            step, penalty = low + (high - low) * rng.random(), 0.0
            for j in range(len(u)):
                penalty += abs(u[j] + step * ridge[j]) - abs(u[j])
            if penalty / scale + step * (slope + step * curvature) <= allowance:
                for j in range(len(u)):
                    u[j] += step * ridge[j]
                for i in range(len(seen)):
                    misfit[i] += step * seen[i]
                break
            low, high = (step, high) if step < 0 else (low, step)


@compiled
def advance(
    target: Target, state: Array, u: Array, sweeps: int, tuning: bool, rng: np.random.Generator, out: Array
) -> None:
    """Fill each row of ``out`` with log σ, log ρ and u, after so many more sweeps.

    Under a Gaussian prior u is empty: given the scales, the weights can be drawn afterwards, all at once.
    """
    width, rank = len(u), len(target.estimate) if target.laplace else 0
    gram, factors = np.zeros((rank, rank)), np.zeros((2, rank, rank))
    local, scaled = np.empty(width), np.empty((width, rank))
    sights = target.ridges @ target.basis  # How a step along each ridge looks to the data.
    for row in out:
        for _ in range(sweeps):
            scale = math.exp(state[NOISE] + state[RATIO])
            for j in range(width):
                local[j] = _local_variance(abs(u[j]) / scale, rng)
                for i in range(rank):
                    scaled[j, i] = local[j] * target.basis[j, i]
            if rank:
                np.dot(scaled.T, target.basis, gram)
            current = _move_scales(target, gram, factors, state, tuning, rng)
            if target.laplace:
                _draw_weights(target, factors[current], local, state, u, rng)
                if len(target.ridges):
                    _slide(target, sights, state, u, rng)
                if target.learn_scale:
                    total = 0.0
                    for value in u:
                        total += abs(value)
                    _slice(target, RATIO, state, total * math.exp(-state[NOISE]), rng)
        row[0], row[1] = state[NOISE], state[RATIO]
        for j in range(width):
            row[2 + j] = u[j]
