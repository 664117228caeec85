"""The horseshoe prior. Its analytic form is in analytic/priors/horseshoe.py."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from ...analytic.interface import Array
from ..families import Latents, pymc_latents, pymc_prior

_LOG_SCALES, _SPACING = np.linspace(-50.0, 60.0, 551, retstep=True)
"""For integrating a local scale out, by the trapezoid rule."""


@pymc_prior("horseshoe")
def horseshoe(prior: Any, name: str, mean: Any, scale: Any, *, slab: Any = None, **options: Any) -> Any:
    """w_j ~ Normal(0, sd_j²), where sd_j = scale_j × λ_j and λ_j ~ HalfCauchy(1). A slab adds 1/slab² to 1/sd_j²."""
    sd = scale * pm.HalfCauchy("local_scale", beta=np.float64(1), **options)
    if slab is not None:
        sd = sd * slab / pt.sqrt(sd**2 + slab**2)
    standard = pm.Normal("standard_weights", mu=np.float64(0), sigma=np.float64(1), **options)
    return pm.Deterministic(name, sd * standard, dims=options.get("dims"))


@pymc_latents("horseshoe")
def latents(prior: Any, weights: Array, scale: Array, *, slab: Array | float = np.inf) -> Latents:
    """Any local scales would do. These keep the standard weights of a modest size."""
    local = 0.5 + np.abs(weights) / scale
    slab = np.broadcast_to(slab, weights.shape)
    standard = weights / _sd(scale * local, slab)
    log_joint = stats.halfcauchy.logpdf(local) + stats.norm.logpdf(standard)
    log_marginal = [_log_marginal(*draw) for draw in zip(weights, scale, slab, strict=True)]
    values = {"local_scale_log__": np.log(local), "standard_weights": standard}
    return Latents(values, (log_joint - log_marginal).sum(axis=1))


def _sd(unbounded: Array, slab: Array) -> Array:
    return np.asarray((unbounded**-2.0 + slab**-2.0) ** -0.5)


def _log_marginal(weights: Array, scale: Array, slab: Array) -> Array:
    local = np.exp(_LOG_SCALES)[:, None]
    terms = stats.norm.logpdf(weights, 0.0, _sd(scale * local, slab)) + stats.halfcauchy.logpdf(local) + np.log(local)
    return np.asarray(special.logsumexp(terms, axis=0) + np.log(_SPACING))
