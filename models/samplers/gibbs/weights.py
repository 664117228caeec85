"""The weights given their local variances, whatever prior those have. This is the conjugate posterior:

    u | λ, σ, ρ, y ~ Normal(G·b, t²(Λ − G·QᵀΛ)),   G = ρ²ΛQ·K⁻¹,   K = D + ρ²·QᵀΛQ.

That covariance is never formed. Draw u₀ from the prior and an error e from Normal(0, σ²D); then

    u = u₀ + G(b − Qᵀu₀ − e)

has this distribution (Bhattacharya, Chakraborty and Mallick, 2016). Only K is factorised, and its size is the data's
rank, however many weights there are.
"""

import math
from typing import NamedTuple

import numpy as np

from ....analytic.interface import Array
from . import linalg
from .compiling import compiled
from .directions import Directions
from .scales import LogScales

_PASSES = 2
"""The second removes the rounding error of the first, which shows where u₀ is far larger than the posterior's sd."""


class Marginal(NamedTuple):
    """A ``collapsed.Marginal``, with the Cholesky factor of K that it came from."""

    squares: float
    log_det: float
    lower: Array


@compiled
def gram_matrix(directions: Directions, variances: Array) -> Array:
    """QᵀΛQ."""
    width, rank = directions.basis.shape
    scaled = np.empty((width, rank))
    for j in range(width):
        for i in range(rank):
            scaled[j, i] = variances[j] * directions.basis[j, i]
    gram = np.empty((rank, rank))
    np.dot(scaled.T, directions.basis, gram)
    return gram


@compiled
def marginalise(log_ratio: float, given: tuple[Directions, Array]) -> Marginal:
    """Factorise K at this ρ, given the directions and QᵀΛQ."""
    directions, gram = given
    lower = linalg.cholesky(directions.error_variance, math.exp(2 * log_ratio), gram)
    whitened = linalg.solve_lower(lower, directions.estimate)
    squares = 0.0
    log_det = 0.0
    for i in range(len(lower)):
        squares += whitened[i] ** 2
        log_det += 2 * math.log(lower[i, i])
    return Marginal(squares, log_det, lower)


@compiled
def draw(directions: Directions, variances: Array, scales: LogScales, lower: Array, rng: np.random.Generator) -> Array:
    """u, given λ, the scales, and the Cholesky factor of K at those."""
    basis, estimate, error_variance = directions
    width, rank = basis.shape
    noise = math.exp(scales.noise)
    ratio = math.exp(scales.ratio)

    u = np.empty(width)
    for j in range(width):
        u[j] = noise * ratio * math.sqrt(variances[j]) * rng.standard_normal()
    error = np.empty(rank)
    for i in range(rank):
        error[i] = noise * math.sqrt(error_variance[i]) * rng.standard_normal()

    # Share the gap b − Qᵀu − e between u and e, in proportion to their variances. After one pass only rounding is left.
    gap = np.empty(rank)
    for _ in range(_PASSES):
        fitted = linalg.transposed_times(basis, u)
        for i in range(rank):
            gap[i] = estimate[i] - fitted[i] - error[i]
        pull = linalg.solve_factored(lower, gap)
        pull_on_weights = linalg.times(basis, pull)
        for j in range(width):
            u[j] += ratio**2 * variances[j] * pull_on_weights[j]
        for i in range(rank):
            error[i] += error_variance[i] * pull[i]
    return u
