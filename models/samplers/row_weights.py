"""The likelihood's part of the sweep: redrawing a weight for each row, given which the noise is Gaussian."""

import math
from typing import Protocol

import numpy as np

from ...analytic.interface import (
    NOISE_SD,
    Array,
    Collapsed,
    Draws,
    Points,
    Proposal,
    Regression,
    Rowwise,
    ScaleMixture,
    Space,
    density,
    search,
)
from .moves import Jumps, Move, Scans, visited_by
from .position import Position

_DISPERSION = 2.0
"""Starting points are this many times as dispersed as a mode, so that R-hat can see a chain that sticks."""
_SCAN = 8
_DEAR_SCAN = 3
_DEAR = 64
"""The points that a scan chooses among. Beyond so many coefficients, each costs more than Python does."""

_MOST_FITTED = 128
"""With more coefficients than this, no proposal for leaps is tried."""
_WORTH_LEAPING = 0.3
"""The proposal's efficiency. Below this, a chain can stay for long at a point that the proposal seldom reaches."""
_OFFERS = 2.2
"""For each draw, at an efficiency of 1."""
_DRAWS_PER_SWEEP = 100
_DRAWS_PER_SWEEP_IN_DOUBT = 10
_TRUSTED = 0.65
"""A sweep costs as much as some hundreds of leaps. Below this efficiency, it is needed to free a chain from a tail."""


class NoiseStep(Protocol):
    space: Space

    def start(self, chains: int) -> tuple[Collapsed, Array]:
        """A Gaussian model for each chain, and points of the scales that lie further apart than the posterior's."""

    def scale_move(self, moved: Array) -> Move:
        """One that suits the coordinates in this mask, given the rows' weights."""

    def redraw(self, position: Position, tuning: bool) -> tuple[Collapsed, Position]:
        """The Gaussian model of each chain at fresh weights. The position may have moved first."""

    def leaps(self, position: Position, most: int) -> tuple[Draws, Position]:
        """The draws to record after a sweep, step after step, and where those end."""

    def log_likelihood(self, draws: Draws) -> Array: ...


class NormalNoise:
    """``NoiseStep`` with nothing to redraw."""

    def __init__(self, regression: Regression, rng: np.random.Generator) -> None:
        self._collapsed = Collapsed(regression).accelerated()
        self._proposal = self._collapsed.proposal()
        self._rng = rng
        self.space = self._collapsed.space

    def start(self, chains: int) -> tuple[Collapsed, Array]:
        return self._collapsed, self._proposal.points(self._rng.uniform(size=(chains, len(self.space.names))))

    def scale_move(self, moved: Array) -> Jumps:
        return Jumps(self._proposal, moved, self._collapsed.is_expensive, self._rng)

    def redraw(self, position: Position, tuning: bool) -> tuple[Collapsed, Position]:
        return self._collapsed, position

    def leaps(self, position: Position, most: int) -> tuple[Draws, Position]:
        return position.draws, position

    def log_likelihood(self, draws: Draws) -> Array:
        return density.log_likelihood(self.space.regression, draws)


class RowWeights:
    """``NoiseStep`` with heavy tails. A search finds the modes, and the chains start around each in turn.

    Beside the sweep they take two kinds of Metropolis move, with the rows' weights and local variances integrated out:

        a hop    by the difference between two modes
        a leap   to a fresh draw of a proposal that is fitted to the whole posterior, where one fits well

    Leaps are evaluated thousands at a time, so where they work, sweeps only find what the proposal has missed. Neither
    suits a sparse prior, whose local variances are a part of the chain.
    """

    def __init__(self, regression: Regression, likelihood: ScaleMixture, rng: np.random.Generator) -> None:
        model = regression.model
        self._rowwise = rowwise = Rowwise(regression)
        self._likelihood = likelihood
        self._rng = rng
        self._modes = search(rowwise, rng)
        self.space = rowwise.space

        self._scan_size = _SCAN if rowwise.size <= _DEAR else _DEAR_SCAN
        own = {k: self.space.along(name) for name, k in self.space.place.items() if name in (NOISE_SD, *model.shapes)}
        steps = [self._modes.widths[0, k] * direction for k, direction in own.items() if direction is not None]
        self._own_move = Scans(np.array(steps), self._scan_size, rng)

        self._proposal = None
        if not (model.multilevel or model.sparse or rowwise.size > _MOST_FITTED):
            proposal = Proposal(rowwise, self._modes, rng)
            self._proposal = proposal if proposal.efficiency >= _WORTH_LEAPING else None

    def start(self, chains: int) -> tuple[Collapsed, Array]:
        modes = self._modes.take(np.arange(chains) % len(self._modes.hits))
        xi, logs = modes.points
        errors = _DISPERSION * np.minimum(modes.widths, 1.0) * self._rng.standard_normal(logs.shape)
        return self._given(modes.weights, xi), logs + errors

    def scale_move(self, moved: Array) -> Scans:
        is_shape = np.isin(self.space.names, self.space.model.shapes)
        return Scans(np.diag(self._modes.widths[0])[moved & ~is_shape], self._scan_size, self._rng)

    def _given(self, weights: Array, xi: Array) -> Collapsed:
        """A sparse weight may soon be held at 0, so it is measured from there."""
        rowwise = self._rowwise
        return rowwise.given_weights(weights, xi * ~rowwise.in_first_block if rowwise.model.sparse else xi)

    def redraw(self, position: Position, tuning: bool) -> tuple[Collapsed, Position]:
        """σ and the shapes move first, with the weights integrated out. That spares them a slow drift with those."""
        rowwise, space = self._rowwise, self.space
        xi, logs = self._hop(Points(rowwise.xi_of(position.draws), position.points))
        residuals = rowwise.residuals(xi)

        def given_the_residuals(tried: Array) -> Array:
            copies = np.repeat(residuals, len(tried) // len(residuals), axis=0)
            return np.asarray(rowwise.log_likelihood(copies, space.scales(tried)) + space.log_prior(tried))[:, None]

        logs = self._own_move(given_the_residuals, logs, tuning).points
        draws = rowwise.draws(Points(xi, logs))
        z = residuals / draws.noise_sd[:, None]
        weights = self._likelihood.redrawn_weights(z, rowwise.counts, draws.scales, self._rng)
        return self._given(weights, xi), Position(logs, draws)

    def _hop(self, points: Points) -> Points:
        """The two modes are picked at random, so the way back is as likely as the way there."""
        modes, chains = self._modes.points, len(points.xi)
        if len(modes.xi) == 1 or self._rowwise.model.sparse:
            return points
        source = self._rng.integers(len(modes.xi), size=chains)
        target = (source + self._rng.integers(1, len(modes.xi), size=chains)) % len(modes.xi)
        moved = Points(*(own + at[target] - at[source] for own, at in zip(points, modes, strict=True)))
        both = Points.joined([points, moved])
        here, there = self._rowwise.log_density(both).reshape(2, chains)
        return both.take(np.arange(chains) + chains * (there + self._rng.standard_exponential(chains) > here))

    def leaps(self, position: Position, most: int) -> tuple[Draws, Position]:
        proposal, rowwise, chains = self._proposal, self._rowwise, len(position.points)
        if proposal is None:
            return position.draws, position
        steps = min(most, _DRAWS_PER_SWEEP if proposal.efficiency >= _TRUSTED else _DRAWS_PER_SWEEP_IN_DOUBT)
        each = math.floor(_OFFERS / proposal.efficiency)
        start = Points(rowwise.xi_of(position.draws), position.points)
        candidates = Points.joined([start, proposal.draw(chains * steps * each, self._rng)])
        visited = candidates.take(visited_by(chains, proposal.log_weight(candidates), each, self._rng))
        draws, last = rowwise.draws(visited), slice(-chains, None)
        return draws, Position(visited.logs[last], draws.take(last))

    def log_likelihood(self, draws: Draws) -> Array:
        rowwise = self._rowwise
        return rowwise.log_likelihood_at(rowwise.xi_of(draws), draws.scales) + rowwise.regression.data.log_precision / 2


def noise_of(regression: Regression, rng: np.random.Generator) -> NoiseStep:
    likelihood = regression.model.likelihood
    if isinstance(likelihood, ScaleMixture):
        return RowWeights(regression, likelihood, rng)
    return NormalNoise(regression, rng)
