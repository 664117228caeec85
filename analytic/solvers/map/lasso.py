"""The mode under a Laplace prior, with exact zeros."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ...arrays import EPSILON, Array, sum_of_squares
from ...priors.base import WeightPrior
from ...spectrum import Spectrum

_PATH_STEPS = 10
_PATH_RANGE = 1e-6
_DESCENT = {"max_iter": 200, "tol": 1e-8}
"""Coordinate descent follows a short path of falling penalties, with little effort: it gives only a start."""
_SPARE_STEPS = 100
_STEPS_PER_WEIGHT = 20
"""A guard against cycling by rounding. A weight enters and leaves the active set a few times at most."""
_RESIDUAL_ROUNDING = 16 * EPSILON
"""Beside the terms that were subtracted to give the residual."""
_MARGIN = 1e-10
"""A zero weight enters only if its pull passes the penalty by this share, so that a tie does not cycle."""
_DEPENDENT = 1e-14
"""A relative singular value that is rounding."""


class _Problem(NamedTuple):
    """Minimise ‖target − design·u‖² / 2 + penalty × Σ|u|."""

    design: Array
    target: Array
    penalty: float
    norms: Array
    """Of the columns."""


class _Residual(NamedTuple):
    """In two parts, since the second can be far below the rounding of the first."""

    unexplained: Array
    """What the active columns cannot fit."""
    held_back: Array
    """What they could, but for the penalty."""


class _Step(NamedTuple):
    u: Array
    signs: Array
    residual: _Residual | None
    """``None`` if a weight reached zero, and left, before the minimum with those signs."""


def lasso(spectrum: Spectrum, prior: WeightPrior, noise_sd: float, scale: float) -> Array:
    """Minimise RSS / 2σ² + Σ|u| / t.

    At the minimum, each column's pull, its product with the residual, is sign(uⱼ) × σ²/t where uⱼ is not zero, and
    no larger than that where it is. Coordinate descent gives a start, but crawls on collinear columns. An active-set
    method then solves the first condition exactly, and admits those that break the second one at a time.
    """
    design = (spectrum.basis * spectrum.singular).T
    problem = _Problem(design, spectrum.signal, noise_sd**2 / scale, norms=np.sqrt(sum_of_squares(design.T)))
    largest_pull = np.abs(design.T @ problem.target).max(initial=0.0)
    if largest_pull <= problem.penalty:
        return np.zeros(design.shape[1])

    u = _descent(problem, largest_pull)
    signs = np.sign(u)
    for _ in range(_SPARE_STEPS + _STEPS_PER_WEIGHT * len(u)):
        u, signs, residual = _toward_minimum(problem, u, signs)
        if residual is None:
            continue
        pull, rounding = _pulls(problem, u, residual)
        excess = np.where(signs == 0, np.abs(pull) - problem.penalty * (1 + _MARGIN) - rounding, 0.0)
        worst = excess.argmax()
        if excess[worst] <= 0:
            break
        signs[worst] = np.sign(pull[worst])
    return u


def _descent(problem: _Problem, largest_pull: float) -> Array:
    from sklearn.linear_model import lasso_path  # It would add a tenth to the start of every command.

    penalties = np.geomspace(largest_pull, max(problem.penalty, _PATH_RANGE * largest_pull), _PATH_STEPS)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        _, path, _ = lasso_path(problem.design, problem.target, alphas=penalties / len(problem.target), **_DESCENT)
    return np.array(path[:, -1])


def _pulls(problem: _Problem, u: Array, residual: _Residual) -> tuple[Array, Array]:
    """Each column's pull, and how much of it may be rounding."""
    rounding = _RESIDUAL_ROUNDING * (np.linalg.norm(problem.target) + problem.norms @ np.abs(u))
    if np.linalg.norm(residual.unexplained) <= rounding:  # An exact fit: a tiny penalty must not drown in rounding.
        return problem.design.T @ residual.held_back, np.zeros(len(u))
    return problem.design.T @ (residual.unexplained + residual.held_back), rounding * problem.norms


def _toward_minimum(problem: _Problem, u: Array, signs: Array) -> _Step:
    """With the signs fixed the objective is quadratic. Go straight toward its minimum, as far as the signs hold."""
    target = problem.target
    active = np.flatnonzero(signs)
    if len(active) == 0:
        return _Step(u, signs, _Residual(target, np.zeros_like(target)))
    norms = problem.norms[active]
    left, singular, right = np.linalg.svd(problem.design[:, active] / norms, full_matrices=len(active) > len(target))
    slope = signs[active] / norms  # Of Σ|u|, per unit of the scaled columns.
    if len(singular) < len(active) or singular[-1] < _DEPENDENT * singular[0]:
        # The fit is the same all along a null direction, so follow it downhill for the penalty, without end.
        null = right[-1]
        move = -np.copysign(1.0, null @ slope) * null / norms
        at_minimum = None
    else:
        held_back = problem.penalty * (right @ slope) / singular
        move = right.T @ ((left.T @ target - held_back) / singular) / norms - u[active]
        at_minimum = _Residual(target - left @ (left.T @ target), left @ held_back)

    shrinking = signs[active] * move < 0
    room = np.divide(-u[active], move, out=np.full(len(active), np.inf), where=shrinking)
    u = u.copy()
    if at_minimum is not None and room.min() > 1:
        u[active] += move
        return _Step(u, signs, at_minimum)
    u[active] += room.min() * move
    leaving = np.arange(len(u)) == active[room.argmin()]
    return _Step(np.where(leaving, 0.0, u), np.where(leaving, 0.0, signs), None)
