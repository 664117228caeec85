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


def _by_entry(shape: tuple[int, ...]) -> Array:
    """Zeros, with each entry's values side by side in memory. NumPy's inner loops then run along the stack."""
    stack = range(2, len(shape))
    return np.zeros(shape[-2:] + shape[:-2]).transpose(*stack, 0, 1)


def _copied_by_entry(matrices: Array) -> Array:
    if matrices[..., :1, :1].flags.c_contiguous:
        return matrices
    copy = _by_entry(matrices.shape)
    copy[:] = matrices
    return copy


def product(left: Array, right: Array) -> Array:
    """``left @ right``, which makes a call to BLAS for each matrix, however small."""
    if max(*left.shape[-2:], right.shape[-1]) > _TINY:
        return np.asarray(left @ right)
    result = _by_entry((*np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1]))
    return np.asarray(np.einsum("...ik,...kj->...ij", _copied_by_entry(left), _copied_by_entry(right), out=result))


def times(matrices: Array, vectors: Array) -> Array:
    """``np.matvec``, by ``product``."""
    return product(matrices, vectors[..., None])[..., 0]


def taken(matrices: Array, index: Array) -> Array:
    """``matrices[..., index, :, :]``, laid out as ``product`` works fastest."""
    if matrices.shape[-1] > _TINY:
        return matrices.take(index, axis=-3)
    return np.moveaxis(np.moveaxis(matrices, (-2, -1), (0, 1)).take(index, axis=-1), (0, 1), (-2, -1))


def cholesky(matrices: Array) -> Array:
    """The lower factors, with NaN where a pivot is not positive. ``padded`` keeps rounding from causing that."""
    size = matrices.shape[-1]
    if _TINY < size < _LARGE:
        with suppress(np.linalg.LinAlgError):  # NumPy does not say which failed.
            return np.linalg.cholesky(matrices.mT)  # They are symmetric, and this is LAPACK's own order.
    if size > _TINY:
        lower = np.array(matrices, dtype=float, order="C")
        for index in np.ndindex(matrices.shape[:-2]):
            _, failed = lapack.dpotrf(lower[index].T, overwrite_a=True)  # In place, on LAPACK's own order.
            if failed:
                lower[index] = np.nan
        return lower
    lower = _by_entry(matrices.shape)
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
    count, work = math.prod(stack), size**2 * right.shape[-1]
    is_for_blas = work and (count < _TINY * size or (size > _TINY and work >= _WORTH_A_CALL))
    is_tiny = max(right.shape[-2:]) <= _TINY
    shape = (*stack, *right.shape[-2:])
    result = _by_entry(shape) if is_tiny and not is_for_blas else np.empty(shape)
    result[:] = right
    if is_for_blas:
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
    return product(root.mT, root)
