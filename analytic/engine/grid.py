"""Integration in up to three dimensions, on a grid that finds its own range and spacing.

The rule is the trapezoid's, whose error on a smooth, decaying integrand squares each time the spacing is halved. So
dropping every second node, which is cheap, shows an error far larger than the grid's own. Axes are stretched by sinh,
so that a sharp peak and a long tail both need few nodes. From the modes, the grid

    1. spreads outward, until every node that matters has all its neighbours
    2. halves its spacing along the worst axis, and spreads again, until dropping nodes no longer matters.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..arrays import EPSILON, TINY, Array, log_sum_exp
from .modes import Mode, evaluate, rounding_of

Integrand = Callable[[Array], Array]
"""For each point, a row: the log density, and then the logs of further factors whose integrals must be right too."""

MOST_DIMENSIONS = 3
SDS_PER_ERROR = 10.0
"""Turns a grid's relative error into posterior sds. A scale's own sd is a small difference of its moments."""

_RANGE = 100.0
"""How far an axis reaches from the main mode, in log units: a factor of 1e43 either way."""
_EVEN_WIDTHS = 4.0
"""The spacing is nearly even for this many sds about the main mode, which hold almost all of its mass."""
_FINEST_FIRST_STEP = {1: 1e-5, 2: 5e-3, 3: 5e-2}
"""By the number of dimensions. It keeps the box around distant modes within ``_MOST_CELLS``."""
_MOST_CELLS = 2**23
_LEAST_ERROR = 1e-12
"""What rounding leaves in the sums over the nodes, with room to spare."""
_HALVING_POWER = 1.5
"""Halving the spacing squares the error in theory. We claim less."""
_CENTRE_WEIGHT = 0.25
"""A shift of the centre of mass, in sds, counts this much: it is some four times the total's error on a Gaussian."""
_IRRATIONALS = np.sqrt([2.0, 3.0, 5.0])
"""Their multiples, modulo 1, fill a cell evenly."""


class Effort(NamedTuple):
    depth: float
    """Nodes this far below the peak, in log units, end the range."""
    tolerance: float
    """Refinement stops when dropping every second node changes no integral by more than this."""
    stride: int
    """How many nodes the range grows at a time: many for a cheap integrand."""
    most_nodes: int
    spacing: float = 0.7
    """At first, in widths of the narrowest mode. On a Gaussian, the trapezoid rule then errs by less than rounding."""


THOROUGH = Effort(depth=30.0, tolerance=1e-6, stride=12, most_nodes=200_000)
MODERATE = Effort(depth=16.0, tolerance=5e-4, stride=3, most_nodes=200_000)
THRIFTY = Effort(depth=13.0, tolerance=1e-2, stride=1, most_nodes=1_500)


class Axes(NamedTuple):
    """Along each, node i lies at centre + stretch × sinh(i × step). Arrays of indices have a column for each."""

    centre: Array
    stretch: Array
    step: Array

    def position(self, index: Array) -> Array:
        return np.asarray(self.centre + self.stretch * np.sinh(index * self.step))

    def nearest(self, position: Array) -> Array:
        return np.asarray(np.rint(np.arcsinh((position - self.centre) / self.stretch) / self.step), dtype=int)

    def log_volume(self, index: Array) -> Array:
        return np.asarray(np.log(self.stretch * self.step * np.cosh(index * self.step)).sum(axis=-1))

    @property
    def last(self) -> Array:
        return self.nearest(self.centre + _RANGE)


@dataclass(frozen=True, eq=False)
class Grid:
    axes: Axes
    index: Array
    log_masses: Array
    """These two cover every node that was evaluated. The masses of those that matter add up to 1."""
    matters: Array
    log_total: float
    error: float = 0.0
    """A bound on the relative error of the total and of the further integrals."""
    rounding: float = 0.0
    """The part of ``error`` that no finer grid would remove."""

    @cached_property
    def points(self) -> Array:
        return self.axes.position(self.index[self.matters])

    @cached_property
    def mass(self) -> Array:
        return np.asarray(np.exp(self.log_masses[self.matters]))

    def reweighted(self, log_factor: Array) -> "Grid":
        """By a factor for each of ``points``."""
        log_masses = self.log_masses.copy()
        log_masses[self.matters] += log_factor
        log_masses, change = _normalised(log_masses, self.matters)
        return replace(self, log_masses=log_masses, log_total=self.log_total + change)

    def halving_errors(self, mass: Array) -> Array:
        """How much dropping every second node along each axis changes these totals, of masses over ``points``."""
        return _halving_change(mass, self.index[self.matters])

    def scattered(self, count: int) -> tuple[Array, Array]:
        """Points spread through the nodes' cells in proportion to their masses, and the log density of that spread."""
        cell = np.searchsorted(np.cumsum(self.mass), (np.arange(count) + 0.5) / count)
        offsets = np.outer(np.arange(count), _IRRATIONALS[: self.index.shape[1]]) % 1 - 0.5
        index = self.index[self.matters][cell] + offsets
        return self.axes.position(index), np.log(self.mass[cell]) - self.axes.log_volume(index)


def _normalised(log_masses: Array, matters: Array) -> tuple[Array, float]:
    """The peak comes off first. Taking off the total in one step would leave its rounding in every mass."""
    peak = float(log_masses.max())
    below_peak = log_masses - peak
    log_sum = float(log_sum_exp(below_peak[matters]))
    return below_peak - log_sum, peak + log_sum


@dataclass(frozen=True, eq=False)
class _Survey:
    """The nodes that have been evaluated so far, one to a row."""

    axes: Axes
    index: Array
    values: Array

    @cached_property
    def log_masses(self) -> Array:
        return np.asarray(self.values[:, 0] + self.axes.log_volume(self.index))

    @cached_property
    def log_shares(self) -> Array:
        """Shape (integrals, nodes), with the total's first. Each has its peak at 0."""
        below_peak = self.log_masses - self.log_masses.max()
        factors = np.where(np.isfinite(below_peak), self.values[:, 1:].T, 0.0)
        logs = np.vstack([below_peak, below_peak + factors])
        return np.asarray(logs - logs.max(axis=1, keepdims=True))

    def matters(self, depth: float) -> Array:
        return np.asarray(self.log_shares.max(axis=0) > -depth)

    def halved(self, axis: int) -> "_Survey":
        factor = 1 + (np.arange(self.index.shape[1]) == axis)
        return _Survey(self.axes._replace(step=self.axes.step / factor), self.index * factor, self.values)


def integrate(integrand: Integrand, modes: Sequence[Mode], effort: Effort, seeds: Sequence[Array] = ()) -> Grid:
    """The modes, the heaviest first, set the spacing. The grid spreads from them, and from any further ``seeds``."""
    if not len(modes[0].point):
        none = np.zeros((1, 0))
        return Grid(
            Axes(*np.zeros((3, 0))), none, np.zeros(1), np.ones(1, bool), float(evaluate(integrand, none)[0, 0])
        )
    modes = [mode for mode in modes if mode.log_mass >= modes[0].log_mass - effort.depth]
    rounding = rounding_of(modes[0].log_mass) + float(EPSILON * np.sum(np.abs(modes[0].point) / modes[0].width))

    axes = _first_axes(modes, effort.spacing)
    starts = np.clip(axes.nearest(np.array([*(mode.point for mode in modes), *seeds])), -axes.last, axes.last)
    index = _missing_neighbours(axes, starts[:0], starts, effort.stride)
    survey = _Survey(axes, index, evaluate(integrand, axes.position(index)))
    while True:
        survey = _spread(survey, integrand, effort)
        matters = survey.matters(effort.depth)
        shares = np.exp(survey.log_shares)
        shares /= shares.sum(axis=1, keepdims=True)
        errors = _halving_errors(shares, survey)
        if errors.max() <= effort.tolerance:
            errors = errors**_HALVING_POWER
            break
        too_large = 2 * matters.sum() > effort.most_nodes or 2 * np.prod(np.ptp(survey.index, axis=0)) > _MOST_CELLS
        if too_large or not errors.max() > rounding:
            break
        survey = survey.halved(int(errors.argmax()))

    log_masses, log_total = _normalised(survey.log_masses, matters)
    error = float(errors.sum()) + _left_out(shares, survey, matters) + rounding + _LEAST_ERROR
    order = np.lexsort(survey.index.T[::-1])
    return Grid(survey.axes, survey.index[order], log_masses[order], matters[order], log_total, error, rounding)


def _first_axes(modes: Sequence[Mode], spacing: float) -> Axes:
    """Spacing that is nearly even over all the modes, and resolves the narrowest."""
    main = modes[0]
    sds = np.clip(np.sqrt(main.covariance.diagonal()), main.width, 1.0)
    stretch = np.maximum(_EVEN_WIDTHS * sds, np.max([np.abs(mode.point - main.point) for mode in modes], axis=0))
    step = spacing * np.min([mode.width for mode in modes], axis=0) / stretch
    return Axes(main.point, stretch, np.maximum(step, _FINEST_FIRST_STEP[len(step)]))


def _spread(survey: _Survey, integrand: Integrand, effort: Effort) -> _Survey:
    axes = survey.axes
    while len(_missing_neighbours(axes, survey.index, wanted := survey.index[survey.matters(effort.depth)], 1)):
        fresh = _missing_neighbours(axes, survey.index, wanted, effort.stride)
        values = evaluate(integrand, axes.position(fresh))
        survey = _Survey(axes, np.vstack([survey.index, fresh]), np.vstack([survey.values, values]))
    return survey


def _missing_neighbours(axes: Axes, known: Array, wanted: Array, stride: int) -> Array:
    """The nodes within so many of those that are wanted, but for those that are known."""
    both = np.vstack([known, wanted])
    corner = both.min(axis=0) - stride
    box = np.zeros(both.max(axis=0) + stride + 1 - corner, dtype=bool)
    box[tuple((wanted - corner).T)] = True
    box = ndimage.maximum_filter(box, 2 * stride + 1)
    box[tuple((known - corner).T)] = False
    missing = np.argwhere(box) + corner
    return np.asarray(missing[(np.abs(missing) <= axes.last).all(axis=1)])


def _halving_change(terms: Array, index: Array) -> Array:
    return np.asarray(np.abs(terms @ np.where(index % 2 == 0, 1.0, -1.0)))


def _halving_errors(shares: Array, survey: _Survey) -> Array:
    """Per axis, how much the integrals move when every second node is dropped.

    That is a wave's amplitude times the cosine of its phase, which can be 0 by chance. The centre of mass moves with
    the sine, so it is tried too.
    """
    mass = shares[0]
    points = survey.axes.position(survey.index)
    deviations = points - mass @ points
    centres = _CENTRE_WEIGHT * mass * (deviations / np.sqrt(mass @ deviations**2 + TINY)).T
    return np.asarray(_halving_change(np.vstack([shares, centres]), survey.index).max(axis=0))


def _left_out(shares: Array, survey: _Survey, matters: Array) -> float:
    """The dropped nodes' share, as much again for those beyond them, and a long tail past the axes' ends."""
    at_an_end = (np.abs(survey.index) >= survey.axes.last).any(axis=1)
    return float(2 * shares[:, ~matters].sum(axis=1).max() + _RANGE * shares[:, at_an_end].sum(axis=1).max())
