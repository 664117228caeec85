"""Integrating over the scales: on a grid where they are few, and otherwise by Sobol points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from . import grid, sobol
from .grid import Effort, Grid, Integrand
from .modes import Mode, evaluate
from .sobol import Proposal, Sample

_PILOT = 64
_PILOT_SHARE = 16
"""A pilot sample doubles its points with each dimension, up to this fraction of the importance sample."""


class Budget(NamedTuple):
    effort: Effort | None
    """Of a grid, unless none will do."""
    points: int
    """Of an importance sample: a power of two."""

    def has_a_grid_for(self, mode: Mode) -> bool:
        return self.effort is not None and len(mode.point) <= grid.MOST_DIMENSIONS


class SobolRule(Sample):
    def __init__(self, points: Array, log_weight: Array) -> None:
        super().__init__(log_weight)
        self.points = points[self.kept]
        self.count = len(points)


Rule = Grid | SobolRule
"""Each has ``points``, their ``mass``, and the ``log_total`` of the density."""


def proposal(integrand: Integrand, mode: Mode, budget: Budget) -> Proposal:
    if not len(mode.point):
        return Proposal(np.zeros(0), np.zeros((0, 0)))
    return sobol.adapted(integrand, mode, min(_PILOT * 2 ** len(mode.point), budget.points // _PILOT_SHARE))


def proposed(integrand: Integrand, mode: Mode, budget: Budget) -> tuple[Array, Array]:
    """Sobol points, and the log density of the proposal that they come from."""
    adapted = proposal(integrand, mode, budget)
    points = adapted.points(sobol.uniforms(budget.points, len(mode.point)))
    return points, adapted.log_density(points)


def integrate(integrand: Integrand, modes: Sequence[Mode], budget: Budget) -> Rule:
    if budget.effort and budget.has_a_grid_for(modes[0]):
        return grid.integrate(integrand, modes, budget.effort)
    points, log_proposal = proposed(integrand, modes[0], budget)
    return SobolRule(points, evaluate(integrand, points)[:, 0] - log_proposal)
