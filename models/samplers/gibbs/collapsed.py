"""Moving the scales with the weights integrated out.

Given many weights, their scale is all but fixed, and given the scale, so is their size: a chain that alternated the
two would creep. But without the weights,

    b | λ, σ, ρ ~ Normal(0, σ²K),   K = D + ρ²·QᵀΛQ,   Λ = diag(λ),

    log p(log σ, log ρ | λ, y) = log p(log σ, log ρ) − ν log σ − (R + bᵀK⁻¹b) / 2σ² − ½ log det K.

Each new ρ costs a factorisation of K, so ρ moves by Metropolis, which tries a single value. A new σ costs nothing,
so σ is slice-sampled. The kernel supplies ``marginalise(log ρ, given)``, which knows the form of its own K.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from . import slicing
from .compiling import compiled
from .scales import LogScales, ScaleModel, log_prior, log_residual_likelihood

_TARGET_ACCEPTANCE = 0.35
"""A random walk does best at 0.44 in one dimension and 0.23 in many, and the optimum is broad. This one moves two."""
_LOG_LONGEST_JUMP = 3.3
"""A jump moves log ρ by 1 to e^3.3 = 27. That is a factor of 1e12, as from the sd of y down to the noise's floor."""


class Marginal(Protocol):
    """What the density needs of K. A kernel's record may hold more, such as K's factor."""

    @property
    def squares(self) -> float:
        """bᵀK⁻¹b."""

    @property
    def log_det(self) -> float:
        """log det K."""


Given = TypeVar("Given")
AnyMarginal = TypeVar("AnyMarginal", bound=Marginal)


class Schedule(NamedTuple):
    proposals: int
    """In each move."""
    jump_share: float
    """Steps of the tuned size mix best within a mode. This share are jumps, to cross plateaus and find other modes."""


class Step(NamedTuple):
    """The size of an ordinary step in log ρ."""

    log_size: float
    adaptations: int


def first_step(model: ScaleModel, rank: int) -> Step:
    """The log of a scale that n numbers inform has an sd of about 1/√n."""
    informing = max(model.dof, rank) if _ratio_follows_noise(model) else rank
    return Step(log_size=-math.log(1 + informing) / 2, adaptations=0)


@compiled
def move(
    marginalise: Callable[[float, Given], AnyMarginal],
    given: Given,
    model: ScaleModel,
    schedule: Schedule,
    scales: LogScales,
    step: Step,
    tuning: bool,
    rng: np.random.Generator,
) -> tuple[LogScales, Step, AnyMarginal]:
    """The new scales, the step as tuned so far, and the marginal at the new ρ."""
    marginal = marginalise(scales.ratio, given)

    if model.learn_scale or _ratio_follows_noise(model):
        density = _log_density(model, scales, marginal.squares, marginal.log_det)
        for _ in range(schedule.proposals):
            jump = rng.random() < schedule.jump_share
            change = _change_in_log_ratio(step, jump, rng)
            new_marginal = marginalise(scales.ratio + change, given)
            noise_change = _change_in_log_noise(model, change, marginal.squares, new_marginal.squares)
            new_scales = LogScales(scales.noise + noise_change, scales.ratio + change)
            new_density = _log_density(model, new_scales, new_marginal.squares, new_marginal.log_det)

            log_uniform = -rng.standard_exponential()
            accepted = log_uniform < new_density - density
            if accepted:
                scales = new_scales
                marginal = new_marginal
                density = new_density
            if tuning and not jump:
                step = _adapted(step, accepted)

    if model.learn_noise and not _ratio_follows_noise(model):
        log_noise = slicing.move(_log_density_of_noise, (model, scales.ratio, marginal.squares), scales.noise, rng)
        scales = LogScales(log_noise, scales.ratio)
    return scales, step, marginal


@compiled
def _ratio_follows_noise(model: ScaleModel) -> bool:
    """Whether t = ρσ is fixed while σ is learned, so that neither ρ nor σ can move alone."""
    return model.learn_noise and not model.learn_scale and not model.relative


@compiled
def _log_density(model: ScaleModel, scales: LogScales, squares: float, log_det: float) -> float:
    """The formula at the top of this file."""
    of_estimate = -(squares * math.exp(-2 * scales.noise) + log_det) / 2
    return log_prior(model, scales) + log_residual_likelihood(model, scales.noise) + of_estimate


@compiled
def _log_density_of_noise(log_noise: float, given: tuple[ScaleModel, float, float]) -> float:
    model, log_ratio, squares = given
    return _log_density(model, LogScales(log_noise, log_ratio), squares, 0.0)  # det K does not depend on σ.


@compiled
def _change_in_log_ratio(step: Step, jump: bool, rng: np.random.Generator) -> float:
    """A symmetric proposal. It is never near zero, where it would be accepted and achieve nothing."""
    if jump:  # noqa: SIM108
        size = math.exp(_LOG_LONGEST_JUMP * rng.random())
    else:
        size = math.exp(step.log_size) * (0.5 + rng.random())
    return size if rng.random() < 0.5 else -size


@compiled
def _change_in_log_noise(model: ScaleModel, change_in_log_ratio: float, squares: float, new_squares: float) -> float:
    """How σ goes along with a proposed ρ. The reverse proposal undoes it, and its Jacobian is 1.

    Given ρ, σ² is close to a multiple of R + bᵀK⁻¹b, to which a prior's term in 1/σ² adds. Keeping that multiple
    follows the crest of the density, which on wide data is narrow and curved.
    """
    if not model.learn_noise:
        return 0.0
    if _ratio_follows_noise(model):
        return -change_in_log_ratio
    prior = model.noise_prior
    other_squares = model.residual + 2 * prior.inverse * math.exp(2 * prior.log_unit)
    if other_squares + squares == 0:  # y is constant, and says nothing about σ.
        return 0.0
    return math.log((other_squares + new_squares) / (other_squares + squares)) / 2


@compiled
def _adapted(step: Step, accepted: bool) -> Step:
    """Robbins and Monro's rule: longer after an acceptance, shorter after a rejection, and by less each time."""
    adaptations = step.adaptations + 1
    acceptance = 1.0 if accepted else 0.0
    return Step(step.log_size + (acceptance - _TARGET_ACCEPTANCE) / math.sqrt(adaptations), adaptations)
