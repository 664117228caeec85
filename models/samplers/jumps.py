"""Independence Metropolis for an outcome, from the distribution that its twin has fitted to the posterior.

Every proposal is known beforehand, so all are weighed at once. It needs no compiling, which is most of NUTS's time.
"""

import math

import numpy as np

from ...analytic.interface import Array, Draws, OutcomeTwin, Regression, density
from .moves import visited_by
from .settings import Settings
from .sweep import Report, chain_after_chain

LEAST_EFFICIENCY = 0.2
"""Of the proposal. Below this a chain can stick, and NUTS is the safer."""
_EFFECTIVE_PER_DRAW = 1.2
"""So many effective proposals are offered for each draw that is kept."""
_BATCH = 500
"""Draws of each chain whose proposals are held at once."""


def by_jumps(
    twin: OutcomeTwin, regression: Regression, settings: Settings, rng: np.random.Generator, report: Report
) -> tuple[Draws, Array]:
    """A ``Run``, given the twin. Such a chain forgets its start at its first jump, so warm-up is not thinned."""
    chains, each = settings.chains, math.ceil(_EFFECTIVE_PER_DRAW / twin.efficiency)
    batches = [min(_BATCH, settings.draws - done) for done in range(0, settings.draws, _BATCH)]
    state, log_weight = twin.jumps.draw(chains, rng)
    kept = []
    for count, steps in [(1, settings.tune + 1), *((count, each) for count in batches)]:
        offered, theirs = twin.jumps.draw(chains * count * steps, rng)
        log_weights = np.append(log_weight, theirs)
        visited = visited_by(chains, log_weights, steps, rng)
        kept.append(Draws.joined([state, offered]).take(visited))
        state, log_weight = kept[-1].take(slice(-chains, None)), log_weights[visited[-chains:]]
        report(settings.tune if len(kept) == 1 else count)
    draws = chain_after_chain(kept[1:], chains)
    return draws, density.log_likelihood(regression, draws)
