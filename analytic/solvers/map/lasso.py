"""The mode under a Laplace prior, with exact zeros."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from ...arrays import EPSILON, Array, sum_of_squares
from ...spectrum import Spectrum


def lasso(spectrum: Spectrum, noise_sd: float, scale: float) -> Array:
    """Minimise RSS / 2σ² + Σ|u| / t.

    Coordinate descent gives a start, but crawls on collinear columns. An active-set method then solves
    the optimality conditions on the nonzero weights exactly, and admits violators one at a time.
    """
    design, target, penalty = (spectrum.basis * spectrum.singular).T, spectrum.signal, noise_sd**2 / scale
    largest = np.abs(design.T @ target).max(initial=0.0)
    if largest <= penalty:
        return np.zeros(design.shape[1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        path = np.geomspace(largest, max(penalty, 1e-6 * largest), 10) / len(target)
        u = lasso_path(design, target, alphas=path, max_iter=200, tol=1e-8)[1][:, -1].copy()
    norms, signs = np.sqrt(sum_of_squares(design.T)), np.sign(u)
    for _ in range(100 + 20 * len(u)):
        settled = _settle(design, target, penalty, u, signs, norms)
        if settled is None:
            continue
        unexplained, held_back = settled
        rounding = 16 * EPSILON * (np.linalg.norm(target) + norms @ np.abs(u))
        if np.linalg.norm(unexplained) <= rounding:  # An exact fit: a tiny penalty must not drown in rounding.
            unexplained, rounding = np.zeros_like(target), 0.0
        pull = design.T @ (unexplained + held_back)
        excess = np.where(signs == 0, np.abs(pull) - penalty * (1 + 1e-10) - rounding * norms, 0.0)
        if excess.max() <= 0:
            break
        signs[excess.argmax()] = np.sign(pull[excess.argmax()])
    return np.asarray(u)


def _settle(
    design: Array, target: Array, penalty: float, u: Array, signs: Array, norms: Array
) -> tuple[Array, Array] | None:
    """Move u toward the minimum with these signs. If a weight reaches zero first, drop it and return None.

    Otherwise return the residual in two parts: what these columns cannot fit, and what the penalty holds back.
    """
    active = np.flatnonzero(signs)
    if not len(active):
        return target, np.zeros_like(target)
    left, singular, right = np.linalg.svd(design[:, active] / norms[active], full_matrices=len(active) > len(target))
    slope, held_back = signs[active] / norms[active], np.zeros(left.shape[1])
    if len(singular) < len(active) or singular[-1] < 1e-14 * singular[0]:
        # The fit is the same all along a null direction, so follow it downhill for the penalty.
        move, reach = -np.copysign(1.0, right[-1] @ slope) * right[-1] / norms[active], np.inf
    else:
        held_back = penalty * (right @ slope) / singular
        move, reach = right.T @ ((left.T @ target - held_back) / singular) / norms[active] - u[active], 1.0
    shrinking = signs[active] * move < 0
    room = np.where(shrinking, -u[active] / np.where(shrinking, move, 1.0), np.inf)
    u[active] += min(room.min(), reach) * move
    if room.min() > reach:
        return target - left @ (left.T @ target), left @ held_back
    u[active[room.argmin()]] = signs[active[room.argmin()]] = 0.0
    return None
