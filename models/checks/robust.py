"""What the check adds where the noise is not Gaussian: identities for its shapes, and a search for a missed mode."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...analytic.interface import (
    NOTABLE,
    Array,
    Draws,
    Model,
    Modes,
    Regression,
    Rows,
    Rowwise,
    density,
    fits_densely,
    search,
    spaced,
    squared_distances,
)
from ..inference_data import Chains
from .report import IDENTITIES
from .statistics import zero_mean

_STEP = 1e-4
"""In a shape's coordinate, for a central difference."""
_TOO_FEW = 0.1
"""A mode is missed if it holds less than this share of the draws that its estimated mass calls for."""
_FAR = 10.0
"""A draw's squared distance from its mode, in sds, is 1 or 2 for each coefficient. At this many it is elsewhere."""
_LEAST_TAIL = 1e-15
_SEED = 1
_MOST_RESIDUALS = 2_000_000
_FEWEST_DRAWS = 50


def for_the_identities(regression: Regression, chains: Chains) -> tuple[Regression, Chains]:
    """The same posterior and draws, in coordinates that discount the outliers, which gives the identities power.

    They hold at each draw's own shapes, so those count as known there, and have ``shape_identities`` to themselves.
    """
    weighted = regression.reweighted(_typical_weights(regression, chains.draws, regression.kept_rows))
    known = {name: float(np.median(chains.draws.scales[name])) for name in regression.model.shapes}
    weighted = replace(weighted, model=replace(weighted.model, scales={**weighted.model.scales, **known}))
    theta = weighted.theta_from(regression, chains.draws.theta)
    return weighted, chains._replace(draws=chains.draws._replace(theta=theta))


def shape_identities(regression: Regression, chains: Chains, name: str) -> list[pd.DataFrame]:
    """Those of identities/whitened.py, in the log of the shape less its lower bound."""
    draws, least = chains.draws, regression.model.hyperpriors[name].least
    x = np.log(draws.scales[name] - least)

    def log_density(step: float) -> Array:
        moved = draws._replace(scales={**draws.scales, name: least + np.exp(x + step)})
        return np.asarray(density.log_joint(regression, moved) + step)

    score = (log_density(_STEP) - log_density(-_STEP)) / (2 * _STEP)
    spread = -(x - x.mean()) * score - 1
    return [
        zero_mean(IDENTITIES, [name], "location", score[:, None], np.array([-score.var() * x.std()]), chains),
        zero_mean(IDENTITIES, [name], "spread", spread[:, None], None, chains),
    ]


def normal_scores(model: Model, z: Array, draws: Draws) -> Array:
    """Standard normal, if each draw's z is the noise with that draw's shapes."""
    return np.asarray(ndtri(np.clip(model.additive.cdf(z, draws.scales), _LEAST_TAIL, 1 - _LEAST_TAIL)))


def _typical_weights(regression: Regression, draws: Draws, rows: Rows) -> Array:
    """They only guide, so where the rows are many, a few of the draws will do."""
    count = max(_FEWEST_DRAWS, _MOST_RESIDUALS // len(rows.y))
    return density.row_weights(regression, draws.take(spaced(len(draws.theta), count)), rows)


def _visits(rowwise: Rowwise, modes: Modes, draws: Draws) -> Array:
    """For each mode, the share of the draws that are near it, and nearer than to any other."""
    distances = squared_distances(rowwise, modes, rowwise.xi_of(draws))
    nearest = distances.argmin(axis=0)
    widening = np.maximum(draws.noise_sd / rowwise.draws(modes.points).noise_sd[nearest], 1.0)
    is_near = distances.min(axis=0) / widening**2 < _FAR * rowwise.size
    return np.bincount(nearest[is_near], minlength=len(modes.hits)) / len(nearest)


def doubts(regression: Regression, chains: Chains, has_reference: bool) -> list[str]:
    """Why a missed mode cannot be ruled out, if it cannot. The search is not the twin's, nor the sampler's."""
    if not fits_densely(regression.model):
        return [
            f"{regression.model.likelihood.title} noise can give the posterior several modes, and with so many group "
            "effects they were not searched for. Compare fits from several seeds, or use normal noise."
        ]
    rowwise = Rowwise(regression)
    by_chain = [chains.draws.take(own) for own in np.arange(len(chains.draws.theta)).reshape(chains.number, -1)]
    visited = np.array([rowwise.counts * _typical_weights(regression, draws, rowwise.rows) for draws in by_chain])
    modes = search(rowwise, np.random.default_rng(_SEED), visited)

    visits = np.array([_visits(rowwise, modes, draws) for draws in by_chain])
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
