"""The sampler for group effects and smooths.

The scales move with every coefficient integrated out, so there is no funnel between an sd and its effects. Given the
scales, σ and all the coefficients are then drawn exactly. The scales take two kinds of Metropolis move:

    a jump   to a fresh draw of a proposal that is fitted to their posterior, which usually forgets the past at once
    a walk   by a random step, which owes the proposal only its size, and so finds what that has missed

Under a Gaussian prior, that is all. Any other is Gaussian given its local variances, which are drawn in turn.
"""

import math
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from ...analytic import Laplace
from ...analytic.interface import Array, Collapsed, Draws, Regression, density, one_thread
from ..inference_data import Chains
from ..progress import bar
from .settings import Settings

_FIRST_JUMPS = 2
_MOST_JUMPS = 16
_STAYING = 0.1
"""Warm-up sets the jumps for each draw, so that they are all refused about this often."""
_DRAWS_PER_WALK = 100
"""A walk must wait for the last one's result, and so costs as much as some hundreds of jumps, which need not."""
_WALK_SIZES = (-2.0, 1.0)
"""The range of the log of a step's size, in the proposal's sds."""
_MOST_CELLS = 250_000_000
"""Two gigabytes."""

Report = Callable[[float], None]


LOCAL_VARIANCES: dict[str, Callable[[Array, np.random.Generator], Array] | None] = {
    "gaussian": None,
    "laplace": Laplace().redrawn_variances,
}
"""By the prior's name: a draw of its local variances, given the standardised weights. See also sparse_multilevel.py."""


class Locals(Protocol):
    """The local variances of every chain."""

    collapsed: Collapsed

    @property
    def variances(self) -> Array: ...

    def redraw(self, draws: Draws, tuning: bool, rng: np.random.Generator) -> Draws:
        """Move on from these draws, one for each chain, and return them as they are to be recorded."""


class _Redrawn:
    """``Locals`` that are drawn given the weights, by one of ``LOCAL_VARIANCES``."""

    def __init__(
        self,
        collapsed: Collapsed,
        redraw: Callable[[Array, np.random.Generator], Array],
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        block = collapsed.regression.model.block
        self.collapsed = collapsed
        self.variances = block.prior.local_variances((chains, len(block.names)), rng)
        self._redraw = redraw

    def redraw(self, draws: Draws, tuning: bool, rng: np.random.Generator) -> Draws:
        regression = self.collapsed.regression
        model = regression.model
        x = regression.units(draws.theta) / model.absolute_scales(draws.scales)
        self.variances = self._redraw(x[:, model.places(model.block)], rng)
        return draws


class Candidates(NamedTuple):
    """Arrays of shape (chain, candidate), and for the points also (…, dimension)."""

    points: Array
    log_density: Array
    log_weight: Array
    """The log of the posterior's density over the proposal's."""
    noise: Array


class Path(NamedTuple):
    """Where each chain stands after each jump."""

    points: Array
    noise: Array
    acceptance: float


def sample(regression: Regression, settings: Settings) -> tuple[Chains, float]:
    """The chains, and the seconds that they took."""
    began = time.perf_counter()
    _require_room(regression, settings)
    rng = np.random.default_rng(settings.seed)
    collapsed = Collapsed(regression)
    with bar("Sampling", settings.tune + settings.draws, settings.progress) as report, one_thread():
        if regression.model.sparse:
            from .sparse_multilevel import SparseLocals

            draws = _scale_mixture(SparseLocals(regression, settings.chains), settings, rng, report)
        elif (redraw := LOCAL_VARIANCES[regression.model.block.prior.name]) is None:
            draws = _gaussian(collapsed, settings, rng, report)
        else:
            draws = _scale_mixture(_Redrawn(collapsed, redraw, settings.chains, rng), settings, rng, report)
        lp = density.log_joint(regression, draws)
    shape = (settings.chains, settings.draws)
    stats = {"lp": lp.reshape(shape), "diverging": np.zeros(shape, dtype=bool)}
    return Chains(draws, settings.chains, stats), time.perf_counter() - began


def _gaussian(collapsed: Collapsed, settings: Settings, rng: np.random.Generator, report: Report) -> Draws:
    """The scales' chain needs no coefficients, so those are drawn at the end, all at once."""
    points = _proposed(collapsed, settings.chains, 1, rng)
    jumps = _FIRST_JUMPS
    if settings.tune:
        path = _moves(collapsed, points, settings.tune, 1.0, rng)
        points = path.points[:, -1:]
        jumps = _jumps_per_draw(collapsed, path.acceptance)
        report(settings.tune)

    visited = []
    for done in range(0, settings.draws, _DRAWS_PER_WALK):
        length = min(_DRAWS_PER_WALK, settings.draws - done)
        path = _moves(collapsed, points, length * jumps, 1.0, rng)
        points = path.points[:, -1:]
        visited.append((path.points[:, jumps - 1 :: jumps], path.noise[:, jumps - 1 :: jumps]))
        report(length)
    points, noise = (np.concatenate(parts, axis=1) for parts in zip(*visited, strict=True))
    return collapsed.draw(points.reshape(noise.size, -1), noise.ravel(), rng)


def _jumps_per_draw(collapsed: Collapsed, acceptance: float) -> int:
    """Where evaluations are dear, one jump gives the most effective draws for the work."""
    if collapsed.is_dear or acceptance == 1:
        return 1
    needed = math.log(_STAYING) / math.log1p(-max(acceptance, 1 / _MOST_JUMPS))
    return int(np.clip(round(needed), 1, _MOST_JUMPS))


def _scale_mixture(local: Locals, settings: Settings, rng: np.random.Generator, report: Report) -> Draws:
    """Each sweep draws the scales given the local variances, then the coefficients, then the local variances."""
    collapsed = local.collapsed
    model = collapsed.regression.model
    points = _proposed(collapsed, settings.chains, 1, rng)
    jumps = _FIRST_JUMPS
    acceptances = []
    kept = []
    for sweep in range(settings.tune + settings.draws):
        path = _moves(collapsed, points, jumps, local.variances, rng)
        points = path.points[:, -1:]
        draws = collapsed.draw(points[:, 0], path.noise[:, -1], rng, local.variances)
        draws = local.redraw(draws, sweep < settings.tune, rng)
        if sweep < settings.tune:
            acceptances.append(path.acceptance)
            jumps = _jumps_per_draw(collapsed, float(np.mean(acceptances)))
        else:
            kept.append(draws)
        report(1)

    def by_chain(values: list[Array]) -> Array:
        return np.concatenate(np.stack(values, axis=1))

    return Draws(
        by_chain([draws.theta for draws in kept]),
        {name: by_chain([draws.scales[name] for draws in kept]) for name in model.scales},
        tuple(by_chain([draws.effects[k] for draws in kept]) for k in range(len(model.groupings))),
    )


def _moves(collapsed: Collapsed, start: Array, jumps: int, local: Array | float, rng: np.random.Generator) -> Path:
    """One walk and so many jumps, for each chain."""
    chains = len(start)
    size = np.exp(rng.uniform(*_WALK_SIZES, (chains, 1, 1)))
    walked = start + size * rng.standard_normal(start.shape) @ collapsed.proposal.root.T
    points = np.concatenate([start, walked, _proposed(collapsed, chains, jumps, rng)], axis=1)
    candidates = _evaluated(collapsed, points, local)

    # Metropolis accepts with probability min(1, ratio): that is, if log ratio > −Exponential(1).
    allowance = rng.standard_exponential((chains, jumps + 2))
    path = np.empty((chains, jumps), dtype=int)
    for chain in range(chains):
        log_density = candidates.log_density[chain]
        at = 1 if log_density[1] + allowance[chain, 1] > log_density[0] else 0
        log_weight = candidates.log_weight[chain].tolist()
        for k, lifted in enumerate((candidates.log_weight[chain] + allowance[chain]).tolist()[2:]):
            if lifted > log_weight[at]:
                at = k + 2
            path[chain, k] = at
    index = np.arange(chains)[:, None], path
    acceptance = float(np.mean(path == 2 + np.arange(jumps)))
    return Path(candidates.points[index], candidates.noise[index], acceptance)


def _proposed(collapsed: Collapsed, chains: int, count: int, rng: np.random.Generator) -> Array:
    """Its tails are far heavier than the posterior's, so chains that start from it start apart."""
    return collapsed.proposal.points(rng.uniform(size=(chains, count, collapsed.dimensions)))


def _evaluated(collapsed: Collapsed, points: Array, local: Array | float = 1.0) -> Candidates:
    shape = points.shape[:2]
    flat = points.reshape(shape[0] * shape[1], -1)
    if isinstance(local, np.ndarray):
        local = np.repeat(local, shape[1], axis=0)
    log_density, noise, _ = collapsed.evaluate(flat, local)
    log_weight = log_density - collapsed.proposal.log_density(flat)
    return Candidates(points, log_density.reshape(shape), log_weight.reshape(shape), noise.reshape(shape))


def _require_room(regression: Regression, settings: Settings) -> None:
    effects = regression.model.effect_count
    if settings.chains * settings.draws * effects > _MOST_CELLS:
        raise ValueError(
            f"{settings.chains * settings.draws:,} draws of {effects:,} group effects are over the limit of "
            f"{_MOST_CELLS:,} numbers. Use the analytic estimator, or at most {_MOST_CELLS // effects:,} draws in all."
        )
