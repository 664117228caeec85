"""The general sampler, for any prior and any noise that are Gaussian given latent variables. One sweep is:

    1. The likelihood redraws the rows' weights, given the coefficients.                     row_weights.py
    2. The prior redraws its local variances.                                                local_variances.py
    3. The scales move, with every coefficient integrated out, so that there is no funnel.   moves.py
    4. The coefficients are drawn from their conjugate posterior.                            the engine

All chains move at once, so arrays have a row for each.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from ...analytic.interface import PRIOR_SCALE, Array, Collapsed, Draws, Regression, density, one_thread
from ..inference_data import Chains
from ..progress import bar
from .local_variances import local_variances
from .position import Position
from .row_weights import NormalNoise, noise_of
from .settings import Settings

_DRAWS_PER_WALK = 250
"""A walk must wait for the last one's result, and so costs as much as some hundreds of jumps, which need not."""

Report = Callable[[float], None]
Run = Callable[[Regression, Settings, np.random.Generator, Report], tuple[Draws, Array]]
"""It gives the draws after warm-up, chain after chain, and their log likelihoods."""


class Sweep:
    def __init__(self, regression: Regression, chains: int, rng: np.random.Generator) -> None:
        self._chains = chains
        self._rng = rng
        self.noise = noise_of(regression, rng)
        self._prior = local_variances(regression, chains, rng)
        is_the_priors = (np.array(self.noise.space.names) == PRIOR_SCALE) & self._prior.moves_its_scale
        self._move = self.noise.scale_move(~is_the_priors)

    def __call__(self, position: Position, tuning: bool) -> Position:
        collapsed, position = self.noise.redraw(position, tuning)
        points = self._prior.redraw(collapsed, position, tuning)
        points, values = self._move(partial(_target, collapsed, self._prior.variances), points, tuning)
        return self._with_coefficients(collapsed, points, values)

    def start(self) -> Position:
        collapsed, points = self.noise.start(self._chains)
        return self._with_coefficients(collapsed, points, _target(collapsed, self._prior.variances, points))

    def _with_coefficients(self, collapsed: Collapsed, points: Array, values: Array) -> Position:
        local = self._prior.variances
        draws = collapsed.draw(collapsed.given(points, local), values[:, 1], self._rng)
        if local is not None and not local.all():
            draws = draws._replace(theta=collapsed.regression.with_zeros(draws.theta, local == 0))
        return Position(points, draws)


def _target(collapsed: Collapsed, local: Array | None, points: Array) -> Array:
    """A ``moves.Target``: the log density of the scales, and the σ that goes with them."""
    if local is not None:
        local = np.repeat(local, len(points) // len(local), axis=0)
    log_density, noise, _ = collapsed.evaluate(points, local)
    return np.column_stack([log_density, noise])


def chain_after_chain(parts: list[Draws], chains: int) -> Draws:
    """From draws that lie step after step."""
    draws = Draws.joined(parts)
    return draws.take(np.arange(len(draws.theta)).reshape(-1, chains).T.ravel())


def by_sweeps(
    regression: Regression, settings: Settings, rng: np.random.Generator, report: Report
) -> tuple[Draws, Array]:
    """A ``Run``."""
    sweep = Sweep(regression, settings.chains, rng)
    position = sweep.start()
    kept = []
    for tuning, left in ((True, settings.tune), (False, settings.draws)):
        while left:
            draws, position = sweep.noise.leaps(sweep(position, tuning), left)
            steps = len(draws.theta) // settings.chains
            left -= steps
            report(steps)
            if not tuning:
                kept.append(draws)
    draws = chain_after_chain(kept, settings.chains)
    return draws, sweep.noise.log_likelihood(draws)


def by_the_scales(
    regression: Regression, settings: Settings, rng: np.random.Generator, report: Report
) -> tuple[Draws, Array]:
    """A ``Run`` where nothing has latent variables. Step 3 then needs no coefficients, so step 4 waits for the end."""
    noise = NormalNoise(regression, rng)
    collapsed, points = noise.start(settings.chains)
    jumps = noise.scale_move(np.ones(points.shape[1], dtype=bool))
    target = partial(_target, collapsed, None)
    if settings.tune:
        points = jumps.path(target, points, settings.tune, tuning=True).points[:, -1]
        report(settings.tune)

    visited = []
    for done in range(0, settings.draws, _DRAWS_PER_WALK):
        steps = min(_DRAWS_PER_WALK, settings.draws - done)
        path = jumps.path(target, points, steps * jumps.per_draw, tuning=False)
        points = path.points[:, -1]
        visited.append([values[:, jumps.per_draw - 1 :: jumps.per_draw] for values in path])
        report(steps)
    points, values = (np.concatenate(np.concatenate(parts, axis=1)) for parts in zip(*visited, strict=True))
    draws = collapsed.draw(collapsed.given(points), values[:, 1], rng)
    return draws, noise.log_likelihood(draws)


def sample(regression: Regression, settings: Settings, run: Run) -> tuple[Chains, float]:
    """The chains, and the seconds that they took."""
    began = time.perf_counter()
    with bar("Sampling", settings.tune + settings.draws, settings.progress) as report, one_thread():
        draws, log_likelihood = run(regression, settings, np.random.default_rng(settings.seed), report)
        log_density = log_likelihood + density.log_prior(regression, draws)
    return Chains.of_gibbs(draws, settings.chains, log_density), time.perf_counter() - began
