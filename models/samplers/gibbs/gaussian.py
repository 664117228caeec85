"""The kernel for the Gaussian prior, u_j ~ Normal(0, t²), and for the flat prior, which has no u.

Here λ = 1, so K = D + ρ²I is diagonal, and only the scales need a chain. A sweep is one collapsed move of σ and ρ.
Given those, the coefficients have the conjugate posterior, and are drawn afterwards, for all sweeps at once.
"""

import math
from typing import NamedTuple

import numpy as np

from ....analytic.interface import Array, Draws, Guide, Whitening
from . import collapsed
from .compiling import compiled, entry_point
from .directions import Directions, directions_of
from .scales import LogScales, ScaleModel, log_scales_of, named_scales, scale_model_of

_SCHEDULE = collapsed.Schedule(proposals=10, jump_share=0.4)
"""A proposal costs one pass over the directions. Ten leave successive draws nearly independent, with jumps to spare."""
_HUGE = 1e300


class Target(NamedTuple):
    directions: Directions
    model: ScaleModel


class State(NamedTuple):
    scales: LogScales
    step: collapsed.Step


class Marginal(NamedTuple):
    """A ``collapsed.Marginal``."""

    squares: float
    log_det: float


@compiled
def sweep(target: Target, state: State, tuning: bool, rng: np.random.Generator) -> State:
    scales, step, _ = collapsed.move(
        marginalise, target.directions, target.model, _SCHEDULE, state.scales, state.step, tuning, rng
    )
    return State(scales, step)


@compiled
def marginalise(log_ratio: float, directions: Directions) -> Marginal:
    ratio_squared = math.exp(2 * log_ratio)
    squares = 0.0
    log_det = 0.0
    product = 1.0  # Of the variances whose log is still to be taken. One log serves many.
    for i in range(len(directions.estimate)):
        variance = directions.error_variance[i] + ratio_squared
        squares += directions.estimate[i] ** 2 / variance
        if 1 / _HUGE < product * variance < _HUGE:
            product *= variance
        else:
            log_det += math.log(product) + math.log(variance)
            product = 1.0
    return Marginal(squares, log_det + math.log(product))


@entry_point
def _advance(target: Target, state: State, tuning: bool, rng: np.random.Generator, trace: Array) -> State:
    for row in range(len(trace)):
        state = sweep(target, state, tuning, rng)
        trace[row, 0] = state.scales.noise
        trace[row, 1] = state.scales.ratio
    return state


class Kernel:
    """A ``kernels.Kernel``. A row of its trace holds log σ and log ρ."""

    def __init__(self, guide: Guide) -> None:
        self._regression = guide.regression
        self._target = Target(directions_of(self._regression), scale_model_of(guide))

    @property
    def work(self) -> float:
        return _SCHEDULE.proposals * self._regression.spectrum.rank

    def init(self, draw: Draws) -> State:
        step = collapsed.first_step(self._target.model, self._regression.spectrum.rank)
        return State(log_scales_of(self._regression, draw), step)

    def advance(self, state: State, count: int, tuning: bool, rng: np.random.Generator) -> tuple[State, Array]:
        trace = np.empty((count, 2))
        return _advance(self._target, state, tuning, rng, trace), trace

    def complete(self, trace: Array, rng: np.random.Generator) -> Draws:
        scales = named_scales(self._target.model, trace)
        z = rng.standard_normal((len(trace), self._regression.size))
        return Draws(Whitening(self._regression, scales).theta(z), scales)


kernel = Kernel
