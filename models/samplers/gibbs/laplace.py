"""The kernel for the Laplace prior, p(u_j) = exp(−|u_j|/t) / 2t. The notation is in __init__.py.

A Laplace weight is a Gaussian one whose variance is exponential (Park and Casella, 2008):

    u_j | λ_j ~ Normal(0, t²λ_j),   λ_j ~ Exponential(mean 2).

So given λ the model is the conjugate one. A sweep draws

    1. λ     given u and t
    2. σ, ρ  given λ, with u integrated out             collapsed.py
    3. u     given λ, σ and ρ                           weights.py
    4. u     along ridges, with λ integrated out        collinear.py
    5. ρ     given u and σ, with λ integrated out

Steps 1 to 3 are a complete sampler. The other two move what λ would otherwise hold back. Integrating a variable out
is valid because it is drawn afresh before anything is conditioned on it: u in step 3, and λ in the next step 1.
"""

import math
from typing import NamedTuple

import numpy as np

from ....analytic.interface import NOISE_SD, Array, Draws, Guide
from . import collapsed, collinear, kernels, slicing, weights
from .collinear import Ridges
from .compiling import compiled, entry_point
from .directions import Directions, directions_of, signal_to_noise
from .scales import LogScales, ScaleModel, log_prior, log_scales_of, named_scales, scale_model_of

_SCHEDULE = collapsed.Schedule(proposals=1, jump_share=0.15)
"""A proposal costs a Cholesky factorisation, so a sweep makes only one, and can seldom afford it to be a jump."""
_WELL_DETERMINED = 0.95
"""Where the data determine more than this share of the weights, λ hardly matters to them."""


class Target(NamedTuple):
    directions: Directions
    model: ScaleModel
    ridges: Ridges
    sweeps_per_draw: int


class State(NamedTuple):
    scales: LogScales
    step: collapsed.Step
    u: Array


@compiled
def sweep(target: Target, state: State, tuning: bool, rng: np.random.Generator) -> State:
    """The five steps above."""
    directions = target.directions
    model = target.model

    variances = draw_local_variances(state.u, state.scales, rng)

    gram = weights.gram_matrix(directions, variances)
    scales, step, marginal = collapsed.move(
        weights.marginalise, (directions, gram), model, _SCHEDULE, state.scales, state.step, tuning, rng
    )

    u = weights.draw(directions, variances, scales, marginal.lower, rng)

    if len(target.ridges.rows) > 0:
        collinear.slide(directions, target.ridges, scales, u, rng)

    if model.learn_scale:
        scales = move_ratio(model, scales, u, rng)
    return State(scales, step, u)


@compiled
def draw_local_variances(u: Array, scales: LogScales, rng: np.random.Generator) -> Array:
    """With d = |u_j|/t, 1/λ_j is inverse-Gaussian, of mean 1/d and shape 1.

    Then (λ − d)²/λ is χ² with one degree of freedom. Draw that, solve for λ, and choose between the two roots, whose
    product is d² (Michael, Schucany and Haas, 1976). Written in λ, this has no cancellation, and allows d = 0.
    """
    scale = math.exp(scales.noise + scales.ratio)
    variances = np.empty(len(u))
    for j in range(len(u)):
        d = abs(u[j]) / scale
        chi_squared = rng.standard_normal() ** 2
        larger_root = d + (chi_squared + math.sqrt(chi_squared * (chi_squared + 4 * d))) / 2
        if rng.random() < larger_root / (larger_root + d):
            variances[j] = larger_root
        else:
            variances[j] = d**2 / larger_root
    return variances


@compiled
def move_ratio(model: ScaleModel, scales: LogScales, u: Array, rng: np.random.Generator) -> LogScales:
    total = 0.0
    for j in range(len(u)):
        total += abs(u[j])
    log_ratio = slicing.move(_log_density_of_ratio, (model, scales.noise, len(u), total), scales.ratio, rng)
    return LogScales(scales.noise, log_ratio)


@compiled
def _log_density_of_ratio(log_ratio: float, given: tuple[ScaleModel, float, int, float]) -> float:
    """log p(log ρ | u, σ) = log p(log σ, log ρ) − width·log t − Σ|u_j| / t."""
    model, log_noise, width, total = given
    log_scale = log_noise + log_ratio
    return log_prior(model, LogScales(log_noise, log_ratio)) - width * log_scale - total * math.exp(-log_scale)


@entry_point
def _advance(target: Target, state: State, tuning: bool, rng: np.random.Generator, trace: Array) -> State:
    for row in range(len(trace)):
        for _ in range(target.sweeps_per_draw):
            state = sweep(target, state, tuning, rng)
        trace[row, 0] = state.scales.noise
        trace[row, 1] = state.scales.ratio
        for j in range(len(state.u)):
            trace[row, 2 + j] = state.u[j]
    return state


def sweeps_per_draw(strengths: Array, width: int) -> int:
    """Weights cling to their local variances, and need two sweeps to forget them, unless the data outweigh those."""
    determined = np.sum(strengths**2 / (1 + strengths**2))  # The effective number of parameters.
    return 1 if determined > _WELL_DETERMINED * width else 2


class Kernel:
    """A ``kernels.Kernel``. A row of its trace holds log σ, log ρ and u."""

    def __init__(self, guide: Guide) -> None:
        self._regression = guide.regression
        self._model = scale_model_of(guide)
        directions = directions_of(self._regression)
        strengths = signal_to_noise(guide)
        self._target = Target(
            directions=directions,
            model=self._model,
            ridges=collinear.find(directions, strengths),
            sweeps_per_draw=sweeps_per_draw(strengths, len(directions.basis)),
        )

    @property
    def work(self) -> float:
        width = len(self._regression.spectrum.basis)
        rank = self._regression.spectrum.rank
        return self._target.sweeps_per_draw * (width * rank**2 + rank**3)

    def init(self, draw: Draws) -> State:
        step = collapsed.first_step(self._model, self._regression.spectrum.rank)
        return State(log_scales_of(self._regression, draw), step, self._regression.units(draw.theta[0]))

    def advance(self, state: State, count: int, tuning: bool, rng: np.random.Generator) -> tuple[State, Array]:
        trace = np.empty((count, 2 + len(state.u)))
        return _advance(self._target, state, tuning, rng, trace), trace

    def complete(self, trace: Array, rng: np.random.Generator) -> Draws:
        scales = named_scales(self._model, trace)
        flat_count = len(self._regression.spectrum.flat_factor)
        flat_error = scales[NOISE_SD][:, None] * rng.standard_normal((len(trace), flat_count))
        return Draws(self._regression.expand(trace[:, 2:], flat_error), scales)


def kernel(guide: Guide) -> kernels.Kernel:
    """This one, or the one that visits the weights one by one."""
    from . import one_by_one  # It builds on this file.

    return one_by_one.Kernel(guide) if one_by_one.is_faster(guide) else Kernel(guide)
