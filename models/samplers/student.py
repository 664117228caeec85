"""The sampler for Student-t noise, under any prior that is Gaussian given its local variances.

A search from widely scattered fits finds the modes, and the chains start apart, around each in turn. They then take
three kinds of move:

    a sweep  σ and ν with the rows' weights integrated out; the weights and local variances; each scale with the
             coefficients integrated out; and then all the coefficients at once
    a hop    by the difference between two modes
    a jump   to a fresh draw of a proposal that is fitted to the posterior, where one fits well

Jumps are evaluated thousands at a time, so where they work, sweeps are kept only to find what the proposal has missed.
"""

import math
import time
from collections.abc import Callable

import numpy as np

from ...analytic.interface import (
    NOISE_DF,
    NOISE_SD,
    Array,
    Dense,
    Model,
    Modes,
    Points,
    Proposal,
    Regression,
    density,
    fits_densely,
    one_thread,
    search,
)
from ..inference_data import Chains
from ..progress import bar
from .coordinates import require_resolvable
from .multilevel import LOCAL_VARIANCES
from .settings import Settings

_DISPERSION = 2.0
"""Starting points are this many times as dispersed as a mode, so that R-hat can see a chain that sticks."""
_WORTH_JUMPING = 0.3
"""The proposal's efficiency. Below this, a chain can stay for long at a point that the proposal seldom reaches."""
_MOST_FITTED = 128
"""With more coefficients than this, no proposal is tried."""
_JUMPS = 1.5
"""For each draw, at an efficiency of 1."""
_DRAWS_PER_SWEEP = 100
_DRAWS_PER_SWEEP_IN_DOUBT = 3
_TRUSTED = 0.65
"""A sweep costs as much as some hundreds of jumps. Below this efficiency, it is needed to free a chain from a tail."""
_LATTICE = 8
_DEAR_LATTICE = 3
_DEAR = 64
"""The points that a scale's move chooses among. Beyond so many coefficients, each costs more than Python does."""
_MEAN_MOVE = 1 / 7
"""Warm-up spaces the points so that a move covers this share of them. Under a level density it would be a third."""
_TUNING_RATE = 0.1


def can_sample(model: Model) -> bool:
    return model.block.prior.name in LOCAL_VARIANCES and fits_densely(model)


def sample(regression: Regression, settings: Settings) -> tuple[Chains, float]:
    """The chains, and the seconds that they took."""
    began = time.perf_counter()
    require_resolvable(regression)
    rng = np.random.default_rng(settings.seed)
    total = settings.tune + settings.draws
    with bar("Sampling", total, settings.progress) as report, one_thread():
        dense = Dense(regression)
        modes = search(dense, rng)
        proposal = _proposal(dense, modes, rng)
        sweeper = Sweeper(dense, modes, rng)
        points = sweeper.starts(settings.chains)
        path: list[Points] = []
        while len(path) < total:
            points = sweeper.sweep(points, tuning=len(path) < settings.tune)
            visited = [points]
            if proposal is not None:
                run = _DRAWS_PER_SWEEP if proposal.efficiency >= _TRUSTED else _DRAWS_PER_SWEEP_IN_DOUBT
                visited = _jumps(proposal, points, min(run, total - len(path)), rng)
            points = visited[-1]
            path += visited
            report(len(visited))
        by_chain = np.arange(settings.draws * settings.chains).reshape(settings.draws, -1).T.ravel()
        kept = Points.joined(path[settings.tune :]).take(by_chain)
        draws = dense.draws(kept)
        log_likelihood = dense.log_likelihood_at(kept.xi, draws.scales) + regression.data.log_precision / 2
        lp = log_likelihood + density.log_prior(regression, draws)
    shape = (settings.chains, settings.draws)
    stats = {"lp": lp.reshape(shape), "diverging": np.zeros(shape, dtype=bool)}
    return Chains(draws, settings.chains, stats), time.perf_counter() - began


def _proposal(dense: Dense, modes: Modes, rng: np.random.Generator) -> Proposal | None:
    if dense.model.multilevel or dense.size > _MOST_FITTED:
        return None
    proposal = Proposal(dense, modes, rng)
    return proposal if proposal.efficiency >= _WORTH_JUMPING else None


def _jumps(proposal: Proposal, start: Points, draws: int, rng: np.random.Generator) -> list[Points]:
    """Where the chains stand at each of so many draws of independence Metropolis."""
    chains = len(start.xi)
    each = math.floor(_JUMPS / proposal.efficiency)
    offered, log_weight = proposal.draw(chains * draws * each, rng)
    # Metropolis accepts with probability min(1, ratio): that is, if log ratio > −Exponential(1).
    lifted = (log_weight + rng.standard_exponential(len(log_weight))).tolist()
    log_weights = np.append(log_weight, proposal.log_weight(start)).tolist()
    path = np.empty(len(lifted), dtype=int)
    for chain in range(chains):
        at = len(lifted) + chain
        for k in range(chain, len(lifted), chains):
            if lifted[k] > log_weights[at]:
                at = k
            path[k] = at
    candidates = Points.joined([offered, start])
    return [candidates.take(index) for index in path.reshape(draws, each, chains)[:, -1]]


class Sweeper:
    """It moves all chains at once."""

    def __init__(self, dense: Dense, modes: Modes, rng: np.random.Generator) -> None:
        self._dense = dense
        self._modes = modes
        self._rng = rng
        self._lattice = _LATTICE if dense.size <= _DEAR else _DEAR_LATTICE
        place = dense.space.place
        self._given_coefficients = {k: modes.widths[0, k] for name, k in place.items() if name in (NOISE_SD, NOISE_DF)}
        self._given_weights = {k: modes.widths[0, k] for name, k in place.items() if name != NOISE_DF}

    def starts(self, chains: int) -> Points:
        """Around each mode in turn, and more widely spread than it is."""
        modes = self._modes.take(np.arange(chains) % len(self._modes.hits))
        xi, logs = modes.points
        logs = logs + _DISPERSION * np.minimum(modes.widths, 1.0) * self._rng.standard_normal(logs.shape)
        conditional = self._dense.conditional(self._dense.weighted(modes.weights, xi), logs)
        return Points(conditional.xi(_DISPERSION * self._rng.standard_normal(xi.shape)), logs)

    def sweep(self, points: Points, tuning: bool) -> Points:
        dense = self._dense
        xi, logs = self._hop(points)
        copies = np.repeat(xi, self._lattice, axis=0)
        logs = self._scan(
            lambda tried: dense.log_density(Points(copies, tried)), logs, self._given_coefficients, tuning
        )

        scales = dense.space.scales(logs)
        weights = self.row_weights(dense.residuals(xi) / scales[NOISE_SD][:, None], scales[NOISE_DF][:, None])
        local = local_copies = None
        if (redraw := LOCAL_VARIANCES[dense.model.block.prior.name]) is not None:
            local = redraw(dense.standardised(xi, scales)[:, dense.model.places(dense.model.block)], self._rng)
            local_copies = np.repeat(local, self._lattice, axis=0)

        weighted = dense.weighted(weights, xi)
        many = weighted.each(self._lattice)
        logs = self._scan(
            lambda tried: dense.conditional(many, tried, local_copies).log_density, logs, self._given_weights, tuning
        )
        return Points(dense.conditional(weighted, logs, local).xi(self._rng.standard_normal(xi.shape)), logs)

    def row_weights(self, z: Array, df: Array) -> Array:
        """λ ~ Gamma((ν + 1)/2, rate (ν + z²)/2). A row that counts c times has the sum of c such draws."""
        return np.asarray(self._rng.standard_gamma(self._dense.counts * (df + 1) / 2) * 2 / (df + z**2))

    def _hop(self, points: Points) -> Points:
        """The two modes are picked at random, so the way back is as likely as the way there."""
        modes = self._modes.points
        if len(modes.xi) == 1:
            return points
        chains = len(points.xi)
        source = self._rng.integers(len(modes.xi), size=chains)
        target = (source + self._rng.integers(1, len(modes.xi), size=chains)) % len(modes.xi)
        moved = Points(*(own + at[target] - at[source] for own, at in zip(points, modes, strict=True)))
        both = Points.joined([points, moved])
        here, there = self._dense.log_density(both).reshape(2, chains)
        return both.take(np.arange(chains) + chains * (there + self._rng.standard_exponential(chains) > here))

    def _scan(
        self, log_density: Callable[[Array], Array], logs: Array, spacings: dict[int, float], tuning: bool
    ) -> Array:
        """Move each coordinate to one of a row of evenly spaced points, in proportion to their densities.

        The present point has a random place in the row, so that every point in it would have made the same row.
        """
        chains, size, rng = len(logs), self._lattice, self._rng
        for k, spacing in spacings.items():
            steps = np.arange(size) - rng.integers(size, size=(chains, 1))
            tried = np.repeat(logs, size, axis=0)
            tried[:, k] += (steps * spacing * rng.uniform(0.5, 1.5, (chains, 1))).ravel()
            chosen = (log_density(tried) + rng.gumbel(size=len(tried))).reshape(chains, size).argmax(axis=1)
            logs = tried[size * np.arange(chains) + chosen]
            if tuning:
                moved = np.abs(steps[np.arange(chains), chosen]).mean() / size
                spacings[k] = spacing * math.exp(_TUNING_RATE * (moved / _MEAN_MOVE - 1))
        return logs
