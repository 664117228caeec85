"""A second kernel for the Laplace prior, which factorises nothing. The notation is in __init__.py.

laplace.py draws all the weights at once, at a cost of width × rank². This draws one at a time, at width × rank for
them all, and is far faster where the prior holds correlated weights loosely enough for that to mix. A sweep draws

    1. λ given u and t, and then each u_j given the others; as many times over as the present ρ needs
    2. σ, ρ, carrying u along, which moves them where the data say little about each weight
    3. σ and then ρ given u, which moves them where the data say much

Step 2 rests on the Gaussian prior of the same variance, 2t². Under it, u = m(σ, ρ) + L(σ, ρ)·z, where z is standard
normal whatever the scales. So propose scales by gaussian.py's own chain, and keep z. That would leave the Gaussian
posterior as it is, so all that is left to accept or reject by is the Laplace prior's density over the Gaussian one's.
"""

import math
from typing import NamedTuple

import numpy as np

from ....analytic.interface import NOISE_SD, Array, Guide, Whitening, repeated
from . import collapsed, gaussian, laplace, linalg, slicing
from .compiling import compiled, entry_point
from .directions import Directions, directions_of, signal_to_noise
from .laplace import State
from .scales import LogScales, ScaleModel, log_prior, log_residual_likelihood, scale_model_of

_LOG_SD = math.log(2) / 2
"""Of the standard Laplace distribution."""
_SCHEDULE = collapsed.Schedule(proposals=3, jump_share=0.1)
_NOISE_ALONE = collapsed.Schedule(proposals=0, jump_share=0.0)
_SWEEPS_PER_DRAW = 2
_RELAXATION_PER_PASS = 6.0
"""A draw then leaves the slowest direction of u with an autocorrelation of at most about exp(−4/6) = 0.5."""
_HIGH = 0.995
"""The quantile of ρ up to which the passes must suffice."""
_LEAST_GAIN = 2.0
"""In the cost of a draw, for this kernel to be chosen. Its draws are somewhat less independent."""


class Mixing(NamedTuple):
    """What decides how many passes over the weights are needed."""

    greatest: float
    """The precision that the data give a weight if the others are known, times σ². Of the best known weight."""
    least: float
    """The same, for the direction that they know least about."""
    local_variance: float
    """The largest λ to expect."""
    most_passes: float
    """So many cost as much as drawing all the weights at once."""


class Target(NamedTuple):
    directions: Directions
    model: ScaleModel
    design: Array
    """A row for each weight: Q·D^−½, so that b·D^−½ = designᵀu + σ × standard normal errors."""
    squares: Array
    """Of each row of ``design``."""
    mixing: Mixing


@compiled
def sweep(target: Target, state: State, residual: Array, tuning: bool, rng: np.random.Generator) -> State:
    """The three steps above. They change ``state.u`` and ``residual``, which is (b − Qᵀu)·D^−½, in place."""
    scales, step, u = state
    # The count may depend on ρ, because step 1 leaves ρ as it is.
    for _ in range(math.ceil(min(passes_needed(target.mixing, scales.ratio), target.mixing.most_passes))):
        draw_each_weight(target, laplace.draw_local_variances(u, scales, rng), scales, u, residual, rng)

    if target.model.learn_scale or target.model.learn_noise:
        # Moving σ both before and after ρ makes the proposal the same forward and back.
        given = target.directions
        proposed, step, _ = collapsed.move(_marginalise, given, target.model, _NOISE_ALONE, scales, step, False, rng)
        proposed, step, _ = collapsed.move(_marginalise, given, target.model, _SCHEDULE, proposed, step, tuning, rng)
        scales = carry(target, scales, proposed, u, residual, rng)

    if target.model.learn_noise:
        scales = move_noise(target.model, scales, u, residual, rng)
    if target.model.learn_scale:
        scales = laplace.move_ratio(target.model, scales, u, rng)
    return State(scales, step, u)


@compiled
def passes_needed(mixing: Mixing, log_ratio: float) -> float:
    """Updating one weight at a time forgets in about so many passes: the greatest precision over the least."""
    of_prior = math.exp(-2 * log_ratio) / mixing.local_variance
    return (of_prior + mixing.greatest) / (of_prior + mixing.least) / _RELAXATION_PER_PASS


@compiled
def draw_each_weight(
    target: Target, variances: Array, scales: LogScales, u: Array, residual: Array, rng: np.random.Generator
) -> None:
    """u_j | the rest ~ Normal(xᵀ(residual + x·u_j) / p, σ² / p), where p = xᵀx + 1 / ρ²λ_j."""
    noise = math.exp(scales.noise)
    ratio_squared = math.exp(2 * scales.ratio)
    design = target.design
    for j in range(len(u)):
        pull = target.squares[j] * u[j]
        for i in range(len(residual)):
            pull += design[j, i] * residual[i]
        prior_variance = ratio_squared * variances[j]
        variance = prior_variance / (1 + prior_variance * target.squares[j])
        change = variance * pull + noise * math.sqrt(variance) * rng.standard_normal() - u[j]
        u[j] += change
        for i in range(len(residual)):
            residual[i] -= design[j, i] * change


@compiled
def _marginalise(log_ratio: float, directions: Directions) -> gaussian.Marginal:
    return gaussian.marginalise(log_ratio + _LOG_SD, directions)


@compiled
def carry(
    target: Target, old: LogScales, new: LogScales, u: Array, residual: Array, rng: np.random.Generator
) -> LogScales:
    """Move to the new scales with z kept, or stay.

    Along a seen direction, with h = D / (D + 2ρ²), the Gaussian posterior of the residual is Normal(h·y, σ²(1 − h)),
    where y = b·D^−½. Along the others, u is in proportion to t.
    """
    _, estimate, error_variance = target.directions
    old_variance, new_variance = 2 * math.exp(2 * old.ratio), 2 * math.exp(2 * new.ratio)
    growth = math.exp(new.noise + new.ratio - old.noise - old.ratio)
    new_residual = np.empty(len(residual))
    correction = np.empty(len(residual))
    for i in range(len(residual)):
        y = estimate[i] / math.sqrt(error_variance[i])
        old_h = error_variance[i] / (error_variance[i] + old_variance)
        new_h = error_variance[i] / (error_variance[i] + new_variance)
        new_residual[i] = new_h * y + growth * math.sqrt(new_h / old_h) * (residual[i] - old_h * y)
        correction[i] = error_variance[i] * ((y - new_residual[i]) - growth * (y - residual[i]))
    new_u = linalg.times(target.design, correction)
    for j in range(len(u)):
        new_u[j] += growth * u[j]

    log_uniform = -rng.standard_exponential()
    if not log_uniform < _log_excess(new_u, new) - _log_excess(u, old):
        return old
    for j in range(len(u)):
        u[j] = new_u[j]
    for i in range(len(residual)):
        residual[i] = new_residual[i]
    return new


@compiled
def _log_excess(u: Array, scales: LogScales) -> float:
    """log Laplace(u | t) − log Normal(u | 2t²), up to a constant."""
    inverse_scale = math.exp(-scales.noise - scales.ratio)
    total = 0.0
    for j in range(len(u)):
        x = u[j] * inverse_scale
        total += x * x / 4 - abs(x)
    return total


class _Given(NamedTuple):
    model: ScaleModel
    start: LogScales
    squares: float
    """Of the residual."""
    width: int
    total: float
    """Σ|u_j|."""


@compiled
def move_noise(model: ScaleModel, scales: LogScales, u: Array, residual: Array, rng: np.random.Generator) -> LogScales:
    squares = 0.0
    for i in range(len(residual)):
        squares += residual[i] ** 2
    total = 0.0
    for j in range(len(u)):
        total += abs(u[j])
    given = _Given(model, scales, squares, len(u), total)
    return _with_noise(slicing.move(_log_density_of_noise, given, scales.noise, rng), given)


@compiled
def _with_noise(log_noise: float, given: _Given) -> LogScales:
    """t stays as it is, unless the user has fixed ρ."""
    if given.model.relative and not given.model.learn_scale:
        return LogScales(log_noise, given.start.ratio)
    return LogScales(log_noise, given.start.ratio - (log_noise - given.start.noise))


@compiled
def _log_density_of_noise(log_noise: float, given: _Given) -> float:
    scales = _with_noise(log_noise, given)
    log_scale = scales.noise + scales.ratio
    of_data = log_residual_likelihood(given.model, log_noise) - given.squares * math.exp(-2 * log_noise) / 2
    of_weights = -given.width * log_scale - given.total * math.exp(-log_scale)
    return log_prior(given.model, scales) + of_data + of_weights


@compiled
def _residual_of(target: Target, u: Array) -> Array:
    """(b − Qᵀu)·D^−½."""
    _, estimate, error_variance = target.directions
    residual = linalg.transposed_times(target.design, u)
    for i in range(len(residual)):
        residual[i] = estimate[i] / math.sqrt(error_variance[i]) - residual[i]
    return residual


@entry_point
def _advance(target: Target, state: State, tuning: bool, rng: np.random.Generator, trace: Array) -> State:
    for row in range(len(trace)):
        # ``carry`` multiplies the residual's rounding error by the growth of t, so it must not be kept for long.
        residual = _residual_of(target, state.u)
        for _ in range(_SWEEPS_PER_DRAW):
            state = sweep(target, state, residual, tuning, rng)
        trace[row, 0] = state.scales.noise
        trace[row, 1] = state.scales.ratio
        for j in range(len(state.u)):
            trace[row, 2 + j] = state.u[j]
    return state


def mixing_of(guide: Guide) -> Mixing:
    """A large weight has a large local variance, which the mean under the Gaussian prior foretells."""
    regression, centre = guide.regression, guide.centre
    spectrum = regression.spectrum
    width, rank = spectrum.basis.shape
    mean = Whitening(regression, repeated(centre, 1)).units(np.zeros((1, width)))
    # These are nanoseconds, as measured. Only their ratio matters, and only to the speed.
    one_pass = width * (45 + 0.4 * rank)
    all_at_once = width * (45 + 2 * rank + 0.06 * rank**2) + 0.08 * rank**3
    return Mixing(
        greatest=float(np.max(spectrum.basis**2 @ spectrum.singular**2)),
        least=float(spectrum.singular.min() ** 2) if spectrum.full_rank else 0.0,
        local_variance=float(2 + np.abs(mean).max() / regression.model.block.absolute_scale(centre)),
        most_passes=all_at_once / one_pass,
    )


def is_faster(guide: Guide) -> bool:
    """It must be much cheaper at the typical ρ, and still mix at a high one.

    That rules out wide data on which σ may be near 0. Only laplace.py crosses that plateau, or jumps between modes.
    """
    regression = guide.regression
    if regression.spectrum.rank == 0 or len(guide.modes) > 1:
        return False
    mixing = mixing_of(guide)
    ratio = regression.model.block.absolute_scale(guide.centre) / guide.centre[NOISE_SD]
    own = _SWEEPS_PER_DRAW * (1 + passes_needed(mixing, math.log(ratio)))
    other = laplace.sweeps_per_draw(signal_to_noise(guide), len(regression.spectrum.basis)) * mixing.most_passes
    if _LEAST_GAIN * own >= other:
        return False
    return passes_needed(mixing, math.log(guide.ratio_quantile(_HIGH))) <= mixing.most_passes


class Kernel(laplace.Kernel):
    """A ``kernels.Kernel``, with the state and the trace of laplace.py."""

    def __init__(self, guide: Guide) -> None:
        self._regression = guide.regression
        self._model = scale_model_of(guide)
        directions = directions_of(self._regression)
        design = directions.basis * self._regression.spectrum.singular
        self._own = Target(directions, self._model, design, np.sum(design**2, axis=1), mixing_of(guide))

    @property
    def work(self) -> float:
        return _SWEEPS_PER_DRAW * self._own.mixing.most_passes * self._own.design.size

    def advance(self, state: State, count: int, tuning: bool, rng: np.random.Generator) -> tuple[State, Array]:
        state = state._replace(u=state.u.copy())
        trace = np.empty((count, 2 + len(state.u)))
        return _advance(self._own, state, tuning, rng, trace), trace
