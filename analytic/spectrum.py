"""The likelihood in coordinates where it is diagonal. One factorisation serves every scale."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .arrays import EPSILON, LOG_2PI, Array, sum_of_squares, threads_for
from .data.summary import Summary, triangular_factor
from .errors import ImproperPosteriorError, listed, samples
from .model import Model

_EXACT_FIT = 16 * EPSILON
"""Residuals this small, beside the terms that were subtracted to give them, are rounding."""
_GRADED = 100
"""An ordinary SVD is accurate beside the largest column. One this much smaller would lose two digits."""
_INVOLVED = 1e-8
"""A column with a smaller part in a unit null vector is there only by rounding."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """With f the flat coefficients and u the penalised ones in the prior's units,

        RSS = ‖flat_factor·f + coupling·u − flat_target‖² + ‖singular·(basisᵀu) − signal‖² + residual.

    f starts with the fitted value at the columns' means, less the mean of y, if there is an intercept.
    """

    flat_factor: Array
    coupling: Array
    flat_target: Array
    singular: Array
    basis: Array
    """Orthonormal columns: the directions of u that the data have seen."""
    signal: Array
    residual: float
    """Exactly 0 when the fit is exact to rounding."""
    dof: float
    """The count of rows, less one for each flat coefficient."""
    log_precision: float
    """The sum of the logs of the rows' precisions."""

    @property
    def rank(self) -> int:
        return len(self.singular)

    @property
    def full_rank(self) -> bool:
        return self.rank == len(self.basis)

    @property
    def design(self) -> Array:
        """The matrix that takes u to the signal's mean."""
        return np.asarray(self.singular[:, None] * self.basis.T)

    @property
    def gram(self) -> Array:
        """[design signal]ᵀ[design signal]."""
        rows = np.column_stack([self.design, self.signal])
        return np.asarray(rows.T @ rows)

    @property
    def log_constant(self) -> float:
        """What integrating out the flat coefficients leaves, apart from powers of the noise sd."""
        return float((self.log_precision - self.dof * LOG_2PI) / 2 - np.log(self.flat_factor.diagonal()).sum())

    def unseen(self, rows: Array) -> Array:
        """The part of each row that lies outside the span of ``basis``."""
        return np.zeros_like(rows) if self.full_rank else rows - rows @ self.basis @ self.basis.T


class _SVD(NamedTuple):
    """matrix = left·diag(singular)·basisᵀ, cut to its rank."""

    left: Array
    singular: Array
    basis: Array


def diagonalise(data: Summary, model: Model) -> Spectrum:
    """A QR factorisation splits off the flat columns, and an SVD makes the rest diagonal.

    [flat  penalised  y]  =  Q · [ flat_factor  coupling  flat_target ]
                                 [      0        design     target    ]
    """
    root = data.root(centred=model.intercept)
    norms = np.sqrt(data.weight) * data.spread(centred=False)  # Before centring: the size that rounding goes by.
    flat = root[:, :-1][:, ~model.penalised]
    flat_norms = norms[:-1][~model.penalised]
    _require_independent(flat, flat_norms, model, data.count)

    penalised = root[:, :-1][:, model.penalised]
    mean = model.mean[: penalised.shape[1]]
    per_unit = model.unit.per_unit(np.pad(penalised, ((0, 0), (0, len(model.baselines)))))
    matrix = np.column_stack([flat, per_unit, root[:, -1] - penalised @ mean])
    k = flat.shape[1]
    already_triangular = model.flat and model.intercept
    if k > 0 and not already_triangular:
        matrix = triangular_factor(matrix)
    top = matrix[:k]
    design = matrix[k:, k:-1]
    target = matrix[k:, -1]

    left, singular, basis = _decompose(design, np.sqrt(sum_of_squares(per_unit.T)))
    signal = left.T @ target
    residual = float(sum_of_squares(target - left @ signal))
    subtracted = norms[-1] + norms[:-1][model.penalised] @ np.abs(mean)
    if k > 0:
        subtracted += flat_norms @ np.abs(solve_triangular(top[:, :k], top[:, -1]))
    if len(target) == len(signal) or np.sqrt(residual) <= _EXACT_FIT * subtracted:
        residual = 0.0

    if model.intercept:  # Centring has made the column of ones orthogonal to the others.
        top = np.pad(top, ((1, 0), (1, 0)))
        top[0, 0] = np.sqrt(data.weight)
        k += 1
    return Spectrum(
        flat_factor=top[:, :k],
        coupling=top[:, k:-1],
        flat_target=top[:, -1],
        singular=singular,
        basis=basis,
        signal=signal,
        residual=residual,
        dof=data.count - k,
        log_precision=data.log_precision,
    )


def _decompose(design: Array, norms: Array) -> _SVD:
    """The rank is judged after scaling the columns by ``norms``, so that it does not depend on their units."""
    rows, width = design.shape
    if not design.size or not norms.any():
        return _SVD(np.zeros((rows, 0)), np.zeros(0), np.zeros((width, 0)))
    if norms.max() <= _GRADED * norms[norms > 0].min():
        svd = _ordinary_svd(design / norms.max())
        return svd._replace(singular=svd.singular * norms.max())
    balanced = _ordinary_svd(design / np.where(norms > 0, norms, 1.0))
    if len(balanced.singular) == 0:
        return balanced
    svd = _jacobi_svd(balanced.left.T @ design)
    return svd._replace(left=balanced.left @ svd.left)


def _ordinary_svd(matrix: Array) -> _SVD:
    """Of columns whose norms were at most 1 before the flat ones were taken out of them."""
    with threads_for(matrix.size * min(matrix.shape)):
        left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    rank = int((singular > _tolerance(matrix.shape[1]) * max(singular[0], 1.0)).sum())
    return _SVD(left[:, :rank], singular[:rank], right[:rank].T)


def _jacobi_svd(matrix: Array) -> _SVD:
    """Of independent rows. With full pivoting, it keeps the small columns as accurate as the large."""
    # joba=2 asks for that pivoting, and jobu=jobv=0 for both sets of vectors.
    singular, basis, left, work, _, info = lapack.dgejsv(matrix.T, joba=2, jobu=0, jobv=0, jobr=0, jobp=1)
    if info:
        raise np.linalg.LinAlgError("The SVD of the columns did not converge. Pass standardize=True.")
    return _SVD(left, singular * work[0] / work[1], basis)  # LAPACK returns them scaled, against overflow.


def _tolerance(width: int) -> float:
    """A relative singular value that rounding can explain: a few ε for each column, and no fewer than 64 in all."""
    return 8 * EPSILON * max(width, 8)


def _require_independent(columns: Array, norms: Array, model: Model, count: float) -> None:
    """Refuse flat priors on columns that the data cannot tell apart, from each other or the intercept."""
    rows, width = columns.shape
    if width == 0:
        return
    remedy = "give them a Gaussian or Laplace prior"
    problem = "The posterior is improper"
    if model.intercept_prior is not None:
        problem = "The rows must determine the flat weights without the help of the intercept's prior"
    if rows < width:
        coefficients = width + 1 if model.intercept else width
        how = "have a flat prior" if model.intercept_prior is None else "are left to them"
        raise ImproperPosteriorError(
            f"{problem}: {coefficients} coefficients {how}, more than "
            f"the distinct rows ({samples(count)}) can determine. Add rows, or {remedy}."
        )
    _, singular, right = np.linalg.svd(columns / np.where(norms > 0, norms, 1.0), full_matrices=False)
    null = right[singular <= _tolerance(width)]
    if len(null):
        names = np.array(model.features)[~model.penalised][np.abs(null).max(axis=0) > _INVOLVED]
        aside = " (counting the intercept)" if model.intercept else ""
        raise ImproperPosteriorError(
            f"{problem}: under a flat prior, the columns {listed(names)} are constant or "
            f"collinear{aside}. Drop one of them, or {remedy}."
        )
