"""Choosing how to integrate over the scales, within a budget of work."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, log_sum_exp
from ...regression import Regression
from . import grid, sobol
from .grid import Grid
from .search import LogFunction, Peak, climb, scanned
from .space import Space
from .tabulation import tabulated

_MOST_POINTS = 2**15
_FEWEST_POINTS = 2**10
_WORK = 2e10
"""The multiplications that an importance sample may take, unless it would then have too few points."""
_PILOT = 64
_PILOT_SHARE = 32
"""A pilot sample doubles its points with each dimension, up to this fraction of the importance sample."""
_NEAR_THE_PEAK = 1e-2
"""In log density. A rule needs only a rough centre."""


class Rule(NamedTuple):
    """Points and masses whose sums stand for integrals. The masses add up to the integral of the density."""

    points: Array
    log_mass: Array
    grid: Grid | None = None
    """Without one, and with more than one point, the points are Sobol's replicates, end to end."""

    @property
    def log_total(self) -> float:
        return float(log_sum_exp(self.log_mass))


def affordable_points(regression: Regression) -> int:
    """A power of two."""
    levels = regression.levels
    work = levels.work if levels.table is None else (regression.size + 1) ** 3 + 1000 * (regression.size + 1) ** 2
    return int(np.clip(2 ** np.floor(np.log2(_WORK / work)), _FEWEST_POINTS, _MOST_POINTS))


def is_dear(regression: Regression) -> bool:
    return affordable_points(regression) == _FEWEST_POINTS


def find_peak(space: Space, tolerance: float = _NEAR_THE_PEAK) -> Peak:
    """Where evaluations are dear the data are many, and their peak is sharp enough to find without a scan."""
    start = space.typical
    if not is_dear(space.regression):
        start = scanned(space.log_density, start, space.reach)
    return climb(space.log_density, start, tolerance)


def prepared(regression: Regression) -> tuple[Space, Peak]:
    """The space of the scales, ready for many evaluations, and its peak."""
    space = Space(regression)
    peak = find_peak(space)
    return tabulated(space, peak), peak


def proposal(function: LogFunction, peak: Peak, powers: Array, regression: Regression) -> sobol.Proposal:
    enough = _PILOT * 2 ** len(peak.point)
    return sobol.adapted(function, peak, powers, min(enough, affordable_points(regression) // _PILOT_SHARE))


def integrate(function: LogFunction, peak: Peak, powers: Array, regression: Regression) -> Rule:
    """``powers`` are those of the scales whose moments must be right too."""
    dimensions = len(peak.point)
    if dimensions == 0:
        return Rule(np.zeros((1, 0)), function(np.zeros((1, 0))))
    # A grid bounds the error of scales that have its own axes, which those that are made from centred ones do not.
    model = regression.model
    if dimensions <= grid.MOST_DIMENSIONS and not model.centred.keys() & model.sampled:
        box = grid.integrate(function, peak, powers)
        return Rule(box.points, box.log_mass, box)
    return importance_sample(function, proposal(function, peak, powers, regression), affordable_points(regression))


def importance_sample(function: LogFunction, adapted: sobol.Proposal, count: int) -> Rule:
    points = adapted.points(sobol.uniforms(count, len(adapted.centre)))
    return Rule(points, function(points) - adapted.log_density(points) - np.log(count))
