"""What the check adds under Student-t noise: an identity for ν, and a search for a mode that the draws have missed."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from ...analytic.interface import (
    NOISE_DF,
    NOTABLE,
    Array,
    Dense,
    Draws,
    Modes,
    Regression,
    blocks,
    density,
    fits_densely,
    search,
    squared_distances,
)
from ..inference_data import Chains
from .report import IDENTITIES
from .statistics import zero_mean

_STEP = 1e-4
"""In log(ν − 1), for a central difference."""
_TOO_FEW = 0.1
"""A mode is missed if it holds less than this share of the draws that its estimated mass calls for."""
_FAR = 10.0
"""A draw's squared distance from its mode, in sds, is 1 or 2 for each coefficient. At this many it is elsewhere."""
_LEAST_TAIL = 1e-15
_SEED = 1


def for_the_identities(regression: Regression, chains: Chains) -> tuple[Regression, Chains]:
    """The same posterior and draws, in coordinates that discount the outliers, which gives the identities power.

    They hold at each draw's own ν, so that counts as known there, and has ``df_identities`` to itself.
    """
    weighted = regression.reweighted(density.row_weights(regression, chains.draws, regression.kept_rows))
    known = {NOISE_DF: float(np.median(chains.draws.scales[NOISE_DF]))}
    weighted = replace(weighted, model=replace(weighted.model, scales={**weighted.model.scales, **known}))
    theta = weighted.theta_from(regression, chains.draws.theta)
    return weighted, chains._replace(draws=chains.draws._replace(theta=theta))


def df_identities(regression: Regression, chains: Chains) -> list[pd.DataFrame]:
    """Those of identities.py, in log(ν − 1), which has no boundary."""
    if NOISE_DF not in regression.model.sampled:
        return []
    draws = chains.draws
    x = np.log(draws.scales[NOISE_DF] - 1)

    def log_density(step: float) -> Array:
        moved = draws._replace(scales={**draws.scales, NOISE_DF: 1 + np.exp(x + step)})
        return np.asarray(density.log_joint(regression, moved) + step)

    score = (log_density(_STEP) - log_density(-_STEP)) / (2 * _STEP)
    spread = -(x - x.mean()) * score - 1
    return [
        zero_mean(IDENTITIES, [NOISE_DF], "location", score[:, None], np.array([-score.var() * x.std()]), chains),
        zero_mean(IDENTITIES, [NOISE_DF], "spread", spread[:, None], None, chains),
    ]


def normal_scores(z: Array, draws: Draws) -> Array:
    """Standard normal, if each draw's z is Student's t with that draw's degrees of freedom."""
    return np.asarray(ndtri(np.clip(stdtr(draws.scales[NOISE_DF][:, None], z), _LEAST_TAIL, 1 - _LEAST_TAIL)))


def _modes_visited(dense: Dense, modes: Modes, residuals: Array, noise_sd: Array) -> Array:
    """The nearest mode to each draw that is near any."""
    distances = squared_distances(dense, modes, residuals)
    nearest = distances.argmin(axis=0)
    widening = np.maximum(noise_sd / dense.draws(modes.points).noise_sd[nearest], 1.0)
    return np.asarray(nearest[distances.min(axis=0) / widening**2 < _FAR * dense.size])


def doubts(regression: Regression, chains: Chains, has_reference: bool) -> list[str]:
    """Why a missed mode cannot be ruled out, if it cannot. The search is not the twin's, nor the sampler's."""
    if not fits_densely(regression.model):
        return [
            "Student-t noise can give the posterior several modes, and with so many group effects they were not "
            "searched for. Compare fits from several seeds, or use normal noise."
        ]
    dense = Dense(regression)
    by_chain = [chains.draws.take(own) for own in np.arange(len(chains.draws.theta)).reshape(chains.number, -1)]
    visited = np.array([dense.counts * density.row_weights(regression, draws, dense.rows) for draws in by_chain])
    modes = search(dense, np.random.default_rng(_SEED), visited)

    visits = np.zeros((chains.number, len(modes.hits)))
    for chain, draws in enumerate(by_chain):
        for part in blocks(len(draws.theta), len(dense.y)):
            own = draws.take(part)
            residuals = density.standard_residuals(regression, own, dense.rows) * own.noise_sd[:, None]
            visited_modes = _modes_visited(dense, modes, residuals, own.noise_sd)
            visits[chain] += np.bincount(visited_modes, minlength=len(modes.hits)) / len(draws.theta)

    notable = modes.shares >= NOTABLE
    missed = notable & (visits.mean(axis=0) < _TOO_FEW * modes.shares)
    remedy = "The rows support more than one line: look at row_weights, and consider a larger df."
    if missed.any():
        k = missed.argmax()
        return [
            f"A search found a mode with roughly {modes.shares[k]:.0%} of the posterior, which holds "
            f"{visits[:, k].mean():.1%} of the draws. {remedy}"
        ]
    if not modes.is_saturated:
        return [f"Only one start of a search led to one of the modes, so there may be more that none found. {remedy}"]
    if not has_reference and not visits[:, notable].all():
        return [
            f"The posterior has several modes and not every chain visits each, so their shares are unsure. {remedy}"
        ]
    return []
