"""Linear algebra on stacks of matrices, of shape (..., n, n): thousands of tiny ones, or a few large ones."""

import math
from contextlib import suppress

import numpy as np
from scipy.linalg import blas, lapack

from .arrays import EPSILON, Array

_TINY = 4
"""Up to this size, a loop over the entries of all the matrices at once beats a call to LAPACK for each."""
_LARGE = 200
"""From this size, factoring in place saves more than a call to SciPy for each matrix costs."""
_WORTH_A_CALL = 700
"""The multiplications from which a triangular system is solved faster by a call to BLAS of its own."""


def diagonal(matrices: Array) -> Array:
    """A view that can be written to."""
    return np.asarray(np.einsum("...ii->...i", matrices))


def cholesky(matrices: Array) -> Array:
    """The lower factors, with NaN where a pivot is not positive. ``padded`` keeps rounding from causing that."""
    size = matrices.shape[-1]
    if _TINY < size < _LARGE:
        with suppress(np.linalg.LinAlgError):  # NumPy does not say which failed.
            return np.linalg.cholesky(matrices)
    if size > _TINY:
        lower = np.array(matrices, dtype=float, order="C")
        for index in np.ndindex(matrices.shape[:-2]):
            _, failed = lapack.dpotrf(lower[index].T, overwrite_a=True)  # In place, on LAPACK's own order.
            if failed:
                lower[index] = np.nan
        return lower
    lower = np.zeros(matrices.shape)
    for j in range(size):
        for i in range(j, size):
            rest = matrices[..., i, j] - sum(lower[..., i, k] * lower[..., j, k] for k in range(j))
            lower[..., i, j] = np.sqrt(rest) if i == j else rest / lower[..., j, j]
    return lower


def with_row(lower: Array, row: Array) -> Array:
    """The lower factor of L·Lᵀ + row·rowᵀ."""
    upper = np.linalg.qr(np.concatenate([row[..., None, :], lower.mT], axis=-2), mode="r")
    return np.ascontiguousarray((upper * np.copysign(1.0, diagonal(upper))[..., None]).mT)


def padded(entries: Array) -> Array:
    """Diagonal entries, raised by as much as rounding can take from them in a factorisation."""
    return np.asarray(entries * (1 + 4 * entries.shape[-1] * EPSILON))


def lost_precision(entries: Array, lower: Array) -> Array:
    """The relative error of each squared pivot, which is what is left of a diagonal entry after subtractions."""
    return np.asarray(4 * entries.shape[-1] * EPSILON * entries / diagonal(lower) ** 2)


def log_determinant(lower: Array) -> Array:
    return np.asarray(np.log(diagonal(lower)).sum(axis=-1))


def solve(lower: Array, right: Array, *, transposed: bool = False) -> Array:
    """L⁻¹B, or L⁻ᵀB, for B of shape (..., n, columns)."""
    size = lower.shape[-1]
    stack = np.broadcast_shapes(lower.shape[:-2], right.shape[:-2])
    result = np.array(np.broadcast_to(right, (*stack, *right.shape[-2:])), dtype=float, order="C")
    count, work = math.prod(stack), size**2 * right.shape[-1]
    if work and (work >= _WORTH_A_CALL or count < _TINY * size):
        factors = np.broadcast_to(lower, (*stack, size, size)).reshape(count, size, size)
        for upper, own in zip(factors.mT, result.reshape(count, *right.shape[-2:]).mT, strict=True):
            blas.dtrsm(1.0, upper, own, side=1, trans_a=transposed, overwrite_b=True)  # In BLAS's order: Xᵀ·Lᵀ = Bᵀ.
        return result
    triangle = lower.mT if transposed else lower
    for i in reversed(range(size)) if transposed else range(size):
        known = slice(i + 1, size) if transposed else slice(0, i)
        if known.stop > known.start:
            result[..., i, :] -= np.einsum("...k,...kc->...c", triangle[..., i, known], result[..., known, :])
        result[..., i, :] /= triangle[..., i, i, None]
    return result


def inverted(lower: Array) -> Array:
    """L⁻¹."""
    return solve(lower, np.eye(lower.shape[-1]))


def inverse(lower: Array) -> Array:
    """Of L·Lᵀ."""
    root = inverted(lower)
    return np.asarray(root.mT @ root)
