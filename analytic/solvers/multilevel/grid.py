"""Integrating over up to three scales, by the trapezoid rule on a box that finds its own range and spacing.

On a smooth integrand that dies away, the rule's error at least squares when the spacing is halved. So dropping every
second node, which is cheap, shows an error far larger than the grid's own.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from .search import LogFunction, Peak

MOST_DIMENSIONS = 3
_SPACING = 0.75
_RANGE = 5.3
"""The first grid's, in sds. They are just enough for a Gaussian."""
_LEAST_STRETCH = 3.0
"""Within this many log units of the peak the spacing is nearly even. Beyond, it grows like sinh."""
_FACE = 1e-6
"""The range grows until no face of the box holds more than this share of any integral."""
_HALVING = 5e-4
"""The spacing shrinks until dropping every second node changes no integral by more than this."""
_GAIN = 1.75
"""The error is stated as that change to this power: less than the square, for safety."""
_FINER = 1.5
_MOST_NODES = 400_000


@dataclass(frozen=True)
class Axis:
    """Node i lies at centre + stretch × sinh(i × step), for low ≤ i ≤ high."""

    centre: float
    stretch: float
    step: float
    low: int
    high: int

    @property
    def nodes(self) -> Array:
        return np.asarray(self.centre + self.stretch * np.sinh(self.step * np.arange(self.low, self.high + 1)))

    def spacing(self, x: Array) -> Array:
        return np.asarray(self.step * np.hypot(self.stretch, x - self.centre))

    def finer(self) -> "Axis":
        low, high = int(np.floor(self.low * _FINER)), int(np.ceil(self.high * _FINER))
        return replace(self, step=self.step / _FINER, low=low, high=high)

    def longer(self, below: bool, above: bool) -> "Axis":
        more = 1 + (self.high - self.low) // 5
        return replace(self, low=self.low - more if below else self.low, high=self.high + more if above else self.high)


class Grid(NamedTuple):
    axes: list[Axis]
    points: Array
    log_mass: Array
    """Of every node of the box, not normalised."""
    error: float
    """A bound on the relative error of the total, and of the moments that were asked for."""


def integrate(function: LogFunction, peak: Peak, powers: Array) -> Grid:
    """Integrate exp(function). The grid is also right for its product with exp(power × x), for each axis's power."""
    axes = []
    for centre, precision, variance in zip(
        peak.point, peak.precision.diagonal(), peak.covariance.diagonal(), strict=True
    ):
        step = _SPACING * min(precision**-0.5, 1.0) / _LEAST_STRETCH
        half = int(np.ceil(np.arcsinh(_RANGE * np.sqrt(variance) / _LEAST_STRETCH) / step))
        axes.append(Axis(centre, _LEAST_STRETCH, step, -half, half))

    while True:
        points = np.stack(np.meshgrid(*(axis.nodes for axis in axes), indexing="ij"), axis=-1).reshape(-1, len(axes))
        log_mass = function(points) + np.log(_volumes(axes, points))
        shares = _shares(log_mass, points * powers).reshape(-1, *(len(axis.nodes) for axis in axes))
        faces, halvings = np.zeros((len(axes), 2)), np.zeros(len(axes))
        for k, axis in enumerate(axes):
            marginals = shares.sum(axis=tuple(1 + other for other in range(len(axes)) if other != k))
            faces[k] = marginals[:, [0, -1]].max(axis=0)
            halvings[k] = _halving_error(marginals, axis.nodes)

        better = [axis.longer(*(face > _FACE)) for axis, face in zip(axes, faces, strict=True)]
        better = [axis.finer() if error > _HALVING else axis for axis, error in zip(better, halvings, strict=True)]
        if better == axes or np.prod([len(axis.nodes) for axis in better]) > _MOST_NODES:
            break
        axes = better

    errors = np.where(halvings <= _HALVING, halvings**_GAIN, halvings)
    return Grid(axes, points, log_mass, float(errors.sum() + faces.sum()))


def _volumes(axes: list[Axis], points: Array) -> Array:
    return np.asarray(np.prod([axis.spacing(x) for axis, x in zip(axes, points.T, strict=True)], axis=0))


def _shares(log_mass: Array, log_factors: Array) -> Array:
    """Each node's share of the total, and of each further integral."""
    logs = np.vstack([log_mass, log_mass + log_factors.T])
    shares = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _halving_error(marginals: Array, nodes: Array) -> float:
    """How much the integrals move when every second node is dropped.

    That is a wave's amplitude times the cosine of its phase, which can be 0 by chance. The centre of mass moves with
    the sine, by about four times as much in sds.
    """
    signs = (-1.0) ** np.arange(len(nodes))
    deviations = nodes - marginals[0] @ nodes
    centre = marginals[0] * deviations / np.sqrt(marginals[0] @ deviations**2 + 1e-300)
    return float(max(np.abs(marginals @ signs).max(), abs(centre @ signs) / 4))
