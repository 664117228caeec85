"""The likelihood in coordinates where it is diagonal. One factorisation serves every scale."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .arrays import EPSILON, LOG_2PI, Array, sum_of_squares
from .data.summary import Summary, triangular_factor
from .errors import ImproperPosteriorError, listed
from .model import Model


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
    def log_constant(self) -> float:
        """What integrating out the flat coefficients leaves, apart from powers of the noise sd."""
        return float((self.log_precision - self.dof * LOG_2PI) / 2 - np.log(self.flat_factor.diagonal()).sum())

    def unseen(self, rows: Array) -> Array:
        """The part of each row that lies outside the span of ``basis``."""
        return np.zeros_like(rows) if self.full_rank else rows - rows @ self.basis @ self.basis.T


def diagonalise(data: Summary, model: Model) -> Spectrum:
    root, size = data.root(centred=model.intercept), np.sqrt(data.weight) * data.spread(centred=False)
    flat, penalised = root[:, :-1][:, ~model.penalised], root[:, :-1][:, model.penalised]
    flat_size, q = size[:-1][~model.penalised], flat.shape[1]
    _require_independent(flat, flat_size, model, data.count)
    design = model.unit.per_unit(penalised)
    matrix = np.column_stack([flat, design, root[:, -1] - penalised @ model.mean])
    if q and not (model.flat and model.intercept):  # Otherwise it is triangular already, or need not be.
        matrix = triangular_factor(matrix)
    top, target = matrix[:q], matrix[q:, -1]

    left, singular, basis = _decompose(matrix[q:, q:-1], np.sqrt(sum_of_squares(design.T)))
    signal = left.T @ target
    residual = float(sum_of_squares(target - left @ signal))
    terms = size[-1] + size[:-1][model.penalised] @ np.abs(model.mean)
    terms += flat_size @ np.abs(solve_triangular(top[:, :q], top[:, -1])) if q else 0.0
    if len(target) == len(signal) or np.sqrt(residual) <= 16 * EPSILON * terms:
        residual = 0.0
    if model.intercept:
        top = np.pad(top, ((1, 0), (1, 0)))
        top[0, 0] = np.sqrt(data.weight)
    q = len(top)
    return Spectrum(
        top[:, :q], top[:, q:-1], top[:, -1], singular, basis, signal, residual, data.count - q, data.log_precision
    )


def _decompose(design: Array, norms: Array) -> tuple[Array, Array, Array]:
    """A thin SVD cut to the rank, which is judged after scaling the columns by ``norms``."""
    rows, width = design.shape
    if not design.size or not norms.any():
        return np.zeros((rows, 0)), np.zeros(0), np.zeros((width, 0))
    graded = norms.max() > 100 * norms[norms > 0].min()
    divisor = np.where(norms > 0, norms, 1.0) if graded else norms.max()
    left, singular, right = np.linalg.svd(design / divisor, full_matrices=False)
    rank = int((singular > _tolerance(width) * max(singular[0], 1.0)).sum())
    left, singular, right = left[:, :rank], singular[:rank], right[:rank]
    if not graded or not rank:
        return left, singular * norms.max(), right.T
    # An ordinary SVD would lose the small columns beside the large. Jacobi's, with pivoting, keeps them.
    scaled = (left.T @ design).T
    singular, basis, rotation, work, _, info = lapack.dgejsv(scaled, joba=2, jobu=0, jobv=0, jobr=0, jobp=1)
    if info:
        raise np.linalg.LinAlgError("The SVD of the columns did not converge. Pass standardize=True.")
    return left @ rotation, singular * work[0] / work[1], basis


def _tolerance(width: int) -> float:
    return 8 * EPSILON * max(width, 8)


def _require_independent(columns: Array, size: Array, model: Model, count: float) -> None:
    """Refuse flat priors on columns that the data cannot tell apart, from each other or the intercept."""
    rows, width = columns.shape
    if not width:
        return
    remedy = "give them a Gaussian or Laplace prior"
    if rows < width:
        raise ImproperPosteriorError(
            f"The posterior is improper: {width + model.intercept} coefficients have a flat prior, more than "
            f"the distinct rows ({count:g} sample{'s' * (count != 1)}) can determine. Add rows, or {remedy}."
        )
    _, singular, right = np.linalg.svd(columns / np.where(size > 0, size, 1.0), full_matrices=False)
    null = right[singular <= _tolerance(width)]
    if len(null):
        names = np.array(model.features)[~model.penalised][np.abs(null).max(axis=0) > 1e-8]
        raise ImproperPosteriorError(
            f"The posterior is improper: under a flat prior, the columns {listed(names)} are constant or "
            f"collinear{' (counting the intercept)' * model.intercept}. Drop one of them, or {remedy}."
        )
