"""The trapezoid rule over none, one or two log scales, for an integrand so dear that every node counts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import softmax

from ...arrays import TINY, Array, log_sum_exp, weighted_mean
from ...posterior.distributions.histogram import Histogram

_SPACING = 0.75
"""At the centre, in the integrand's sds. For a Gaussian, twice this spacing errs by 3e-4, and this by 1e-15."""
_STRETCH = 4.0
"""In sds. Beyond this distance from the centre, the spacing grows in proportion to the distance."""
_NEGLIGIBLE = 1e-7
"""A node's part in the mass, or in a scale's moments, beside the largest node's."""
_FARTHEST = 60.0
"""From the centre, in a scale's log."""
_TOLERANCE = 3e-3
"""In posterior sds: the spacing is halved until leaving out every other node moves no mean or sd by more."""
_BINS_PER_NODE = 64


class Node(Protocol):
    @property
    def log_mass(self) -> float: ...


NodeT = TypeVar("NodeT", bound=Node)


class Axis(NamedTuple):
    """log scale = centre + _STRETCH × width × sinh(place / _STRETCH)."""

    name: str
    centre: float
    width: float
    moments: int
    """How many of the scale's first two exist."""

    def log_scale(self, place: Array | float) -> Array:
        return np.asarray(self.centre + _STRETCH * self.width * np.sinh(place / _STRETCH))

    def place(self, scale: float) -> float:
        return float(_STRETCH * np.arcsinh((np.log(scale) - self.centre) / (_STRETCH * self.width)))


@dataclass(frozen=True, eq=False)
class Lattice(Generic[NodeT]):
    axes: Sequence[Axis]
    spacing: float
    nodes: Mapping[tuple[int, ...], NodeT]
    error: float = 0.0

    @property
    def index(self) -> Array:
        return np.array(list(self.nodes), dtype=int).reshape(len(self.nodes), len(self.axes))

    @property
    def scales(self) -> dict[str, Array]:
        places = self.spacing * self.index.T
        return {axis.name: np.exp(axis.log_scale(place)) for axis, place in zip(self.axes, places, strict=True)}

    @property
    def log_masses(self) -> Array:
        lengths = self.spacing * np.cosh(self.spacing * self.index / _STRETCH) * [axis.width for axis in self.axes]
        return np.asarray([node.log_mass for node in self.nodes.values()] + np.log(lengths).sum(axis=1))

    @property
    def log_total(self) -> float:
        return float(log_sum_exp(self.log_masses))

    @property
    def mass(self) -> Array:
        """They add up to 1 exactly, which subtracting a log total as large as the count of rows would not ensure."""
        return np.asarray(softmax(self.log_masses))

    def marginal(self, name: str) -> Histogram:
        """Through a spline of the log of the mass at each place."""
        k = [axis.name for axis in self.axes].index(name)
        axis, mass = self.axes[k], self.mass
        steps, where = np.unique(self.index[:, k], return_inverse=True)
        at_steps = np.bincount(where, mass)
        spline = CubicSpline(steps, np.log(np.maximum(at_steps, _NEGLIGIBLE**2 * at_steps.max())))
        edges = np.linspace(steps[0], steps[-1], _BINS_PER_NODE * (steps[-1] - steps[0]) + 1)
        middles = (edges[1:] + edges[:-1]) / 2
        covered = np.isin(np.floor(middles), steps) & np.isin(np.ceil(middles), steps)
        cumulative = np.append(0.0, np.cumsum(np.exp(np.where(covered, spline(middles), -np.inf))))
        mean = float(weighted_mean(mass, self.scales[name])) if axis.moments else np.inf
        variance = float(mass @ (self.scales[name] - mean) ** 2) if axis.moments == 2 else np.inf
        return Histogram(axis.log_scale(self.spacing * edges), cumulative / cumulative[-1], False, mean, variance)


def integrate(
    evaluate: Callable[[dict[str, float]], NodeT],
    axes: Sequence[Axis],
    seeds: Sequence[Mapping[str, float]],
    summarise: Callable[[Lattice[NodeT]], tuple[Array, Array]],
    most_nodes: int,
) -> Lattice[NodeT]:
    """Spread outward from the seeds. ``summarise`` gives the means and sds that must settle."""
    if not axes:
        return Lattice(axes, _SPACING, {(): evaluate({})})
    lattice: Lattice[NodeT] = Lattice(axes, _SPACING, {})
    while True:
        starts = {tuple(round(axis.place(seed[axis.name]) / lattice.spacing) for axis in axes) for seed in seeds}
        lattice = _spread(evaluate, lattice, starts)
        lattice = replace(lattice, error=_error(lattice, summarise))
        if lattice.error < _TOLERANCE or len(lattice.nodes) * 2 ** len(axes) > most_nodes:
            return lattice
        doubled = {tuple(2 * step for step in index): node for index, node in lattice.nodes.items()}
        lattice = Lattice(axes, lattice.spacing / 2, doubled)


def _spread(
    evaluate: Callable[[dict[str, float]], NodeT], lattice: Lattice[NodeT], wanted: set[tuple[int, ...]]
) -> Lattice[NodeT]:
    """Add nodes until every one that matters has all its neighbours."""
    axes, nodes = lattice.axes, dict(lattice.nodes)
    steps = np.array(list(product((-1, 0, 1), repeat=len(axes))))
    while True:
        for index in sorted(wanted - nodes.keys()):
            logs = [axis.log_scale(lattice.spacing * step) for axis, step in zip(axes, index, strict=True)]
            nodes[index] = evaluate({axis.name: float(np.exp(x)) for axis, x in zip(axes, logs, strict=True)})
        lattice = Lattice(axes, lattice.spacing, nodes)
        logs_from_centre = np.log(list(lattice.scales.values())) - [[axis.centre] for axis in axes]
        parts = lattice.log_masses + np.pad(logs_from_centre * [[axis.moments] for axis in axes], ((1, 0), (0, 0)))
        matters = (parts > parts.max(axis=1, keepdims=True) + np.log(_NEGLIGIBLE)).any(axis=0)
        matters &= (np.abs(logs_from_centre) < _FARTHEST).all(axis=0)
        wanted = set(map(tuple, (lattice.index[matters, None] + steps).reshape(-1, len(axes)).tolist()))
        if wanted <= nodes.keys():
            return lattice


def _error(lattice: Lattice[NodeT], summarise: Callable[[Lattice[NodeT]], tuple[Array, Array]]) -> float:
    """The worst error of the lattices that have twice the spacing. That of this one is far less."""
    mean, sd = summarise(lattice)
    errors = [_NEGLIGIBLE * len(lattice.nodes)]
    for parity in product((0, 1), repeat=len(lattice.axes)):
        nodes = {index: node for index, node in lattice.nodes.items() if tuple(np.mod(index, 2)) == parity}
        coarse = replace(lattice, nodes=nodes)
        errors.append(abs(coarse.log_total + len(parity) * np.log(2) - lattice.log_total))
        errors.append((np.abs(np.subtract(summarise(coarse), (mean, sd))) / np.maximum(sd, TINY)).max())
    return float(max(errors))
