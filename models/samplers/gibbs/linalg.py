"""Linear algebra for matrices so small that calling BLAS or LAPACK would cost more than the arithmetic."""

import math

import numpy as np

from ....analytic.interface import Array
from .compiling import compiled


@compiled
def times(matrix: Array, vector: Array) -> Array:
    """Ax."""
    rows, columns = matrix.shape
    result = np.empty(rows)
    for i in range(rows):
        total = 0.0
        for j in range(columns):
            total += matrix[i, j] * vector[j]
        result[i] = total
    return result


@compiled
def transposed_times(matrix: Array, vector: Array) -> Array:
    """Aᵀx."""
    rows, columns = matrix.shape
    result = np.zeros(columns)
    for i in range(rows):
        for j in range(columns):
            result[j] += matrix[i, j] * vector[i]
    return result


@compiled
def solve_lower(lower: Array, vector: Array) -> Array:
    """L⁻¹x, by forward substitution."""
    result = np.empty(len(vector))
    for i in range(len(vector)):
        total = vector[i]
        for j in range(i):
            total -= lower[i, j] * result[j]
        result[i] = total / lower[i, i]
    return result


@compiled
def solve_factored(lower: Array, vector: Array) -> Array:
    """(LLᵀ)⁻¹x, by forward and then back substitution."""
    result = solve_lower(lower, vector)
    for i in range(len(result) - 1, -1, -1):
        solved = result[i] / lower[i, i]
        result[i] = solved
        for j in range(i):
            result[j] -= lower[i, j] * solved
    return result


@compiled
def cholesky(diagonal: Array, factor: float, gram: Array) -> Array:
    """L with LLᵀ = diag(diagonal) + factor·gram. Its upper triangle is left unset.

    This is the textbook's algorithm, column by column. Below the diagonal it takes four rows p, q, r, s at a time,
    which reads row j once for all four, and makes it about twice as fast as a call to LAPACK.
    """
    size = len(diagonal)
    lower = np.empty((size, size))
    for j in range(size):
        pivot = diagonal[j] + factor * gram[j, j]
        for k in range(j):
            pivot -= lower[j, k] * lower[j, k]
        lower[j, j] = math.sqrt(pivot)
        inverse = 1 / lower[j, j]

        for i in range(j + 1, size, 4):
            # Past the end, the last row is done again. Unsigned indices spare Numba's test for negative ones.
            p = np.uint64(i)
            q = np.uint64(min(i + 1, size - 1))
            r = np.uint64(min(i + 2, size - 1))
            s = np.uint64(min(i + 3, size - 1))
            at_p = factor * gram[j, p]
            at_q = factor * gram[j, q]
            at_r = factor * gram[j, r]
            at_s = factor * gram[j, s]
            for k in range(j):
                at_p -= lower[j, k] * lower[p, k]
                at_q -= lower[j, k] * lower[q, k]
                at_r -= lower[j, k] * lower[r, k]
                at_s -= lower[j, k] * lower[s, k]
            lower[p, j] = at_p * inverse
            lower[q, j] = at_q * inverse
            lower[r, j] = at_r * inverse
            lower[s, j] = at_s * inverse
    return lower
