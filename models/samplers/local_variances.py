"""The prior's part of the sweep: redrawing the local variances, given which it is Gaussian."""

from typing import Protocol

import numpy as np

from ...analytic.interface import Array, Collapsed, Regression
from .position import Position


class LocalVariances(Protocol):
    variances: Array | None
    """A row for each chain, or ``None`` under a Gaussian prior."""
    moves_its_scale: bool

    def redraw(self, collapsed: Collapsed, position: Position, tuning: bool) -> Array:
        """Renew ``variances``, and return the points of the scales."""


class Redrawn:
    """``LocalVariances`` that the prior itself draws, given the weights."""

    moves_its_scale = False

    def __init__(self, regression: Regression, rng: np.random.Generator) -> None:
        self._regression = regression
        self._rng = rng
        self.variances: Array | None = None

    def redraw(self, collapsed: Collapsed, position: Position, tuning: bool) -> Array:
        model, draws = self._regression.model, position.draws
        if not model.block.prior.is_gaussian:
            x = self._regression.units(draws.theta) / model.absolute_scales(draws.scales)
            self.variances = model.block.prior.redrawn_variances(x[:, model.places(model.block)], self._rng)
        return position.points


def local_variances(regression: Regression, chains: int, rng: np.random.Generator) -> LocalVariances:
    if not regression.model.sparse:
        return Redrawn(regression, rng)
    from .gibbs.local_variances import ByKernel  # It imports Numba.

    return ByKernel(regression, chains, rng)
