"""Identities for an outcome: those of general.py, and a balance of jumps for each weight that has a sparse prior.

A sparse prior has no usable gradient. But if a weight is offered a new value w′ from any density q, and takes it with
Barker's probability b, the posterior is left as it was. So E[b × (h(w′) − h(w))] = 0, for any function h.
"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from ....analytic.interface import Array, Draws, Regression, density, spaced
from ...inference_data import Chains
from ..report import IDENTITIES
from ..statistics import zero_mean
from . import general, variables

_MOST_JUMPS = 24
"""Weights that are tested. Each takes a pass over all the rows and draws."""
_TO_THE_SPIKE = 0.3
_NEAR_ZERO = 0.3
"""The shares of the offers that are exactly 0, where the prior has a spike; and that lie about 0."""
_REACH = 3.0
"""In sds. Further out h levels off."""


def compare(regression: Regression, chains: Chains) -> list[pd.DataFrame]:
    model = regression.model
    is_smooth = ~regression.penalised if model.sparse else np.ones(regression.size, dtype=bool)
    names, x, score = variables.coefficients(regression, chains, is_smooth)
    scales = list(variables.scales(regression, chains))
    scored = general.Scored(
        [name for name, _, _ in scales] + names,
        np.hstack([*(own for _, own, _ in scales), x]),
        np.hstack([*(own for _, _, own in scales), score]),
    )
    return (general.compare(scored, chains) if scored.names else []) + (
        jumps(regression, chains) if model.sparse else []
    )


def jumps(regression: Regression, chains: Chains) -> list[pd.DataFrame]:
    model, draws, rng = regression.model, chains.draws, np.random.default_rng(0)
    u, at_draws = regression.units(draws.theta), density.log_joint(regression, draws)
    places = np.flatnonzero(model.places(model.block))
    tables = []
    for k in spaced(len(places), _MOST_JUMPS):
        now = u[:, places[k]]
        if np.count_nonzero(now) < 2 or not np.ptp(now[now != 0]):
            continue
        offered, log_ratio = _offers(now, _TO_THE_SPIKE * model.selects, rng)
        moved = u.copy()
        moved[:, places[k]] = offered
        there = density.log_joint(regression, Draws(regression.with_units(draws.theta, moved), *draws[1:]))
        # The density is of the weights, and a probability at 0 has no such unit.
        unit = model.unit.log_factors[places[k]] * (1.0 * (offered != 0) - (now != 0))
        b = np.nan_to_num(expit(there - at_draws + unit + log_ratio))[:, None]

        z, new = (_REACH * np.tanh((w - now.mean()) / now.std() / _REACH)[:, None] for w in (now, offered))
        name = [model.block.names[k]]
        response = -np.mean(b * (new - z) ** 2, axis=0) / 2
        tables.append(zero_mean(IDENTITIES, name, "location", b * (new - z), response, chains))
        tables.append(zero_mean(IDENTITIES, name, "spread", b * (new**2 - z**2), None, chains))
    return tables


def _offers(now: Array, to_the_spike: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """New values, and log q(the present one) − log q(the new one)."""
    slab = now[now != 0]
    parts = stats.cauchy(0.0, np.quantile(np.abs(slab), 0.25)), stats.norm(slab.mean(), slab.std())
    near, far = (part.rvs(len(now), random_state=rng) for part in parts)
    offered = np.where(rng.uniform(size=len(now)) < _NEAR_ZERO, near, far) * (rng.uniform(size=len(now)) > to_the_spike)

    def log_q(w: Array) -> Array:
        continuous = (1 - to_the_spike) * (_NEAR_ZERO * parts[0].pdf(w) + (1 - _NEAR_ZERO) * parts[1].pdf(w))
        return np.asarray(np.log(np.where(w == 0, to_the_spike, continuous)))

    return offered, log_q(now) - log_q(offered)
