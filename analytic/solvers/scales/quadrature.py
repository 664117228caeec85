"""Integration in zero, one or two dimensions on a grid that finds its own range and spacing.

The rule is the trapezoid's, whose error on a smooth, decaying integrand squares each time the spacing
is halved. Axes are stretched by sinh, so that a sharp peak and a long tail both need few nodes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...arrays import EPSILON, TINY, Array, log_sum_exp
from .modes import LogFunction, Mode, evaluate, rounding_of

SDS_PER_GRID_ERROR = 10.0
"""Turns a grid's relative error into posterior sds. A scale's own sd is a small difference of its moments."""

_RANGE = 100.0
"""How far an axis reaches from the main mode, in log units: a factor of 1e43 either way."""
_EVEN_WIDTHS = 4.0
"""The spacing is nearly even for this many widths about the main mode, which hold almost all of its mass."""
_FIRST_SPACING = 0.7
"""In widths of the narrowest mode. On a Gaussian, the trapezoid rule then errs by less than rounding."""
_FINEST_FIRST_STEP = {1: 1e-5, 2: 5e-3}
"""By the number of dimensions. It keeps the first lattice within reach of ``_MOST_CELLS``."""
_MOST_CELLS = 2**23
"""Of the whole lattice, evaluated or not: 64 MB."""
_HALVING_POWER = 1.5
"""Halving the spacing squares the error in theory. We claim less."""
_CENTRE_WEIGHT = 0.25
"""A shift of the centre of mass, in sds, counts this much: it is some four times the total's error on a Gaussian."""


class Effort(NamedTuple):
    depth: float
    """Nodes this far below the peak, in log units, end the range."""
    tolerance: float
    """Refinement stops when dropping every second node changes no integral by more than this."""
    stride: int
    """How many nodes the range grows at a time: many for a cheap integrand."""
    most_nodes: int


THOROUGH = Effort(depth=30.0, tolerance=1e-6, stride=12, most_nodes=200_000)
THRIFTY = Effort(depth=13.0, tolerance=1e-2, stride=1, most_nodes=1_500)


@dataclass(frozen=True)
class Axis:
    """Node i, from 0 to 2 × half, lies at centre + stretch × sinh((i − half) × step)."""

    centre: float
    stretch: float
    step: float
    half: int

    def position(self, index: Array) -> Array:
        return np.asarray(self.centre + self.stretch * np.sinh((index - self.half) * self.step))

    def index(self, position: Array) -> Array:
        return np.asarray(np.arcsinh((position - self.centre) / self.stretch) / self.step + self.half)

    def log_spacing(self, index: Array) -> Array:
        return np.asarray(np.log(self.stretch * self.step * np.cosh((index - self.half) * self.step)))


@dataclass(frozen=True, eq=False)
class Grid:
    """The nodes that matter, one to a row."""

    axes: tuple[Axis, ...]
    modes: Sequence[Mode]
    index: Array
    points: Array
    log_mass: Array
    """The masses add up to 1."""
    log_total: float
    error: float
    """A bound on the relative error of the total and of the moments that were asked for."""
    rounding: float
    """The part of ``error`` that no finer grid would remove."""

    @property
    def mass(self) -> Array:
        return np.asarray(np.exp(self.log_mass))

    @property
    def log_density(self) -> Array:
        return np.asarray(self.log_mass - _log_volumes(self.axes, self.index))

    def reweighted(self, log_factor: Array) -> "Grid":
        log_mass, change = normalised(self.log_mass + log_factor)
        return replace(self, log_mass=log_mass, log_total=self.log_total + change)


def normalised(log_mass: Array) -> tuple[Array, float]:
    """Log masses that add up to 1, and the log of what they added up to.

    The peak comes off first. Taking off the total in one step would leave its rounding in every mass.
    """
    peak = float(log_mass.max())
    below_peak = log_mass - peak
    log_sum = float(log_sum_exp(below_peak))
    return below_peak - log_sum, peak + log_sum


def alternating_signs(index: Array) -> Array:
    """Weighted by these, the masses add up to the change from dropping every second node. A column for each axis."""
    return np.where(index % 2 == 0, 1.0, -1.0)


class _Lattice(NamedTuple):
    axes: tuple[Axis, ...]
    values: Array
    """The log integrand at each node: ``nan`` until it is evaluated."""
    wanted: Array
    """A mask of the nodes whose neighbours must be evaluated."""


@dataclass(frozen=True, eq=False)
class _Survey:
    """The nodes that have been evaluated, one to a row."""

    index: Array
    points: Array
    log_mass: Array
    log_integrands: Array
    """Shape (integrals, nodes), with the total's first. Each has its peak at 0."""
    matters: Array


def integrate(function: LogFunction, modes: Sequence[Mode], effort: Effort, moments: LogFunction | None = None) -> Grid:
    """Integrate exp(function), spreading out from its modes.

    ``moments`` gives, in columns, the logs of further factors whose integrals the grid must also get right.
    """
    if not modes:
        return _single_point(function)
    modes = sorted(modes, key=lambda mode: -mode.log_mass)
    modes = [mode for mode in modes if mode.log_mass >= modes[0].log_mass - effort.depth]
    rounding = _rounding(modes[0])

    lattice = _first_lattice(modes)
    while True:
        lattice, survey = _spread(lattice, function, moments, effort)
        shares = np.exp(survey.log_integrands)
        shares /= shares.sum(axis=1, keepdims=True)
        errors = _halving_errors(shares, survey)
        if errors.max() <= effort.tolerance:
            errors = errors**_HALVING_POWER
            break
        too_large = 2 * survey.matters.sum() > effort.most_nodes or 2 * lattice.values.size > _MOST_CELLS
        if too_large or errors.max() <= rounding:
            break
        lattice = _halved(lattice, int(errors.argmax()))

    kept = survey.matters
    log_mass, log_total = normalised(survey.log_mass[kept])
    error = float(errors.sum()) + _left_out(shares, survey, lattice) + rounding
    return Grid(lattice.axes, modes, survey.index[kept], survey.points[kept], log_mass, log_total, error, rounding)


def _single_point(function: LogFunction) -> Grid:
    point = np.zeros((1, 0))
    return Grid((), (), point, point, np.zeros(1), float(evaluate(function, point)[0]), error=0.0, rounding=0.0)


def _rounding(mode: Mode) -> float:
    """The relative error of a mass, from rounding the log integrand and the node's position."""
    return rounding_of(mode.log_mass) + float(EPSILON * np.sum(np.abs(mode.point) / mode.width))


def _first_lattice(modes: Sequence[Mode]) -> _Lattice:
    """Spacing that is nearly even over all the modes, and resolves the narrowest."""
    points = np.array([mode.point for mode in modes])
    widths = np.array([mode.width for mode in modes])
    stretches = np.maximum(_EVEN_WIDTHS * widths[0], np.abs(points - points[0]).max(axis=0))
    steps = np.maximum(_FIRST_SPACING * widths.min(axis=0) / stretches, _FINEST_FIRST_STEP[len(stretches)])
    axes = tuple(
        Axis(centre, stretch, step, half=int(np.arcsinh(_RANGE / stretch) / step) + 1)
        for centre, stretch, step in zip(points[0], stretches, steps, strict=True)
    )
    shape = [2 * axis.half + 1 for axis in axes]
    wanted = np.zeros(shape, dtype=bool)
    wanted[tuple(np.rint(axis.index(x)).astype(int) for axis, x in zip(axes, points.T, strict=True))] = True
    return _Lattice(axes, np.full(shape, np.nan), wanted)


def _spread(
    lattice: _Lattice, function: LogFunction, moments: LogFunction | None, effort: Effort
) -> tuple[_Lattice, _Survey]:
    """Evaluate outward, until every node that matters has all its neighbours."""
    axes = lattice.axes
    values = lattice.values.copy()

    def missing_neighbours(wanted: Array) -> Array:
        return np.argwhere(ndimage.maximum_filter(wanted, 2 * effort.stride + 1) & np.isnan(values))

    fresh = missing_neighbours(lattice.wanted)
    while True:
        values[tuple(fresh.T)] = evaluate(function, _positions(axes, fresh))
        survey = _survey(axes, values, moments, effort.depth)
        wanted = np.zeros(values.shape, dtype=bool)
        wanted[tuple(survey.index[survey.matters].T)] = True
        fresh = missing_neighbours(wanted)
        if len(fresh) == 0:
            return _Lattice(axes, values, wanted), survey


def _survey(axes: Sequence[Axis], values: Array, moments: LogFunction | None, depth: float) -> _Survey:
    index = np.argwhere(values > -np.inf)
    points = _positions(axes, index)
    log_mass = values[tuple(index.T)] + _log_volumes(axes, index)
    log_integrands = log_mass[None]
    if moments is not None:
        log_integrands = np.vstack([log_mass, log_mass + moments(points).T])
    log_integrands = log_integrands - log_integrands.max(axis=1, keepdims=True)
    return _Survey(index, points, log_mass, log_integrands, matters=log_integrands.max(axis=0) > -depth)


def _halved(lattice: _Lattice, dimension: int) -> _Lattice:
    """With a new node between every two along one axis."""
    axes = list(lattice.axes)
    coarse = axes[dimension]
    axes[dimension] = replace(coarse, step=coarse.step / 2, half=2 * coarse.half)
    gaps = np.arange(1, lattice.values.shape[dimension])
    values = np.insert(lattice.values, gaps, np.nan, dimension)
    wanted = np.insert(lattice.wanted, gaps, False, dimension)
    return _Lattice(tuple(axes), values, wanted)


def _positions(axes: Sequence[Axis], index: Array) -> Array:
    return np.column_stack([axis.position(i) for axis, i in zip(axes, index.T, strict=True)])


def _log_volumes(axes: Sequence[Axis], index: Array) -> Array:
    return np.asarray(sum(axis.log_spacing(i) for axis, i in zip(axes, index.T, strict=True)))


def _halving_errors(shares: Array, survey: _Survey) -> Array:
    """Per axis, how much the integrals and the centre of mass move when every second node is dropped."""
    mass = shares[0]
    deviations = survey.points - mass @ survey.points
    sds = np.sqrt(mass @ deviations**2 + TINY)
    centres = _CENTRE_WEIGHT * mass * (deviations / sds).T
    changes = np.vstack([shares, centres]) @ alternating_signs(survey.index)
    return np.asarray(np.abs(changes).max(axis=0))


def _left_out(shares: Array, survey: _Survey, lattice: _Lattice) -> float:
    """The dropped nodes' share, as much again for those beyond them, and a long tail past the lattice's edge."""
    last = np.array(lattice.values.shape) - 1
    at_edge = ((survey.index == 0) | (survey.index == last)).any(axis=1)
    dropped = shares[:, ~survey.matters].sum(axis=1).max()
    return float(2 * dropped + _RANGE * shares[:, at_edge].sum(axis=1).max())
