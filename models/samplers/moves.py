"""Two ways to move the scales of every chain. Each evaluates many points in one call, which spreads Python's cost."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from ...analytic.interface import Array, ScaleProposal

Target = Callable[[Array], Array]
"""It takes an equal run of points for each chain. For each, it gives the log density and whatever else goes with it."""

_FEWEST_JUMPS = 2
_MOST_JUMPS = 16
_STAYING = 0.05
"""Warm-up sets the jumps for each draw, so that they are all refused about this often."""
_WALK_SIZES = (-2.0, 1.0)
"""The range of the log of a step's size, in the proposal's sds."""
_MEAN_MOVE = 1 / 7
"""Warm-up spaces a scan's points so that a move covers this share of them. Under a level density it is a third."""
_TUNING_RATE = 0.1


class Moved(NamedTuple):
    """A row for each chain."""

    points: Array
    values: Array
    """The target's there."""


class Move(Protocol):
    def __call__(self, target: Target, points: Array, tuning: bool) -> Moved: ...


def independence_path(log_weights: Array, rng: np.random.Generator) -> Array:
    """Metropolis, where each chain starts at the first of its row of candidates, and is offered the others in turn.

    A weight is the target's density over the proposal's. The result is where each chain stands after each offer.
    """
    # An offer is accepted with probability min(1, ratio): that is, if log ratio > −Exponential(1).
    lifted = log_weights + rng.standard_exponential(log_weights.shape)
    is_accepted = np.ones(log_weights.shape, dtype=bool)
    for accepted, own, offers in zip(is_accepted, log_weights.tolist(), lifted.tolist(), strict=True):
        held = own[0]
        for k, offer in enumerate(offers):
            if offer > held:
                held = own[k]
            else:
                accepted[k] = False
    return np.maximum.accumulate(is_accepted * np.arange(log_weights.shape[1]), axis=1)[:, 1:]


def visited_by(chains: int, log_weights: Array, each: int, rng: np.random.Generator) -> Array:
    """The same for candidates that lie step after step: the places of those held after every so many offers."""
    path = independence_path(log_weights.reshape(-1, chains).T, rng)[:, each - 1 :: each]
    return np.asarray((chains * path.T + np.arange(chains)).ravel())


class Jumps:
    """For scales whose posterior a proposal has been fitted to. They take two kinds of Metropolis move:

    a walk   by a random step, which owes the proposal only its size, and so finds what that has missed
    a jump   to a fresh draw of the proposal, which usually forgets the past at once
    """

    def __init__(self, proposal: ScaleProposal, moved: Array, is_expensive: bool, rng: np.random.Generator) -> None:
        """Only the coordinates in the mask ``moved`` do."""
        self._proposal = proposal.marginal(moved)
        self._moved = moved
        self._is_expensive = is_expensive
        self._rng = rng
        self._acceptances: list[float] = []
        self.per_draw = _FEWEST_JUMPS

    def __call__(self, target: Target, points: Array, tuning: bool) -> Moved:
        path = self.path(target, points, self.per_draw, tuning)
        return Moved(path.points[:, -1], path.values[:, -1])

    def path(self, target: Target, start: Array, jumps: int, tuning: bool) -> Moved:
        """One walk and so many jumps. Arrays have an axis for the chains, and then one for the jumps."""
        rng, chains, dimensions = self._rng, len(start), len(self._proposal.centre)
        size = np.exp(rng.uniform(*_WALK_SIZES, (chains, 1)))
        candidates = np.repeat(start[:, None], 2 + jumps, axis=1)
        candidates[:, 1, self._moved] += size * rng.standard_normal((chains, dimensions)) @ self._proposal.root.T
        candidates[:, 2:, self._moved] = self._proposal.points(rng.uniform(size=(chains, jumps, dimensions)))
        flat = candidates.reshape(chains * (2 + jumps), -1)
        values = target(flat).reshape(chains, 2 + jumps, -1)

        has_walked = values[:, 1, 0] + rng.standard_exponential(chains) > values[:, 0, 0]
        offers = np.column_stack([has_walked, np.tile(2 + np.arange(jumps), (chains, 1))])
        log_weights = values[..., 0] - self._proposal.log_density(flat[:, self._moved]).reshape(chains, -1)
        chain = np.arange(chains)[:, None]
        path = offers[chain, independence_path(log_weights[chain, offers], rng)]
        if tuning:
            self._tune(float(np.mean(path == offers[:, 1:])))
        return Moved(candidates[chain, path], values[chain, path])

    def _tune(self, acceptance: float) -> None:
        """Where evaluations are dear, one jump gives the most effective draws for the work."""
        self._acceptances.append(acceptance)
        refusal = 1 - np.clip(np.mean(self._acceptances), 1 / _MOST_JUMPS, 1 - _STAYING)
        needed = round(math.log(_STAYING) / math.log(refusal))
        self.per_draw = 1 if self._is_expensive else min(max(needed, _FEWEST_JUMPS), _MOST_JUMPS)


class Scans:
    """For any scales. Along each direction in turn, a chain picks among a row of evenly spaced points by their density.

    The present point has a random place in the row, so that every point in it would have made the same row.
    """

    def __init__(self, steps: Array, size: int, rng: np.random.Generator) -> None:
        """``steps`` has a row for each direction, about one sd long. A row of points has this ``size``."""
        self._steps = steps.copy()
        self._size = size
        self._rng = rng

    def __call__(self, target: Target, points: Array, tuning: bool) -> Moved:
        if not len(self._steps):
            return Moved(points, target(points))
        rng, chains, size = self._rng, len(points), self._size
        for step in self._steps:
            places = np.arange(size) - rng.integers(size, size=(chains, 1))
            tried = np.repeat(points, size, axis=0) + np.outer(places * rng.uniform(0.5, 1.5, (chains, 1)), step)
            values = target(tried)
            best = (values[:, 0] + rng.gumbel(size=len(tried))).reshape(chains, size).argmax(axis=1)
            chosen = size * np.arange(chains) + best
            points = tried[chosen]
            if tuning:
                step *= math.exp(_TUNING_RATE * (np.abs(places.ravel()[chosen]).mean() / size / _MEAN_MOVE - 1))
        return Moved(points, values[chosen])
