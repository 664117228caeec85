"""Integration in zero, one or two dimensions on a grid that finds its own range and spacing.

The rule is the trapezoid's, whose error on a smooth, decaying integrand squares each time the spacing
is halved. Axes are stretched by sinh, so that a sharp peak and a long tail both need few nodes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...arrays import Array, log_sum_exp

LogFunction = Callable[[Array], Array]
"""Points of shape (count, dimensions) in, one logarithm per point out."""

_RANGE = 100.0
_MOST_CELLS = 2**23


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


class Mode(NamedTuple):
    point: Array
    width: Array
    log_mass: float


@dataclass(frozen=True)
class Axis:
    """Node i lies at centre + stretch × sinh(i × step), for |i| ≤ half."""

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
    axes: tuple[Axis, ...]
    modes: Sequence[Mode]
    index: Array
    points: Array
    log_mass: Array
    """Normalised. Only nodes that matter are kept."""
    log_total: float
    error: float
    """A bound on the relative error of the total and of the moments that were asked for."""

    @property
    def mass(self) -> Array:
        return np.asarray(np.exp(self.log_mass))

    def reweighted(self, log_factor: Array) -> "Grid":
        change = float(log_sum_exp(self.log_mass + log_factor))
        return replace(self, log_mass=self.log_mass + log_factor - change, log_total=self.log_total + change)


def evaluate(function: LogFunction, points: Array) -> Array:
    """Overflow far out in a tail means a density of zero."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        values = function(points)
    return np.where(np.isnan(values), -np.inf, values)


def scan(function: LogFunction, box: Sequence[tuple[float, float]], spacing: float = 0.5) -> Array:
    """The highest few local maxima on a coarse lattice over the box, best first."""
    ticks = [np.linspace(low, high, int((high - low) / (spacing * len(box))) + 2) for low, high in box]
    points = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1)
    values = evaluate(function, points.reshape(-1, len(box))).reshape(points.shape[:-1])
    peaks = (values == ndimage.maximum_filter(values, size=3)) & np.isfinite(values)
    return np.asarray(points[peaks][np.argsort(-values[peaks], kind="stable")[:4]])


def climb(function: LogFunction, point: Array, step: Array | float = 0.5) -> Mode:
    """Walk uphill, in steps that grow while they gain and then shrink until they resolve the peak."""
    size = len(point)
    stencil = np.array(list(product((0, -1, 1), repeat=size)))
    below = 3 ** np.arange(size)[::-1]
    step, last = np.broadcast_to(step, size), np.zeros(size)
    for _ in range(400):
        values = evaluate(function, point + stencil * step)
        drop = values[0] - (values[below] + values[2 * below]) / 2 if np.isfinite(values[0]) else np.ones(size)
        if values.max() > values[0] + 0.01:
            move = stencil[values.argmax()]
            point, step = point + move * step, np.where(move * last > 0, np.minimum(2 * step, 1.0), step)
            last = move
        elif (drop > 1).any():
            step, last = np.where(drop > 1, step / 2, step), np.zeros(size)
        else:
            break
    width = step / np.sqrt(2 * np.maximum(drop, step**2 / 2))
    return Mode(point, width, float(values[0] + np.log(width).sum()))


def _axes(modes: Sequence[Mode]) -> list[Axis]:
    """Spacing that is nearly even over all the modes, and resolves the narrowest."""
    points, widths = np.array([mode.point for mode in modes]), np.array([mode.width for mode in modes])
    stretches = np.maximum(4 * widths[0], np.abs(points - points[0]).max(axis=0))
    steps = np.maximum(0.7 * widths.min(axis=0) / stretches, 5e-3 if len(stretches) > 1 else 1e-5)
    return [
        Axis(centre, stretch, step, int(np.arcsinh(_RANGE / stretch) / step) + 1)
        for centre, stretch, step in zip(points[0], stretches, steps, strict=True)
    ]


def integrate(function: LogFunction, modes: Sequence[Mode], effort: Effort, moments: LogFunction | None = None) -> Grid:
    """Integrate exp(function), spreading out from its modes.

    ``moments`` gives, in columns, the logs of further factors whose integrals the grid must also get right.
    """
    if not modes:
        point = np.zeros((1, 0))
        return Grid((), (), point, point, np.zeros(1), float(evaluate(function, point)[0]), 0.0)
    modes = sorted(modes, key=lambda mode: -mode.log_mass)
    modes = [mode for mode in modes if mode.log_mass >= modes[0].log_mass - effort.depth]
    axes = _axes(modes)
    values = np.full([2 * axis.half + 1 for axis in axes], np.nan)
    wanted = np.zeros(values.shape, dtype=bool)
    for mode in modes:
        wanted[tuple(np.rint(axis.index(x)).astype(int) for axis, x in zip(axes, mode.point, strict=True))] = True
    while True:
        fresh = np.argwhere(ndimage.maximum_filter(wanted, 2 * effort.stride + 1) & np.isnan(values))
        if len(fresh):
            values[tuple(fresh.T)] = evaluate(function, _positions(axes, fresh))
        index = np.argwhere(values > -np.inf)
        points = _positions(axes, index)
        log_mass = values[tuple(index.T)] + sum(axis.log_spacing(i) for axis, i in zip(axes, index.T, strict=True))
        integrands = np.vstack([log_mass, *(log_mass + moments(points).T if moments else ())])
        integrands -= integrands.max(axis=1, keepdims=True)
        matters = integrands.max(axis=0) > -effort.depth
        wanted = np.zeros(values.shape, dtype=bool)
        wanted[tuple(index[matters].T)] = True
        if len(fresh):
            continue
        shares = np.exp(integrands)
        shares /= shares.sum(axis=1, keepdims=True)
        errors = _halving_errors(shares, index, points)
        worst = int(errors.argmax())
        resolved = errors[worst] <= effort.tolerance
        if resolved or 2 * matters.sum() > effort.most_nodes or 2 * values.size > _MOST_CELLS:
            break
        axes[worst] = replace(axes[worst], step=axes[worst].step / 2, half=2 * axes[worst].half)
        gaps = np.arange(1, values.shape[worst])
        values, wanted = np.insert(values, gaps, np.nan, worst), np.insert(wanted, gaps, False, worst)

    at_edge = ((index == 0) | (index == np.array(values.shape) - 1)).any(axis=1)
    lost = 2 * shares[:, ~matters].sum(axis=1).max() + _RANGE * shares[:, at_edge].sum(axis=1).max()
    error = float((errors ** (1.5 if resolved else 1.0)).sum() + lost)
    total = float(log_sum_exp(log_mass[matters]))
    return Grid(tuple(axes), modes, index[matters], points[matters], log_mass[matters] - total, total, error)


def _positions(axes: Sequence[Axis], index: Array) -> Array:
    return np.column_stack([axis.position(i) for axis, i in zip(axes, index.T, strict=True)])


def _halving_errors(shares: Array, index: Array, points: Array) -> Array:
    """Per axis, how much the integrals and the centre of mass move when every second node is dropped."""
    deviations = points - shares[0] @ points
    centres = shares[0] * deviations.T / np.sqrt(shares[0] @ deviations**2 + 1e-300)[:, None]
    return np.asarray(np.abs(np.vstack([shares, centres / 4]) @ (1.0 - 2.0 * (index % 2))).max(axis=0))
