"""A proposal for a posterior of unknown shape, with one mode or several."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri

from ..arrays import LOG_2PI, TINY, Array, log_sum_exp, sum_of_squares
from .sobol import TRUST, Proposal

_SHARES = np.array([8, 7, 1]) / 16
"""Of a mode's points: a Gaussian's, which are efficient in many dimensions; the t's; and far wider t's, as a guard."""
_FEW_DIMENSIONS = 12
_SHARES_IN_FEW = np.array([0, 15, 1]) / 16
"""There the t's are efficient enough, and their weights fade at the cube's faces, which suits Sobol points."""
_GAUSSIAN_WIDTH = 1.15
_GUARD_WIDTH = 8.0
"""These two are relative to the t's scale."""
_EVEN_SHARE = 0.125
"""Of all points, spread evenly over the modes, lest one that is underrated stay so."""


class Defensive(NamedTuple):
    """Hesterberg's (1995) defensive mixture, about each mode."""

    modes: list[Proposal]
    masses: Array

    @property
    def _shares(self) -> Array:
        """Shape (modes, 3)."""
        within = _SHARES_IN_FEW if len(self.modes[0].centre) <= _FEW_DIMENSIONS else _SHARES
        return np.outer((1 - _EVEN_SHARE) * self.masses + _EVEN_SHARE / len(self.modes), within)

    def points(self, uniforms: Array) -> Array:
        """The first uniform of each picks its component."""
        picked = np.searchsorted(np.cumsum(self._shares)[:-1], uniforms[:, 0])
        points = np.empty(uniforms[:, 1:].shape)
        for k, mode in enumerate(self.modes):
            gaussian, t, guard = (picked == len(_SHARES) * k + part for part in range(len(_SHARES)))
            points[gaussian] = mode.centre + _GAUSSIAN_WIDTH * ndtri(uniforms[gaussian, 1:]) @ mode.root.T
            points[t] = mode.points(uniforms[t, 1:])
            points[guard] = _guard(mode).points(uniforms[guard, 1:])
        return points

    def _log_densities(self, points: Array) -> Array:
        """Shape (points, modes), each times its share."""
        parts = [
            [_log_gaussian(mode, points), mode.log_density(points), _guard(mode).log_density(points)]
            for mode in self.modes
        ]
        return log_sum_exp(np.moveaxis(np.array(parts), -1, 0) + np.log(self._shares))

    def log_density(self, points: Array) -> Array:
        return log_sum_exp(self._log_densities(points))

    def moved_toward(self, points: Array, mass: Array) -> "Defensive":
        """One step of EM: each mode adapts to its own share of every point."""
        by_mode = self._log_densities(points)
        owned = (mass[:, None] * np.exp(by_mode - log_sum_exp(by_mode)[:, None])).T + TINY
        masses = owned.sum(axis=1)
        trust = TRUST + points.shape[1] ** 2  # A covariance has about as many entries to get wrong.
        modes = [
            mode.moved_toward(points, own / total, trust) if total * len(points) > 1 else mode
            for mode, own, total in zip(self.modes, owned, masses, strict=True)
        ]
        return Defensive(modes, masses)


def _guard(mode: Proposal) -> Proposal:
    return mode._replace(root=_GUARD_WIDTH * mode.root)


def _log_gaussian(mode: Proposal, points: Array) -> Array:
    root = _GAUSSIAN_WIDTH * mode.root
    z = solve_triangular(root, (points - mode.centre).T, lower=True, check_finite=False).T
    return np.asarray(-(sum_of_squares(z) + len(root) * LOG_2PI) / 2 - np.log(root.diagonal()).sum())
